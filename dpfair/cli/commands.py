"""The commands that look after datasets and the cache, ask the accountant, and time the engine."""

import platform
from dataclasses import asdict
from itertools import product
from typing import Annotated, Any

import typer

from dpfair.cli import output
from dpfair.cli.flags import Json
from dpfair.cli.output import run_job
from dpfair.data.encoding import encode_split
from dpfair.jobs.kinds import DownloadJob
from dpfair.privacy.receipt import BudgetQuery
from dpfair.settings.option import check_choice, options_of
from dpfair.settings.setting import DEFAULT_DELTA, SAMPLE_RATE, STEPS, Network, Privacy
from dpfair.store.receipts import budget_for
from dpfair.views import exports, privacy
from dpfair.views.blocks import Paragraph, Statement, Table
from dpfair.workspace import Workspace

_CASE = ("data", "hidden_blocks", "batch_size")
_RATIOS = {
    "search / tutorial": ("opacus_tutorial", "search_stack", "{:.1f}×"),
    "search / best": ("opacus_best", "search_stack", "{:.1f}×"),
    "ten seeds / tutorial": ("opacus_tutorial", "ten_seeds", "{:.1f}×"),
    "share of floor": ("floor", "search_stack", "{:.0%}"),
    "of sparse floor": ("sparse_floor", "search_stack", "{:.0%}"),
}
"""Each ratio's heading, with the time to divide, the time to divide it by, and its format."""


def list_datasets(workspace: Workspace, json: Json = False) -> None:
    """List every dataset, and whether its rows are on this computer."""
    listed = workspace.list_datasets().values()
    output.show_records(
        [{"name": each.name, "title": each.title, "available": each.is_available} for each in listed], json
    )


def fetch(
    workspace: Workspace,
    names: Annotated[list[str] | None, typer.Argument(help="By default, all that are missing.")] = None,
) -> None:
    """Download built-in datasets."""
    built_in = {name: each.download for name, each in workspace.list_datasets().items() if each.is_built_in}
    for name in names or ():
        check_choice("The dataset", name, built_in)
    for name in names or built_in:
        download = built_in[name]
        # A dataset that is available from an extract is downloaded only when it is named.
        is_wanted = bool(names) or not workspace.is_available(name)
        if download and is_wanted and not workspace.is_downloaded(download):
            output.inform(f"Downloading {download.megabytes} MB from {download.address(workspace.mirror)}")
            run_job(workspace.worker, DownloadJob(name))
        info = workspace.load(name).info
        status = " ".join(info.about.warnings) or f"{info.rows:,} rows, ready"
        output.say(f"{name}: {status}")


def delete(workspace: Workspace, name: str) -> None:
    """Remove one of your own datasets, with all its results and the record of its exports."""
    forgotten = exports.to_be_forgotten(workspace.exports_under(name))
    workspace.delete_dataset(name)
    output.warn(*filter(None, [forgotten]))
    output.say(f"Deleted {name} and its results.")


def list_cache(workspace: Workspace, json: Json = False) -> None:
    """List what is stored, locally and in the shipped reference."""
    output.show_records([asdict(stored) for stored in workspace.list_results()], json)
    output.inform(f"The local cache is {workspace.cache_dir}")


def clear(
    workspace: Workspace, name: Annotated[str | None, typer.Argument(help="By default, every dataset's.")] = None
) -> None:
    """Remove local results. The reference, downloads, exported models and your own datasets stay."""
    workspace.clear_results(name or None)
    output.say(f"Cleared the local results of {name}." if name else "Cleared the local results.")


def budget(
    sample_rate: Annotated[float, typer.Option(help=SAMPLE_RATE.help)],
    steps: Annotated[int, typer.Option(help=STEPS.help)],
    noise: Annotated[float | None, typer.Option(help="Give σ to get ε.")] = None,
    epsilon: Annotated[float | None, typer.Option(help="Give ε to get σ.")] = None,
    delta: Annotated[float, typer.Option(help=options_of(Privacy)["delta"].help)] = DEFAULT_DELTA,
    json: Json = False,
) -> None:
    """Give the noise and get ε, or give ε and get the noise."""
    given = Privacy(epsilon, noise, delta=delta)
    sampling = SAMPLE_RATE.checked(sample_rate), STEPS.checked(steps)
    query = BudgetQuery(*sampling, given.target_epsilon, given.noise_multiplier, given.delta)
    spent = budget_for(None, query)
    if json:
        output.show_json(spent.summary())
    else:
        output.show(privacy.receipt_lines(spent), Statement(privacy.attack_bounds(spent)))


def bench(
    workspace: Workspace,
    repeats: Annotated[int, typer.Option(min=1, help="Timings of each contender; the median counts.")] = 3,
    epochs: Annotated[int, typer.Option(min=1, help="Epochs timed; times are scaled to ten.")] = 1,
    json: Json = False,
) -> None:
    """Time the stacked engine against Opacus, plain PyTorch and the bare matrix products (the floor), on one thread."""
    from dpfair.engine.bench import measure  # loads torch and Opacus

    records: list[dict[str, Any]] = []
    for name in ("adult", "acs-income"):
        if not workspace.is_available(name):
            output.inform(f"Skipping {name}: run `dpfair data fetch {name}` to include it.")
            continue
        examples = encode_split(workspace.load(name), with_sensitive=True).examples
        for hidden_blocks, batch_size in product((1, 3), (256, 512)):
            output.inform(f"Timing {name}, {hidden_blocks} hidden, batch {batch_size}")
            seconds = measure(examples, Network(hidden_blocks=hidden_blocks, batch_size=batch_size), epochs, repeats)
            records.append({"data": name, "hidden_blocks": hidden_blocks, "batch_size": batch_size, **seconds})
    if json:
        output.show_json(records)
    else:
        heading = Paragraph(f"Seconds for one model of ten epochs, on one thread ({platform.platform()})")
        output.show(heading, _times(records), _ratios(records))


def _times(records: list[dict[str, Any]]) -> Table:
    contenders = [key for key in records[0] if key not in _CASE]
    rows = [[*_case(record), *(f"{record[key]:.2f}" for key in contenders)] for record in records]
    return Table.of([*_CASE, *contenders], rows)


def _ratios(records: list[dict[str, Any]]) -> Table:
    rows = [
        [*_case(record), *(form.format(record[top] / record[bottom]) for top, bottom, form in _RATIOS.values())]
        for record in records
    ]
    return Table.of([*_CASE, *_RATIOS], rows)


def _case(record: dict[str, Any]) -> list[str]:
    return [str(record[key]) for key in _CASE]
