"""What a worker does before it has a job, so that the first job finds everything loaded and compiled."""

import gc
import importlib

SECONDS_FOR_FIRST_PAGE = 1.5
"""The page that started the worker has the cores to itself for so long, unless it needs the worker sooner."""
_MODULES = ("dpfair.jobs.job_json", "dpfair.jobs.pool", "dpfair.privacy.accountant", "dpfair.engine.improved")


def load_libraries() -> None:
    gc.disable()  # imports make little garbage, and looking for it is a good part of their time
    for module in _MODULES:
        importlib.import_module(module)
    gc.freeze()
    gc.enable()


def load_kernels() -> None:
    """Load the engine's compiled code or, the first time after installation, compile it."""
    from dpfair.engine import rehearsal

    rehearsal.train_briefly()
