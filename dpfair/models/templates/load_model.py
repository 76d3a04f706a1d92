"""Load this model in plain PyTorch: `score([{"age": 39, ...}, ...])` gives each row a score from 0 to 1.

A higher score means that yes is likelier. MODEL_CARD.md says how far the scores can be read as probabilities.
"""

import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

HERE = Path(__file__).parent
SPEC = json.loads((HERE / "encoding.json").read_text(encoding="utf-8"))

layers: list[nn.Module] = []
for fan_in in [SPEC["inputs"]] + [SPEC["width"]] * SPEC["hidden_blocks"]:
    activation = nn.ReLU() if SPEC["activation"] == "relu" else nn.Tanh()
    layers += [nn.Linear(fan_in, SPEC["width"]), nn.LayerNorm(SPEC["width"]), nn.Identity(), activation]
model = nn.Sequential(*layers, nn.Linear(SPEC["width"], 1))
model.load_state_dict(load_file(HERE / "model.safetensors"))


def encode(row: Mapping[str, Any]) -> list[float]:
    inputs: list[float] = []
    for column in SPEC["columns"]:
        value = row[column["name"]]
        missing = value is None or (isinstance(value, float) and math.isnan(value))
        if "values" in column:
            text = (
                "(missing)"
                if missing
                else str(int(value) if isinstance(value, float) and value.is_integer() else value)
            )
            inputs += [text.strip().casefold() == known.casefold() for known in column["values"]]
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
    return model(torch.tensor([encode(row) for row in rows], dtype=torch.float32)).sigmoid()[:, 0].tolist()
