"""Print the scorecard's AUC, less the improved network's, at some learning rates and clip norms.

Each figure is a mean over the four datasets, ε 0.1, 1 and 5, and three folds. No test row is read.
"""

from itertools import product

import numpy as np

from dpfair.analysis.arms import at_epsilon
from dpfair.analysis.search import FIT_METRICS, cross_validate
from dpfair.data import catalog
from dpfair.jobs.runner import Runner
from dpfair.training.improved_preset import IMPROVED
from dpfair.training.scorecard_preset import SCORECARD
from dpfair.workspace import Workspace

TRIED = list(product((0.01, 0.02, 0.04), (1.0, 2.0, 4.0)))

if __name__ == "__main__":
    workspace, leads = Workspace.from_environment(), []
    for name, epsilon in product(catalog.CATALOG, (0.1, 1.0, 5.0)):
        rows, store = workspace.load(name), workspace.local_store
        network, scorecard = (
            at_epsilon(each.default_setting(rows.info.train_rows, True), epsilon) for each in (IMPROVED, SCORECARD)
        )
        settings = [
            network,
            *(scorecard.with_model(learning_rate=rate).with_privacy(clip_norm=clip) for rate, clip in TRIED),
        ]
        aucs = cross_validate(store, rows.info, settings, 3, Runner(store, rows).ensure_trained)[
            :, FIT_METRICS.index("auc")
        ]
        leads.append(aucs[1:] - aucs[0])
    for (rate, clip), lead in zip(TRIED, np.mean(leads, axis=0), strict=True):
        print(f"learning rate {rate:g}, clip {clip:g}: {lead:+.4f}")
