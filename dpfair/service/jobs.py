"""Planning, starting, watching and cancelling jobs, and training in the caller's own process."""

from collections.abc import Iterator, Sequence

from dpfair.data.dataset import Dataset
from dpfair.jobs import control
from dpfair.jobs.base import Job
from dpfair.jobs.job_json import job_from_json
from dpfair.jobs.plan import Plan
from dpfair.jobs.runner import Runner
from dpfair.jobs.slot import JobSlot
from dpfair.jobs.slot import JobState as JobState
from dpfair.settings.hardware import Hardware
from dpfair.settings.training import RunSpec
from dpfair.store.workspace import Workspace


def plan_job(workspace: Workspace, job: Job) -> Plan:
    """Count what a job would train, and predict how long it would take."""
    return job.plan(workspace)


def start_job(workspace: Workspace, job: Job, ends_with_caller: bool = False) -> str:
    """Start a job in a worker process and return its id. A read-only or a busy workspace raises an error."""
    return control.start(workspace, job, ends_with_caller)


def follow_job(workspace: Workspace, job_id: str) -> Iterator[JobState]:
    """Yield a job's state until it is done. Raise ``JobError`` if it fails or is cancelled."""
    return control.follow(workspace, job_id)


def cancel_job(workspace: Workspace, job_id: str) -> None:
    workspace.require_writable("cancelling")
    JobSlot(workspace.cache_dir).ask_to_cancel(job_id)


def job_state(workspace: Workspace) -> JobState | None:
    """Return the state of the running job, or else of the last one."""
    return JobSlot(workspace.cache_dir).state()


def running_job(workspace: Workspace) -> JobState | None:
    state = job_state(workspace)
    return state if state and state.status == "running" else None


def last_job(workspace: Workspace) -> Job | None:
    """Return the job that was last started, so that it can be resumed; None if it cannot be read."""
    try:
        return job_from_json(JobSlot(workspace.cache_dir).last_job())
    except (KeyError, TypeError, ValueError):
        return None


def train_here(workspace: Workspace, dataset: Dataset, specs: Sequence[RunSpec], hardware: Hardware) -> None:
    """Train the missing runs and wait for them, without taking the job slot. The rows need not be in the cache."""
    Runner(workspace.store, dataset, hardware).ensure_trained(specs)
