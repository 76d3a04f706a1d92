"""Commands that look after data and the cache."""

from typing import Annotated

import pandas as pd
from typer import Argument, Typer

from dpfair import paths
from dpfair.cli import inputs, output
from dpfair.cli.options import Json
from dpfair.data import catalog
from dpfair.jobs import state
from dpfair.jobs.request import Request
from dpfair.specs import one_of
from dpfair.store import datasets, removal
from dpfair.store.results import Store

data = Typer(help="List, download and delete datasets.", no_args_is_help=True)
cache = Typer(help="List and clear stored results.", no_args_is_help=True)


def _show(rows: list[dict[str, object]], json: bool) -> None:
    if json:
        output.as_json(rows)
    else:
        output.table(pd.DataFrame(rows))


@data.command("list")
def list_data(json: Json = False) -> None:
    """Every dataset, and whether its rows are on this computer."""
    rows: list[dict[str, object]] = [
        {"name": name, "title": title, "available": datasets.is_available(name)}
        for name, title in datasets.titles(Store.default()).items()
    ]
    _show(rows, json)


@data.command()
def fetch(names: Annotated[list[str] | None, Argument(help="By default, all that are missing.")] = None) -> None:
    """Download built-in datasets."""
    for name in names or ():
        one_of("The dataset", name, catalog.CATALOG)
    for name in names or catalog.CATALOG:
        source = catalog.CATALOG[name].download
        here = (
            source is None or (paths.data_dir() / source.path).is_file() or (not names and catalog.is_available(name))
        )
        if source and not here:
            output.warn(f"Downloading {source.megabytes} MB from {source.address}")
            inputs.run(Request("fetch", (name,)))
        info = catalog.load(name).info
        output.say(f"{name}: {' '.join(info.about.warnings) or f'{info.rows:,} rows, ready'}")


@data.command()
def delete(name: str) -> None:
    """Remove one of your own datasets, with all its results."""
    with state.exclusively():
        removal.delete(name)
    output.say(f"Deleted {name} and its results.")


@cache.command("list")
def list_cache(json: Json = False) -> None:
    """What is stored, locally and in the shipped reference."""
    rows: list[dict[str, object]] = []
    for place, store in (("reference", Store(paths.REFERENCE)), ("local", Store(paths.cache_dir()))):
        for info in store.infos():
            study = store.study(info)
            rows.append(
                {
                    "dataset": info.about.name,
                    "where": place,
                    "runs": len(store.specs(info)),
                    "search": study.depth if study else "none",
                    "source": info.about.source,
                }
            )
    _show(rows, json)
    output.warn(f"The local cache is {paths.cache_dir()}")


@cache.command()
def clear(name: Annotated[str | None, Argument(help="By default, every dataset's.")] = None) -> None:
    """Remove local results. The reference, downloads, exported models and your own datasets stay."""
    if name:
        stored = [info.about.name for info in Store.default().infos()]
        one_of("The dataset", name, dict.fromkeys([*catalog.CATALOG, *stored]))
    with state.exclusively():
        removal.clear(name)
    output.say(f"Cleared the local results{f' of {name}' if name else ''}.")
