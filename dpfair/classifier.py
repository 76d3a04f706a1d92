"""``dpfair.DPClassifier``: the network, trained with DP-SGD, as a scikit-learn classifier."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from dpfair.analysis.request import resolve_monotone
from dpfair.api.arguments import as_pandas, by_option_name, takes_options, with_documented_options
from dpfair.data.encoding import INPUT_LIMIT, Category, Encoding, Inputs, Knots, encode
from dpfair.data.matching import MISSING
from dpfair.data.people import PERSON, ROW, People
from dpfair.data.private_encoding import are_all_alike
from dpfair.engine.runs import RunPlan
from dpfair.errors import DataError
from dpfair.privacy.receipt import Receipt, delta_warning, too_few_rows
from dpfair.settings.option import options_of
from dpfair.settings.setting import DEFAULT_PRESET, Network
from dpfair.store.receipts import receipt_for
from dpfair.training.options import MONOTONE, PRESET, PRESETS, PRIVACY_OPTIONS, PRIVATE, with_changes
from dpfair.training.scorecard_preset import check_monotone
from dpfair.training.study_preset import STUDY

_OPTIONS = [
    *(option for option in PRIVACY_OPTIONS.values() if option.name != "clipping"),  # one rule needs each row's group
    *(replace(option, default=None) if option.depends_on_data else option for option in options_of(Network).values()),
    replace(PRESET, help='The "improved" network and the "scorecard" take raw columns, and encode them within ε.'),
    MONOTONE,
]
_SET_BY_PRESET = ("activation", "dropout", "learning_rate")
"""The options whose defaults differ between the presets, and do not depend on the rows."""


class DPClassifier(ClassifierMixin, BaseEstimator):
    """A binary classifier trained with DP-SGD.

    The study's network takes numbers that are already scaled. With ``preset="improved"`` it takes them unscaled, or a
    DataFrame with text, dates and gaps, and the options that are not given take that network's values.

    Give ``epsilon`` or ``noise``; with neither, ε is 5. ``delta``, ``batch_size`` and ``epochs`` suit the number of
    rows unless they are given. It neither reads nor writes dpfair's cache.

    Parameters
    ----------
    **options
    random_state : int or numpy.random.RandomState, optional
        A seed makes the fit repeatable, and reveals its noise to whoever knows it. Without one, batches and noise
        come from the operating system's cryptographic generator.

    Attributes
    ----------
    classes_ : ndarray
        The two labels.
    receipt_ : dict or None
        What the fit spent; None if it was not private. It covers this step only: a scaler or an encoder before it in
        a ``Pipeline``, and every other fit of a cross-validation, read the rows too.

    Examples
    --------
    >>> import dpfair, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(1000, 2))
    >>> model = dpfair.DPClassifier(epsilon=3).fit(X, X[:, 0] > 0)
    >>> model.predict([[2.0, 0.0]]).tolist(), model.receipt_["epsilon"] <= 3
    ([True], True)
    """

    __doc__ = with_documented_options(__doc__, _OPTIONS)
    # A classifier that an earlier version pickled may lack these.
    preset: str = DEFAULT_PRESET
    monotone: Any = ()
    _encoding: Encoding | None = None

    @takes_options(_OPTIONS)
    def __init__(
        self, epsilon: float | None = None, *, random_state: int | np.random.RandomState | None = None, **options: Any
    ) -> None:
        given = by_option_name(type(self), _OPTIONS, {"epsilon": epsilon, **options})
        given = _preset_defaults(given.get("preset"), given.get("private")) | given
        for option in _OPTIONS:
            setattr(self, option.keyword, given.get(option.name, option.default))
        self.random_state = random_state

    def set_params(self, **params: Any) -> Self:
        """Set options as scikit-learn does. Those that are still at their preset's defaults follow a new preset.

        Parameters
        ----------
        **params : dict
            Any of the constructor's.

        Returns
        -------
        DPClassifier
            This classifier.
        """
        now = self.get_params()
        old, new = (_preset_defaults(each["preset"], each["private"]) for each in (now, now | params))
        following = {name: new[name] for name in new if repr(now[name]) == repr(old[name]) != repr(new[name])}
        super().set_params(**following | params)
        return self

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (rows, features)
            Numbers of about unit size; under the improved preset, any columns. Their dtypes are treated as public.
        y : array of shape (rows,)
            Labels with exactly two values.
        groups : array of shape (rows,), optional
            Each row's person. ε then protects all of a person's rows together. A search or a cross-validation passes
            this on only under scikit-learn's metadata routing, after ``set_fit_request(groups=True)``.

        Returns
        -------
        DPClassifier
            This classifier, fitted.

        Raises
        ------
        DpfairError
            If there are not two classes, an option is out of range, or training diverges.
        ValueError
            If scikit-learn refuses ``X`` or ``y``.
        """
        preset = PRESETS[PRESET.checked(self.preset)]
        if preset.takes_raw_columns:
            X, y = self._columns(X, reset=True), column_or_1d(y, warn=True)
            check_consistent_length(X, y)
        else:
            X, y = validate_data(self, X, y, accept_sparse="csr")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise DataError(f"Only binary classification is supported. The target has {len(self.classes_)} class(es).")
        changes = {option.name: getattr(self, option.keyword) for option in _OPTIONS}
        usual = {option.name: option.default for option in _OPTIONS} | _preset_defaults(
            self.preset, changes[PRIVATE.name]
        )
        for name in options_of(Network).keys() - options_of(preset.model_type).keys():
            changes[name] = None if changes[name] == usual[name] else changes[name]
        seed = None if self.random_state is None else int(check_random_state(self.random_state).randint(2**31 - 1))
        is_private, people = PRIVATE.checked(changes[PRIVATE.name]), _people(groups, labels)
        units, unit = (people.count, PERSON) if people and is_private else (len(labels), ROW)
        setting = with_changes(
            preset.default_setting(units, is_private or preset.keeps_private_network), changes, units
        )
        if setting.monotone:  # the columns are known by their positions from here on
            names = list(map(str, getattr(self, "feature_names_in_", range(self.n_features_in_))))
            setting = replace(setting, monotone=resolve_monotone(names, setting))
            check_monotone(setting, X.set_axis(names, axis=1))
            by_position = (f"{names.index(name)}={way}" for name, way in setting.directions.items())
            setting = replace(setting, monotone=tuple(by_position))
        receipt = receipt_for(None, setting, units, unit=unit)
        inputs, plan = X if preset.takes_raw_columns else _inputs(X), RunPlan.from_receipt(setting, seed or 0, receipt)
        module, self._encoding = preset.fit_module(inputs, labels.astype(np.uint8), people, plan, seed is None)
        self._warn_of_lost_columns()
        if receipt and (warning := too_few_rows(receipt, units, X.shape[1])):
            warnings.warn(warning, stacklevel=2)
        if receipt and (warning := delta_warning(receipt.delta, units, unit)):
            warnings.warn(warning, stacklevel=2)
        # In double precision a row's score does not depend on its place in the batch.
        self._module = module.double().eval().requires_grad_(False)
        self.receipt_ = _summary(receipt, is_seeded=seed is not None) if receipt else None
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return each row's logit for ``classes_[1]``, shaped (rows,). ``X`` is as for `fit`."""
        check_is_fitted(self, "receipt_")
        if self._encoding:
            values = encode(self._encoding, self._columns(X, reset=False)).dense()
        else:
            values = _inputs(validate_data(self, X, accept_sparse="csr", reset=False)).value
        first_weight = self._module[0].weight
        logits = self._module(first_weight.new_tensor(values))  # a tensor of the module's own precision
        return np.asarray(logits[:, 0].numpy())

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's score for each of ``classes_``, shaped (rows, 2). ``X`` is as for `fit`.

        Clipping pushes the study's network's scores towards 0 and 1, and the improved one's are calibrated from noisy
        counts. Check them on held-out rows before you read them as probabilities.
        """
        logits = self.decision_function(X)
        return np.column_stack([expit(-logits), expit(logits)])

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's likelier class, shaped (rows,). ``X`` is as for `fit`."""
        selected = self.decision_function(X) > 0
        return np.asarray(self.classes_[selected.astype(int)])

    def _warn_of_lost_columns(self) -> None:
        """This reads the encoding alone, and so costs no privacy."""
        names = getattr(self, "feature_names_in_", range(self.n_features_in_))
        for name, column in zip(names, self._encoding or (), strict=False):
            if isinstance(column, Category) and column.values == (MISSING,):
                advice = "If it holds numbers, give it a numeric dtype."
                warnings.warn(
                    f"No value of column {name!r} is common enough to be learned from. {advice}", stacklevel=3
                )
            elif isinstance(column, Knots) and are_all_alike(column.knots):
                advice = "Unless it is nearly constant, centre or rescale it."
                warnings.warn(
                    f"The values of column {name!r} are too close together to learn from. {advice}", stacklevel=3
                )

    def _columns(self, X: Any, reset: bool) -> pd.DataFrame:
        """Return raw inputs as columns of numbers and of categories. Which is which follows from ``fit``'s dtypes."""
        if isinstance(X := as_pandas(X), pd.DataFrame):
            validate_data(self, X, skip_check_array=True, reset=reset)
        else:
            X = validate_data(self, X, accept_sparse="csr", ensure_all_finite="allow-nan", reset=reset)
            X = pd.DataFrame(X if isinstance(X, np.ndarray) else X.toarray())
        if reset:
            self._kinds = [dtype.kind for dtype in X.dtypes]
        return pd.DataFrame({str(at): _column(X.iloc[:, at], kind) for at, kind in enumerate(self._kinds)})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = PRESETS.get(str(self.preset), STUDY).takes_raw_columns
        return tags


def _people(groups: Any, labels: np.ndarray) -> People | None:
    if groups is None:
        return None
    check_consistent_length(groups, labels)
    persons, _ = pd.factorize(pd.Series(column_or_1d(np.asarray(groups, dtype=object))))
    if (persons < 0).any():
        raise DataError(f"groups= names no person for row {int((persons < 0).argmax())}. Fill that in.")
    return People.of(persons)


def _preset_defaults(preset: object, private: object) -> dict[str, Any]:
    """scikit-learn wants no error before ``fit``, whatever is given."""
    chosen = PRESETS.get(str(preset), STUDY)
    network = chosen.default_setting(1, private is not False or chosen.keeps_private_network).network
    return {name: getattr(network, name) for name in _SET_BY_PRESET}


def _summary(receipt: Receipt, is_seeded: bool) -> dict[str, Any]:
    size = f"the number of {'people' if receipt.unit == PERSON else 'rows'}"
    left_out = [f"Earlier steps in a pipeline, and {size}.", receipt.exclusions["runs"], receipt.exclusions["rows"]]
    if is_seeded:
        left_out.append("A seeded fit: whoever knows random_state can rebuild the noise.")
    return {**receipt.summary(), "leaves_out": left_out}


def _column(cells: pd.Series, kind: str) -> Any:
    if kind in "iuf":
        return pd.to_numeric(cells).to_numpy(float, na_value=np.nan)
    if kind == "M":
        cells = pd.to_datetime(cells, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    if kind in "Mm":
        return pd.to_timedelta(cells).to_numpy() / np.timedelta64(1, "D")
    # Cell by cell, since pandas would choose one format by looking at the whole column.
    return pd.Categorical(
        [MISSING if gap else str(cell) for cell, gap in zip(cells.tolist(), cells.isna(), strict=True)]
    )


def _inputs(matrix: Any) -> Inputs:
    dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    values = np.ascontiguousarray(dense.astype(float).clip(-INPUT_LIMIT, INPUT_LIMIT), dtype=np.float32)
    return Inputs(np.tile(np.arange(values.shape[1], dtype=np.int32), (len(values), 1)), values, values.shape[1])
