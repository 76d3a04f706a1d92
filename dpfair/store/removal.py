"""Removing things from the cache. It may be a folder that holds other files too, so only dpfair's own layout goes."""

import shutil
from contextlib import suppress

from dpfair.data import catalog
from dpfair.errors import DataError
from dpfair.store import datasets, files
from dpfair.store.stored_form import ANY_FINGERPRINT, ANY_KEY
from dpfair.store.workspace import Workspace


def clear_results(workspace: Workspace, name: str | None = None) -> None:
    """Remove one dataset's local results, or all. Rows, downloads and exports stay, since they cannot be remade."""
    results, budgets = f"results/{name or '*'}/{ANY_FINGERPRINT}", f"budgets/{ANY_KEY}.*"
    patterns = [results, f"damaged/{results}", f"staging/*/{results}", f"staging/*/damaged/{results}"]
    patterns += [f"staging/{name or '*'}{preset}/{budgets}" for preset in ("", "+*")]
    if name is None:
        patterns += [budgets, f"damaged/{budgets}"]
    _remove(workspace, patterns)


def delete_dataset(workspace: Workspace, name: str) -> None:
    """Remove a user's dataset with all its results and exports. One trained from Python has results but no rows."""
    with_results = {folder.parent.name for folder in workspace.cache_dir.glob(f"results/*/{ANY_FINGERPRINT}")}
    own = sorted({*datasets.own_names(workspace), *with_results} - set(catalog.CATALOG))
    if name not in own:
        raise DataError(f"{name!r} is not one of your own datasets: {', '.join(own) or 'there are none'}.")
    clear_results(workspace, name)
    _remove(
        workspace, [f"exports/{name}/{ANY_KEY}", f"exports/{name}/{ANY_KEY}.npz", f"exports/{name}/{ANY_KEY}.*.damaged"]
    )
    with files.explain_write_errors(workspace.cache_dir):
        datasets.remove_rows(workspace, name)


def _remove(workspace: Workspace, patterns: list[str]) -> None:
    """Remove whatever in the cache matches these glob patterns, and the folders that this leaves empty."""
    workspace.require_writable("deleting")
    cache = workspace.cache_dir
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
