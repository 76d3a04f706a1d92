"""Finding the plug-in modules of a package, so that a new kind of model or job is one new file."""

import pkgutil
from collections.abc import Collection
from importlib import import_module
from types import ModuleType


def import_submodules(package: ModuleType) -> Collection[ModuleType]:
    """Import and return every module of a package, in the order of their names."""
    return [import_module(found.name) for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")]
