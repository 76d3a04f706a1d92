"""Printing results to standard output, and warnings and a running job's progress to standard error."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from dpfair.errors import JobError
from dpfair.jobs.base import Job
from dpfair.jobs.worker import Worker
from dpfair.text import duration, for_terminal
from dpfair.views import terminal
from dpfair.views.blocks import Block, Table


def say(text: str) -> None:
    print(for_terminal(text))


def show(*blocks: Block) -> None:
    print(terminal.render(blocks))


def show_json(document: Any) -> None:
    """Print strict JSON, in which NaN and infinity are null."""
    print(json.dumps(_strict(document), indent=1, allow_nan=False))


def show_records(records: Sequence[Mapping[str, Any]], as_json: bool) -> None:
    """Print records that have the same keys, as JSON or as a table."""
    if as_json:
        show_json(list(records))
    elif records:
        show(Table.of(records[0], [map(str, record.values()) for record in records]))


def inform(text: str) -> None:
    """Tell the user something that is not part of the result."""
    print(for_terminal(text), file=sys.stderr)


def warn(*warnings: str) -> None:
    for warning in warnings:
        inform(f"Warning: {warning}")


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def run_job(worker: Worker, job: Job) -> None:
    """Run a job in the worker process and wait for it. The job ends if this command does."""
    job_id = worker.start(job, ends_with_caller=True)
    try:
        _show_progress(worker, job_id)
    except KeyboardInterrupt:
        worker.cancel(job_id)
        try:
            list(worker.follow(job_id))
        except JobError as ending:
            inform(str(ending))
        sys.exit(130)


def _show_progress(worker: Worker, job_id: str) -> None:
    """Draw a bar on a terminal. Elsewhere, print a line for each tenth."""
    console, tenths_printed = Console(stderr=True), -1
    columns = (
        TextColumn("{task.fields[label]}", markup=False),
        BarColumn(),
        TextColumn("{task.percentage:>3.0f}% {task.description}"),
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=1, label="")
        for state in worker.follow(job_id):
            if state.seconds_left is None:
                continue
            fits = f"{state.fits:,} of {state.total_fits:,} fits, " if state.total_fits else ""
            description = f"{fits}about {duration(state.seconds_left)} left"
            bar.update(task, completed=state.share, description=description, label=for_terminal(state.label))
            if not console.is_terminal and int(10 * state.share) > tenths_printed:
                tenths_printed = int(10 * state.share)
                inform(f"{state.label}: {state.share:.0%}, {description}")
