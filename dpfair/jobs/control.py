"""Giving a job to a worker process, and following it to its end."""

import os
import time
import uuid
from collections.abc import Iterator

from dpfair.errors import JobError
from dpfair.jobs.base import Job
from dpfair.jobs.job_json import job_to_json
from dpfair.jobs.messages import Order
from dpfair.jobs.slot import REMOVED, JobSlot, JobState
from dpfair.jobs.standby import STANDBY
from dpfair.jobs.worker_handle import WorkerHandle
from dpfair.store.workspace import Workspace


def start(workspace: Workspace, job: Job, subject: str, ends_with_caller: bool) -> str:
    """Give a job to the warm worker or else to a new one, and return its id once it holds the cache's job slot."""
    workspace.require_writable(job.action)
    with JobSlot(workspace.cache_dir).claimed():
        pass  # a quick refusal; the worker's own claim settles a race
    state = JobState(uuid.uuid4().hex, job.title, is_long=job.is_long, subject=subject)
    caller = os.getpid() if ends_with_caller else None
    order = Order(state, job_to_json(job), workspace.cache_dir, workspace.data_dir, workspace.mirror, caller)
    answer = warm_worker.send(order) if (warm_worker := STANDBY.worker) else None
    if answer is None:
        answer = _send_to_new_worker(order)
    if answer != state.id:
        raise JobError(answer)
    return state.id


def _send_to_new_worker(order: Order) -> str:
    """Return the answer of a worker that ends with this job. Raise ``JobError`` if it ends without one."""
    worker = WorkerHandle()
    answer: str | None = worker.send(order)
    worker.close()
    if answer is None:
        raise JobError(f"The job's process ended as it started. {worker.last_error}".strip())
    return answer


def follow(workspace: Workspace, job_id: str) -> Iterator[JobState]:
    """Yield a job's state ten times a second until it is done. Raise ``JobError`` if it ends in any other way."""
    slot = JobSlot(workspace.cache_dir)
    while (state := slot.state()) and state.id == job_id:
        if state.status in ("failed", "cancelled"):
            raise JobError(state.message)
        yield state
        if state.status == "done":
            return
        time.sleep(0.1)
    if state:
        raise JobError("Another job has started since, so how this one ended is not known. Run the command again.")
    raise JobError(REMOVED)
