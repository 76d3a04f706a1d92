"""Measure what training with differential privacy costs, and which groups pay for it.

The names in ``__all__`` are the public API. Every submodule is internal and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dpfair.errors import DpfairError
from dpfair.version import __version__ as __version__

if TYPE_CHECKING:
    from dpfair.api.loading import evaluate, load
    from dpfair.api.release import check, export, ledger
    from dpfair.api.results import Comparison, Result, compare
    from dpfair.api.training import choose, from_scores, split, train
    from dpfair.classifier import DPClassifier

__all__ = [
    "Comparison",
    "DPClassifier",
    "DpfairError",
    "Result",
    "check",
    "choose",
    "compare",
    "evaluate",
    "export",
    "from_scores",
    "ledger",
    "load",
    "split",
    "train",
]

_MODULES = {
    "load": "dpfair.api.loading",
    "evaluate": "dpfair.api.loading",
    "train": "dpfair.api.training",
    "choose": "dpfair.api.training",
    "split": "dpfair.api.training",
    "from_scores": "dpfair.api.training",
    "export": "dpfair.api.release",
    "ledger": "dpfair.api.release",
    "check": "dpfair.api.release",
    "compare": "dpfair.api.results",
    "Comparison": "dpfair.api.results",
    "Result": "dpfair.api.results",
    "DPClassifier": "dpfair.classifier",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the worker and the command line start without pandas, Altair or torch.
    if name not in _MODULES:
        raise AttributeError(f"module 'dpfair' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
