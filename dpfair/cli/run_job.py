"""Running a job from the command line: start it, show its progress, and cancel it on Ctrl-C."""

import sys

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from dpfair.cli import output
from dpfair.errors import JobError
from dpfair.jobs.base import Job
from dpfair.report.escaping import for_terminal
from dpfair.sections.phrases import duration
from dpfair.service import Workspace, jobs


def run_job(workspace: Workspace, job: Job) -> None:
    """Run a job in the worker process and wait for it. The job ends if this command does."""
    job_id = jobs.start_job(workspace, job, ends_with_caller=True)
    try:
        _show_progress(workspace, job_id)
    except KeyboardInterrupt:
        jobs.cancel_job(workspace, job_id)
        try:
            list(jobs.follow_job(workspace, job_id))
        except JobError as ending:
            output.inform(str(ending))
        sys.exit(130)


def _show_progress(workspace: Workspace, job_id: str) -> None:
    """Draw a bar on a terminal. Elsewhere, print a line for each tenth."""
    console, tenths_printed = Console(stderr=True), -1
    columns = (
        TextColumn("{task.fields[label]}", markup=False),
        BarColumn(),
        TextColumn("{task.percentage:>3.0f}% {task.description}"),
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=1, label="")
        for state in jobs.follow_job(workspace, job_id):
            if state.seconds_left is None:
                continue
            fits = f"{state.fits:,} of {state.total_fits:,} fits, " if state.total_fits else ""
            description = f"{fits}about {duration(state.seconds_left)} left"
            bar.update(task, completed=state.share, description=description, label=for_terminal(state.label))
            if not console.is_terminal and int(10 * state.share) > tenths_printed:
                tenths_printed = int(10 * state.share)
                output.inform(f"{state.label}: {state.share:.0%}, {description}")
