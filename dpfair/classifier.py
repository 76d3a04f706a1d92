"""The stacked engine as a scikit-learn classifier."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dpfair.data.encoding import INPUT_LIMIT, Examples, Inputs
from dpfair.engine import fitting
from dpfair.engine.network import Layout
from dpfair.engine.random_streams import RandomStreams, SecureRandomStreams
from dpfair.engine.stacked_engine import Member
from dpfair.errors import DataError, SettingError
from dpfair.privacy.receipt import LEFT_OUT, delta_warning
from dpfair.specs import NETWORK_FIELDS, Setting, default_network, default_privacy
from dpfair.store.budgets import receipt_for
from dpfair.store.results import Store
from dpfair.study.arms import changed


class DPClassifier(ClassifierMixin, BaseEstimator):
    """A binary classifier trained with DP-SGD, on numeric inputs that are already scaled.

    Give ``epsilon`` or ``noise``; with neither, ε is 5. ``delta``, ``batch_size`` and ``epochs`` suit the number
    of rows unless given. With ``random_state=None`` batches and noise come from the operating system's
    cryptographic generator; a seed makes the fit repeatable, and reveals its noise to whoever knows it.

    After ``fit``, ``receipt_`` says what was spent (None if not ``private``). It covers this step only: a scaler
    or encoder before it in a ``Pipeline``, and every other fit of a cross-validation, read the rows too.
    """

    def __init__(
        self,
        epsilon: float | None = None,
        *,
        noise: float | None = None,
        clip: float | None = None,
        delta: float | None = None,
        private: bool = True,
        hidden_blocks: int = 1,
        width: int = 64,
        activation: str = "relu",
        dropout: float = 0.1,
        optimizer: str = "adam",
        learning_rate: float = 0.01,
        batch_size: int | None = None,
        epochs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.epsilon, self.noise, self.clip, self.delta, self.private = epsilon, noise, clip, delta, private
        self.hidden_blocks, self.width, self.activation, self.dropout = hidden_blocks, width, activation, dropout
        self.optimizer, self.learning_rate = optimizer, learning_rate
        self.batch_size, self.epochs = batch_size, epochs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise DataError(f"Only binary classification is supported. The target has {len(self.classes_)} class(es).")
        rows, inputs = len(labels), _inputs(X)
        setting = changed(
            Setting(default_network(rows), default_privacy(rows)),
            private=self.private,
            target_epsilon=self.epsilon,
            noise_multiplier=self.noise,
            clip_norm=self.clip,
            delta=self.delta,
            **{name: getattr(self, name) for name in NETWORK_FIELDS},
        )
        receipt = receipt_for(Store.default(), setting, rows)
        if receipt and (warning := delta_warning(receipt.delta, rows)):
            warnings.warn(warning, stacklevel=2)
        seeded = self.random_state is not None
        seed = int(check_random_state(self.random_state).randint(2**31 - 1)) if seeded else 0
        member = Member.accounted(setting, seed, receipt)
        examples = Examples(inputs, labels.astype(np.uint8), np.zeros(rows, dtype=np.int64), 1)
        (fitted,) = fitting.fit(
            examples, inputs, [member], draws=RandomStreams if seeded else lambda _: SecureRandomStreams()
        )
        if fitted.logits is None:
            raise SettingError("Training diverged. Scale the inputs, or lower the learning rate.")
        # In double precision a row's score does not depend on its place in the batch.
        self._module = Layout(inputs.size, setting.network).module(fitted.weights).double().eval().requires_grad_(False)
        left_out = [
            "Any step before this one in a pipeline, and the number of rows.",
            LEFT_OUT["runs"],
            LEFT_OUT["rows"],
        ]
        left_out += ["Whoever knows random_state can rebuild the noise."] * seeded
        self.receipt_ = receipt and {**receipt.summary(), "leaves_out": left_out}
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "receipt_")
        values = _inputs(validate_data(self, X, accept_sparse="csr", reset=False)).value
        return np.asarray(self._module(next(self._module.parameters()).new_tensor(values))[:, 0].numpy())

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.asarray(expit(self.decision_function(X)[:, None] * [-1, 1]))

    def predict(self, X: Any) -> np.ndarray:
        selected = self.decision_function(X) > 0
        return np.asarray(self.classes_[selected.astype(int)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class, tags.input_tags.sparse = False, True
        return tags


def _inputs(matrix: Any) -> Inputs:
    dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    values = np.ascontiguousarray(dense.astype(float).clip(-INPUT_LIMIT, INPUT_LIMIT), dtype=np.float32)
    return Inputs(np.tile(np.arange(values.shape[1], dtype=np.int32), (len(values), 1)), values, values.shape[1])
