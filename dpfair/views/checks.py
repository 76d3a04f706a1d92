"""What a reader must know before trusting a comparison's numbers."""

from collections.abc import Iterator, Sequence

from dpfair.analysis import findings, remedies
from dpfair.analysis.arms import Arm, Role
from dpfair.analysis.comparison import Comparison
from dpfair.metrics import definitions, quality
from dpfair.metrics.definitions import GAPS
from dpfair.metrics.group_metrics import unmeasured_metrics
from dpfair.privacy.receipt import delta_warning, too_few_rows
from dpfair.settings.setting import Setting
from dpfair.settings.view import View
from dpfair.text import counted
from dpfair.views import headline, phrases
from dpfair.views.blocks import Notice

LARGE_DELTA = "δ is too large for this many rows, so the guarantee is weak."
OTHER_RULE = "The constraint was trained for another decision rule, so the gap may come back."
_IF_SCORES_RUN_BACKWARDS = (
    " Check that a higher score stands for the positive outcome. If it stands for the other, as a credit score does "
    "for repaying, make that one the positive value: until then, no comparison with it holds."
)
_IF_APPROVALS_RUN_BACKWARDS = (
    " Its approvals go to those with the unfavourable outcome, so check which one is favourable."
)
_FAR_MORE_APPROVED = 0.4


def all_cautions(comparison: Comparison) -> list[str]:
    """Return the warnings about the dataset, and then those about the arms."""
    return [*comparison.info.about.warnings, *about_arms(comparison)]


def one_line_each(comparison: Comparison) -> list[Notice]:
    """Return, for a page, a notice for each kind of caution that can change the conclusion, the gravest first."""
    summaries = {
        doubtful_side: "The favourable decision may be the wrong way round, and with it every gain and loss.",
        about_ranking: "A model ranks people no better than a coin toss, so its figures say little.",
        _collapsed: "A model decides almost everybody the same way, so its small gaps are no fairness.",
        _about_data: "Something about the data could spoil the answer.",
        _diverged: "Some runs failed to train, and are left out.",
        _large_delta: LARGE_DELTA,
        other_rule: OTHER_RULE,
        nobody_to_steer: "The constraint does nothing here, because the groups are too small.",
        _unmatched: "The models could not be made to select equally many people.",
        _other_scales: "The threshold may not suit the scale of these scores.",
        _too_few_rows: "The rows are too few for this much privacy.",
        tuned_dp_loses: "Another private model does better at this ε, so this one may overstate the cost.",
        _incumbent: "The current model may have been trained on these rows, which would flatter it.",
    }
    found = {summary: list(dict.fromkeys(check(comparison))) for check, summary in summaries.items()}
    notices = [Notice(sentences, summary) for summary, sentences in found.items()]
    notices += [headline.what_differs(comparison, arm) for arm in comparison.arms if arm.role is Role.SELECTED]
    return [notice for notice in notices if notice.sentences]


def lesser(comparison: Comparison) -> Notice:
    """Return, for a page, the cautions that ``one_line_each`` leaves out."""
    shown = {sentence for notice in one_line_each(comparison) for sentence in notice.sentences}
    return folded([caution for caution in all_cautions(comparison) if caution not in shown])


def folded(sentences: Sequence[str]) -> Notice:
    return Notice(sentences, f"Read {counted(len(sentences), 'caution')} about these figures.")


def on_a_page(comparison: Comparison) -> list[Notice]:
    return [*one_line_each(comparison), lesser(comparison)]


def _about_data(comparison: Comparison) -> Iterator[str]:
    return iter(comparison.info.about.warnings)


def about_arms(comparison: Comparison) -> list[str]:
    """Return the cautions that come from the arms and the view, each once."""
    of_the_view = (doubtful_side, other_rule, _collapsed, _partly_measured_gaps, _unmatched, _other_scales)
    found = [*about_models(comparison), *(caution for check in of_the_view for caution in check(comparison))]
    return list(dict.fromkeys(found))


def about_models(comparison: Comparison) -> list[str]:
    """Return the cautions that hold under any view."""
    checks = (
        _diverged,
        nobody_to_steer,
        _large_delta,
        _too_few_rows,
        about_ranking,
        _worse_than_constant,
        tuned_dp_loses,
        _incumbent,
    )
    return [caution for check in checks for caution in check(comparison)]


def about_probabilities(comparison: Comparison) -> list[str]:
    """Return a caution for each arm whose probabilities are far off, though better than a constant.

    Clipping does that to most private networks. It changes no ranking, so it is not raised beside every result.
    """
    found = {name: quality.calibration(metrics.scores) for name, metrics in comparison.metrics.items()}
    return [
        f"{name}: its scores should not be read as probabilities. {_furthest_off(calibration)}"
        for name, calibration in found.items()
        if calibration and calibration.is_far_off and not calibration.is_worse_than_constant
    ]


def about_many(arms: Sequence[Arm], comparison: Comparison) -> list[str]:
    """Return the cautions about the many arms of one chart, with one sentence for each kind of trouble."""
    with_scores = [(arm.name, arm.scores) for arm in arms if arm.scores]
    calibrations = {name: quality.calibration(scores) for name, scores in with_scores}
    troubles = {
        "Some or all runs diverged, and are left out": [arm.name for arm in arms if arm.diverged],
        "AUC is near or below the 0.5 of a coin toss, so small gaps are no fairness": [
            name for name, scores in with_scores if quality.poor_ranking(scores, comparison.grouping)
        ],
        "The scores are worse probabilities than giving everybody the same one": [
            name for name, found in calibrations.items() if found and found.is_worse_than_constant
        ],
    }
    return [f"{trouble}, at: {'; '.join(names)}." for trouble, names in troubles.items() if names]


def divergence(arm: Arm) -> str:
    """Say that some or all of an arm's runs diverged."""
    which = f"{arm.diverged} of its runs diverged and are left out" if arm.scores else "every run diverged"
    return f"{arm.name}: {which}. Try a lower learning rate."


def _diverged(comparison: Comparison) -> Iterator[str]:
    return (divergence(arm) for arm in comparison.arms if arm.diverged)


def _large_delta(comparison: Comparison) -> Iterator[str]:
    for arm in comparison.arms:
        privacy = arm.setting.privacy if arm.setting else None
        if privacy and (warning := delta_warning(privacy.delta, comparison.info.train_rows)):
            yield warning


def _too_few_rows(comparison: Comparison) -> Iterator[str]:
    info = comparison.info
    for arm in comparison.arms:
        if arm.receipt and (warning := too_few_rows(arm.receipt, info.train_rows, len(info.columns))):
            yield f"{arm.name}: {warning} Raise ε or use fewer columns; an export can take a public schema instead."


def about_ranking(comparison: Comparison) -> Iterator[str]:
    """Yield a caution for each arm whose scores rank no better than chance, or run the wrong way."""
    for name, metrics in comparison.metrics.items():
        ranking, auc = quality.poor_ranking(metrics.scores, metrics.grouping), phrases.mean_of(metrics, "auc")
        if ranking is quality.PoorRanking.NEAR_CHANCE:
            yield (
                f"{name}: its AUC of {auc} is near the 0.5 of a coin toss, so it may have learned nothing. Its gaps "
                "can be small for that reason alone, which does not make it fairer."
            )
        elif ranking is quality.PoorRanking.BACKWARDS:
            advice = "" if metrics.scores.from_dpfair else _IF_SCORES_RUN_BACKWARDS
            if comparison.arm(name).favoured:
                advice = _IF_APPROVALS_RUN_BACKWARDS
            yield f"{name}: its AUC of {auc} is below the 0.5 of a coin toss, so its scores run the other way.{advice}"


def _worse_than_constant(comparison: Comparison) -> Iterator[str]:
    for name, metrics in comparison.metrics.items():
        calibration = quality.calibration(metrics.scores)
        if calibration and calibration.is_worse_than_constant:
            yield (
                f"{name}: its scores are poorly calibrated, and must not be read as probabilities. Their Brier score "
                f"of {calibration.brier:.3f} is worse than the {calibration.constant_brier:.3f} of giving everybody "
                f"the same score. {_furthest_off(calibration)}"
            )


def _furthest_off(calibration: quality.Calibration) -> str:
    return (
        f"It predicts {calibration.predicted:.2%} on average for {calibration.rows:,.0f} people of whom "
        f"{calibration.observed:.1%} have the outcome."
    )


def tuned_dp_loses(comparison: Comparison) -> Iterator[str]:
    """Warn if Tuned DP is on show and another private arm beats it."""
    if defeat := findings.best_rival_of_tuned_dp(comparison):
        auc = defeat.auc
        yield (
            f"{defeat.tuned.subject} loses to {defeat.rival.mention}, which spends no more ε: AUC {auc.before:.3f} "
            f"against {auc.after:.3f} (95% interval of the lead: {phrases.interval(auc, is_rate=False)}). So it may "
            "overstate what privacy costs, and may not be the private model to release."
        )


def _incumbent(comparison: Comparison) -> Iterator[str]:
    for arm in comparison.arms:
        if arm.role is Role.INCUMBENT:
            yield f"{arm.subject} may have been trained on these rows. If so, it looks better here than on new people."


def doubtful_side(comparison: Comparison) -> Iterator[str]:
    """Warn where far more are approved than have the favourable outcome, as when a default is taken for it."""
    info, view = comparison.info, comparison.view
    deserving = view.terms.favourable_rate(sum(positives for _, positives in info.measured_cells) / info.measured_rows)
    if info.has_outcome and view.approve and view.approve - deserving > _FAR_MORE_APPROVED:
        yield (
            f"{100 * view.approve:g}% are {view.terms.favourable}, but far fewer have the outcome that is taken for "
            f"the favourable one. {phrases.favourable_decision(comparison)} If it is not, every ratio and gain here "
            "is the wrong way round: change the favourable decision."
        )


def other_rule(comparison: Comparison) -> Iterator[str]:
    """Warn where an arm is looked at under another decision rule than its constraint was trained for."""
    for arm in comparison.arms:
        constraint = arm.setting.constraint if arm.setting else None
        if constraint and not constraint.holds_under(comparison.view):
            yield (
                f"The constraint holds only at the rule that it was trained for: {constraint.describe_rule()}. This "
                f"view decides by another ({comparison.view.describe_rule()}), under which the gap may come back."
            )


def nobody_to_steer(comparison: Comparison) -> Iterator[str]:
    if any(remedies.steers_nobody(comparison.info, arm) for arm in comparison.arms):
        yield (
            "The constraint does nothing here, because fewer than two groups are large enough to steer. Constrain by "
            "one column, raise ε, or leave the constraint out."
        )


def _collapsed(comparison: Comparison) -> Iterator[str]:
    (rate,), terms = comparison.metrics_to_show(["selection_rate"]), comparison.view.terms
    of_whom = "" if terms.are_default else f" {terms.favourable}"
    for name, metrics in comparison.metrics.items():
        if metrics.collapse:
            yield (
                f"{comparison.arm(name).subject} {phrases.collapse(metrics.collapse)} "
                f"({metrics.mean(rate):.1%}{of_whom} on average). Its gaps can be small for that reason alone, which "
                "does not make it fairer."
            )


def _partly_measured_gaps(comparison: Comparison) -> Iterator[str]:
    for metrics in comparison.metrics.values():
        for key, gap in GAPS.items():
            if rates := [definitions.in_sentence(metric, metrics.terms) for metric in unmeasured_metrics(metrics, key)]:
                yield (
                    f"The {gap.name} gap leaves out the {' and the '.join(rates)} here, because fewer than two "
                    "groups reach the minimum count for it. The true gap may be larger."
                )


def _unmatched(comparison: Comparison) -> Iterator[str]:
    view = comparison.view
    if view.approve:
        for name in comparison.unmatched():
            metrics = comparison.metrics[name]
            reason = "it holds decisions, not scores" if metrics.scores.are_decisions else "its scores are tied"
            actual = phrases.selects(metrics.mean("selection_rate"), view.terms)
            yield (
                f"{comparison.arm(name).subject} {actual} and not {100 * view.approve:g}%, because {reason}. So its "
                f"differences from other models come partly from how many are {view.terms.favourable}."
            )
    if not view.matches_baseline:
        return
    if comparison.metrics and not comparison.baseline.scores:
        yield "The baseline has no results yet, so there is no selection rate to match, and the threshold decides."
    for name in comparison.unmatched():
        yield f"{comparison.arm(name).subject} cannot be brought to the baseline's selection rate."


def _other_scales(comparison: Comparison) -> Iterator[str]:
    """Warn where a user's own scores are not probabilities, so that one threshold may not suit them."""
    own_scores = [arm.scores for arm in comparison.arms if arm.scores and not arm.scores.from_dpfair]
    if comparison.view.approve or all(scores.probabilities() is not None for scores in own_scores):
        return
    if comparison.view.threshold == View.threshold:
        yield f"Some scores leave the range 0 to 1, so check that threshold {View.threshold:g} is the one you use."
    to_cut = sum(not arm.scores.are_decisions for arm in comparison.arms if arm.scores)
    if to_cut > 1 and not comparison.view.match_selection_rate:
        yield (
            "One threshold cuts every score. If their scales differ, only AUC can be compared as it stands: "
            "match each one's selection rate to the baseline's, or give a share to approve."
        )


def about_runs(study_arms: Sequence[Arm], arm: Arm, to_match: str) -> list[str]:
    """Say so if the dashboard shows this arm with more runs. ``to_match`` is the argument for them, as "runs={}"."""
    for of_study in reversed(study_arms):
        if of_study.setting == arm.setting and of_study.runs > arm.runs:
            return [
                f"The dashboard shows this setting as {of_study.name} with {of_study.runs} runs, not {arm.runs}, so "
                f"its figures differ a little. To match them, give {to_match.format(of_study.runs)}."
            ]
    return []


def about_network(of_command: Setting, of_python: Setting) -> list[str]:
    """Say so if leaving privacy out gives one network on the command line and another in Python."""
    if of_command == of_python:
        return []
    return [
        "Without privacy, the command line (--no-privacy) and the dashboard's “Privacy: None” keep the network meant "
        f"for private training: {of_command.model.describe()}. Python (private=False) and the dashboard's model "
        f"without privacy use the one meant for training without: {of_python.model.describe()}."
    ]
