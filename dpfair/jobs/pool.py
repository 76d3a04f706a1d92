"""The processes that train stacks in parallel: joblib's on this computer, or a Dask cluster's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from dpfair.errors import JobError
from dpfair.jobs.processes import exit_with_parent


@contextmanager
def parallel_pool(workers: int, scheduler: str | None) -> Iterator[Any]:
    """Give a ``joblib.Parallel`` that yields each result as soon as it is ready, in any order."""
    options = {"return_as": "generator_unordered", "batch_size": 1}
    if scheduler:
        with _dask_client(scheduler), joblib.parallel_config("dask"):
            yield joblib.Parallel(-1, **options)
        return
    try:
        with joblib.parallel_config(
            "loky", inner_max_num_threads=1, initializer=exit_with_parent, initargs=(os.getpid(),)
        ):
            yield joblib.Parallel(workers, max_nbytes=None, **options)
    except TerminatedWorkerError as error:
        raise JobError(
            "A training process was killed, perhaps for lack of memory. Finished fits are kept: start the same "
            "job again to resume. If it recurs, close other programs, or run it as a command with fewer --jobs."
        ) from error


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise JobError('--scheduler needs Dask: run pip install ".[cluster]" in the checkout.') from error
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise JobError(f"No Dask scheduler answers at {address}. Check the address and that it is running.") from error
