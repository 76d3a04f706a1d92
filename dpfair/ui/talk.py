"""Present mode's talk: which steps the stored results allow, the buttons that move through them, and each slide."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import assert_never

import streamlit as st

from dpfair.analysis import arms
from dpfair.analysis.arms import TrainedArm
from dpfair.analysis.findings import Findings, findings_for
from dpfair.analysis.remedies import Remedies
from dpfair.analysis.request import Request
from dpfair.settings.setting import Constraint
from dpfair.ui import controls, render, state, tradeoffs
from dpfair.ui.context import PageContext, Viewer
from dpfair.views import talk
from dpfair.views.blocks import Heading, Note, Statement
from dpfair.views.talk import Slide

STEP = "step"
"""The parameter of the address."""
_KEYS_SCRIPT = Path(__file__).with_name("talk_keys.js").read_text(encoding="utf-8")


class Step(StrEnum):
    """In their order. The values are those of the address."""

    QUESTION = "question"
    COST = "cost"
    WHO_PAYS = "who-pays"
    BUYS = "buys"
    REMEDY = "remedy"
    CHOICE = "choice"


_TITLES = {
    Step.QUESTION: "the question",
    Step.COST: "what does it cost?",
    Step.WHO_PAYS: "who pays?",
    Step.BUYS: "what does it buy?",
    Step.REMEDY: "what can be done?",
    Step.CHOICE: "the choice",
}


def read_step(viewer: Viewer) -> Step | None:
    """Return the step on show, or None for the page itself. To leave Present mode ends the talk."""
    if not viewer.presenting:
        state.choose(**{STEP: None})
    step: Step | None = state.valid_choice(STEP, None, list(Step))
    return step


def draw_buttons(page: PageContext, step: Step | None) -> None:
    """Draw Previous and Next, which the arrow and page keys press too. Before the first step stands the page itself."""
    steps = [None, *(each for each in Step if each is step or _can_show(page, each))]
    if len(steps) == 1:
        return
    st.html(f"<script>{_KEYS_SCRIPT}</script>", unsafe_allow_javascript=True)
    place = steps.index(step)
    if step:
        st.caption(f"{place} of {len(steps) - 1}", width="content")
    for label, to in (("Previous", place - 1), ("Next", place + 1)):
        is_possible = 0 <= to < len(steps)
        st.button(
            label,
            key=f"talk-{label.lower()}",
            type="primary" if label == "Next" else "secondary",
            on_click=state.choose,
            kwargs={STEP: steps[to] if is_possible else step},
            disabled=not is_possible,
        )


def draw(page: PageContext, step: Step) -> None:
    with st.container(key="step", gap="xsmall"):
        render.draw(page.viewer, Heading(f"{page.info.about.title}: {_TITLES[step]}", level=1))
        if not _can_show(page, step):
            controls.offer_missing_arms(page)
            render.draw(page.viewer, Note("There is nothing to show on this step for the setting in the sidebar."))
            return
        words = st.container(gap="xsmall")
        slide = _slide(page, step)
        with words:
            render.draw(page.viewer, Statement(slide.sentences), *slide.cautions)
        render.draw_filling_chart(page.viewer, replace(slide.chart, caption=f"{slide.chart.caption} {slide.basis}"))


def _can_show(page: PageContext, step: Step) -> bool:
    match step:
        case Step.QUESTION:
            return page.info.has_outcome
        case Step.COST:
            return page.info.has_outcome and bool(_findings(page))
        case Step.WHO_PAYS:
            return bool(_findings(page))
        case Step.BUYS:
            return bool(page.answer.selected.receipt)
        case Step.REMEDY:
            return bool(_stored_remedy(page))
        case Step.CHOICE:
            return bool(page.against_baseline.answer.all_arms.baseline.scores and _trained_stops(page))
        case _:
            assert_never(step)


def _slide(page: PageContext, step: Step) -> Slide:
    """Build the slide of a step that can be shown. The last draws its own controls."""
    findings, receipt = _findings(page), page.answer.selected.receipt
    if step is Step.COST and findings:
        return talk.cost(findings, _trained_stops(page) if receipt and page.against_baseline is page else [])
    if step is Step.WHO_PAYS and findings:
        return talk.who_pays(findings)
    if step is Step.BUYS and receipt:
        return talk.what_it_buys(page.answer, receipt)
    if step is Step.REMEDY and (lineup := _stored_remedy(page)):
        return talk.remedy(lineup, page.answer)
    if step is Step.CHOICE:
        return talk.best_choice(tradeoffs.ask_limits(page.against_baseline))
    return talk.question(page.answer.comparison)


def _findings(page: PageContext) -> Findings | None:
    """The talk shows no extra arm."""
    if len(page.answer.comparison.arms) == 2:
        return page.answer.findings  # which has most of its work done
    return findings_for(page.answer.comparison.only(page.answer.selected), page.answer.selected)


def _trained_stops(page: PageContext) -> list[TrainedArm]:
    """Return the arms at the stops of the ε slider, or none unless they make a curve."""
    if not page.private_setting:
        return []
    stops = arms.epsilon_stops(page.private_setting)
    trained = [arm for arm in page.experiment.arms_of(page.request, stops) if arm.scores]
    return trained if len(trained) > 1 else []


def _stored_remedy(page: PageContext) -> Remedies | None:
    """Return the constraint for the user's setting or, where that is not trained, for the default setting."""
    if not (own := page.private_setting):
        return None
    default = page.experiment.setting(Request(page.request.data, {"preset": own.preset}))
    lineups = (tradeoffs.stored_remedies(page, each, own.constraint or Constraint())[1] for each in (own, default))
    return next((each for each in lineups if each.effect), None)
