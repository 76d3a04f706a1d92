"""The files that load an exported network in plain PyTorch."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from dpfair.data import matching
from dpfair.data.dataset import Dataset
from dpfair.data.encoding import RANK_SPREAD, EncodedSplit, Encoding
from dpfair.engine.runs import Fitted
from dpfair.models.base import ExportedModel
from dpfair.settings.network import Network

_LOADER = Path(__file__).parent / "templates" / "load_model.py"


def exported_network(fitted: Fitted, network: Network, rows: EncodedSplit, dataset: Dataset) -> ExportedModel:
    """Return a network that was trained on these rows, or raise ``SettingError`` if it diverged."""
    from dpfair.engine import fitting  # these load torch
    from dpfair.engine.layout import Layout

    layout = Layout(rows.to_score.size, network)
    module, _ = fitting.as_module(layout, fitted)
    weights = np.asarray(fitted.weights)[None]
    train, test = (fitting.logits_of(layout, weights, each, "cpu")[0] for each in (rows.examples.inputs, rows.to_score))
    return ExportedModel(_files(module, network, rows.encoding, dataset), train, test)


def _files(module: Any, network: Network, encoding: Encoding, dataset: Dataset) -> dict[str, bytes]:
    from safetensors.torch import save  # loads torch

    description = {
        "hidden_blocks": network.hidden_blocks,
        "width": network.width,
        "activation": network.activation,
        "inputs": module[0].in_features,
        "columns": [asdict(column) for column in encoding],
        "missing": dataset.origin.missing,
        "rank_spread": RANK_SPREAD,
    }
    return {
        "model.safetensors": save(module.state_dict()),
        "encoding.json": json.dumps(description, indent=1).encode(),
        "load_model.py": _loader().encode(),
    }


def _loader() -> str:
    """Return an export's load_model.py. It must run without dpfair, so the module that it imports is copied into it."""
    shared = Path(matching.__file__).read_text(encoding="utf-8").split('"""', 2)[2].strip()
    before, after = re.split(r"(?m)^from dpfair.data.matching import .*$", _LOADER.read_text(encoding="utf-8"))
    return f"{before}# How dpfair matches categories in training:\n{shared}\n\n{after}"
