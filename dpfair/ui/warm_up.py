"""Work out the first page while the server and the browser are still starting."""

import threading
from contextlib import suppress

import dpfair.ui.frame  # noqa: F401  (configures the process, and imports now so that no two threads race to)
from dpfair.charts import groups
from dpfair.data import catalog
from dpfair.errors import DpfairError
from dpfair.metrics.definitions import HEADLINE_METRICS, SUMMARY_METRICS
from dpfair.specs import DEFAULT_RUNS, View
from dpfair.store.results import Store
from dpfair.study.answer import Answer
from dpfair.study.arms import at_epsilon
from dpfair.study.comparison import Comparison
from dpfair.study.comparisons import main_comparison
from dpfair.study.protocol import your_setting
from dpfair.ui.drawing import FONT_SIZE


def start() -> None:
    threading.Thread(target=_fill_caches, daemon=True).start()


def _fill_caches() -> None:
    with suppress(DpfairError):  # the page will meet the same error, and can show it
        store = Store.default()
        for info in store.infos(catalog.DEFAULT)[:1]:
            tuned = your_setting(store, info)
            for setting in (tuned, at_epsilon(tuned, 2)):  # the first page, and the likeliest first move
                whole, yours = main_comparison(store, info, setting, DEFAULT_RUNS, View())
                _work_out(whole.only([yours]))


def _work_out(shown: Comparison) -> None:
    if len(names := list(shown.measured)) == 2:
        Answer(shown, names[1]).sentences()
        Answer(shown, names[1]).other_rule()
        panels = groups.by_group(shown.groups(HEADLINE_METRICS), names, FONT_SIZE)
        for panel in (*panels, *groups.boxes(shown.runs(SUMMARY_METRICS), names)):
            _ = panel.design.spec
