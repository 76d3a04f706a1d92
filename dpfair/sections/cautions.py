"""What a reader must know before trusting a comparison's numbers."""

from collections.abc import Iterator

from dpfair.data.dataset import DatasetInfo
from dpfair.metrics.definitions import GAPS, METRICS
from dpfair.metrics.gap_groups import unmeasured_metrics
from dpfair.privacy.receipt import delta_warning
from dpfair.sections import phrases
from dpfair.settings.training import Setting
from dpfair.settings.view import View
from dpfair.study.arm import Arm
from dpfair.study.comparison import Comparison


def all_cautions(comparison: Comparison) -> list[str]:
    """Return the warnings about the dataset, and then those about the arms."""
    return [*comparison.info.about.warnings, *about_arms(comparison)]


def about_arms(comparison: Comparison) -> list[str]:
    """Return the cautions that come from the arms and the view, each once."""
    checks = (_diverged, _large_delta, _collapsed, _partly_measured_gaps, _unmatched, _other_scales)
    return list(dict.fromkeys(caution for check in checks for caution in check(comparison)))


def about_export(info: DatasetInfo, setting: Setting, has_schema: bool) -> list[str]:
    """Return what whoever exports a model must know before releasing it."""
    found = list(info.about.warnings)
    if not setting.privacy:
        return [*found, "This model was trained without privacy and has no guarantee."]
    if warning := delta_warning(setting.privacy.delta, info.train_rows):
        found.append(warning)
    if not has_schema:
        found.append("ε does not cover the encoding, which was fitted on the rows. Give --schema to cover it.")
    return found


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


def _collapsed(comparison: Comparison) -> Iterator[str]:
    for name, metrics in comparison.metrics.items():
        if metrics.collapse:
            yield (
                f"{name} {phrases.collapse(metrics.collapse)} ({metrics.mean('selection_rate'):.1%} on average). "
                "Its gaps can be small for that reason alone, which does not make it fairer."
            )


def _partly_measured_gaps(comparison: Comparison) -> Iterator[str]:
    for metrics in comparison.metrics.values():
        for key, gap in GAPS.items():
            if rates := [METRICS[metric].label.lower() for metric in unmeasured_metrics(metrics, key)]:
                yield (
                    f"The {gap.name} gap leaves out the {' and the '.join(rates)} here, because fewer than two "
                    "groups reach the minimum count for it. The true gap may be larger."
                )


def _unmatched(comparison: Comparison) -> Iterator[str]:
    if not comparison.view.match_selection_rate:
        return
    if comparison.metrics and not comparison.baseline.scores:
        yield "The baseline has no results yet, so there is no selection rate to match, and the threshold decides."
    for name in comparison.unmatched():
        yield f"{name} cannot be brought to the baseline's selection rate."


def _other_scales(comparison: Comparison) -> Iterator[str]:
    """Warn where a user's own scores are not probabilities, so that one threshold may not suit them."""
    own_scores = [arm.scores for arm in comparison.arms if arm.scores and not arm.scores.from_dpfair]
    if all(scores.probabilities() is not None for scores in own_scores):
        return
    if comparison.view.threshold == View.threshold:
        yield f"Some scores leave the range 0 to 1, so check that threshold {View.threshold:g} is the one you use."
    if sum(not scores.are_decisions for scores in own_scores) > 1 and not comparison.view.match_selection_rate:
        yield (
            "One threshold cuts every score. If their scales differ, only AUC can be compared as it stands: "
            "use the same selection rate as the baseline (--match-selection-rate)."
        )
