"""The sidebar's Retrain: choose, see the cost, confirm."""

import streamlit as st

from dpfair.data import catalog
from dpfair.errors import DpfairError
from dpfair.jobs import control, state
from dpfair.jobs.plan import duration, plan
from dpfair.jobs.request import Request
from dpfair.report.plain_text import for_markdown
from dpfair.store import datasets
from dpfair.study.search import DEPTHS
from dpfair.ui import buttons, progress
from dpfair.ui.screen import Screen


def button(screen: Screen) -> None:
    if screen.private and not screen.locked and st.button("Retrain…", icon=":material/refresh:", width="stretch"):
        _dialog(screen)


@st.dialog("Retrain on this computer", width="medium")
def _dialog(screen: Screen) -> None:
    st.write("Runs the search, the study's arms and every slider stop. The old results stay until the new are whole.")
    everything = st.radio(
        "Datasets", (False, True), format_func=("This dataset", "All available").__getitem__, horizontal=True
    )
    depth = st.radio("Search", DEPTHS, captions=list(DEPTHS.values()))
    force = st.checkbox(
        "Ignore the cache", help="Only results trained here count as cached; the shipped ones never do."
    )
    wanted = list(datasets.titles(screen.store)) if everything else [screen.info.about.name]
    if absent := [name for name in wanted if name in catalog.CATALOG and not catalog.is_available(name)]:
        st.caption("Left out, because their data is not on this computer:")
        with st.container(horizontal=True):
            for name in absent:
                buttons.download(name, "retrain")
        if state.running() and any(st.session_state.get(f"download-{name}-retrain") for name in absent):
            st.rerun()
    try:
        names = tuple(name for name in wanted if name not in absent and datasets.load(name).kind == "training")
        request = Request("study", names, depth=depth, full=True, force=force)
        with st.spinner("Counting…"):
            ahead = plan(request)
    except DpfairError as error:
        st.error(for_markdown(error))
        return
    if names:
        with st.container(horizontal=True):
            st.metric("Fits cached", f"{ahead.cached:,}")
            st.metric("Fits to train", f"{ahead.remaining:,}")
            st.metric("Time on this computer", f"about {duration(ahead.seconds)}")
    if st.button("Start retraining", type="primary", disabled=not names):
        progress.attempt(control.start, request)
        st.rerun()
