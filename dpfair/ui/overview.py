"""The Overview page: what the user's setting costs and who pays, with the welcome and the report's download."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import streamlit as st

from dpfair.analysis.answer import Answer
from dpfair.analysis.arms import EPSILON_STOPS
from dpfair.data import catalog
from dpfair.jobs.kinds import TrainJob
from dpfair.settings.view import EVALUATE_ON, EVERY_ROW
from dpfair.text import duration, for_markdown
from dpfair.ui import recent, render, state
from dpfair.ui.address import EPSILON, OF_A_BARE_ADDRESS, from_address
from dpfair.ui.context import PageContext
from dpfair.ui.controls import draw_title, extra_arm_picker, offer_missing_arms, offer_training, reason_to_refuse
from dpfair.ui.state import attempt
from dpfair.views import overview
from dpfair.workspace import Workspace

_COOKIE = "dpfair_welcomed"
_DISMISSED = "welcome dismissed"
_A_YEAR = 365 * 24 * 3600
_WELCOME = (
    "**Differential privacy hides each person in a model's training data. dpfair shows what that costs, and who pays.**"
    "  \nMove the slider **Budget ε** in the sidebar to the left for more privacy, and watch the orange marks."
)

_EVERY_ROW_LABEL = "Measure on every row"


def draw(page: PageContext) -> None:
    _draw_welcome(page)
    draw_title(page.viewer, *overview.title(page.answer))
    with st.container(key="section-offers"):
        if so_far := _partly_trained(page):
            st.info(f"These marks are partial: {so_far.selected.runs} of {page.request.runs} runs are trained.")
        else:
            offer_missing_arms(page)
    controls = {
        overview.EXTRA_ARMS_PICKER: partial(extra_arm_picker, page),
        overview.EVERY_ROW_OFFER: partial(_offer_every_row, page),
    }
    # A browser builds a chart anew if its position changes, so a caution that comes or goes must not shift the rest.
    for number, section in enumerate(recent.drawn(so_far or page.answer).sections):
        with st.container(key=f"section-{number}"):
            render.draw(page.viewer, *section(), controls=controls)
    if page.answer.comparison.metrics:
        _offer_report(page)


def _partly_trained(page: PageContext) -> Answer | None:
    """While a job trains what is missing, return the answer for the runs that it has finished."""
    missing = page.answer.comparison.missing
    runs = min((spec.seed for spec in missing), default=0)
    if not (runs and page.answer.selected.missing and page.workspace.worker.running()):
        return None
    return page.experiment.answer(replace(page.request, runs=runs))


def _offer_report(page: PageContext) -> None:
    benchmark = page.answer.all_arms.benchmark
    if benchmark and page.viewer.may_train and not page.answer.comparison.missing:  # one Train button at a time
        explanation = "The report also compares the model with boosted trees, once they are trained."
        offer_training(page, benchmark.missing, explanation)
    render.download_button(
        "Download the report",
        lambda: recent.drawn(page.answer).report,
        f"{page.info.about.name}-report.html",
        mime="text/html",
        icon=":material/description:",
        disabled=bool(page.answer.comparison.missing),
    )


def _draw_welcome(page: PageContext) -> None:
    if _COOKIE in st.context.cookies or page.viewer.presenting or not page.private_setting:
        return
    if st.session_state.get(_DISMISSED):
        cookie = f"{_COOKIE}=1; max-age={_A_YEAR}; path=/; SameSite=Strict"
        st.html(f"<script>document.cookie = '{cookie}'</script>", unsafe_allow_javascript=True)
        return
    with st.container(horizontal=True, vertical_alignment="center", key="welcome"):
        st.markdown(_WELCOME, width="stretch")
        st.button("Got it", on_click=st.session_state.update, args=({_DISMISSED: True},))


def _offer_every_row(page: PageContext) -> None:
    """Say if only the test rows are measured, beside a button that switches to every row and trains what that needs."""
    if not page.info.can_measure_every_row or page.info.is_out_of_fold or not page.answer.findings:
        return
    workspace, info, missing = page.workspace, page.on_every_row.info, page.on_every_row.answer.comparison.missing
    job, label, reason = None, _EVERY_ROW_LABEL, ""
    why = "This answer rests on the test rows, a fifth of the data. Every row would halve each group's interval."
    if missing:
        why = "This answer rests on the test rows, a fifth of the data, because only they are stored for this setting."
        if not page.viewer.may_train or not workspace.has_these_rows(info):
            st.caption(why)
            return
        job = TrainJob(page.request.data, missing)
        estimate = workspace.worker.estimate(job)
        label, reason = (
            f"{_EVERY_ROW_LABEL} (about {duration(estimate.seconds)})",
            reason_to_refuse(workspace, estimate),
        )

    def switch() -> None:
        if job:
            workspace.worker.start(job)
        state.choose(**{EVALUATE_ON.parameter: EVERY_ROW})

    with st.container(horizontal=True, vertical_alignment="center"):
        st.button(label, key="every-row", on_click=attempt, args=(switch,), disabled=bool(reason))
        st.caption(for_markdown(reason or why))


def build_first_view(workspace: Workspace) -> None:
    """Start on what a bare address shows, while the browser is still loading."""

    def answers() -> Iterator[Answer]:
        info = workspace.version_to_show(catalog.DEFAULT)
        yield workspace.open(info.about.name, info.fingerprint).answer(from_address(OF_A_BARE_ADDRESS, info)[0])

    recent.work_ahead(answers(), render.font_size(presenting=False), delay=0)


def build_neighbours(page: PageContext) -> None:
    """Start on the next stop of the ε slider each way, unless a job needs the processor."""
    epsilon = page.request.changes.get(EPSILON.name)
    if epsilon in EPSILON_STOPS and state.has_server() and not page.workspace.worker.running():
        at = EPSILON_STOPS.index(epsilon)
        stops = (EPSILON_STOPS[each] for each in (at - 1, at + 1) if 0 <= each < len(EPSILON_STOPS))
        requests = (replace(page.request, changes={**page.request.changes, EPSILON.name: stop}) for stop in stops)
        recent.work_ahead(map(page.experiment.answer, requests), render.font_size(page.viewer.presenting))
