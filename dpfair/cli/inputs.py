"""From a command's options to rows, a setting, and a finished job."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from dpfair.cli.options import DataOptions, SettingOptions
from dpfair.cli.output import warn
from dpfair.data import catalog
from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.errors import DataError, JobError
from dpfair.jobs import control
from dpfair.jobs.plan import duration
from dpfair.jobs.request import Request
from dpfair.specs import Setting
from dpfair.store import datasets
from dpfair.store.results import Store
from dpfair.study import protocol


def names_a_file(options: DataOptions) -> bool:
    if options.data not in (*catalog.CATALOG, *datasets.own_names()):
        return options.target is not None or Path(options.data).exists()
    if options != DataOptions(options.data):
        raise DataError(f"{options.data} has a fixed recipe, so options for a file do not apply. Leave them out.")
    return False


def read_file(options: DataOptions, scores: list[str] | None = None) -> Dataset:
    from dpfair.data import tables

    path = Path(options.data)
    reading: dict[str, Any] = {name: getattr(options, name) for name in ("header", "decimal", "day_first", "sheet")}
    table = tables.read_table(path, **reading)
    if not options.target or not options.sensitive:
        raise DataError(f"A file needs --target COL and --sensitive COL. Its columns: {', '.join(table.types)}.")
    recipe = tables.Recipe(
        target=options.target,
        sensitive=tuple(options.sensitive),
        positive=options.positive,
        drop=tuple(options.drop or ()),
        types=_assignments("--type", options.types),
        bands={name: tables.typed_cuts(name, cuts) for name, cuts in _assignments("--bands", options.bands).items()},
        scores=tuple(scores or ()),
    )
    prepared = tables.prepare(table, recipe, path.stem, path.name)
    warn(" ".join(table.detected))
    for warning in prepared.warnings:
        if warning not in prepared.dataset.about.warnings:  # those stand beside every result
            warn(f"Warning: {warning}")
    return datasets.named(prepared.dataset)


def _assignments(flag: str, items: list[str] | None) -> dict[str, Any]:
    if malformed := [item for item in items or () if "=" not in item]:
        raise DataError(f"{flag} takes COLUMN=VALUE; got {malformed[0]!r}.")
    return {item.rpartition("=")[0]: item.rpartition("=")[2] for item in items or ()}


def info_of(options: DataOptions, scores: list[str] | None = None) -> DatasetInfo:
    """A file is kept in the cache, where the worker and the dashboard find it."""
    if not names_a_file(options):
        return datasets.current_info(Store.default(), options.data)
    dataset = read_file(options, scores)
    datasets.save(dataset)
    warn(f"The rows are kept in the cache as {dataset.about.name}; `dpfair data delete` removes them.")
    return dataset.info


def setting_of(options: SettingOptions, info: DatasetInfo) -> Setting:
    changes = asdict(options)
    protected, private = not changes.pop("without_protected"), not changes.pop("no_privacy")
    return protocol.your_setting(Store.default(), info, protected, private=private, **changes)


def run(request: Request) -> None:
    """Run a job in the worker process and wait for it. The job ends if this command does."""
    job_id = control.start(request, outlive_me=False)
    columns = (TextColumn(request.title), BarColumn(), TextColumn("{task.percentage:>3.0f}% {task.description}"))
    console, logged = Console(stderr=True), -1
    try:
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("", total=1)
            for now in control.follow(job_id):
                if now.seconds_left is None:
                    continue
                fits = f"{now.fits:,} of {now.total_fits:,} fits, " if now.total_fits else ""
                words = f"{fits}about {duration(now.seconds_left)} left"
                bar.update(task, completed=now.share, description=words)
                if not console.is_terminal and int(10 * now.share) > logged:
                    logged = int(10 * now.share)
                    warn(f"{request.title}: {now.share:.0%}, {words}")
    except KeyboardInterrupt:
        control.cancel(job_id)
        try:
            list(control.follow(job_id))
        except JobError as ending:
            warn(str(ending))
        sys.exit(130)
