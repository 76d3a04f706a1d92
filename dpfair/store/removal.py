"""Removing things from the cache. It may be a folder that holds other files too, so only dpfair's own layout goes."""

import shutil
from contextlib import suppress

from dpfair import paths
from dpfair.data import catalog
from dpfair.errors import DataError
from dpfair.hosting import refuse_if_read_only
from dpfair.store import datasets, files
from dpfair.store.keys import ANY_FINGERPRINT, ANY_KEY


def clear(name: str | None = None) -> None:
    """One dataset's local results, or all of them. Rows, downloads and exported models stay: they cannot be remade."""
    results, budgets = f"results/{name or '*'}/{ANY_FINGERPRINT}", f"budgets/{ANY_KEY}.*"
    patterns = [results, f"damaged/{results}", f"staging/*/{results}", f"staging/*/damaged/{results}"]
    patterns += [f"staging/{name or '*'}/{budgets}", *([] if name else [budgets, f"damaged/{budgets}"])]
    _remove(patterns)


def delete(name: str) -> None:
    """A user's dataset with all its results and exports. One trained from Python has results but no rows here."""
    with_results = {folder.parent.name for folder in paths.cache_dir().glob(f"results/*/{ANY_FINGERPRINT}")}
    own = sorted({*datasets.own_names(), *with_results} - set(catalog.CATALOG))
    if name not in own:
        raise DataError(f"{name!r} is not one of your own datasets: {', '.join(own) or 'there are none'}.")
    clear(name)
    _remove([f"exports/{name}/{ANY_KEY}"])
    with files.explain_write_errors(paths.cache_dir()):
        datasets.remove_rows(name)


def _remove(patterns: list[str]) -> None:
    refuse_if_read_only("deleting")
    cache = paths.cache_dir()
    with files.explain_write_errors(cache):
        files.discard_partial(cache / "datasets")  # rows whose saving was cut short
        for path in [path for pattern in patterns for path in cache.glob(pattern)]:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
            with suppress(OSError):  # up to the first folder that holds something else
                for folder in path.relative_to(cache).parents[:-1]:
                    (cache / folder).rmdir()
