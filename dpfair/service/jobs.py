"""Planning, starting, watching and cancelling jobs, and training in the caller's own process."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dpfair.data.dataset import Dataset
from dpfair.jobs import worker
from dpfair.jobs.base import Job
from dpfair.jobs.estimate import Estimate, Hardware
from dpfair.jobs.kinds import job_from_json
from dpfair.jobs.runner import Runner
from dpfair.jobs.slot import JobSlot, JobState
from dpfair.jobs.worker import STANDBY
from dpfair.service import datasets
from dpfair.settings.setting import RunSpec
from dpfair.store.workspace import Workspace


@dataclass(frozen=True)
class UnfinishedJob:
    state: JobState
    to_resume: Job | None
    """None if starting it again would not help, or if it cannot be read."""


def keep_worker_warm(workspace: Workspace) -> None:
    """Have a worker ready for the jobs and the accounting of the next minutes, unless the workspace is read-only."""
    if not workspace.read_only:
        STANDBY.keep_warm()


def plan_job(workspace: Workspace, job: Job) -> Estimate:
    """Count what a job would train, and predict how long it would take."""
    plan = job.plan(workspace)
    return plan.in_warm_worker() if STANDBY.worker else plan


def start_job(workspace: Workspace, job: Job, ends_with_caller: bool = False) -> str:
    """Start a job in a worker process and return its id. A read-only or a busy workspace raises an error."""
    listed = datasets.list_datasets(workspace)
    subject = ", ".join(listed[name].title if name in listed else name for name in job.dataset_names)
    return worker.start(workspace, job, subject, ends_with_caller)


def follow_job(workspace: Workspace, job_id: str) -> Iterator[JobState]:
    """Yield a job's state until it is done. Raise ``JobError`` if it fails or is cancelled."""
    return worker.follow(workspace, job_id)


def cancel_job(workspace: Workspace, job_id: str) -> None:
    workspace.require_writable("cancelling")
    JobSlot(workspace.cache_dir).ask_to_cancel(job_id)


def job_state(workspace: Workspace) -> JobState | None:
    """Return the state of the running job, or else of the last one."""
    return JobSlot(workspace.cache_dir).state()


def running_job(workspace: Workspace) -> JobState | None:
    state = job_state(workspace)
    return state if state and state.status == "running" else None


def unfinished_jobs(workspace: Workspace) -> list[UnfinishedJob]:
    """Return the jobs that failed or were cancelled and are not dismissed, the latest first.

    A job whose dataset has since been deleted is left out.
    """
    unfinished = []
    for each in JobSlot(workspace.cache_dir).unfinished():
        try:
            job = job_from_json(each.job)
        except (KeyError, TypeError, ValueError):
            unfinished.append(UnfinishedJob(each.state, None))
            continue
        if all(datasets.is_dataset_name(workspace, name) for name in job.dataset_names):
            unfinished.append(UnfinishedJob(each.state, job if each.state.can_resume else None))
    return unfinished


def dismiss_job(workspace: Workspace, job_id: str) -> None:
    """Stop listing an unfinished job, in every tab and for good. The fits that it finished stay."""
    workspace.require_writable("dismissing")
    JobSlot(workspace.cache_dir).dismiss(job_id)


def train_here(workspace: Workspace, dataset: Dataset, specs: Sequence[RunSpec], hardware: Hardware) -> None:
    """Train the missing runs and wait for them, without taking the job slot. The rows need not be in the cache."""
    Runner(workspace.store, dataset, hardware).ensure_trained(specs)
