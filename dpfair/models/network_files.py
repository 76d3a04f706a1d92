"""The files that load an exported network in plain PyTorch."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from dpfair.data import matching
from dpfair.data.dataset import Dataset
from dpfair.data.encoding import RANK_SPREAD, Encoding
from dpfair.settings.network import Network

_LOADER = Path(__file__).parent / "templates" / "load_model.py"


def network_files(module: Any, network: Network, encoding: Encoding, dataset: Dataset) -> dict[str, bytes]:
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
