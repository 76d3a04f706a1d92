"""Write tests/fixtures/cache-<format>.zip: a small cache with every kind of entry, on invented rows."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

import dpfair
from dpfair import paths
from dpfair.jobs.base import Job, Progress
from dpfair.jobs.estimate import Hardware
from dpfair.jobs.kinds import AUDITS, AuditJob, ClippingRulesJob
from dpfair.jobs.study import StudyJob
from dpfair.settings.setting import Network, RunSpec
from dpfair.settings.view import View
from dpfair.store import files
from dpfair.workspace import Workspace


def fill(workspace: Workspace) -> dict[str, Any]:
    """Run a study, the remedies and an audit on a tiny network, and return the values that a reader must find."""

    def run(job: Job) -> None:
        job.run(workspace, Progress(job.estimate(workspace)))

    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=200).round(5), "group": rng.choice(["a", "b"], 200)})
    dataset = dpfair.load(table.assign(y=table["x"] + rng.normal(size=200) > 0), target="y", sensitive="group")
    workspace.save(dataset)
    store, info, name = workspace.local_store, dataset.info, dataset.about.name
    with mock.patch("dpfair.training.preset.default_network", return_value=Network(width=4, batch_size=32, epochs=3)):
        run(StudyJob((name,), hardware=Hardware(jobs=1)))
    study = store.study(info)
    assert study
    tuned = study.winner(private=True, with_sensitive=True)
    run(ClippingRulesJob(name, tuned, Hardware(jobs=1)))
    run(AuditJob(name, tuned))
    return {
        "dataset": name,
        "auc": {
            arm: metrics.mean("auc") for arm, metrics in study_comparison(store, info, study, View()).metrics.items()
        },
        "fit_auc": (store.fit(info, RunSpec(tuned, seed=0, fold=0)) or {})["auc"],
        "audit": store.setting_result(info, AUDITS, tuned),
    }


if __name__ == "__main__":
    archive = paths.DASHBOARD / "tests" / "fixtures" / f"cache-{files.FORMAT}"
    if archive.with_suffix(".zip").exists():
        raise SystemExit(f"{archive}.zip exists, and a released format's archive is never rewritten.")
    with tempfile.TemporaryDirectory() as folder:
        expected = fill(Workspace(Path(folder), Path(folder, "data")))
        Path(folder, "expected.json").write_text(json.dumps(expected, indent=1))
        shutil.make_archive(str(archive), "zip", folder)
