"""What every kind of job has: a title, a plan and a way to run."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from dpfair.jobs.plan import Plan
from dpfair.jobs.progress import Progress
from dpfair.store.workspace import Workspace


@dataclass(frozen=True)
class Job(ABC):
    """Work for the worker process. Its fields travel there as JSON, and are kept so that it can be resumed.

    A field is any value that JSON holds, a ``Setting``, a ``RunSpec``, a ``Hardware``, a ``View``, or a tuple of
    those. A job must be safe to kill at any moment and to run again.
    """

    kind: ClassVar[str]
    """The name under which it is stored."""
    action: ClassVar[str] = "training"
    """What a read-only workspace says is switched off."""
    is_long: ClassVar[bool] = False
    """People go on exploring during a long job, so it runs at low priority. They sit and wait for the others."""

    @property
    @abstractmethod
    def title(self) -> str:
        """What its progress bar says, such as "Training"."""

    @property
    def dataset_names(self) -> tuple[str, ...]:
        """The datasets that it works on, which its progress bar names."""
        return ()

    @abstractmethod
    def plan(self, workspace: Workspace) -> Plan:
        """Count what it would train and predict how long that takes, without changing anything."""

    @abstractmethod
    def run(self, workspace: Workspace, progress: Progress) -> None:
        """Do the work in this process."""


@dataclass(frozen=True)
class DatasetJob(Job):
    """A job on one dataset."""

    dataset: str

    @property
    def dataset_names(self) -> tuple[str, ...]:
        return (self.dataset,)
