"""How training uses the cores: one thread for each stack, and for a short job several stacks at once."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import joblib
import numpy as np
import scipy.linalg.cython_blas  # noqa: F401  (Numba's matrix products; loaded now so that its threads can be limited)
import torch
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
_LIBRARIES = ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Compute on one thread, with denormal numbers flushed to zero.

    These networks are too small to share a step between threads, and denormal numbers stall a core.
    """
    torch.set_flush_denormal(True)
    try:
        with _libraries_on_one_thread(), np.errstate(all="ignore"):
            yield
    finally:
        torch.set_flush_denormal(False)


def run_in_threads(threads: int, tasks: Iterable[Callable[[], T]], hurries_the_first: bool) -> Iterator[T]:
    """Yield each task's result as soon as it is ready. The kernels release the GIL, so stacks train side by side.

    To hurry the first results, the thread that has no core of its own waits for them.
    """
    has_result = threading.Event()

    def in_turn(number: int, task: Callable[[], T]) -> T:
        if hurries_the_first and number == threads - 1:
            has_result.wait()
        try:
            return task()
        finally:
            has_result.set()

    parallel = joblib.Parallel(threads, backend="threading", return_as="generator_unordered", batch_size=1)
    with _libraries_on_one_thread():  # the limits are the process's, so a task that ends must not lift them
        yield from parallel(joblib.delayed(in_turn)(*each) for each in enumerate(tasks))


@contextmanager
def _libraries_on_one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _LIBRARIES.limit(limits=1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(threads)
