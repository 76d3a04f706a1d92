"""The worker that a dashboard keeps warm, so that no click waits for torch and the server never loads it."""

import threading

from dpfair.errors import SettingError
from dpfair.jobs.messages import Question
from dpfair.jobs.worker import WARM_UP_FLAG
from dpfair.jobs.worker_handle import WorkerHandle
from dpfair.privacy.receipt import Budget
from dpfair.privacy.releases import BudgetQuery
from dpfair.store import budgets
from dpfair.store.workspace import Workspace

IDLE_SECONDS = 600.0


class Standby:
    """At most one worker, which ends when nobody has wanted it for a while, or with this process."""

    def __init__(self) -> None:
        self._worker: WorkerHandle | None = None
        self._idle_timer: threading.Timer | None = None
        self._changing = threading.Lock()

    @property
    def worker(self) -> WorkerHandle | None:
        return self._worker if self._worker and self._worker.is_open else None

    def keep_warm(self) -> None:
        """Start the worker if there is none, and count its idle time from now."""
        with self._changing:
            if self._idle_timer:
                self._idle_timer.cancel()
            self._worker = self.worker or WorkerHandle(WARM_UP_FLAG)
            self._idle_timer = threading.Timer(IDLE_SECONDS, self._worker.close)
            self._idle_timer.daemon = True
            self._idle_timer.start()

    def budget_for(self, workspace: Workspace, query: BudgetQuery) -> Budget:
        """Return the stored answer to a query, or else the worker's. With no worker, ask in this process."""
        if (worker := self.worker) and not workspace.store.budget(query):
            answer = worker.send(Question(query, workspace.cache_dir))
            if isinstance(answer, SettingError):
                raise answer
            if isinstance(answer, Budget):
                return answer
        return budgets.budget_for(workspace.store, query)


STANDBY = Standby()
