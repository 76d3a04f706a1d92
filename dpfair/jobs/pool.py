"""Training stacks in parallel, on this computer's cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from dpfair.errors import JobError
from dpfair.jobs.processes import exit_with_parent

T = TypeVar("T")


def run_in_pool(workers: int, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Yield each task's result as soon as it is ready, in any order. One worker is this process itself."""
    try:
        with joblib.parallel_config(
            "loky", inner_max_num_threads=1, initializer=exit_with_parent, initargs=(os.getpid(),)
        ):
            parallel = joblib.Parallel(workers, max_nbytes=None, return_as="generator_unordered", batch_size=1)
            yield from parallel(joblib.delayed(task)() for task in tasks)
    except TerminatedWorkerError as error:
        raise JobError(
            "A training process was killed, perhaps for lack of memory. Finished fits are kept: start the same "
            "job again to resume. If it recurs, close other programs, or train a smaller network."
        ) from error
