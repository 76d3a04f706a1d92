"""The bench command, which times the stacked engine against Opacus and plain PyTorch."""

import platform
from itertools import product
from typing import Annotated, Any

import typer

from dpfair.cli import output
from dpfair.cli.shared_flags import Json
from dpfair.data.encoding import encode_split
from dpfair.sections.blocks import Paragraph, Table
from dpfair.service import Workspace, datasets
from dpfair.settings.network import Network

_CASE = ("data", "hidden_blocks", "batch_size")
_RATIOS = {
    "search / tutorial": ("opacus_tutorial", "search_stack", "{:.1f}×"),
    "search / best": ("opacus_best", "search_stack", "{:.1f}×"),
    "ten seeds / tutorial": ("opacus_tutorial", "ten_seeds", "{:.1f}×"),
    "share of floor": ("floor", "search_stack", "{:.0%}"),
    "of sparse floor": ("sparse_floor", "search_stack", "{:.0%}"),
}
"""Each ratio's heading, with the time to divide, the time to divide it by, and its format."""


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
        if not datasets.is_available(workspace, name):
            output.inform(f"Skipping {name}: run `dpfair data fetch {name}` to include it.")
            continue
        examples = encode_split(datasets.load_dataset(workspace, name), with_sensitive=True).examples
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
