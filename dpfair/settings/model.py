"""The base of every kind of model's hyperparameters."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from dpfair.settings.option import HasOptions


@dataclass(frozen=True)
class Model(HasOptions, ABC):
    """The hyperparameters of a model. Its ``ModelKind``, in ``dpfair.models``, says how to train it."""

    kind: ClassVar[str]
    """The kind's name, as ``--model`` takes it and as it is stored."""
    trains_privately: ClassVar[bool] = False

    @abstractmethod
    def describe(self) -> str:
        """Return the hyperparameters in one line, for legends and reports."""

    @property
    def shape(self) -> object:
        """What models must have in common to be trained together as one stack."""
        return self
