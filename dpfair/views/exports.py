"""What the operator is told of exports: their warnings, their ledger, and their entries on a page and in a report."""

import math
from collections.abc import Mapping
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from dpfair.analysis.answer import Answer
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.limits import judge_limits
from dpfair.data.matching import COMMA
from dpfair.metrics.definitions import format_metric
from dpfair.metrics.quality import is_clearly_below
from dpfair.metrics.scores import Scores
from dpfair.privacy.receipt import Receipt, rounded_up
from dpfair.settings.view import POSITIVE, Limits, View
from dpfair.store.export_folders import CutOff, key_of
from dpfair.store.ledger import ExportRecord, Ledger
from dpfair.text import counted
from dpfair.views import checks, choice, constraint, privacy
from dpfair.views.blocks import Block, Note, Notice, Paragraph, Statement, Table

if TYPE_CHECKING:
    from dpfair.training.load_model import Model

SHARE_TOLERANCE = 0.02
CUT_OFF_NOT_COVERED = "ε does not cover the cut-off, which was read from the training rows without noise."
CANNOT_MATCH = (
    "An export cannot follow another model's selection rate, so it uses the threshold. Give a share to approve."
)
DAMAGED_RECORD = (
    "A record of exports is damaged, so these rows may have more exports than dpfair can list. The damaged file "
    "is kept in the cache, under exports/."
)
UNSEEN = (
    "The ledger sees only this cache. It cannot see another computer's exports, a DPClassifier, or the same people in "
    "a table whose rows mostly differ. Its total also leaves out whatever each model's card says that ε does not cover."
)
_EXACT_CARD = "An earlier dpfair made this export. Its card has exact figures about real people, so do not publish it."


def about_model(on_test_rows: Comparison) -> list[str]:
    """Return the cautions about a freshly trained model, from its exact figures."""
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


def broken_limits(on_test_rows: Comparison, limits: Limits, subject: str) -> list[str]:
    """Warn of each limit that a comparison's one arm clearly breaks."""
    broken = choice.about_broken(judge_limits(on_test_rows, on_test_rows.arms[0], limits))
    return [f"{subject} falls short on the test rows. {words}" for words in broken]


def misses_its_share(on_test_rows: Comparison, rule: CutOff) -> list[str]:
    """Warn if an export's cut-off is further from the share to approve than the test rows' luck explains."""
    if not (rule.approve and on_test_rows.metrics):
        return []
    (metrics,) = on_test_rows.metrics.values()
    reached, wanted = metrics.mean("favourable_rate"), rule.approve
    luck = 2.6 * math.sqrt(metrics.scores.rows_a_person * wanted * (1 - wanted) / on_test_rows.info.measured_rows)
    if abs(reached - wanted) <= max(luck, SHARE_TOLERANCE):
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


def total(ledger: Ledger) -> list[str]:
    """Say what all exports of some rows spend together, and how sure that is."""
    count = len(ledger.records)
    models = f"{counted(count, 'model')} {'has' if count == 1 else 'have'} been exported from these rows"
    if not count:
        sentences = ["No model is known to have been exported from these rows."]
    elif math.isinf(ledger.epsilon):
        sentences = [f"{models}, and no guarantee is left, because {'it' if count == 1 else 'one'} had no privacy."]
    else:
        spend = "It spends" if count == 1 else f"Together they spend{' at most' * bool(ledger.added_in_full)}"
        epsilon = rounded_up(ledger.epsilon, 3) if ledger.added_in_full else ledger.epsilon
        sentences = [f"{models}. {spend} ε {epsilon:.3g} at δ {ledger.delta:.3g}."]
        if earlier := sum(not each.releases for each in ledger.records):
            sentences.append(
                f"An earlier dpfair kept no receipt for {earlier} of them, so each one's whole ε is added, and its "
                "δ is taken to be the default unless its card is in the cache."
            )
        if len({each.unit for each in ledger.records}) > 1:
            sentences.append("Some protect a row and some a person, so the total holds only for a person with one row.")
    return [*sentences, *[DAMAGED_RECORD] * ledger.is_damaged]


def ledger_blocks(ledger: Ledger, cap: float | None) -> list[Block]:
    rows = [[each.made, _spent(each), each.weights_sha256[:16], each.setting] for each in ledger.records]
    table = [Table.of(["Date", "Spends", "SHA-256 of the weights", "Setting"], rows)] if rows else []
    return [Statement([*total(ledger), *_cap(ledger, cap)]), *table, Note(UNSEEN)]


def ledger_json(ledger: Ledger) -> dict[str, Any]:
    """Return the ledger as ``--json`` prints it. These keys are public."""
    return {
        "epsilon": ledger.epsilon,
        "delta": ledger.delta,
        "is_bound": bool(ledger.added_in_full),
        "is_damaged": ledger.is_damaged,
        "exports": [
            {"date": each.made, "epsilon": each.epsilon, "sha256": each.weights_sha256, "setting": each.setting}
            for each in ledger.records
        ],
    }


def to_be_forgotten(records: list[ExportRecord]) -> str:
    """Say what the ledger loses when a dataset with these exports is deleted."""
    listed = ", ".join(f"{_spent(each)} on {each.made}" for each in records)
    forgets = f"Deleting makes the ledger forget {counted(len(records), 'export')} ({listed})."
    return f"{forgets} That privacy stays spent, and no cap will count it." if records else ""


def _spent(record: ExportRecord) -> str:
    return "no privacy" if record.epsilon is None else f"ε {record.epsilon:.3g}"


def rule_of(record: ExportRecord) -> str:
    return decision_rule(record.cut_off, record.epsilon is not None) if record.cut_off else ""


def entry(record: ExportRecord) -> list[Block]:
    """Describe one export on a page."""
    return [
        Paragraph(record.setting or "Its setting was not recorded."),
        Note(
            f"It was exported on {record.made}, with {_spent(record)}. {rule_of(record)}",
            f"The SHA-256 of its weights starts {record.weights_sha256[:16]}.",
        ),
        checks.folded([*record.warnings, *_not_covered(record), *[_EXACT_CARD] * (not record.time)], "this export"),
    ]


def _not_covered(record: ExportRecord) -> list[str]:
    return [f"Its guarantee does not cover {'; '.join(record.not_covered)}."] if record.not_covered else []


def explanation(model: "Model", rule: CutOff, row: Mapping[str, Any]) -> list[Block]:
    """Give the decision on a row that a user typed, and each column's part in it."""
    doubts: list[Warning] = []
    values, side = model.read([row], doubts.append), 1 if rule.favourable == POSITIVE else -1
    (score,), (reasons,) = model.scores(values), model.reasons(values, rule.favourable)
    decision = rule.favourable_name if (score > rule.cut_off) == (side > 0) else rule.unfavourable_name
    rows = [
        [
            name,
            str(row[name]),
            written(model, name, model.spec["reference"][name]),
            f"{'for' if side * size > 0 else 'against'}, by {abs(size):.2f}",
        ]
        for name, size in reasons
        if abs(size) >= 0.005
    ]
    how = "They are exact." if model.is_additive else "For a network they are estimates (Shapley values)."
    return [
        Notice([str(doubt).replace(" in row 0", "") for doubt in doubts]),
        Statement(
            [f"This person is {decision}, with a score of {score:.3f} against the cut-off of {rule.cut_off:.3f}."]
        ),
        *([Table.of(["Column", "This person", "Typical value", "Counts"], rows)] if rows else []),
        Note(f"Each reason says how far a value moves the log-odds from those of a person with typical values. {how}"),
    ]


def written(model: "Model", name: str, value: float | str | None) -> str:
    """Write one of a model's own values of a column, in a way that the model can read again."""
    if not isinstance(value, float):
        return value or ""
    if name in model.spec["dates"] and abs(value) < 10**5:
        return str(date(1970, 1, 1) + timedelta(math.floor(value)))
    number = np.format_float_positional(value, trim="-")
    return number.replace(".", ",") if model.spec["conventions"].get(name) == COMMA else number


def described_by_report(answer: Answer) -> dict[str, str]:
    """Name the latest export of a report's setting that decides by the report's rule, and give the ledger's total."""
    assert answer.selected.setting
    key, ledger = key_of(answer.info, answer.selected.setting), answer.ledger
    fitting = [
        (each, each.cut_off)
        for each in ledger.records
        if each.key == key and each.cut_off and _follows(each.cut_off, answer.view)
    ]
    if fitting:
        sentences = _described(*fitting[-1])
    elif ledger.records:
        sentences = ["No export has this report's setting and decision rule, so this page describes none of them."]
    else:
        none = "No export can be named." if ledger.is_damaged else "No model has been exported yet."
        sentences = [f"{none} The runs in this report only test the setting, and must not be released."]
    spent = total(ledger) if ledger.records else [DAMAGED_RECORD] * ledger.is_damaged
    spent += _cap(ledger, answer.request.max_total_epsilon if answer.request else None)
    return {name: " ".join(words) for name, words in (("Export", sentences), ("Total ε", spent)) if words}


def _cap(ledger: Ledger, cap: float | None) -> list[str]:
    if cap is None:
        return []
    return [f"That breaks your cap of ε {cap:g}." if ledger.epsilon > cap else f"Your cap on that total is ε {cap:g}."]


def _described(record: ExportRecord, rule: CutOff) -> list[str]:
    spent = f", at ε = {record.epsilon:.3g}" if record.epsilon else ""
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
    sentences += _not_covered(record)
    if not record.sha256:
        sentences.append("An earlier dpfair made it and recorded no warnings, so read its card before you sign.")
    return sentences


def _follows(rule: CutOff, view: View) -> bool:
    if (rule.favourable == POSITIVE) != view.terms.favours_positive or rule.approve != view.approve:
        return False
    return bool(view.approve) or (rule.cut_off == view.threshold and not view.match_selection_rate)
