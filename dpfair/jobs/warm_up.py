"""What a worker does before it has a job, so that the first job finds everything loaded and compiled.

Compiling the kernels takes as long as loading torch, and needs none of it. So a second process, which is this module
run as a script, compiles whatever is not in the user's cache folder while the worker loads its libraries.
"""

import gc
import importlib
import os
import subprocess
import sys
from collections.abc import Callable

from dpfair.jobs.processes import exit_with_parent

SECONDS_FOR_FIRST_PAGE = 5.0
"""The page that started the worker has the cores to itself for so long, unless it needs the worker sooner."""


def warm_up(on_accountant_loaded: Callable[[], None]) -> None:
    gc.disable()  # imports make little garbage, and looking for it is a good part of their time
    try:
        with subprocess.Popen([sys.executable, "-P", "-m", __name__, str(os.getpid())]):
            for module in ("dpfair.store.budgets", "dpfair.privacy.accountant"):
                importlib.import_module(module)
            on_accountant_loaded()
            for module in ("dpfair.jobs.job_json", "dpfair.jobs.pool", "dpfair.engine.improved"):
                importlib.import_module(module)
        _load_kernels()
    finally:
        gc.freeze()
        gc.enable()


def _load_kernels() -> None:
    from dpfair.engine import rehearsal

    rehearsal.call_every_kernel()


if __name__ == "__main__":
    exit_with_parent(int(sys.argv[1]))
    gc.disable()
    _load_kernels()
    os._exit(0)  # the worker waits for this process, and a tidy exit takes a while
