"""The text, tables and charts of the Study page: the arms, the searches, and our results beside the published ones."""

from collections.abc import Mapping, Sequence

import pandas as pd

from dpfair.charts import search as search_charts
from dpfair.charts.panels import Panel
from dpfair.data.dataset import DatasetInfo
from dpfair.metrics.definitions import METRICS_AND_GAPS, SUMMARY_METRICS, is_in_points
from dpfair.models.options import SETTING_OPTIONS
from dpfair.sections import arm_charts, captions, cautions, findings_text, page_parts, tables
from dpfair.sections.blocks import Block, Bullets, Cell, Chart, Details, Download, Heading, Note, Table
from dpfair.settings.decisions import DecisionTerms
from dpfair.settings.presets import IMPROVED
from dpfair.settings.view import View
from dpfair.store.records import Study
from dpfair.study.arm_settings import ARM_NAMES, Role
from dpfair.study.comparison import Comparison
from dpfair.study.findings import findings_for
from dpfair.study.published import METRICS_REPORTED, published_metrics
from dpfair.study.search import FIT_METRICS, SEARCHED, importance

_CITATION = (
    "de Oliveira, Kaplan, Mallat and Chakraborty, An Empirical Analysis of Fairness Notions under "
    "Differential Privacy (2023, arXiv 2302.02910)"
)
_PROVENANCE = (
    "The published figures are quoted from the analysis script of a follow-up (Demelius et al., 2025, "
    "arXiv 2510.01744), not from the paper itself, and the order of their four gap columns is inferred."
)
DEPARTURES = (
    "Where the published text is silent, we use ε = 5 and δ = 1e-5 (the follow-up's values), 10 epochs, an "
    "80/20 split stratified by label, threshold 0.5, one output logit, and clip norm 1 for Baseline + DP.",
    "Every block is 64 wide. The authors' code uses the number of inputs, which is a setting here.",
    "Networks without privacy also train on Poisson batches, so that the arms differ in clipping and noise alone.",
    "The shipped searches try every configuration on one fold and the best tenth on all five; the study "
    "tried all on all five.",
    "Outside the comparison with the published figures, a group enters a gap only from a minimum count.",
    "The shipped ACS Employment results use New York adults, not the study's California rows.",
)
"""The Study page shows these, and a test holds docs/method.md to the same words."""


NOTIONS_IN_MARKDOWN = r"""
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

_POOR_AUC_MARGIN = 0.03
"""A configuration this far below the worse winner is left out of the search's chart, unless asked for."""


def three_arms(comparison: Comparison, study: Study) -> list[Block]:
    """Return the runs of the study's three arms."""
    blocks: list[Block] = [*cautions.on_a_page(comparison)]
    if comparison.metrics:
        explanation = (
            "Baseline is the best network without privacy, Baseline + DP is that network with DP-SGD added, and "
            f"Tuned DP is the best network with it. {captions.search(comparison.info, study)}"
        )
        if study.preset == IMPROVED:
            explanation = (
                "These arms are dpfair's own, and not the published study's. Baseline is the best improved network "
                "without privacy, Tuned DP is the best with it, and the boosted trees show what a strong model without "
                f"privacy reaches. {captions.search(comparison.info, study)}"
            )
        blocks += [page_parts.legend(comparison), arm_charts.run_chart(comparison), Note(explanation)]
    return blocks


def with_and_without(with_sensitive: Comparison, without_sensitive: Comparison) -> list[Block]:
    """Return each arm's summary with the sensitive columns among its inputs, and without them."""
    rows = []
    for name in (arm.name for arm in with_sensitive.arms):
        for inputs, comparison in (("with", with_sensitive), ("without", without_sensitive)):
            arm = comparison.arm(name)
            if arm.scores:
                rows.append([arm.name, inputs, *tables.summary_cells(comparison.metrics[arm.name])])
    if not rows:
        return []
    table = Table.of(["Arm", "Inputs", *tables.headings(SUMMARY_METRICS, with_sensitive.view.terms)], rows)
    download = page_parts.download(with_sensitive.info, "inputs", table.as_frame())
    return [Heading("With and without the sensitive columns as inputs"), table, download]


def across_datasets(comparisons: Sequence[Comparison], view: View) -> list[Block]:
    """Return Tuned DP against Baseline, with a row for each dataset's study."""
    rows, warnings = [], []
    for comparison in comparisons:
        if findings := findings_for(comparison, comparison.arm_in_role(Role.TUNED_DP).name):
            rows.append([Cell(_title(comparison.info)), *tables.change_cells(findings.before, findings.after)])
            shown = comparison.only([findings.name])
            for caution in [*cautions.about_arms(shown), *findings_text.rule_dependence(findings)]:
                warnings.append(f"{comparison.info.about.title}. {caution}")
    table = Table.of(["Dataset", *tables.headings(SUMMARY_METRICS, view.terms)], rows)
    return [
        Heading("Tuned DP against Baseline, on the public datasets"),
        table,
        cautions.folded(warnings),
        Note(f"Changes with 95% intervals, by sex and race. {captions.decisions(view)}. {captions.CONDITIONS}"),
        Download("verdicts", table.as_frame),
    ]


def beside_published(studies: Mapping[DatasetInfo, Study]) -> list[Block]:
    """Return our metrics for each dataset and arm, each with the published one in brackets."""
    rows = []
    for info, study in studies.items():
        for role, theirs in published_metrics(info.about.name).items():
            if ours := study.fairlearn.get(role):
                cells = [f"{ours[key]:.3f} ({theirs[key]:.3f})" for key in METRICS_REPORTED]
                rows.append([_title(info), ARM_NAMES[role], *cells])
    table = Table.of(["Dataset", "Arm", *tables.headings(METRICS_REPORTED.values(), DecisionTerms())], rows)
    return [
        Heading("Our figures, with the published ones in brackets"),
        table,
        Note(
            "Computed by Fairlearn over all groups, however small, as in the study; a group of three people can set "
            f"such a gap. The study is {_CITATION}. {_PROVENANCE}"
        ),
        Download("published", table.as_frame),
        Details("Where we depart from the study", [Bullets(DEPARTURES)]),
    ]


def search(info: DatasetInfo, study: Study, trials: pd.DataFrame, gap: str, with_poor_ones: bool) -> list[Block]:
    """Return some of a study's ``trials`` as AUC against a gap, and a chart of which options mattered."""
    min_auc = 0 if with_poor_ones else trials["auc"][trials["winner"]].min() - _POOR_AUC_MARGIN
    merit = "AUC less the Brier score" if study.preset == IMPROVED else "AUC alone"
    excuse = "was lucky on its single fold" + (", or is less well calibrated" if study.preset == IMPROVED else "")
    inputs = "with" if trials["with_sensitive"].all() else "without"
    caption = (
        f"{captions.search(info, study)} Of them, {len(trials):,} are {inputs} the sensitive columns as inputs, and "
        f"belong here. Diamonds are the winners, chosen by {merit} among those tried on all five folds; a mark above "
        f"one {excuse}. Gaps are at threshold {View.threshold:g} and minimum count {View.min_count}. Crosses select "
        "almost nobody or everybody, so their small gaps are no fairness: "
        f"{trials['collapsed'].sum():,} of these {len(trials):,} do, counting the poor configurations."
    )
    if diverged := trials["diverged"].sum():
        caption += f" Another {diverged:,} diverged, and are not drawn."
    chart = Chart(
        lambda font_size: [Panel.of(search_charts.trials(trials, gap, min_auc))],
        caption=caption,
        download=page_parts.download(info, "search", trials),
    )
    if study.preset == IMPROVED:  # a few steps from one default cannot tell which settings matter
        return [chart]
    return [
        chart,
        Heading("Which settings matter"),
        Chart(lambda font_size: [Panel.of(search_charts.importance(importance(trials)))]),
    ]


def ranked_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Return a search's trials, the best first, under the names that a reader knows."""
    labels = {
        "winner": "Winner",
        "private": "Private",
        "folds": "Folds",
        "collapsed": "Collapsed",
        "diverged": "Diverged",
    }
    labels |= {key: METRICS_AND_GAPS[key].label for key in FIT_METRICS}
    labels |= {name: SETTING_OPTIONS[name].label for name in SEARCHED}
    ranked = trials.sort_values(["winner", "folds", "auc"], ascending=False).filter(list(labels))
    for gap in filter(is_in_points, ranked.columns):
        ranked[gap], labels[gap] = (100 * ranked[gap]).round(1), f"{labels[gap]} (points)"
    return ranked.rename(columns=labels)


def _title(info: DatasetInfo) -> str:
    return f"{info.about.title} (other rows)" if info.about.stand_in else info.about.title
