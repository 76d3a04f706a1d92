"""If we train with differential privacy, what does it cost, and who pays?

The names in ``__all__`` are the public API. Every submodule is internal and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dpfair.errors import DpfairError
from dpfair.version import __version__ as __version__

if TYPE_CHECKING:
    from dpfair.api import Comparison, Result, compare, evaluate, load, train
    from dpfair.classifier import DPClassifier

__all__ = ["Comparison", "DPClassifier", "DpfairError", "Result", "compare", "evaluate", "load", "train"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the worker and the command line start without pandas, Altair or torch.
    if name not in __all__:
        raise AttributeError(f"module 'dpfair' has no attribute {name!r}")
    return getattr(import_module("dpfair.classifier" if name == "DPClassifier" else "dpfair.api"), name)
