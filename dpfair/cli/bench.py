"""The bench command."""

import platform
from itertools import product
from typing import Annotated, Any

import pandas as pd
from typer import Option

from dpfair.cli import output
from dpfair.cli.options import Json
from dpfair.data import catalog
from dpfair.data.encoding import encode_split
from dpfair.specs import Network


def bench(
    repeats: Annotated[int, Option(min=1, help="Timings of each contender; the median counts.")] = 3,
    epochs: Annotated[int, Option(min=1, help="Epochs timed; figures are scaled to ten.")] = 1,
    json: Json = False,
) -> None:
    """Time the stacked engine against Opacus, plain PyTorch and the floor, on one thread."""
    from dpfair.engine.bench import measure  # loads torch and Opacus

    rows: list[dict[str, Any]] = []
    for name in ("adult", "acs-income"):
        if not catalog.is_available(name):
            output.warn(f"Skipping {name}: run `dpfair data fetch {name}` to include it.")
            continue
        examples = encode_split(catalog.load(name), with_protected=True)[0]
        for blocks, batch in product((1, 3), (256, 512)):
            output.warn(f"Timing {name}, {blocks} hidden, batch {batch}")
            seconds = measure(examples, Network(hidden_blocks=blocks, batch_size=batch), epochs, repeats)
            rows.append({"data": name, "hidden_blocks": blocks, "batch_size": batch, **seconds})
    if json:
        output.as_json(rows)
        return
    times = pd.DataFrame(rows).set_index(["data", "hidden_blocks", "batch_size"])
    ratios = {
        "search / tutorial": (times["opacus_tutorial"] / times["search_stack"]).map("{:.1f}×".format),
        "search / best": (times["opacus_best"] / times["search_stack"]).map("{:.1f}×".format),
        "ten seeds / tutorial": (times["opacus_tutorial"] / times["ten_seeds"]).map("{:.1f}×".format),
        "share of floor": (times["floor"] / times["search_stack"]).map("{:.0%}".format),
        "of sparse floor": (times["sparse_floor"] / times["search_stack"]).map("{:.0%}".format),
    }
    output.say(f"Seconds for one model of ten epochs, on one thread ({platform.platform()})\n")
    output.table(times.map("{:.2f}".format).reset_index())
    output.table(pd.DataFrame(ratios).reset_index())
