"""The body of the Overview page: what the user's setting costs, and who pays."""

from functools import partial

import streamlit as st

from dpfair.report import html
from dpfair.sections import first_screen, gaps, overview
from dpfair.sections.subject import Medium, Subject
from dpfair.service import guarantee
from dpfair.ui import buttons, components, downloads, every_row, render, welcome
from dpfair.ui.context import PageContext


def draw(page: PageContext) -> None:
    medium = Medium.PRESENTATION if page.viewer.presenting else Medium.PAGE
    subject = Subject(page.shown, (page.selected_arm.name,), medium, attack=page.attack)

    welcome.draw(page)
    components.draw_title(page.viewer, *overview.title(subject))
    with st.container(key="section-offers"):
        components.offer_missing_arms(page.viewer, page.shown)
    controls = {
        first_screen.EXTRA_ARMS: partial(components.extra_arm_picker, page),
        gaps.EVERY_ROW_OFFER: partial(every_row.offer, page),
    }
    # A browser builds a chart anew if its position changes, so a caution that comes or goes must not shift the rest.
    for number, blocks in enumerate(overview.sections(subject)):
        with st.container(key=f"section-{number}"):
            render.draw(page.viewer, *blocks, controls=controls)
    if page.shown.metrics:
        _offer_report(page)


def _offer_report(page: PageContext) -> None:
    yardstick = page.all_arms.yardstick
    if yardstick and page.viewer.may_train and not page.shown.missing:  # one Train button at a time
        explanation = "The report's first page gives the cost against boosted trees, once they are trained."
        buttons.offer_training(page.viewer, page.info, yardstick.missing, explanation)
    exported = guarantee.export_records(page.workspace, page.info, page.selection.setting)
    downloads.button(
        "Download the report",
        partial(html.report_on, page.main, page.extra_arms, exported, page.attack),
        f"{page.info.about.name}-report.html",
        mime="text/html",
        icon=":material/description:",
        disabled=bool(page.shown.missing),
    )
