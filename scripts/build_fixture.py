"""Write tests/fixtures/cache-<format>.zip: a small cache with every kind of entry, on invented rows."""

import json
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

import dpfair
from dpfair import paths
from dpfair.jobs.plan import plan
from dpfair.jobs.request import Hardware, Request
from dpfair.jobs.tasks import Progress, perform
from dpfair.specs import Network, RunSpec, View
from dpfair.store import datasets, files
from dpfair.store.results import Store
from dpfair.study.comparisons import study_comparison


def fill(cache: Path) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=200).round(5), "group": rng.choice(["a", "b"], 200)})
    dataset = dpfair.load(table.assign(y=table["x"] + rng.normal(size=200) > 0), target="y", sensitive="group")
    datasets.save(dataset)
    store, info, request = Store(cache), dataset.info, Request("study", (dataset.about.name,), hardware=Hardware(1))
    with mock.patch("dpfair.study.search.default_network", lambda rows: Network(width=4, batch_size=32, epochs=3)):
        perform(request, Progress(plan(request)))
    study = store.study(info)
    assert study
    tuned = study.winner(True, True)
    for extra in (replace(request, kind="remedies"), replace(request, kind="audit")):
        perform(job := replace(extra, specs=(RunSpec(tuned),)), Progress(plan(job)))
    return {
        "dataset": info.about.name,
        "auc": {name: arm.mean("auc") for name, arm in study_comparison(store, info, study, View()).measured.items()},
        "fit_auc": (store.fit(info, RunSpec(tuned, 0, 0)) or {})["auc"],
        "audit": store.note(info, "audits", tuned),
    }


if __name__ == "__main__":
    archive = paths.DASHBOARD / "tests" / "fixtures" / f"cache-{files.FORMAT}"
    if archive.with_suffix(".zip").exists():
        raise SystemExit(f"{archive}.zip exists, and a released format's archive is never rewritten.")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DPFAIR_CACHE_DIR"] = folder
        Path(folder, "expected.json").write_text(json.dumps(fill(paths.cache_dir()), indent=1))
        shutil.make_archive(str(archive), "zip", folder)
