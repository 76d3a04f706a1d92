"""The Overview's offer to measure every row, where the test rows cannot tell."""

import streamlit as st

from dpfair.jobs.kinds.train import TrainJob
from dpfair.report.escaping import for_markdown
from dpfair.sections.phrases import duration
from dpfair.service import datasets, jobs
from dpfair.settings.measuring import EVALUATE_ON, EVERY_ROW
from dpfair.ui import buttons, url_state
from dpfair.ui.context import PageContext
from dpfair.ui.refusals import attempt

_LABEL = "Measure on every row"


def offer(page: PageContext) -> None:
    """Draw one button that switches to every row, and first starts any training that this needs."""
    workspace, info, missing = page.workspace, page.on_every_row.info, page.on_every_row.shown.missing
    job, label, reason = None, _LABEL, ""
    if missing:
        if not page.viewer.may_train or not datasets.has_these_rows(workspace, info):
            return
        job = TrainJob(info.about.name, missing)
        plan = jobs.plan_job(workspace, job)
        label, reason = f"{_LABEL} (about {duration(plan.seconds)})", buttons.reason_to_refuse(workspace, plan)

    def switch() -> None:
        if job:
            jobs.start_job(workspace, job)
        url_state.choose(**{EVALUATE_ON.parameter: EVERY_ROW})

    with st.container(horizontal=True, vertical_alignment="center"):
        st.button(label, key="every-row", on_click=attempt, args=(switch,), disabled=bool(reason))
        why = "The test rows are too few to settle all of this. Every row would about halve each group's interval."
        st.caption(for_markdown(reason or why))
