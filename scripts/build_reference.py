"""Rebuild cache/reference/ from the data: `make reference`, or name some datasets as arguments.

Training goes through the local cache, so an interrupted build resumes. Weights and single fits stay there.
"""

import shutil
import sys
import time

from dpfair import paths
from dpfair.data import catalog
from dpfair.jobs.runner import Runner
from dpfair.settings.training import run_specs
from dpfair.store.results import Store
from dpfair.store.workspace import Workspace
from dpfair.study import arm_settings, clipping_rules, protocol

DEPTH = "screened"


def build(workspace: Workspace, name: str) -> None:
    dataset, local, reference = catalog.load(name, workspace.data_dir), workspace.local_store, Store(paths.REFERENCE)
    info, ensure_trained = dataset.info, Runner(local, dataset).ensure_trained
    study = protocol.run_study(local, info, DEPTH, with_slider_stops=True, earlier=None, ensure_trained=ensure_trained)
    study = protocol.with_fairlearn_metrics(local, info, study)
    tuned = study.winner(private=True, with_sensitive=True)
    rates = clipping_rules.compare_rules(local, info, tuned, ensure_trained)
    clipping_rules.save_rates(local, info, tuned, rates)
    rules = [arm.setting for arm in clipping_rules.load_rules(local, info, tuned) if arm.setting]

    shutil.rmtree(reference.root / "results" / name, ignore_errors=True)
    reference.save_info(info)
    for spec in protocol.required_runs(study, with_slider_stops=True) + run_specs(rules, arm_settings.STUDY_RUNS):
        run = local.run(info, spec)
        assert run, f"{spec} went missing from the local cache"
        reference.save_run(info, run)
    clipping_rules.save_rates(reference, info, tuned, rates)
    reference.save_study(info, study)


if __name__ == "__main__":
    for dataset_name in sys.argv[1:] or catalog.CATALOG:
        started = time.monotonic()
        build(Workspace.from_environment(), dataset_name)
        print(f"{dataset_name}: {(time.monotonic() - started) / 60:.1f} minutes", flush=True)
