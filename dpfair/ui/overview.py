"""The body of the Overview page: what the user's setting costs, and who pays."""

from functools import partial

from dpfair.report import html
from dpfair.sections import overview
from dpfair.ui import components, downloads, render
from dpfair.ui.context import PageContext


def draw(page: PageContext) -> None:
    medium = overview.Medium.PRESENTATION if page.viewer.presenting else overview.Medium.PAGE
    subject = overview.Subject(page.shown, (page.selected_arm.name,), medium)

    render.draw(page.viewer, *overview.title(subject))
    components.offer_missing_arms(page.viewer, page.shown)
    arm_picker = partial(components.extra_arm_picker, page)
    render.draw(page.viewer, *overview.body(subject), controls={overview.GROUPS_HEADING: arm_picker})

    if page.shown.metrics:
        downloads.button(
            "Download the report",
            partial(html.report_on, page.main, page.extra_arms),
            f"{page.info.about.name}-report.html",
            mime="text/html",
            icon=":material/description:",
            disabled=bool(page.shown.missing),
        )
