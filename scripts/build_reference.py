"""Rebuild cache/reference/ from the data: `make reference`, or name some datasets as arguments.

Training goes through the local cache, so an interrupted build resumes. Weights and single fits stay there.
"""

import shutil
import sys
import time

from dpfair import paths
from dpfair.data import catalog
from dpfair.jobs.runner import Runner
from dpfair.store.results import Store
from dpfair.study import arms, protocol, remedies

DEPTH = "screened"


def build(name: str) -> None:
    dataset, local, reference = catalog.load(name), Store(paths.cache_dir()), Store(paths.REFERENCE)
    sheet, supply = dataset.sheet, Runner(local, dataset).supply
    study = protocol.conduct(local, sheet, DEPTH, full=True, earlier=None, supply=supply)
    study = protocol.with_fairlearn_figures(local, sheet, study)
    tuned = study.winner(private=True, with_protected=True)
    rates = remedies.conduct(local, sheet, tuned, supply)
    remedies.save(local, sheet, tuned, rates)
    rules = [arm.setting for arm in remedies.load(local, sheet, tuned) or [] if arm.setting]

    shutil.rmtree(reference.root / "results" / name, ignore_errors=True)
    reference.save_sheet(sheet)
    for spec in protocol.required_runs(study, full=True) + arms.specs(rules, arms.STUDY_RUNS):
        run = local.run(sheet, spec)
        assert run, f"{spec} went missing from the local cache"
        reference.save_run(sheet, run)
    remedies.save(reference, sheet, tuned, rates)
    reference.save_study(sheet, study)


if __name__ == "__main__":
    for dataset_name in sys.argv[1:] or catalog.CATALOG:
        started = time.monotonic()
        build(dataset_name)
        print(f"{dataset_name}: {(time.monotonic() - started) / 60:.1f} minutes", flush=True)
