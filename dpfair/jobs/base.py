"""What every kind of job has: a title, an estimate, a way to run, and progress that it reports."""

import threading
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from dpfair.jobs.estimate import Estimate, Hardware, record_pace
from dpfair.store.cache import Cache

_WORK_WORTH_TIMING = 30.0
_TRUST_IN_ESTIMATE = 0.05
"""The first estimate weighs as much in the time left as having timed this share of the job."""
_SMALL_SHARE = 0.1


class Progress:
    """A job reports here, and the worker copies it to disk for the progress bars.

    Work is counted in the estimate's seconds on the benchmark computer. Several threads may report at once.
    """

    def __init__(self, estimate: Estimate) -> None:
        self.estimate, self.fits, self.total_fits = estimate, 0, estimate.remaining
        self._done, self._total = 0.0, max(estimate.serial + estimate.work / estimate.speed_up, 1e-9)
        self._started, self._reporting = time.monotonic(), threading.Lock()
        self._first_report: tuple[float, float] | None = None
        """The seconds elapsed and the work done when training first reported, if that was a small share.

        Those seconds went mostly on starting processes, so the speed is timed from then on.
        """

    def advance(self, fits: int = 0, work: float = 0.0, serial: float = 0.0) -> None:
        """Count some more fits, and some more of the estimate's work or of its serial steps, as done."""
        with self._reporting:
            self.fits += fits
            self._done += serial + work / self.estimate.speed_up
            if work and not self._first_report and self.share < _SMALL_SHARE:
                self._first_report = self.elapsed, self._done

    def set_share(self, share: float) -> None:
        self._done = share * self._total

    def revise(self, rest: Estimate) -> None:
        """Take a new estimate for what is left, as when a search has found out which fits come next."""
        self.total_fits = self.fits + rest.remaining
        self._total = self._done + rest.serial + rest.work / self.estimate.speed_up

    @property
    def share(self) -> float:
        return min(self._done / self._total, 1.0)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def seconds_left(self) -> float:
        """The estimate at first, and more and more what the speed so far implies."""
        share, elapsed = min(self.share, 0.99), self.elapsed
        overhead, untimed_work = self._first_report or (self.estimate.overhead * self.estimate.pace, 0.0)
        timed, timed_share = max(elapsed - overhead, 0), max(share - untimed_work / self._total, 0)
        whole = (_TRUST_IN_ESTIMATE * self._total * self.estimate.pace + timed) / (_TRUST_IN_ESTIMATE + timed_share)
        return max(overhead - elapsed, 0) + (1 - share) * whole

    def record_pace(self, cache: Cache, hardware: Hardware) -> None:
        """At a job's end, keep its pace for later estimates if it trained long enough on this computer's cores."""
        if self.estimate.work > _WORK_WORTH_TIMING and hardware.device == "cpu" and not hardware.scheduler:
            record_pace(cache.cache_dir, self.elapsed / (self.estimate.overhead + self._total))


@dataclass(frozen=True)
class Job(ABC):
    """Work for the worker process. Its fields travel there as JSON, and are kept so that it can be resumed.

    A field is any value that JSON holds, a ``Setting``, a ``RunSpec``, a ``Hardware``, a ``View``, ``Limits``, or a
    tuple of those. A job must be safe to kill at any moment and to run again.
    """

    kind: ClassVar[str]
    """The name under which it is stored."""
    action: ClassVar[str] = "training"
    """What a read-only cache says is switched off."""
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
    def estimate(self, cache: Cache) -> Estimate:
        """Count what it would train and predict how long that takes, without changing anything."""

    @abstractmethod
    def run(self, cache: Cache, progress: Progress) -> None:
        """Do the work in this process."""


@dataclass(frozen=True)
class DatasetJob(Job):
    """A job on one dataset."""

    dataset: str

    @property
    def dataset_names(self) -> tuple[str, ...]:
        return (self.dataset,)
