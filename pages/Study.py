"""The study that dpfair replicates: its three arms, its claims, and its searches."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from dpfair.charts import groups
from dpfair.charts import search as charts
from dpfair.jobs.request import Request
from dpfair.metrics.definitions import GAP_METRICS, METRICS_AND_GAPS, SUMMARY_METRICS
from dpfair.report import notes, tables
from dpfair.specs import View, label
from dpfair.store.records import Study
from dpfair.study import claims, published
from dpfair.study.answer import Answer
from dpfair.study.arms import TUNED_DP
from dpfair.study.comparisons import public_studies, study_comparison
from dpfair.study.search import SEARCHED, importance
from dpfair.ui import buttons, choices, drawing, frame, parts, writing
from dpfair.ui.screen import Screen

NOTIONS = r"""
**Demographic parity** asks that every group is selected equally often:
$P(\hat Y = 1 \mid A = a) = P(\hat Y = 1 \mid A = b)$. Because it ignores the recorded outcomes, it can push
back on a history that was unfair. For the same reason, a model passes by choosing carefully in one group and by
lot in another, and it misleads where groups have good cause to differ.

**Equalized odds** asks that people with the same true outcome are treated alike in every group:
$P(\hat Y = 1 \mid Y = y, A = a) = P(\hat Y = 1 \mid Y = y, A = b)$ for both values of $y$. Choosing by lot no
longer passes, but the labels are taken as the truth, along with any bias in how they came about.

**They conflict.** When the outcome is commoner in one group, a model that is any use and errs equally must select
more of that group (Friedler et al., 2021). Which notion matters is a choice about the decision, not about the model.
"""


def three_arms(screen: Screen, study: Study) -> None:
    protected = bool(screen.private and screen.private.with_protected)
    both = {inputs: study_comparison(screen.store, screen.info, study, screen.view, inputs) for inputs in (True, False)}
    comparison = both[protected]
    buttons.train(screen, both[True].missing + both[False].missing, "Some of the study's runs are missing.")
    writing.warnings(comparison.warnings())
    if not comparison.measured:
        return
    parts.legend(comparison)
    runs = comparison.runs(SUMMARY_METRICS)
    drawing.panel_grid(screen, "study-runs", runs, groups.boxes(runs, list(comparison.measured)))
    writing.note(
        "Baseline is the best network without privacy, Baseline + DP is that network with DP-SGD added, and Tuned DP "
        f"is the best network with it. {notes.search(screen.info, study)}"
    )
    st.header("With and without the sensitive columns as inputs", anchor=False)
    table = pd.concat(tables.arm_table(c).assign(Inputs="with" if inputs else "without") for inputs, c in both.items())
    table = table.sort_index(kind="stable")[["Arm", "Inputs", *table.columns[2:-1]]]
    writing.table(table)
    drawing.downloads(screen, "inputs", table)


def all_datasets(screen: Screen) -> None:
    studies = public_studies(screen.store, screen.info)
    view = replace(screen.view, group_by=None) if screen.private else View()
    st.header("Tuned DP against Baseline, on the public datasets", anchor=False)
    rows, notices = [], []
    for info, study in studies:
        answer = Answer(study_comparison(screen.store, info, study, view).only([TUNED_DP]), TUNED_DP)
        if len(answer.comparison.measured) == 2:
            rows.append({"Dataset": published.title(info), **tables.verdict_cells(*answer.pair)})
            notices.append((notice := answer.other_rule()) and f"{info.about.title}. {notice}")
    writing.table(pd.DataFrame(rows))
    writing.warnings(notices)
    writing.note(f"Changes with 95% intervals, by sex and race. Decisions: {view.describe()}.")
    drawing.downloads(screen, "verdicts", pd.DataFrame(rows))

    st.header("Do our runs bear out the article's claims?", anchor=False)
    found = claims.check(screen.store, studies)
    writing.table(tables.claims_table(found))
    writing.note("At threshold 0.5 and minimum count 20. New York rows cannot test a claim about California.")
    drawing.downloads(screen, "claims", found)

    st.header("Our figures, with the published ones in brackets", anchor=False)
    table = published.beside_ours(studies)
    writing.table(table)
    writing.note(
        "Computed by Fairlearn over all groups, however small, as in the study; a group of three people can set "
        f"such a gap. The study is {published.CITATION}. {published.PROVENANCE}"
    )
    drawing.downloads(screen, "published", table)
    with st.expander("Where we depart from the study"):
        st.markdown("\n".join(f"- {departure}" for departure in published.DEPARTURES))


def search(screen: Screen, study: Study) -> None:
    trials = study.trials[study.trials["with_protected"] == bool(screen.private and screen.private.with_protected)]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        gap = parts.figure_picker("gap", "Gap", [key for key in GAP_METRICS if key in trials])
        everything = choices.switch("all_trials", "Include the poor configurations")
    least_auc = 0 if everything else trials["auc"][trials["winner"]].min() - 0.03
    drawing.single(screen, "search", trials, charts.trials(trials, gap, least_auc))
    writing.note(
        f"{notes.search(screen.info, study)} Diamonds are the winners, chosen by AUC alone among those tried on "
        "all five folds; a mark above one was lucky on its single fold. Gaps are at threshold 0.5 and minimum count 20."
    )
    st.header("Which settings matter", anchor=False)
    drawing.chart(screen, charts.importance(importance(trials)))
    st.header("Every configuration", anchor=False)
    ranked = trials.sort_values(["winner", "folds", "auc"], ascending=False)
    shown = ranked.filter(["winner", "private", "folds", *SUMMARY_METRICS, *SEARCHED])
    st.dataframe(
        shown.rename(columns=lambda key: METRICS_AND_GAPS[key].label if key in METRICS_AND_GAPS else label(key)),
        hide_index=True,
    )


with frame.page("Study") as screen:
    parts.heading(screen, "the study")
    tab = choices.tabs("study", ["Three arms", "All datasets", "Search", "Two notions of fairness"])
    study = screen.store.study(screen.info)
    if tab == "All datasets":
        all_datasets(screen)
    elif tab == "Two notions of fairness":
        st.markdown(NOTIONS)
    elif not screen.private:
        st.info("These are predictions, so there is nothing to train.")
    elif not study:
        why = "These rows have no study yet. It tunes a network with and without privacy, then trains each ten times."
        buttons.start(screen, "Run the study", Request("study", (screen.info.about.name,)), why)
    elif tab == "Search":
        search(screen, study)
    else:
        three_arms(screen, study)
