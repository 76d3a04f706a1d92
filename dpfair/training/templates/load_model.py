"""Load this model in plain PyTorch: `score([{"age": 39, ...}, ...])` gives each row a score from 0 to 1.

A higher score means that yes is likelier. MODEL_CARD.md says how far the scores can be read as probabilities.
`decide(rows)` says whether each row gets the favourable decision, by the cut-off in decision.json.
"""

import bisect
import json
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

from dpfair.data.matching import MISSING_MARKS, PLACEHOLDERS, Matcher, marks_for, tidy

HERE = Path(__file__).parent
SPEC = json.loads((HERE / "encoding.json").read_text(encoding="utf-8"))
OWN_MISSING_MARKS = {each["name"]: Matcher([*marks_for(each["name"], SPEC["missing"])]) for each in SPEC["columns"]}
MATCHERS = {each["name"]: Matcher(each["values"], each["aliases"]) for each in SPEC["columns"] if "values" in each}

layers: list[nn.Module] = []
for fan_in in [SPEC["inputs"]] + [SPEC["width"]] * SPEC["hidden_blocks"]:
    activation = nn.ReLU() if SPEC["activation"] == "relu" else nn.Tanh()
    layers += [nn.Linear(fan_in, SPEC["width"]), nn.LayerNorm(SPEC["width"]), nn.Identity(), activation]
model = nn.Sequential(*layers, nn.Linear(SPEC["width"], 1))
model.load_state_dict(load_file(HERE / "model.safetensors"))


def between(knots: list[float], number: float) -> list[float]:
    """A weight for each knot, which the two around the number share; then its rank; then 0 for "not missing"."""
    number = min(max(number, knots[0]), knots[-1])
    lower = min(bisect.bisect_right(knots, number), len(knots) - 1) - 1
    share = (number - knots[lower]) / (knots[lower + 1] - knots[lower])
    weights = [0.0] * len(knots)
    weights[lower : lower + 2] = 1 - share, share
    return [*weights, SPEC["rank_spread"] * ((lower + share) / (len(knots) - 1) - 0.5), 0]


def encode(row: Mapping[str, Any]) -> list[float]:
    inputs: list[float] = []
    for column in SPEC["columns"]:
        name, value = column["name"], row[column["name"]]
        if OWN_MISSING_MARKS[name].find(value) is not None:
            value = None
        if name in MATCHERS:
            found = MATCHERS[name].find(value)
            if found is None:
                effect = "treats it as a rare value" if column["pools_others"] else "ignores it"
                warnings.warn(f"The model does not know {value!r} in column {name!r}, and {effect}.", stacklevel=2)
            inputs += [position == found for position in range(len(column["values"]))]
            inputs += [found is None] if column["pools_others"] else []
            continue
        missing = tidy(str(value)).lower() in MISSING_MARKS + PLACEHOLDERS
        if "knots" in column:
            inputs += [0] * (len(column["knots"]) + 1) + [1] if missing else between(column["knots"], float(value))
            continue
        number = column["centre"] if missing else float(value)
        if column["low"] is not None:
            number = min(max(number, column["low"]), column["high"])
        inputs.append(min(max((number - column["centre"]) / column["scale"], -1e6), 1e6))
        if column["marks_missing"]:
            inputs.append(missing)
    return inputs


@torch.no_grad()
def score(rows: Iterable[Mapping[str, Any]]) -> list[float]:
    inputs = torch.tensor([encode(row) for row in rows], dtype=torch.float32).reshape(-1, SPEC["inputs"])
    return model(inputs).double().sigmoid()[:, 0].tolist()


def decide(rows: Iterable[Mapping[str, Any]]) -> list[bool]:
    """True for each row that gets the favourable decision."""
    rule = json.loads((HERE / "decision.json").read_text(encoding="utf-8"))
    return [(each > rule["cut_off"]) == (rule["favourable"] == "positive") for each in score(rows)]
