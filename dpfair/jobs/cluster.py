"""Training on a Dask cluster, after checking that it can run dpfair at all.

Dask's own client is used, and not joblib's backend, which passes over a cluster of one thread and waits for ever on a
task that failed.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from dpfair.errors import JobError
from dpfair.version import __version__

T = TypeVar("T")

WAIT_SECONDS = 20
_INSTALL = 'Install the same dpfair there, with pip install ".[cluster]".'


def run_on_cluster(address: str, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Yield each task's result as soon as it is ready, in any order. Two tasks for each thread are sent ahead."""
    with _connect(address) as client:
        from distributed import KilledWorker, as_completed

        _check_cluster(client, address)
        waiting, running = iter(tasks), as_completed()
        while True:
            places = 2 * max(sum(client.nthreads().values()), 1) - running.count()
            running.update([client.submit(task, pure=False) for task in islice(waiting, max(places, 0))])
            if running.is_empty():
                return
            try:
                yield next(running).result()
            except KilledWorker as error:
                raise JobError(
                    "One stack of runs ended every Dask worker that tried it, perhaps for lack of memory. Give the "
                    "workers more, or train a smaller network. Finished fits are kept."
                ) from error


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise JobError('--scheduler needs Dask: run pip install ".[cluster]" in the checkout.') from error
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise JobError(f"No Dask scheduler answers at {address}. Check the address and that it is running.") from error


def _check_cluster(client: Any, address: str) -> None:
    """Raise ``JobError`` unless there is a worker, and it and the scheduler, which unpacks every task, have dpfair."""

    def installed_version() -> str | None:  # local, so that it travels as code and not as a name in dpfair
        try:
            from dpfair.version import __version__ as version
        except ImportError:
            return None
        return version

    versions = {f"scheduler at {address}": client.run_on_scheduler(installed_version)}
    try:
        client.wait_for_workers(1, timeout=WAIT_SECONDS)
    except TimeoutError as error:
        raise JobError(f"The Dask scheduler at {address} has no workers. Start at least one.") from error
    versions |= {f"worker at {worker}": version for worker, version in client.run(installed_version).items()}
    for place, version in versions.items():
        if version is None:
            raise JobError(f"The Dask {place} cannot import dpfair. {_INSTALL}")
        if version != __version__:
            raise JobError(f"The Dask {place} has dpfair {version}, and this is {__version__}. {_INSTALL}")
