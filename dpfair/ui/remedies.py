"""The Remedies tab: other clipping rules, and a threshold for each group."""

import pandas as pd
import streamlit as st

from dpfair.clipping import RULES
from dpfair.jobs.request import Request
from dpfair.metrics import uncertainty
from dpfair.metrics.definitions import GAPS, format_metric
from dpfair.metrics.group_thresholds import CONSTRAINTS, with_group_thresholds
from dpfair.report import tables
from dpfair.specs import RunSpec
from dpfair.study import remedies
from dpfair.study.answer import Answer, rule_sentences
from dpfair.study.comparison import Comparison
from dpfair.study.verdicts import MIN_RUNS, enough_runs, interval_words, judge
from dpfair.ui import buttons, choices, drawing, parts, writing
from dpfair.ui.screen import Screen


def clipping_rules(screen: Screen) -> None:
    if not (private := screen.private):
        return
    st.header("Another clipping rule", anchor=False)
    found = remedies.load(screen.store, screen.info, private)
    if untried := [rule for rule in RULES if rule not in {arm.name for arm in found or ()}]:
        request = Request("remedies", (screen.info.about.name,), (RunSpec(private),))
        why = f"Not compared yet at {private.describe()}: {', '.join(untried)}."
        buttons.start(screen, "Compare the rules", request, why)
    if not found:
        return
    comparison = Comparison(screen.info, found, screen.view)
    answers = [Answer(comparison, arm.name) for arm in found[1:] if arm.scores and found[0].scores]
    writing.statement(rule_sentences(answers))
    writing.warnings([*comparison.warnings(), *(answer.other_rule() for answer in answers)])
    table = pd.DataFrame(
        {"Against standard": f"{answer.name}\n{RULES[answer.name].summary}", **tables.verdict_cells(*answer.pair)}
        for answer in answers
    )
    writing.table(table)
    with st.expander("Each rule's own figures"):
        writing.table(tables.arm_table(comparison))
        parts.legend(comparison)
    writing.note(
        "All rules spend the same ε, noisy counts included, and each has its own cross-validated learning rate. About "
        f"one verdict in twenty is clear by chance, and there are {len(answers) * len(GAPS)} here. The per-group rule "
        "reads each row's group in training and treats the list of groups as public."
    )
    drawing.downloads(screen, "clipping-rules", table)


def group_thresholds(screen: Screen) -> None:
    st.header("A threshold for each group", anchor=False)
    writing.note(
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
    floor = uncertainty.gap_expected_by_chance(after, constraint)
    writing.statement(
        [
            f"{GAPS[constraint].label}: {verdict.words}, from {format_metric(verdict.before, True)} to "
            f"{format_metric(verdict.after, True)}. Noise alone would leave {format_metric(floor, True)}.",
            f"Accuracy goes from {accuracy.before:.1%} to {accuracy.after:.1%}, a change of "
            f"{interval_words(accuracy, True)}. "
            f"The selection rate goes from {before.mean('selection_rate'):.1%} to {after.mean('selection_rate'):.1%}.",
        ]
    )
    writing.warnings([after.collapse and f"With these thresholds the model {after.collapse}, which is not fairer."])
    cells = tables.verdict_cells(before, after)
    writing.table(pd.DataFrame([{words: cell for words, cell in cells.items() if "AUC" not in words}]))
    unchanged = f" Too few of one class to fit, so decided as before: {'; '.join(kept)}." if kept else ""
    writing.note(
        f"Applied to {screen.yours} ({screen.shown.arm(screen.yours).describe()}). Gaps are means over the halves, "
        "so they are noisier, and fewer groups count, than on the Overview. The intervals take the fitted "
        f"thresholds as given, and small groups' thresholds are unsteady.{unchanged}"
    )
