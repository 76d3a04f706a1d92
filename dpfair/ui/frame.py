"""The frame around every page: navigation, the sidebar, the address, and errors shown as messages."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from functools import cache
from pathlib import Path

import streamlit as st
from altair.utils.schemapi import disable_debug_mode
from streamlit.delta_generator import DeltaGenerator
from threadpoolctl import threadpool_limits

from dpfair.data import catalog
from dpfair.errors import DpfairError, message_for
from dpfair.text import for_markdown
from dpfair.ui import controls, overview, recent, render, sidebar, state, streamlit_patches, talk, widgets
from dpfair.ui.context import PageContext, Viewer, load_context
from dpfair.workspace import Workspace

_STYLE = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
_LARGE_TYPE = Path(__file__).with_name("present.css").read_text(encoding="utf-8")
_SCRIPT = Path(__file__).with_name("keep_theme.js").read_text(encoding="utf-8")
_ICON = Path(__file__).with_name("icon.png")
_DATASET_IS_GONE = "dataset is gone"


class Page(Enum):
    """Each page's label and script. A script's name is the page's address."""

    OVERVIEW = "Overview", "app.py"
    GROUPS = "Groups", "pages/Groups.py"
    TRADE_OFFS = "Trade-offs", "pages/Trade-offs.py"
    PRIVACY = "Privacy", "pages/Privacy.py"
    STUDY = "Study", "pages/Study.py"
    DATA = "Data", "pages/Data.py"

    def __init__(self, label: str, script: str) -> None:
        self.label, self.script = label, script


_HIDDEN_WHILE_PRESENTING = (Page.STUDY, Page.DATA)

streamlit_patches.configure()
threadpool_limits(1, user_api="blas")  # its idle threads spin, and take the cores that the browser and jobs need
disable_debug_mode()  # else Altair validates every part of a chart as it is built, which is most of a redraw


@contextmanager
def page(this: Page) -> Iterator[PageContext]:
    """Draw the frame, give the page's body its context, and then bring the address up to date."""
    recent.stop_working_ahead()
    state.read_address(this.name)
    viewer = Viewer(_workspace(), presenting=state.valid_choice("present", False, (False, True)))
    if state.has_server():
        viewer.workspace.worker.keep_warm()
    # The talk, or for a hidden page the Overview, is shown in the page's place. To switch pages would trap Back.
    step = talk.read_step(viewer)
    is_hidden = viewer.presenting and this in _HIDDEN_WHILE_PRESENTING
    title = f"{Page.OVERVIEW.label if is_hidden else this.label} · dpfair"
    st.set_page_config(page_title=title, page_icon=_ICON, layout="wide")
    st.html(f"<style>{_STYLE}{_LARGE_TYPE if viewer.presenting else ''}</style>")
    empty_chart = st.container(key="unseen", height=1, border=False).empty()
    render.preload_charts(empty_chart)
    render.clear_downloads()
    state.show_refusal()
    _leave_deleted_dataset(viewer.workspace)
    talk_buttons = _draw_navigation(viewer.presenting)
    notices = st.container(key="notices")
    with notices:
        _keep_theme_across_pages()
        with errors_as_messages():
            controls.draw_job_progress(viewer)

    context = spent_placeholder = None
    with errors_as_messages():
        with st.sidebar:
            dataset = sidebar.pick_dataset(viewer.workspace)
        context = load_context(viewer, dataset)
        with st.sidebar:
            spent_placeholder = sidebar.draw_controls(context)
        if viewer.presenting:
            with talk_buttons:
                talk.draw_buttons(context, step)

    with errors_as_messages():
        if context is None:
            _offer_to_mend_dataset(viewer.workspace)
        elif step:
            talk.draw(context, step)
        elif is_hidden:
            overview.draw(context)
        else:
            yield context
    empty_chart.empty()
    for notice in _take_notices(viewer.workspace):
        notices.info(for_markdown(notice))
    widgets.end_of_page()
    render.release_downloads()
    state.write_address()
    if context and spent_placeholder:
        with notices, errors_as_messages():
            sidebar.fill_in_spent(spent_placeholder, context)
    if context and this is Page.OVERVIEW:
        overview.build_neighbours(context)
    if context is None or step or is_hidden:
        st.stop()  # the page's own body is not run


def go_to(other: Page) -> None:
    """Switch to another page, keeping every choice."""
    st.switch_page(other.script, query_params=state.choices())


@contextmanager
def errors_as_messages() -> Iterator[None]:
    """Show an error from the enclosed code as one message, and go on with the page."""
    try:
        yield
    except (DpfairError, OSError) as error:
        st.error("\n\n".join(map(for_markdown, message_for(error, on_page=True).splitlines())))
    except Exception:
        logging.getLogger("dpfair").exception("A page failed")
        st.error("Something went wrong on this page. Reload it; the details are in the terminal that runs dpfair.")


def _workspace() -> Workspace:
    return shared_workspace() if state.has_server() else Workspace.from_environment()


@cache
def shared_workspace() -> Workspace:
    """Return one workspace, and so one warm worker, for every tab. The server's address decides if it is read-only."""
    return Workspace.from_environment(host=st.get_option("server.address"))


def _draw_navigation(presenting: bool) -> DeltaGenerator:
    """Draw the links to the pages and the Present switch, and return the place between them for the talk's buttons."""
    choices = {parameter: value for parameter, value in state.choices().items() if parameter != talk.STEP}
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="navigation"):
        for each in Page:
            if not (presenting and each in _HIDDEN_WHILE_PRESENTING):
                st.page_link(each.script, label=each.label, query_params=choices)
        between = st.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center", gap="xsmall")
        widgets.switch("present", "Present", help="A talk in large type, with no expert controls and no training.")
    return between


def _keep_theme_across_pages() -> None:
    addresses = ["" if each is Page.OVERVIEW else Path(each.script).stem for each in Page]
    st.html(f"<script>{_SCRIPT.replace('PAGES', json.dumps(addresses))}</script>", unsafe_allow_javascript=True)


def _offer_to_mend_dataset(workspace: Workspace) -> None:
    """Offer to download or to delete the chosen dataset, when it cannot be shown at all."""
    name = state.choices().get("data", catalog.DEFAULT)
    if dataset := workspace.list_datasets().get(name):
        controls.offer_download_or_deletion(workspace, dataset, "frame")


def _leave_deleted_dataset(workspace: Workspace) -> None:
    """Move to the default dataset if the one on show has been deleted, in another tab or by a command."""
    name = state.choices().get("data", catalog.DEFAULT)
    if state.was_shown(name) and not workspace.is_dataset_name(name):
        state.select_dataset(None)
        st.session_state[_DATASET_IS_GONE] = True


def _take_notices(workspace: Workspace) -> Iterator[str]:
    """Say why the page may show something other than what was asked for."""
    if st.session_state.pop(_DATASET_IS_GONE, False):
        yield "The dataset that this tab showed is gone: it was deleted, with its results. The default one is shown."
    if ignored := state.take_ignored():
        parts = ", ".join(f"{parameter}={value}" for parameter, value in ignored.items())
        notice = f"Part of this address is not valid here, so the default is shown for: {parts}."
        if "data" in ignored:
            notice += " That dataset is not in this cache: add its file on the Data page."
        yield notice
    damage = workspace.store.recent_damage()
    if damage.entries:
        notice = f"{damage.entries} damaged cache file(s) were set aside. What they held is trained again when you ask."
        if damage.includes_study:
            notice += " A study was among them, so the models on show may be other networks until you run it again."
        yield notice
