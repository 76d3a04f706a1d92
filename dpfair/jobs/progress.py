"""How far a running job has come, and how long it has left."""

import threading
import time
from dataclasses import dataclass, field

from dpfair.jobs import pace
from dpfair.jobs.plan import Plan
from dpfair.settings.hardware import Hardware
from dpfair.store.workspace import Workspace

_WORK_WORTH_TIMING = 30.0
_TRUST_IN_PLAN = 0.15
"""The plan weighs as much in the estimate as having timed this share of the job."""


@dataclass
class Progress:
    """A job reports here, and the worker copies it to disk for the progress bars."""

    plan: Plan
    fits: int = 0
    share: float = 0.0
    started: float = field(default_factory=time.monotonic)
    _advancing: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def advance(self, fits: int, work: float) -> None:
        """Count some more fits, and some more of the plan's work, as done."""
        with self._advancing:
            self.fits += fits
            self.share += work / max(self.plan.work, 1e-9)

    def set_share(self, share: float) -> None:
        self.share = share

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def seconds_left(self) -> float:
        """The plan's estimate at first, and more and more what the speed so far implies."""
        share, elapsed = min(self.share, 0.99), self.elapsed
        overhead = self.plan.overhead * self.plan.pace
        planned_training, timed_training = self.plan.seconds - overhead, max(elapsed - overhead, 0)
        whole_training = (_TRUST_IN_PLAN * planned_training + timed_training) / (_TRUST_IN_PLAN + share)
        return max(overhead - elapsed, 0) + (1 - share) * whole_training

    def record_pace(self, workspace: Workspace, hardware: Hardware) -> None:
        """At a job's end, keep its pace for later estimates if it trained long enough on this computer's cores."""
        if self.plan.work > _WORK_WORTH_TIMING and hardware.device == "cpu" and not hardware.scheduler:
            pace.record_pace(workspace.cache_dir, self.elapsed / self.plan.benchmark_seconds)
