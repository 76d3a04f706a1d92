"""What dpfair needs from a kind of model in order to train, search, time and export it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.data.schema import Schema
from dpfair.engine.runs import Fitted, OnProgress, RunPlan
from dpfair.errors import SettingError
from dpfair.privacy.receipt import BudgetQuery
from dpfair.settings.setting import Model, RunSpec, Setting


class ModelKind(ABC):
    """One kind of model. A new kind needs ``model_type``, ``prepare``, ``fit`` and ``cost``; the rest is optional.

    Its module is imported whenever results are read, so heavy libraries are imported inside the methods.
    """

    model_type: ClassVar[type[Model]]
    """The dataclass of its hyperparameters."""

    @abstractmethod
    def prepare(self, dataset: Dataset, with_sensitive: bool, fold: int | None) -> Any:
        """Return a split's training rows and its rows to score, in whatever form ``fit`` takes them."""

    @abstractmethod
    def fit(self, rows: Any, plans: Sequence[RunPlan], device: str, on_progress: OnProgress) -> list[Fitted]:
        """Train and score one stack of runs. This may run on another computer, so it reads and writes no file."""

    @abstractmethod
    def cost(self, info: DatasetInfo, stack: Sequence[RunSpec]) -> float:
        """Predict the seconds that ``fit`` takes on one core that multiplies matrices at 75 GFLOPS."""

    def memory(self, info: DatasetInfo, stack: Sequence[RunSpec]) -> int:
        """Predict the most bytes that ``fit`` holds beside the rows."""
        return 0

    def parameters(self, info: DatasetInfo, setting: Setting) -> int:
        """Return about how many weights ``fit`` hands back to be stored."""
        return 0

    def default(self, train_rows: int) -> Model:
        """Return the hyperparameters to use on so many rows when ``--model`` switches to this kind."""
        return self.model_type()

    def most_in_a_stack(self, info: DatasetInfo, setting: Setting) -> int:
        """Return how many runs of this shape are worth training together."""
        return 1

    def can_share_a_process(self, setting: Setting) -> bool:
        """Say whether ``fit`` may run in several threads at once, and releases the GIL for most of its time."""
        return False

    def budget_query(self, setting: Setting, train_rows: int) -> BudgetQuery:
        """List for the accountant every noisy release that ``fit`` makes under a private setting."""
        raise NotImplementedError(
            f"{self.model_type.kind} says that it trains privately, so it must list its releases."
        )

    def check_export(self, setting: Setting) -> None:
        """Raise ``SettingError`` unless ``export`` can write a model of this setting."""
        raise SettingError(f"The model {self.model_type.kind} cannot be exported. Leave out --model.")

    def export(
        self, dataset: Dataset, plan: RunPlan, schema: Schema | None, on_progress: OnProgress, min_count: int
    ) -> dict[str, bytes]:
        """Train one model with randomness that nobody can replay, and return the files that load it.

        Unless a schema lists it, they name no value of a sensitive column that has fewer than ``min_count`` rows.
        """
        raise NotImplementedError(f"{self.model_type.kind} passes check_export, so it must define export.")
