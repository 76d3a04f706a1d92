"""The Remedies tab: other clipping rules, and a threshold for each group."""

import pandas as pd
import streamlit as st

from dpfair.clipping import RULES
from dpfair.jobs.request import Request
from dpfair.metrics import uncertainty
from dpfair.metrics.definitions import GAPS, written
from dpfair.metrics.group_thresholds import CONSTRAINTS, with_group_thresholds
from dpfair.report import tables
from dpfair.specs import RunSpec
from dpfair.study import remedies
from dpfair.study.comparison import Comparison
from dpfair.study.verdicts import MIN_RUNS, Answer, enough_runs, gap_name, interval_words, judge, listed
from dpfair.ui import choices, drawing, jobs, parts
from dpfair.ui.screen import Screen


def _sentences(answers: list[Answer]) -> list[str]:
    """What each rule does against standard clipping, said plainly where it does not help."""
    lines, helpful = [], []
    for answer in answers:
        narrows, widens = (
            listed([gap_name(gap) for gap, verdict in answer.verdicts.items() if verdict.verdict == way])
            for way in ("narrower", "wider")
        )
        effects = [f"narrows the gap in {narrows}" if narrows else "does not help: it clearly narrows no gap"]
        effects += [f"widens the gap in {widens}"] * bool(widens)
        effects += [f"changes AUC by {written(answer.auc.change, False, sign='+')}"] * abs(answer.auc.direction)
        lines.append(f"The {answer.name} rule {listed(effects)}.")
        helpful += [answer.name] * bool(narrows)
    verb = "narrows" if len(helpful) < 2 else "narrow"
    return [f"At the same ε, {len(helpful) or 'none'} of {len(answers)} rules clearly {verb} a gap.", *lines]


def clipping_rules(screen: Screen) -> None:
    if not (private := screen.private):
        return
    st.header("Another clipping rule", anchor=False)
    found = remedies.load(screen.store, screen.sheet, private)
    if not found:
        request = Request("remedies", (screen.sheet.about.name,), (RunSpec(private),))
        jobs.start_button(
            screen, "Compare the rules", request, f"The rules are not compared yet at {private.describe()}."
        )
        return
    comparison = Comparison(screen.sheet, found, screen.view)
    answers = [Answer(comparison, arm.name) for arm in found[1:] if arm.scores and found[0].scores]
    parts.statement(_sentences(answers))
    parts.warnings([*comparison.warnings(), *(answer.other_rule() for answer in answers)])
    table = pd.DataFrame(
        {"Against standard": f"{answer.name}\n{RULES[answer.name].summary}", **tables.verdict_cells(*answer.pair)}
        for answer in answers
    )
    parts.table(table)
    with st.expander("Each rule's own figures"):
        parts.table(tables.arm_table(comparison))
        parts.legend(comparison)
    parts.note(
        "All rules spend the same ε, noisy counts included, and each has its own cross-validated learning rate. With "
        "twelve verdicts, expect about one to be clear by chance. The per-group rule reads each row's group in "
        "training and treats the list of groups as public."
    )
    drawing.downloads(screen, "clipping-rules", table)


def group_thresholds(screen: Screen) -> None:
    st.header("A threshold for each group", anchor=False)
    parts.note(
        "Fairlearn's ThresholdOptimizer, fitted on one half of the test rows and measured on the other, both ways "
        "round. It needs each person's group at decision time, which the law may forbid, and it decides some cases "
        "by lot. ε does not cover the rows that it was fitted on."
    )
    if not parts.has_results(screen) or screen.yours not in screen.names:
        return
    labels = {"": "Off"} | {key: GAPS[key].label.removesuffix(" gap") for key in CONSTRAINTS}
    constraint = choices.pick(st.segmented_control, "equalise", "Fit thresholds for", labels, required=True)
    if not constraint:
        return
    arm = screen.shown.measured[screen.yours]
    if not enough_runs(arm) or (arm.scores.cells.sum(axis=0) < 2).any():
        st.info(f"This takes {MIN_RUNS} runs, and both outcomes in both halves.")
        return
    with st.spinner("Fitting thresholds…"):
        before, after, kept = with_group_thresholds(arm, constraint)
    accuracy, verdict = uncertainty.change(before, after, "accuracy"), judge(before, after)[constraint]
    floor = uncertainty.noise_floor(after, constraint)
    parts.statement(
        [
            f"{GAPS[constraint].label}: {verdict.words}, from {written(verdict.before, True)} to "
            f"{written(verdict.after, True)}. Noise alone would leave {written(floor, True)}.",
            f"Accuracy goes from {accuracy.before:.1%} to {accuracy.after:.1%}, a change of "
            f"{interval_words(accuracy, True)}. "
            f"The selection rate goes from {before.mean('selection_rate'):.1%} to {after.mean('selection_rate'):.1%}.",
        ]
    )
    parts.warnings([after.collapse and f"With these thresholds the model {after.collapse}, which is not fairer."])
    cells = tables.verdict_cells(before, after)
    parts.table(pd.DataFrame([{words: cell for words, cell in cells.items() if "AUC" not in words}]))
    unchanged = f" Too few of one class to fit, so decided as before: {'; '.join(kept)}." if kept else ""
    parts.note(
        f"Applied to {screen.yours} ({screen.shown.arm(screen.yours).describe()}). Gaps are means over the halves, "
        "so they are noisier, and fewer groups count, than on the Overview. The intervals take the fitted "
        f"thresholds as given, and small groups' thresholds are unsteady.{unchanged}"
    )
