"""Checks: what a reader must know before trusting a comparison's numbers.

Each check has a stable code, which ``--json`` prints. Its function's docstring says how it is detected and what to do,
and docs/checks.md is made from that.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from dpfair.analysis import findings, remedies
from dpfair.analysis.answer import Answer
from dpfair.analysis.arms import Arm, Role
from dpfair.analysis.comparison import Comparison
from dpfair.metrics import definitions, quality
from dpfair.metrics.definitions import GAPS
from dpfair.metrics.group_metrics import unmeasured_metrics
from dpfair.privacy.receipt import delta_warning, too_few_rows
from dpfair.settings.option import Option, options_of
from dpfair.settings.setting import Setting
from dpfair.settings.view import View
from dpfair.text import counted
from dpfair.views import headline, phrases
from dpfair.views.blocks import Notice

_IF_SCORES_RUN_BACKWARDS = (
    " Check that a higher score stands for the positive outcome. If it stands for the other, as a credit score does "
    "for repaying, make that one the positive value: until then, no comparison with it holds."
)
_IF_APPROVALS_RUN_BACKWARDS = (
    " Its approvals go to those with the unfavourable outcome, so check which one is favourable."
)
FAR_MORE_APPROVED = 0.4


class Severity(StrEnum):
    """The values are what ``--json`` prints."""

    WARNING = "warning"
    """It can change the conclusion, so a page gives it a line of its own."""
    NOTE = "note"


@dataclass(frozen=True)
class Check:
    code: str
    find: Callable[[Comparison], Iterable[str]]
    """Gives a message for each case that it finds."""
    summary: str
    severity: Severity = Severity.WARNING
    depends_on_view: bool = False


def run(comparison: Comparison) -> list[tuple[Check, list[str]]]:
    """Return each check that finds something, with its messages, the gravest first."""
    found = ((check, list(dict.fromkeys(check.find(comparison)))) for check in CHECKS)
    return [(check, messages) for check, messages in found if messages]


def all_cautions(comparison: Comparison) -> list[str]:
    return [message for _, messages in run(comparison) for message in messages]


def about_arms(comparison: Comparison) -> list[str]:
    """Return every message but those about the data, which can betray something of the training rows."""
    return [message for check, messages in run(comparison) if check is not DATA for message in messages]


def about_models(comparison: Comparison) -> list[str]:
    """Return those of ``about_arms`` that hold under any view."""
    wanted = (check for check in CHECKS if check is not DATA and not check.depends_on_view)
    return [message for check in wanted for message in check.find(comparison)]


def one_line_each(comparison: Comparison) -> list[Notice]:
    """Return, for a page, a notice for each check that can change the conclusion."""
    grave = [Notice(found, check.summary) for check, found in run(comparison) if check.severity is Severity.WARNING]
    differences = [headline.what_differs(comparison, arm) for arm in comparison.arms if arm.role is Role.SELECTED]
    return [*grave, *(notice for notice in differences if notice.sentences)]


def minor_cautions(comparison: Comparison) -> Notice:
    """Return, for a page, the messages that ``one_line_each`` leaves out."""
    return folded([message for check, found in run(comparison) if check.severity is Severity.NOTE for message in found])


def on_a_page(comparison: Comparison) -> list[Notice]:
    return [*one_line_each(comparison), minor_cautions(comparison)]


def folded(sentences: Sequence[str], subject: str = "these figures") -> Notice:
    return Notice(sentences, f"Read {counted(len(sentences), 'caution')} about {subject}.")


def as_records(answer: Answer) -> list[dict[str, str]]:
    """Return what every check finds, as ``--json`` prints it."""
    found = [(check.code, check.severity, messages) for check, messages in run(answer.comparison)]
    if pair := answer.findings:
        found += [(code, Severity.WARNING, find(pair)) for code, find in OF_A_PAIR.items()]
    return [
        {"code": code, "severity": severity.value, "message": message}
        for code, severity, messages in found
        for message in messages
    ]


def about_other_interfaces(answer: Answer, without_privacy: tuple[Setting, Setting] | None, to_match: str) -> list[str]:
    """Say where the command line, Python and the dashboard give other numbers for what looks like one request.

    ``without_privacy`` is the setting on the command line and in Python. ``to_match`` asks for more runs, as "runs={}".
    """
    arm, of_study = answer.selected, answer.all_arms.study_arms
    notes = [
        f"The dashboard shows this setting as {same.name} with {same.runs} runs, not {arm.runs}, so its figures "
        f"differ a little. To match them, give {to_match.format(same.runs)}."
        for same in [each for each in of_study if each.setting == arm.setting and each.runs > arm.runs][-1:]
    ]
    if without_privacy and without_privacy[0] != without_privacy[1]:
        of_command, of_python = (setting.model.describe() for setting in without_privacy)
        notes.append(
            "Without privacy, the command line (--no-privacy) and the dashboard's “Privacy: None” keep the network "
            f"meant for private training: {of_command}. Python (private=False) and the dashboard's model without "
            f"privacy use the one meant for training without: {of_python}."
        )
    return notes


def without_effect(view: View, comparison: Comparison | None = None) -> dict[Option, str]:
    """Return each of a view's options that was given and changes nothing, with the reason."""
    threshold, match = (options_of(View)[name] for name in ("threshold", "match_selection_rate"))
    reasons = dict.fromkeys((threshold, match), "the share to approve replaces it") if view.approve else {}
    if comparison and comparison.holds_decisions_alone:
        reasons[threshold] = "the table holds decisions and not scores"
    if comparison and len(comparison.arms) == 1:
        reasons[match] = "there is no second model"
    return {option: why for option, why in reasons.items() if getattr(view, option.name) != option.default}


def about_probabilities(comparison: Comparison) -> list[str]:
    """Return a caution for each arm whose probabilities are far off, though better than a constant.

    Clipping does that to most private networks. It changes no ranking, so it is not raised beside every result.
    """
    found = [(arm, quality.calibration(metrics.scores)) for arm, metrics in comparison.measured]
    return [
        f"{arm.name}: its scores should not be read as probabilities. {_furthest_off(calibration)}"
        for arm, calibration in found
        if calibration and calibration.is_far_off and not calibration.is_worse_than_constant
    ]


def about_many(comparison: Comparison, arms: Sequence[Arm]) -> Notice:
    """Return the cautions about one chart's many arms, each named by its privacy: a sentence for each trouble."""
    names = [arm.privacy.describe() if arm.privacy else arm.name for arm in arms]
    with_scores = [(name, arm.scores) for name, arm in zip(names, arms, strict=True) if arm.scores]
    calibrations = {name: quality.calibration(scores) for name, scores in with_scores}
    troubles = {
        "Some or all runs diverged, and are left out": [
            name for name, arm in zip(names, arms, strict=True) if arm.diverged
        ],
        "The model ranks people no better than a coin toss, which alone makes its gaps small": [
            name for name, scores in with_scores if quality.poor_ranking(scores, comparison.grouping)
        ],
        "The scores are worse probabilities than giving everybody the same one": [
            name for name, found in calibrations.items() if found and found.is_worse_than_constant
        ],
    }
    return folded([f"{trouble}. That is so at {'; '.join(found)}." for trouble, found in troubles.items() if found])


def divergence(arm: Arm) -> str:
    """Say that some or all of an arm's runs diverged."""
    which = f"{arm.diverged} of its runs diverged and are left out" if arm.scores else "every run diverged"
    return f"{arm.name}: {which}. Try a lower learning rate."


def _diverged(comparison: Comparison) -> Iterator[str]:
    """Some runs failed to train, and are left out.

    Lower the learning rate.
    """
    return (divergence(arm) for arm in comparison.arms if arm.diverged)


def _large_delta(comparison: Comparison) -> Iterator[str]:
    """δ is not below one over the number of rows or people trained on.

    Lower `--delta`.
    """
    for arm in comparison.arms:
        if arm.privacy and (
            warning := delta_warning(arm.privacy.delta, comparison.info.population(), comparison.info.unit)
        ):
            yield warning


def _too_few_rows(comparison: Comparison) -> Iterator[str]:
    """A category would need over a tenth of the rows to show through the noise of the improved network's encoding.

    Raise ε, use fewer columns, or export with a schema.
    """
    info = comparison.info
    for arm in comparison.arms:
        if arm.receipt and (warning := too_few_rows(arm.receipt, info.population(), len(info.columns))):
            yield f"{arm.name}: {warning} Raise ε or use fewer columns; an export can take a public schema instead."


def about_ranking(comparison: Comparison) -> Iterator[str]:
    """A model's AUC is below 0.55, or not clearly above 0.5.

    Check the direction of your scores, or raise ε.
    """
    for arm, metrics in comparison.measured:
        ranking, auc = quality.poor_ranking(metrics.scores, metrics.grouping), phrases.mean_of(metrics, "auc")
        if ranking is quality.PoorRanking.NEAR_CHANCE:
            yield (
                f"{arm.name}: its AUC of {auc} is near the 0.5 of a coin toss, so it may have learned nothing. Its "
                "gaps can be small for that reason alone, which does not make it fairer."
            )
        elif ranking is quality.PoorRanking.BACKWARDS:
            advice = "" if metrics.scores.from_dpfair else _IF_SCORES_RUN_BACKWARDS
            if arm.favoured:
                advice = _IF_APPROVALS_RUN_BACKWARDS
            yield (
                f"{arm.name}: its AUC of {auc} is below the 0.5 of a coin toss, so its scores run the other "
                f"way.{advice}"
            )


def _worse_than_constant(comparison: Comparison) -> Iterator[str]:
    """A model's Brier score is worse than that of giving everybody the same score.

    Do not read its scores as probabilities.
    """
    for arm, metrics in comparison.measured:
        calibration = quality.calibration(metrics.scores)
        if calibration and calibration.is_worse_than_constant:
            yield (
                f"{arm.name}: its scores are poorly calibrated, and must not be read as probabilities. Their Brier "
                f"score of {calibration.brier:.3f} is worse than the {calibration.constant_brier:.3f} of giving "
                f"everybody the same score. {_furthest_off(calibration)}"
            )


def _furthest_off(calibration: quality.Calibration) -> str:
    return (
        f"It predicts {calibration.predicted:.2%} on average for {calibration.rows:,.0f} rows, of which "
        f"{calibration.observed:.1%} have the outcome."
    )


def tuned_dp_loses(comparison: Comparison) -> Iterator[str]:
    """A private model with the same inputs and no larger ε or δ beats the tuned one in AUC, clearly or by 0.01.

    Judge the cost of privacy by that model.
    """
    if defeat := findings.best_rival_of_tuned_dp(comparison):
        auc = defeat.auc
        yield (
            f"{defeat.tuned.subject} loses to {defeat.rival.mention}, which spends no more ε: AUC {auc.before:.3f} "
            f"against {auc.after:.3f} (95% interval of the lead: {phrases.interval(auc, is_rate=False)}). So it may "
            "overstate what privacy costs, and may not be the private model to release."
        )


def _incumbent(comparison: Comparison) -> Iterator[str]:
    """A current model is compared, and it may have been trained on these rows.

    Use scores from a model that was not.
    """
    for arm in comparison.arms:
        if arm.role is Role.INCUMBENT:
            yield f"{arm.subject} may have been trained on these rows. If so, it looks better here than on new people."


def doubtful_side(comparison: Comparison) -> Iterator[str]:
    """The share to approve is over 40 points above the share with the favourable outcome.

    Check `--favourable`.
    """
    info, view = comparison.info, comparison.view
    deserving = view.terms.favourable_rate(sum(positives for _, positives in info.measured_cells) / info.measured_rows)
    if info.has_outcome and view.approve and view.approve - deserving > FAR_MORE_APPROVED:
        yield (
            f"{100 * view.approve:g}% are {view.terms.favourable}, but far fewer have the outcome that is taken for "
            f"the favourable one. {phrases.favourable_decision(comparison)} If it is not, every ratio and gain here "
            "is the wrong way round: change the favourable decision."
        )


def other_rule(comparison: Comparison) -> Iterator[str]:
    """A constrained model is shown under another decision rule than it was trained for.

    Give the same `--approve` to both.
    """
    for arm in comparison.arms:
        if (constraint := arm.constraint) and not constraint.holds_under(comparison.view):
            yield (
                f"The constraint holds only at the rule that it was trained for: {constraint.describe_rule()}. This "
                f"view decides by another ({comparison.view.describe_rule()}), under which the gap may come back."
            )


def nobody_to_steer(comparison: Comparison) -> Iterator[str]:
    """Fewer than two groups are large enough for the constraint to act on.

    Constrain by one column, or raise ε.
    """
    if any(remedies.steers_nobody(comparison.info, arm) for arm in comparison.arms):
        yield (
            "The constraint does nothing here, because fewer than two groups have enough rows for it. Constrain by "
            "one column, raise ε, or leave the constraint out."
        )


def _collapsed(comparison: Comparison) -> Iterator[str]:
    """A run says yes, or no, to under a tenth as many people as that is true for, or as `--approve` asks for.

    Do not read its small gaps as fairness. Try `--approve`.
    """
    (rate,), terms = comparison.metrics_to_show(["selection_rate"]), comparison.view.terms
    of_whom = "" if terms.are_default else f" {terms.favourable}"
    for arm, metrics in comparison.measured:
        if metrics.collapse:
            yield (
                f"{arm.subject} {phrases.collapse(metrics.collapse)} "
                f"({metrics.mean(rate):.1%}{of_whom} on average). Its gaps are small only for that reason."
            )


def _partly_measured_gaps(comparison: Comparison) -> Iterator[str]:
    """A gap leaves out a rate, because fewer than two groups reach the minimum count for it.

    Group by one column, or measure every row.
    """
    for metrics in comparison.metrics.values():
        for key, gap in GAPS.items():
            if rates := [definitions.in_sentence(metric, metrics.terms) for metric in unmeasured_metrics(metrics, key)]:
                yield (
                    f"The {gap.name} gap leaves out the {' and the '.join(rates)} here, because fewer than two "
                    "groups reach the minimum count for it. The true gap may be larger."
                )


def _unmatched(comparison: Comparison) -> Iterator[str]:
    """A model misses the wanted share by over a point, because its scores are tied or are decisions.

    Allow for that when you compare it.
    """
    view = comparison.view
    if view.approve:
        for arm in comparison.unmatched():
            metrics = comparison.metrics[arm.id]
            reason = "it holds decisions, not scores" if metrics.scores.are_decisions else "its scores are tied"
            actual = phrases.selects(metrics.mean("selection_rate"), view.terms)
            yield (
                f"{arm.subject} {actual} and not {100 * view.approve:g}%, because {reason}."
                + f" So it differs from the others partly in how many are {view.terms.favourable}."
                * (len(comparison.arms) > 1)
            )
    if not view.matches_baseline:
        return
    if comparison.metrics and not comparison.baseline.scores:
        yield "The baseline has no results yet, so there is no selection rate to match, and the threshold decides."
    for arm in comparison.unmatched():
        yield f"{arm.subject} cannot be brought to the baseline's selection rate."


def _other_scales(comparison: Comparison) -> Iterator[str]:
    """Your own scores leave the range 0 to 1, so one threshold may not suit them.

    Give `--threshold` or `--approve`.
    """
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


def _faults_in_the_data(comparison: Comparison) -> Sequence[str]:
    """The table has a fault that could spoil the answer, such as a column that gives the target away.

    Follow the message.
    """
    return comparison.info.about.warnings


def _other_differences(pair: findings.Findings) -> list[str]:
    """The two networks differ in more than privacy.

    Do not charge the whole change to privacy.
    """
    sentences = headline.what_differs(pair.comparison, pair.arm).sentences
    return [" ".join(sentences)] if sentences else []


def _rule_dependence(pair: findings.Findings) -> list[str]:
    """A gap's verdict changes when both models select equally many people.

    Compare with `--match-selection-rate` too.
    """
    return headline.rule_dependence(pair)


OF_A_PAIR = {"other-differences": _other_differences, "rule-dependence": _rule_dependence}
"""The warnings about an answer's own two arms, by code."""
DATA = Check("data", _faults_in_the_data, "A problem in the data could spoil this answer.")
OTHER_RULE = Check(
    "other-rule",
    other_rule,
    "The constraint was trained for another decision rule, so the gap may come back.",
    depends_on_view=True,
)
CHECKS = (
    Check(
        "wrong-side",
        doubtful_side,
        "The favourable decision may be the wrong way round, and with it every gain and loss.",
        depends_on_view=True,
    ),
    Check("poor-ranking", about_ranking, "A model ranks people no better than a coin toss, so its figures say little."),
    Check(
        "collapsed",
        _collapsed,
        "One model gives nearly everybody the same decision, and has small gaps only for that reason.",
        depends_on_view=True,
    ),
    DATA,
    Check("diverged", _diverged, "Some runs failed to train, and are left out."),
    Check("large-delta", _large_delta, "δ is too large for this many rows, so the guarantee is weak."),
    OTHER_RULE,
    Check("nobody-to-steer", nobody_to_steer, "The constraint does nothing here, because the groups are too small."),
    Check("unmatched", _unmatched, "The models could not be made to select equally many people.", depends_on_view=True),
    Check("other-scale", _other_scales, "The threshold may not suit the scale of these scores.", depends_on_view=True),
    Check("too-few-rows", _too_few_rows, "The rows are too few for this much privacy."),
    Check(
        "better-private-model",
        tuned_dp_loses,
        "Another private model does better at this ε, so this one may overstate the cost.",
    ),
    Check(
        "incumbent-saw-rows",
        _incumbent,
        "The current model may have been trained on these rows, which would flatter it.",
    ),
    Check("poor-calibration", _worse_than_constant, "A model's scores are poor probabilities.", Severity.NOTE),
    Check(
        "partial-gap",
        _partly_measured_gaps,
        "A gap leaves out one error rate, because too few groups have rows for it.",
        Severity.NOTE,
        depends_on_view=True,
    ),
)
