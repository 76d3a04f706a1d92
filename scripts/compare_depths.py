"""How far the quick and screened searches fall short of the exhaustive one: compare_depths.py [DATASET]."""

import sys
from itertools import product

from dpfair.analysis.search import search
from dpfair.data import catalog
from dpfair.jobs.runner import Runner
from dpfair.workspace import Workspace

if __name__ == "__main__":
    workspace = Workspace.from_environment()
    dataset, store = catalog.load(sys.argv[1] if sys.argv[1:] else "lsac", workspace.data_dir), workspace.local_store
    ensure_trained = Runner(store, dataset).ensure_trained
    for private, with_sensitive in product((False, True), (True, False)):
        aucs = {}
        for depth in ("exhaustive", "screened", "quick"):
            trials = search(store, dataset.info, private, with_sensitive, depth, ensure_trained)[1]
            aucs[depth] = trials["auc"][trials["winner"]].item()
        shortfalls = ", ".join(f"{depth} {aucs['exhaustive'] - aucs[depth]:.4f}" for depth in ("screened", "quick"))
        print(
            f"{private=} {with_sensitive=}: cross-validated AUC {aucs['exhaustive']:.4f}; short by {shortfalls}",
            flush=True,
        )
