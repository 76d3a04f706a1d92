"""Building the first Overview while the server and the browser are still starting, which fills the caches behind it."""

import threading
from contextlib import suppress
from itertools import chain

import dpfair.ui.frame  # noqa: F401  (configures the process, and imports now so that no two threads race to)
from dpfair.errors import DpfairError
from dpfair.sections import overview
from dpfair.sections.blocks import Chart
from dpfair.sections.subject import Medium, Subject
from dpfair.service import Workspace, datasets, results, settings
from dpfair.settings.training import DEFAULT_RUNS
from dpfair.settings.view import View
from dpfair.ui import plots


def start(workspace: Workspace) -> None:
    threading.Thread(target=_build_first_view, args=(workspace,), daemon=True).start()


def _build_first_view(workspace: Workspace) -> None:
    with suppress(DpfairError):  # the page will meet the same error, and can show it
        info = datasets.version_to_show(workspace, datasets.DEFAULT_DATASET)
        setting = settings.resolve_setting(workspace, info, {})
        main = results.load_comparison(workspace, info, setting, DEFAULT_RUNS, View()).in_plain_words()
        subject = Subject(main.showing(), (main.selected_arm.name,), Medium.PAGE)
        for block in chain.from_iterable(overview.sections(subject)):
            if isinstance(block, Chart):
                for panel in block.panels(plots.font_size(presenting=False)):
                    _ = panel.design.spec
