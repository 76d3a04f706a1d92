"""How far a running job has come, and how long it has left."""

import threading
import time

from dpfair.jobs import pace
from dpfair.jobs.plan import Plan
from dpfair.settings.hardware import Hardware
from dpfair.store.workspace import Workspace

_WORK_WORTH_TIMING = 30.0
_TRUST_IN_PLAN = 0.05
"""The plan weighs as much in the estimate as having timed this share of the job."""
_SMALL_SHARE = 0.1


class Progress:
    """A job reports here, and the worker copies it to disk for the progress bars.

    Work is counted in the plan's seconds on the benchmark computer. Several threads may report at once.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan, self.fits, self.total_fits = plan, 0, plan.remaining
        self._done, self._total = 0.0, max(plan.serial + plan.work / plan.speed_up, 1e-9)
        self._started, self._reporting = time.monotonic(), threading.Lock()
        self._first_report: tuple[float, float] | None = None
        """The seconds elapsed and the work done when training first reported, if that was a small share.

        Those seconds went mostly on starting processes, so the speed is timed from then on.
        """

    def advance(self, fits: int = 0, work: float = 0.0, serial: float = 0.0) -> None:
        """Count some more fits, and some more of the plan's work or of its serial steps, as done."""
        with self._reporting:
            self.fits += fits
            self._done += serial + work / self.plan.speed_up
            if work and not self._first_report and self.share < _SMALL_SHARE:
                self._first_report = self.elapsed, self._done

    def set_share(self, share: float) -> None:
        self._done = share * self._total

    def revise(self, rest: Plan) -> None:
        """Take a new plan for what is left, as when a search has found out which fits come next."""
        self.total_fits = self.fits + rest.remaining
        self._total = self._done + rest.serial + rest.work / self.plan.speed_up

    @property
    def share(self) -> float:
        return min(self._done / self._total, 1.0)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def seconds_left(self) -> float:
        """The plan's estimate at first, and more and more what the speed so far implies."""
        share, elapsed = min(self.share, 0.99), self.elapsed
        overhead, untimed_work = self._first_report or (self.plan.overhead * self.plan.pace, 0.0)
        timed, timed_share = max(elapsed - overhead, 0), max(share - untimed_work / self._total, 0)
        whole = (_TRUST_IN_PLAN * self._total * self.plan.pace + timed) / (_TRUST_IN_PLAN + timed_share)
        return max(overhead - elapsed, 0) + (1 - share) * whole

    def record_pace(self, workspace: Workspace, hardware: Hardware) -> None:
        """At a job's end, keep its pace for later estimates if it trained long enough on this computer's cores."""
        if self.plan.work > _WORK_WORTH_TIMING and hardware.device == "cpu" and not hardware.scheduler:
            pace.record_pace(workspace.cache_dir, self.elapsed / (self.plan.overhead + self._total))
