"""The Overview page, which is also the dashboard's entry script: what the user's setting costs, and who pays."""

from functools import partial

import streamlit as st

from dpfair.report import html
from dpfair.sections import overview
from dpfair.ui import components, frame, render

with frame.page(frame.Page.OVERVIEW) as page:
    medium = overview.Medium.PRESENTATION if page.viewer.presenting else overview.Medium.PAGE
    subject = overview.Subject(page.shown, (page.selected_arm.name,), medium)

    render.draw(page.viewer, *overview.title(subject))
    components.offer_missing_arms(page.viewer, page.shown)
    arm_picker = partial(components.extra_arm_picker, page.extra_arms)
    render.draw(page.viewer, *overview.body(subject), controls={overview.GROUPS_HEADING: arm_picker})

    if page.shown.metrics:
        st.download_button(
            "Download the report",
            partial(html.report, page.shown, page.selected_arm),
            f"{page.info.about.name}-report.html",
            mime="text/html",
            icon=":material/description:",
            on_click="ignore",
            disabled=bool(page.shown.missing),
        )
