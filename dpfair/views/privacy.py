"""The guarantee in words and pictures: the receipt, the bound on an attacker, the audit and the membership attack."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import pandas as pd

from dpfair import text
from dpfair.analysis.arms import Role
from dpfair.analysis.exposure import PRIVATE, Attack, AttackedArm, Bound, interval
from dpfair.charts.palette import Palette
from dpfair.data.dataset import PROTECTS_A_ROW, DatasetInfo
from dpfair.privacy.attacks import Audit, Control, Exposure
from dpfair.privacy.receipt import Budget, best_guess, delta_warning, hit_rate, out_of_a_hundred
from dpfair.settings.option import options_of
from dpfair.settings.setting import Privacy
from dpfair.views import parts
from dpfair.views.blocks import Block, Bullets, Chart, Legend, LegendEntry, Note, Notice, Pairs, Statement, Table

if TYPE_CHECKING:
    from dpfair.charts.panels import Panel

REPEATS = f"Some people seem to have several rows in this table. {PROTECTS_A_ROW}."
_LABELS = {
    "epsilon": "ε spent",
    "delta": "δ",
    "noise_multiplier": "Noise σ",
    "gradient_noise": "Noise on gradients",
    "count_noise": "Noise on counts",
    "clip_norm": "Clip norm",
    "clipping": "Clipping rule",
    "sample_rate": "Sample rate",
    "steps": "Steps",
    "accountant": "Accountant",
}

WHO_THE_ATTACKER_IS = Note(
    "These bounds hold for an attacker who knows every other row and sees every training step. They come from "
    "the mechanism's whole privacy curve, which says much more than the one pair (ε, δ) does."
)

AUDIT_LIMITS = (
    "An audit can refute a guarantee but never prove one. This one checks the sampling and the noise of the training "
    "steps alone. The test suite checks per-row norms and their clipping against Opacus, and the improved network's "
    "noisy counts by adding a row."
)

ATTACK_LIMITS = (
    "An attack's AUC is how often it ranks a row that was in the training data above one that was not; 0.5 is "
    "blind guessing. A failed attack proves nothing, since a better one may succeed: only the guarantee holds against "
    "all. The attack uses every row. Each attacked model trains on half of them, so one trained on more may leak less."
)


def receipt_lines(budget: Budget) -> Pairs:
    """Return a budget or a receipt as labelled values, with a line for each release beside DP-SGD's steps."""
    summary = budget.summary()
    lines = {
        label: f"{summary[key]:.4g}" if isinstance(summary[key], float) else str(summary[key])
        for key, label in _LABELS.items()
        if key in summary
    }
    for release in budget.other_releases:
        times = "once" if release.count == 1 else f"{release.count:,} times"
        rate = f" at sample rate {release.sample_rate:.4g}" if release.sample_rate < 1 else ""
        lines[f"Noise on {release.what}"] = f"{release.noise_multiplier:.4g}, {times}{rate}"
    if budget.threshold_delta:
        lines["Part of δ for rare categories"] = f"{budget.threshold_delta:.4g}"
    meanings = {_LABELS[key]: option.help for key, option in options_of(Privacy).items() if key in _LABELS}
    return Pairs(lines, in_one_row=not budget.other_releases, help=meanings)


def weaknesses(budget: Budget, info: DatasetInfo) -> list[str]:
    """Warn where the guarantee means less than its ε suggests."""
    found = [delta_warning(budget.delta, info.train_rows), REPEATS if info.about.has_repeats else None]
    return [warning for warning in found if warning]


def left_out_of_epsilon(*budgets: Budget) -> Bullets:
    return Bullets(list(dict.fromkeys(sentence for budget in budgets for sentence in budget.left_out)))


@dataclass(frozen=True)
class AttackBound:
    out_of_a_hundred: int
    sentence: str


def attack_bounds(budget: Budget) -> list[AttackBound]:
    """Return, for a lay reader, how often the best possible attacker is right, and how many rows it finds."""
    right = out_of_a_hundred(best_guess(budget))
    found = out_of_a_hundred(float(hit_rate(budget, false_alarms=0.01)))
    return [
        AttackBound(
            right,
            "Asked whether a row was in the training data, at even odds, the best possible attacker is "
            f"right at most {right} times in 100. A coin is right 50 times.",
        ),
        AttackBound(
            found,
            f"An attacker who wrongly picks only 1 outside row in 100 finds at most {found} in 100 of the rows "
            "that were in the data. Blind guessing finds 1.",
        ),
    ]


def attacker_dots(budget: Budget) -> list[Block]:
    """Return each bound as a sentence, and as so many filled dots among a hundred."""
    blocks: list[Block] = []
    for bound in attack_bounds(budget):
        blocks += [
            Statement([f"At most {bound.out_of_a_hundred} in 100", bound.sentence]),
            _dots(bound.out_of_a_hundred),
        ]
    return blocks


def attacker_curve(info: DatasetInfo, budget: Budget) -> Chart:
    """Return the share of training rows found against the share of other rows wrongly picked."""
    from dpfair.charts import attack as charts
    from dpfair.charts.panels import Panel

    table = charts.bound(budget)
    return Chart(
        lambda font_size: [Panel.of(charts.curve(table))],
        download=parts.download(info, "attack", table, is_measured=False),
    )


def _dots(count: int) -> Chart:
    from dpfair.charts import attack as charts
    from dpfair.charts.panels import Panel

    return Chart(lambda font_size: [Panel.of(charts.in_a_hundred(count))])


def audit_sentences(audit: Audit) -> list[str]:
    """Return an audit's conclusion, the numbers behind it, and how large a fault it could have missed."""
    evidence = (
        f"Of {audit.canaries:,} planted canaries, the attacker made {audit.guesses:,} guesses and got "
        f"{audit.correct:,} right. With 95% confidence ε is at least {audit.epsilon_lower_bound:.2f}; the claim is "
        f"at most {audit.epsilon:.2f}."
    )
    if audit.refuted:
        return ["The audit refutes the guarantee.", evidence]
    if not audit.can_test:
        return ["The audit cannot test this guarantee.", evidence, _why_it_cannot_test(audit)]
    return ["The audit does not contradict the guarantee.", evidence, _what_it_could_miss(audit)]


def _why_it_cannot_test(audit: Audit) -> str:
    if audit.ceiling <= audit.epsilon:
        return (
            f"Even with every guess right it could show only that ε is at least {audit.ceiling:.2f}, so an engine with "
            "no noise at all would pass. Audit a smaller ε to test the engine."
        )
    return "Run again on an engine with no noise at all, it still found nothing, so its passing says nothing."


def _what_it_could_miss(audit: Audit) -> str:
    if not audit.controls:
        return (
            f"It could not show more than ε = {audit.ceiling:.2f}, so it can miss a large fault. This audit was stored "
            "without a measure of how large: run it again for one."
        )
    *missed, caught = audit.controls
    start = f"Run again on an engine that was broken on purpose, it caught one with {_noise(caught)}"
    if missed:
        return f"{start}, but passed one with {_noise(missed[-1])}. It could miss a fault that large."
    return f"{start}. It could miss a smaller fault."


def _noise(control: Control) -> str:
    return f"{Fraction(control.noise_share)} of the claimed noise" if control.noise_share else "no noise"


def what_privacy_buys(attack: Attack) -> str:
    """Return the Overview's one line, or nothing until Baseline and the private arm have been attacked."""
    if not {Role.BASELINE, PRIVATE} <= {key for key, each in attack.attacked.items() if not each.is_outdated}:
        return ""
    plain, private = attack.attacked[Role.BASELINE], attack.attacked[PRIVATE]
    protected = [group for group in plain.exposed_groups if attack.is_protected(group)]
    falls = []
    if plain.leaks and attack.is_protected(None):
        falls.append(f"from {plain.everyone.auc:.3f} to {private.everyone.auc:.3f} for everyone")
    for group in protected[:1]:
        falls.append(f"from {plain.groups[group].auc:.3f} to {private.groups[group].auc:.3f} for {group}")
    if falls:
        return (
            f"What this privacy buys: a membership attack's AUC falls {', and '.join(falls)}, where 0.5 is blind "
            "guessing."
        )
    if plain.leaks or plain.exposed_groups:
        return "What this privacy buys is a guarantee. It does not clearly reduce what our membership attack finds."
    if not plain.is_near_blind:
        return "What this privacy buys is a guarantee. The rows are too few to tell what our membership attack finds."
    return "What this privacy buys is a guarantee: our membership attack finds next to nothing even without it."


def attack_blocks(attack: Attack, bound: Bound) -> list[Block]:
    """Return the findings and the chart."""
    table, palette = _as_frame(attack), Palette.of([each.arm for each in attack.attacked.values()])

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import groups

        return [groups.exposure(table, palette, bound.auc, font_size)]

    entries = [
        LegendEntry(mark, each.arm.name, f"{each.arm.setting.describe()}; {each.models} models")
        for each, mark in zip(attack.attacked.values(), palette.marks, strict=True)
    ]
    chart = Chart(
        panels,
        caption="Lines are 95% intervals, each on its own. Rows are in brackets.",
        legend=Legend(entries),
        download=parts.download(attack.info, "exposure", table, *outdated_attacks(attack), is_measured=False),
    )
    first, *others = attack_sentences(attack, bound)
    return [Notice(outdated_attacks(attack)), Statement([first]), chart, Bullets(others), Note(ATTACK_LIMITS)]


def outdated_attacks(attack: Attack) -> list[str]:
    """Warn of the arms whose stored attack used the weaker score."""
    if not (names := [each.arm.mention for each in attack.attacked.values() if each.is_outdated]):
        return []
    return [
        f"The stored attack on {text.join_with_and(names)} is an earlier, weaker one, which finds too little in a "
        "private model. Run the attack again before you rely on these figures."
    ]


def attack_sentences(attack: Attack, bound: Bound) -> list[str]:
    found = [_of_arm(each) for each in attack.attacked.values()]
    if headline := what_privacy_buys(attack):
        found.insert(0, headline)
    most = out_of_a_hundred(bound.auc) / 100
    found.append(f"No attack at all can expect an AUC above {most:.2f} against the private models, in any group.")
    receipt = attack.attacked[PRIVATE].arm.receipt
    if not receipt or f"{receipt.epsilon:.3g}" != f"{bound.epsilon:.3g}":
        found[-1] += (
            f" That bound is for ε = {bound.epsilon:.3g}, which they spend. It can differ from your setting's ε, "
            "because each of them trains on half of the rows."
        )
    return found


def _of_arm(attacked: AttackedArm) -> str:
    everyone, groups = attacked.everyone, attacked.exposed_groups
    words = f"Against {attacked.arm.mention}, the attack's AUC is {_written(everyone)}"
    if attacked.leaks:
        words += f": it finds {everyone.found_at_one_percent:.1%} of training rows while wrongly picking 1% of others."
    elif attacked.is_near_blind:
        words += ", which over everyone is next to nothing."
    else:
        words += ": these rows are too few to tell whether it finds anyone."
    if not groups and attacked.groups:
        words += " No group with rows enough is clearly exposed."
    if groups:
        listed = text.some_of([f"{group} ({attacked.groups[group].auc:.3f})" for group in groups], most=3)
        words += f" Clearly exposed: {listed}."
    return words


def _written(exposure: Exposure) -> str:
    low, high = interval(exposure)
    return f"{exposure.auc:.3f} ({low:.3f} to {high:.3f})"


def _by_group(attacked: AttackedArm) -> dict[str, Exposure]:
    return {"Everyone": attacked.everyone, **attacked.groups}


def attack_table(attack: Attack) -> Table:
    columns = [_by_group(each) for each in attack.attacked.values()]
    rows = [
        [group, f"{each.rows:,}", *(_written(column[group]) for column in columns)]
        for group, each in columns[0].items()
    ]
    return Table.of(["Group", "Rows", *(each.arm.name for each in attack.attacked.values())], rows)


def _record(group: str, exposure: Exposure) -> dict[str, Any]:
    low, high = interval(exposure)
    return {"group": group, "n": exposure.rows, "auc": exposure.auc, "low": low, "high": high}


def _as_frame(attack: Attack) -> pd.DataFrame:
    return pd.DataFrame(
        {"arm": each.arm.name, **_record(*group)}
        for each in attack.attacked.values()
        for group in _by_group(each).items()
    )


def attack_json(attack: Attack, bound: Bound) -> dict[str, Any]:
    """Return the attack as ``--json`` prints it. These keys are public."""
    arms = {}
    for key, each in attack.attacked.items():
        low, high = interval(each.everyone)
        arms[key] = {
            "auc": each.everyone.auc,
            "low": low,
            "high": high,
            "tpr_at_1pct_fpr": each.everyone.found_at_one_percent,
            "models": each.models,
            "score": "two-sided" if each.is_outdated else "one-sided",
            "groups": [_record(*group) for group in each.groups.items()],
        }
    return {"arms": arms, "bound": asdict(bound)}
