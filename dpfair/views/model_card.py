"""What is said of an exported model: its warnings, its model card, and its entry on a page and in a report."""

import math
from dataclasses import replace

import numpy as np

from dpfair.analysis.arms import TrainedArm
from dpfair.analysis.comparison import Comparison
from dpfair.data.dataset import frozen
from dpfair.metrics import impact, quality
from dpfair.metrics.definitions import format_metric
from dpfair.metrics.quality import is_clearly_below
from dpfair.metrics.scores import Scores
from dpfair.privacy.receipt import LEFT_OUT, Receipt
from dpfair.settings.view import POSITIVE, View
from dpfair.store.export_folders import CutOff, Export, ExportHistory, ExportRecord
from dpfair.text import for_markdown
from dpfair.views import checks, constraint, phrases, privacy, tables
from dpfair.views import impact as impact_views
from dpfair.views.blocks import Block, Note, Notice, Paragraph

_SHARE_TOLERANCE = 0.02
_NAMES_SMALL_GROUPS = (
    "An earlier dpfair made this export. Its card may give figures for groups of a few people: remove those rows "
    "before you publish it."
)
CUT_OFF_NOT_COVERED = "ε does not cover the cut-off, which was read from the training rows without noise."

DAMAGED_RECORD = (
    "A record of this setting's exports is damaged, so there may be more exports than dpfair can list. The damaged "
    "file is kept in the cache, under exports/."
)


def about_model(on_test_rows: Comparison) -> list[str]:
    """Return the cautions about a freshly trained model, which also go on its card."""
    found = checks.about_arms(on_test_rows)
    if on_test_rows.info.about.has_repeats and any(arm.receipt for arm in on_test_rows.arms):
        found.append(privacy.REPEATS)
    for arm in on_test_rows.arms:
        if arm.scores and arm.constraint:
            return [*found, constraint.NOT_PROBABILITIES, constraint.unsteered(arm, on_test_rows.info)]
    return [*found, *checks.about_probabilities(on_test_rows)]


def below_stored_runs(exported: Scores, stored: Scores | None) -> list[str]:
    """Warn if an export ranks clearly worse than the runs of its setting that were studied."""
    if stored is None or not is_clearly_below(exported, stored):
        return []
    return [
        "This model's AUC is clearly below that of its setting's stored runs, so their results do not describe it. "
        "If it has a schema, check that its ranges and categories fit the data."
    ]


def misses_its_share(on_test_rows: Comparison, rule: CutOff) -> list[str]:
    """Warn if an export's cut-off is further from the share to approve than the test rows' luck explains."""
    if not (rule.approve and on_test_rows.metrics):
        return []
    (metrics,) = on_test_rows.metrics.values()
    reached, wanted = metrics.mean("favourable_rate"), rule.approve
    luck = 2.6 * math.sqrt(metrics.scores.rows_a_person * wanted * (1 - wanted) / on_test_rows.info.measured_rows)
    if abs(reached - wanted) <= max(luck, _SHARE_TOLERANCE):
        return []
    return [
        f"The cut-off aims at {100 * wanted:g}% {rule.favourable_name}, and gives {reached:.1%} on the test rows. "
        "Noise, tied scores, people with many rows, or test rows unlike the training rows can do that."
    ]


def about_setting(stored: Comparison, receipt: Receipt | None, has_schema: bool) -> list[str]:
    """Return the cautions about exporting a comparison's one setting under this receipt.

    They are for the operator and stay off the card, since some come from the training rows without noise.
    """
    found = [*stored.info.about.warnings, *checks.tuned_dp_loses(stored)]
    if not receipt:
        return [*found, "This model was trained without privacy and has no guarantee."]
    if not (has_schema or receipt.covers_encoding):
        found.append("ε does not cover the encoding, which was fitted on the rows. Export with a schema to cover it.")
    if stored.view.approve and not receipt.covers_cut_off:
        found.append(f"{CUT_OFF_NOT_COVERED} The Improved network finds it within ε.")
    return found


def export_entry(export: Export) -> list[Block]:
    """Describe one of the models in the cache."""
    made = export.made.astimezone().strftime("%Y-%m-%d %H:%M %Z")
    encoding = (
        "Its encoding comes from a schema"
        if export.has_schema
        else "It has no schema, so ε does not cover its encoding"
    )
    if export.has_private_encoding:
        encoding = "Its encoding was found within ε"
    return [
        Paragraph(export.setting),
        Note(f"It was exported on {made}. {encoding}. {export.decisions}"),
        Notice([*export.warnings, *([] if export.min_count else [_NAMES_SMALL_GROUPS])]),
    ]


def decision_rule(rule: CutOff, is_private: bool) -> str:
    """Say how an export decides, and where its cut-off comes from."""
    side = "above" if rule.favourable == POSITIVE else "at most"
    words = f"A person is {rule.favourable_name} when their score is {side} {rule.cut_off:.4g}"
    if not rule.approve:
        return f"{words}, the threshold that was chosen."
    words += f", which aims at {100 * rule.approve:g}% {rule.favourable_name}."
    if rule.within_epsilon:
        return f"{words} That cut-off was found within ε."
    return f"{words} {CUT_OFF_NOT_COVERED}" if is_private else words


def described_by_report(exported: ExportHistory, view: View) -> str:
    """Name the latest export of a report's setting that decides by the report's rule, with its warnings."""
    fitting = [record for record in exported.records if _follows(record.cut_off, view)]
    if fitting:
        sentences = _described(fitting[-1])
    elif exported.records:
        sentences = ["No export of this setting decides by this report's rule, so this page describes none of them."]
    else:
        none = "No export can be named." if exported.is_damaged else "No model has been exported yet."
        sentences = [f"{none} The runs in this report only test the setting, and must not be released."]
    if len(exported.records) > 1:
        count = len(exported.records)
        sentences.append(f"This setting was exported {count} times, and each that is released spends ε again.")
    return " ".join([*sentences, DAMAGED_RECORD] if exported.is_damaged else sentences)


def _described(record: ExportRecord) -> list[str]:
    rule, spent = record.cut_off, f", at ε = {record.epsilon:.3g}" if record.epsilon else ""
    hashes = {"model.safetensors": record.weights_sha256, **record.sha256}
    listed = ", ".join(f"{name} {digest[:16]}" for name, digest in hashes.items())
    sentences = [
        f"Made on {record.made}{spent}. The SHA-256 of each file starts: {listed}.",
        decision_rule(rule, is_private=bool(record.epsilon)),
        f"It is one fresh run of this setting: on its own test rows, its AUC is {format_metric(record.auc, 'auc')} and "
        f"the share {rule.favourable_name} is {format_metric(record.favourable_rate, 'selection_rate')}.",
        *record.warnings,
    ]
    if record.misses_its_share:
        sentences.append("It misses the share that it aims at, so the figures on decisions below do not describe it.")
    if record.not_covered:
        sentences.append(f"Its guarantee does not cover {'; '.join(record.not_covered)}.")
    if not record.sha256:
        sentences.append("An earlier dpfair made it and recorded no warnings, so read its card before you sign.")
    return sentences


def _follows(rule: CutOff, view: View) -> bool:
    if (rule.favourable == POSITIVE) != view.terms.favours_positive or rule.approve != view.approve:
        return False
    return bool(view.approve) or (rule.cut_off == view.threshold and not view.match_selection_rate)


def publishable(on_test_rows: Comparison) -> tuple[Comparison, Comparison]:
    """Return the rows that an export's overall figures may rest on, and those that its figures by group may.

    The second lacks every group under the minimum count. So does the first if those groups are under it even
    together, since their figures would follow by subtraction. With no row left, the arm has no scores.
    """
    info, view, (arm,) = on_test_rows.info, on_test_rows.view, on_test_rows.arms
    metrics = on_test_rows.metrics[arm.id]
    is_small = metrics.group_people < view.min_count
    if (is_small & impact.reference_candidates(info, view, metrics)).any():
        view = replace(view, reference=None)
    hidden = metrics.scores.cells * is_small[list(metrics.grouping.shown_as), None]
    kept = ~is_small[metrics.scores.group_ids(metrics.grouping)]
    cells, test_cells = (frozen((each - hidden).tolist()) for each in (info.cells, info.test_cells))
    people, left_out = metrics.scores.people, int(hidden.sum())
    if people is not None:
        people, left_out = people[kept], len(np.unique(people[~kept]))
    values = metrics.scores.values[:, kept]
    scores = Scores(values, np.array(test_cells), info.test_digest, people=people) if kept.any() else None
    by_group = Comparison(replace(info, cells=cells, test_cells=test_cells), [replace(arm, scores=scores)], view)
    return on_test_rows if left_out >= view.min_count else by_group, by_group


def model_card(
    arm: TrainedArm,
    whole: Comparison,
    by_group: Comparison,
    has_public_encoding: bool,
    guesses: list[str],
    rule: CutOff,
    warnings: list[str],
) -> str:
    """Return the card of one arm, given the two comparisons from ``publishable``.

    It leaves out the dataset's fingerprint and warnings, which would betray something about the training rows.
    """
    scores, wanted = whole.baseline.scores, arm.constraint
    metrics = by_group.metrics.get(arm.id)
    left_out = [
        (arm.receipt.exclusions if arm.receipt else LEFT_OUT)[key] for key in ("search", "runs", "test_rows", "rows")
    ]
    left_out.append(
        "The columns' names and, under a constraint or per-group clipping, the list of groups. They count as public."
    )
    left_out.append(
        "This card and the warnings in summary.json. The outcome's spelling and the groups' names and order come from "
        "all the rows, and a warning may compare this model with other runs."
    )
    from jinja2 import Environment, PackageLoader  # no other command than export needs it

    environment = Environment(
        loader=PackageLoader("dpfair.views"), finalize=for_markdown, trim_blocks=True, keep_trailing_newline=True
    )
    return environment.get_template("model_card.md").render(
        about=whole.info.about,
        setting=arm.setting.describe(),
        inputs=phrases.sensitive_inputs(whole.info, arm.setting),
        receipt=privacy.receipt_lines(arm.receipt).items if arm.receipt else None,
        public_encoding=has_public_encoding,
        private_encoding=bool(arm.receipt and arm.receipt.covers_encoding),
        guesses=guesses,
        left_out=left_out,
        view=by_group.view.describe(),
        min_count=by_group.view.min_count,
        decision=decision_rule(rule, is_private=bool(arm.receipt)),
        ratios=metrics and impact_views.table(by_group),
        ratios_note=impact_views.how_to_read(by_group),
        calibration=quality.calibration(scores) if scores and not wanted else None,
        remaining_gap=constraint.remaining_gap(by_group, by_group.baseline, wanted) if metrics and wanted else "",
        groups=metrics and tables.group_table(metrics, for_publication=True),
        gaps=metrics and tables.gap_table(metrics),
        warnings=warnings,
    )
