"""An index of a folder of runs, from which thousands are read several times as fast as from their own files.

It is only ever a copy. A run is taken from it while the run's own file has the size and the time that it had when it
was indexed, and a part of the index that cannot be read is passed over.
"""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from dpfair.data.dataset import DatasetInfo
from dpfair.errors import StoreError
from dpfair.metrics.scores import Grouping, Scores
from dpfair.privacy.receipt import Receipt
from dpfair.settings.setting import RunSpec
from dpfair.store import files, stored_form
from dpfair.store.stored_form import ANY_KEY, Arrays, Json, Run, content_key

Stamp = tuple[str, int, int]
"""A file's name, size and time of last change."""

_FEWEST_RUNS, _MOST_RUNS = 100, 500  # in one part of the index


def read(folder: Path) -> dict[Stamp, Run]:
    """Return every indexed run, under the stamp that its file had."""
    return {stamp: run for path in folder.glob(f"{ANY_KEY}.npz") for stamp, run in _read_part(path).items()}


def extend(folder: Path, info: DatasetInfo, unindexed: Mapping[Stamp, Run], present: set[Stamp]) -> None:
    """Index these runs if there are enough of them, and then remove the parts that no present file is in."""
    if len(unindexed) < _FEWEST_RUNS:
        return
    stamps = sorted(unindexed)
    with suppress(StoreError, OSError):  # the runs can still be read one by one
        for start in range(0, len(stamps), _MOST_RUNS):
            runs = {stamp: unindexed[stamp] for stamp in stamps[start : start + _MOST_RUNS]}
            files.write_entry(folder / f"{content_key(*runs)}.npz", *_pack(info, runs))
        for path in list(folder.glob(f"{ANY_KEY}.npz")):
            if present.isdisjoint(_read_part(path)):
                path.unlink()
        if not folder.with_name("runs").exists():  # the results were deleted meanwhile, and no copy may outlive them
            shutil.rmtree(folder)
            folder.parent.rmdir()


def _read_part(path: Path) -> dict[Stamp, Run]:
    try:
        return _unpacked(path, path.stat().st_mtime_ns)
    except (OSError, StoreError, files.DamagedError, KeyError, TypeError, ValueError):
        return {}


@lru_cache(maxsize=256)
def _unpacked(path: Path, _modified: int) -> dict[Stamp, Run]:
    return dict(_unpack(*files.read_entry(path)))


def _pack(info: DatasetInfo, runs: Mapping[Stamp, Run]) -> tuple[Json, Arrays]:
    """Runs share their settings and receipts, so each of those is stored once and referred to by its position."""
    settings = list(dict.fromkeys(run.spec.setting for run in runs.values()))
    receipts = list(dict.fromkeys(run.receipt for run in runs.values()))
    logits = [np.empty(0, "<f2") if run.logits is None else run.logits for run in runs.values()]
    groupings = {each.shown_as: each for each in Grouping.every(info)}.values()
    meta = {
        "settings": [stored_form.setting_to_json(setting) for setting in settings],
        "receipts": [receipt and stored_form.budget_to_json(receipt) for receipt in receipts],
        "groupings": [grouping.shown_as for grouping in groupings],
        "runs": [
            {
                "file": stamp,
                "setting": settings.index(run.spec.setting),
                "seed": run.spec.seed,
                "part": run.spec.part,
                "test_digest": run.test_digest,
                "receipt": receipts.index(run.receipt),
                "cells": run.cells,
                "rows": len(own_logits),
            }
            for (stamp, run), own_logits in zip(runs.items(), logits, strict=True)
        ],
    }
    arrays = {"logits": np.concatenate(logits)}
    on_test_rows = np.zeros((len(runs), info.test_rows), np.float32)
    for row, run in zip(on_test_rows, runs.values(), strict=True):
        if run.logits is not None and not run.spec.part:
            row[:] = run.logits
    scores = Scores(on_test_rows, np.array(info.test_cells), info.test_digest)
    return meta, arrays | {f"auc{number}": scores.auc(grouping) for number, grouping in enumerate(groupings)}


def _unpack(meta: Json, arrays: Arrays) -> Iterator[tuple[Stamp, Run]]:
    settings = [stored_form.setting_from_json(setting) for setting in meta["settings"]]
    receipts = [receipt and stored_form.budget_from_json(receipt, Receipt) for receipt in meta["receipts"]]
    aucs = {tuple(grouping): arrays[f"auc{number}"] for number, grouping in enumerate(meta["groupings"])}
    start = 0
    for position, run in enumerate(meta["runs"]):
        logits = arrays["logits"][start : start + run["rows"]] if run["rows"] else None
        start += run["rows"]
        spec = RunSpec(settings[run["setting"]], run["seed"], part=run["part"])
        own_aucs = {} if spec.part else {grouping: values[position] for grouping, values in aucs.items()}
        receipt, cells = receipts[run["receipt"]], tuple(run["cells"])
        yield tuple(run["file"]), Run(spec, run["test_digest"], logits, receipt, cells, own_aucs)
