"""The body of the Overview page: what the user's setting costs, and who pays."""

from functools import partial

from dpfair.report import html
from dpfair.sections import overview
from dpfair.service import guarantee
from dpfair.ui import buttons, components, downloads, every_row, render
from dpfair.ui.context import PageContext


def draw(page: PageContext) -> None:
    medium = overview.Medium.PRESENTATION if page.viewer.presenting else overview.Medium.PAGE
    subject = overview.Subject(page.shown, (page.selected_arm.name,), medium, attack=page.attack)

    render.draw(page.viewer, *overview.title(subject))
    components.offer_missing_arms(page.viewer, page.shown)
    controls = {
        overview.GROUPS_HEADING: partial(components.extra_arm_picker, page),
        overview.UNSETTLED: partial(every_row.offer, page),
    }
    render.draw(page.viewer, *overview.body(subject), controls=controls)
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
