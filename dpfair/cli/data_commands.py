"""The commands under `dpfair data` and `dpfair cache`, which look after datasets and stored results."""

from dataclasses import asdict
from typing import Annotated

import typer

from dpfair.cli import output
from dpfair.cli.run_job import run_job
from dpfair.cli.shared_flags import Json
from dpfair.jobs.kinds.download import DownloadJob
from dpfair.service import Workspace, cache, datasets
from dpfair.settings.option import check_choice


def list_datasets(workspace: Workspace, json: Json = False) -> None:
    """List every dataset, and whether its rows are on this computer."""
    listed = datasets.list_datasets(workspace).values()
    output.show_records(
        [{"name": each.name, "title": each.title, "available": each.is_available} for each in listed], json
    )


def fetch(
    workspace: Workspace,
    names: Annotated[list[str] | None, typer.Argument(help="By default, all that are missing.")] = None,
) -> None:
    """Download built-in datasets."""
    built_in = {name: each.download for name, each in datasets.list_datasets(workspace).items() if each.is_built_in}
    for name in names or ():
        check_choice("The dataset", name, built_in)
    for name in names or built_in:
        download = built_in[name]
        # A dataset that is available from an extract is downloaded only when it is named.
        is_wanted = bool(names) or not datasets.is_available(workspace, name)
        if download and is_wanted and not datasets.is_downloaded(workspace, download):
            output.inform(f"Downloading {download.megabytes} MB from {download.address(workspace.mirror)}")
            run_job(workspace, DownloadJob(name))
        info = datasets.load_dataset(workspace, name).info
        status = " ".join(info.about.warnings) or f"{info.rows:,} rows, ready"
        output.say(f"{name}: {status}")


def delete(workspace: Workspace, name: str) -> None:
    """Remove one of your own datasets, with all its results."""
    datasets.delete_dataset(workspace, name)
    output.say(f"Deleted {name} and its results.")


def list_cache(workspace: Workspace, json: Json = False) -> None:
    """List what is stored, locally and in the shipped reference."""
    output.show_records([asdict(stored) for stored in cache.list_results(workspace)], json)
    output.inform(f"The local cache is {workspace.cache_dir}")


def clear(
    workspace: Workspace, name: Annotated[str | None, typer.Argument(help="By default, every dataset's.")] = None
) -> None:
    """Remove local results. The reference, downloads, exported models and your own datasets stay."""
    cache.clear_results(workspace, name or None)
    output.say(f"Cleared the local results of {name}." if name else "Cleared the local results.")
