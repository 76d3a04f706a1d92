"""The guarantee in words and pictures: the receipt, the bound on an attacker, the audit and the membership attack."""

from __future__ import annotations

from dataclasses import asdict
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dpfair import text
from dpfair.analysis.answer import Answer
from dpfair.analysis.arms import Role
from dpfair.analysis.exposure import PRIVATE, Attack, AttackedArm, Bound, interval
from dpfair.charts.palette import BLUE, ORANGE, Palette
from dpfair.data.dataset import PROTECTS_A_ROW, DatasetInfo
from dpfair.data.people import PERSON
from dpfair.privacy.attacks import Audit, Control, Exposure
from dpfair.privacy.receipt import Budget, best_auc, best_guess, delta_warning, hit_rate, out_of_a_hundred, rounded_up
from dpfair.settings.option import options_of
from dpfair.settings.setting import Privacy, Setting
from dpfair.views import parts, phrases
from dpfair.views.blocks import (
    Block,
    Bullets,
    Chart,
    Details,
    Heading,
    Legend,
    LegendEntry,
    Note,
    Notice,
    Pairs,
    Paragraph,
    Statement,
    Table,
)

if TYPE_CHECKING:
    from dpfair.charts.panels import Panel

REPEATS = f"Some people seem to have several rows in this table. {PROTECTS_A_ROW}."
_LABELS = {
    "epsilon": "ε spent",
    "delta": "δ",
    "unit": "Protects one",
    "noise_multiplier": "Noise σ",
    "gradient_noise": "Noise on gradients",
    "count_noise": "Noise on counts",
    "clip_norm": "Clip norm",
    "clipping": "Clipping rule",
    "sample_rate": "Sample rate",
    "steps": "Steps",
    "accountant": "Accountant",
}


AUDIT_LIMITS = (
    "An audit can refute a guarantee, but never prove one. This audit checks only the sampling and the noise of the "
    "training steps. dpfair's test suite checks the clipping against Opacus, and the rest by adding a row or a person."
)

ATTACK_LIMITS = (
    "The attack's AUC is how often it picks the right one of two people. A better attack may find more than ours, and "
    "only the guarantee holds against every attack. Each attacked model trains on half of all rows, so a model that "
    "trains on more may leak less."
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
    found = [delta_warning(budget.delta, info.population(), info.unit), REPEATS if info.about.has_repeats else None]
    return [warning for warning in found if warning]


def left_out_of_epsilon(*budgets: Budget) -> list[Block]:
    items = dict.fromkeys(sentence for budget in budgets for sentence in budget.left_out)
    return [Heading("The guarantee does not cover:", level=3), Bullets(list(items))]


def guarantee(budget: Budget) -> str:
    """State the most that any attack's AUC can be, which is about a pair of models and not a pair of people."""
    yours, them = ("all your rows", "them") if budget.unit == PERSON else ("your row", "it")
    return (
        f"At ε {rounded_up(budget.epsilon):g}, no attacker can tell a model trained with {yours} from one trained "
        f"without {them} more than {out_of_a_hundred(best_auc(budget))} times in 100."
    )


def what_the_attack_finds(answer: Answer) -> list[str]:
    """State what was measured, over everyone and in the group that gains most surely, if both models were attacked."""
    if not (answer.attack and (pair := _attacked_pair(answer.attack))):
        return []
    attack, (plain, private) = answer.attack, pair
    before, after = _in_100(plain.everyone), _in_100(private.everyone)
    unclear = ", which is no clear fall" if before > after and not attack.is_protected(None) else ""
    two = "two rows, of which" if answer.info.about.has_repeats else "two people, of whom"
    sentences = [
        f"Shown {two} only one was in the training data, our attack picks that one {before} times in 100 "
        f"without privacy, and {after} with it{unclear}."
    ]
    for group in [group for group in plain.exposed_groups if attack.is_protected(group)][:1]:
        before, after = (_in_100(each.groups[group]) for each in pair)
        if before > max(after, _in_100(plain.everyone)):
            who = phrases.members(answer.comparison, group)
            sentences.append(f"Among {who}, its right picks fall from {before} to {after}.")
    return sentences


def _attacked_pair(attack: Attack) -> tuple[AttackedArm, AttackedArm] | None:
    current = {key: each for key, each in attack.attacked.items() if not each.is_outdated}
    return (current[Role.BASELINE], current[PRIVATE]) if {Role.BASELINE, PRIVATE} <= current.keys() else None


def _in_100(exposure: Exposure) -> int:
    return round(100 * exposure.auc)


def what_privacy_buys(answer: Answer, budget: Budget) -> tuple[Statement, Chart]:
    """Return the bound on every attack and what ours did find, in sentences and as bars."""
    most = out_of_a_hundred(best_auc(budget))
    bars = [("The best possible attack, without privacy", 100, "up to", BLUE)]
    bars.append(("The best possible attack, with privacy", most, "at most", ORANGE))
    if pair := answer.attack and _attacked_pair(answer.attack):
        bars.append(("Our attack, without privacy", _in_100(pair[0].everyone), "measured:", BLUE))
        bars.append(("Our attack, with privacy", _in_100(pair[1].everyone), "measured:", ORANGE))
    rows = [(label, count / 100, f"{kind} {count}", colour) for label, count, kind, colour in bars]
    table = pd.DataFrame(rows, columns=["label", "share", "text", "colour"])

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import groups

        return [groups.bars(table, "Right picks in 100", font_size + 1, (0.5, "a coin toss"))]

    chart = Chart(panels, "; ".join(f"{label}: {kind} {count} right picks in 100" for label, count, kind, _ in bars))
    return Statement([guarantee(budget), *what_the_attack_finds(answer)[:1]]), chart


def attack_bounds(budget: Budget) -> list[str]:
    """Return two more forms of the guarantee: how often an attacker is right, and how many rows it finds."""
    right = out_of_a_hundred(best_guess(budget))
    found = out_of_a_hundred(float(hit_rate(budget, false_alarms=0.01)))
    return [
        f"Asked at even odds whether one {budget.unit} was in the training data, the best possible attacker is "
        f"right at most {right} times in 100.",
        f"An attacker who wrongly accuses 1 outsider in 100 finds at most {found} in 100 of those trained on.",
    ]


def receipt_in_full(info: DatasetInfo, setting: Setting, budget: Budget) -> Details:
    """Fold away the receipt, and the guarantee as a curve."""

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import attack
        from dpfair.charts.panels import Panel

        return [Panel.of(attack.curve(table))]

    alarms = np.linspace(0, 1, 101) ** 2
    lines = {"Any attack on this model, at most": hit_rate(budget, alarms), "Blind guessing": alarms}
    table = pd.concat(pd.DataFrame({"line": name, "alarms": alarms, "hits": hits}) for name, hits in lines.items())
    chart = Chart(
        panels,
        "The most training rows that an attacker can find, against the share of outsiders that it wrongly accuses.",
        caption="These bounds hold even for an attacker who knows every other row and sees every training step.",
        download=parts.plain_download(info, "attack", table.assign(setting=setting.describe())),
    )
    blocks: list[Block] = [Note(f"This is the receipt of one run: {setting.describe()}."), receipt_lines(budget)]
    return Details(
        "The receipt, and the guarantee in full", [*blocks, Paragraph(" ".join(attack_bounds(budget))), chart]
    )


def audit_sentences(audit: Audit) -> list[str]:
    """Return an audit's conclusion, the numbers behind it, and how large a fault it could have missed."""
    evidence = (
        f"The audit planted {audit.canaries:,} marked rows, guessed for {audit.guesses:,} of them whether they were "
        f"trained on, and got {audit.correct:,} right. So ε is at least {audit.epsilon_lower_bound:.2f}, with 95% "
        f"confidence, and dpfair claims at most {audit.epsilon:.2f}."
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
    start = f"When the noise was cut on purpose, the audit caught training with {_noise(caught)}"
    if missed:
        return f"{start}, but passed training with {_noise(missed[-1])}. It could miss a fault that large."
    return f"{start}. It could miss a smaller fault."


def _noise(control: Control) -> str:
    return f"{Fraction(control.noise_share)} of the claimed noise" if control.noise_share else "no noise"


def attack_blocks(answer: Answer, attack: Attack, bound: Bound) -> list[Block]:
    """Return who is exposed, in a sentence and as a chart, and fold the figures away."""
    table, palette = _as_frame(attack), Palette.of([each.arm for each in attack.attacked.values()])

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import groups

        return [groups.exposure(table, palette, font_size)]

    entries = [
        LegendEntry(mark, each.arm.name, f"{each.arm.setting.describe()}; {each.models} models")
        for each, mark in zip(attack.attacked.values(), palette.marks, strict=True)
    ]
    settings = table["arm"].map({entry.name: entry.description for entry in entries})
    chart = Chart(
        panels,
        "How often our attack picks the right person in each group, under each model, with 95% intervals.",
        caption="A line is a 95% interval, and the number in brackets is how many people were attacked.",
        legend=Legend(entries),
        download=parts.plain_download(
            attack.info, "exposure", table.assign(setting=settings), *outdated_attacks(attack)
        ),
    )
    exposed = [
        _who_is_exposed(answer, attack.attacked[key]) for key in (Role.BASELINE, PRIVATE) if key in attack.attacked
    ]
    in_full = Details("The attack in full", [Bullets(attack_sentences(attack, bound)), Note(ATTACK_LIMITS)])
    return [Notice(outdated_attacks(attack)), Paragraph(" ".join(exposed)), chart, in_full]


def _who_is_exposed(answer: Answer, attacked: AttackedArm) -> str:
    when, groups = "With privacy" if attacked.arm.privacy else "Without privacy", attacked.exposed_groups
    if not groups:
        return f"{when}, our attack does not clearly beat a coin toss in any group."
    who, picks = phrases.members(answer.comparison, groups[0]), _in_100(attacked.groups[groups[0]])
    return f"{when}, our attack most clearly exposes {who}, with {picks} right picks in 100."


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
    most = out_of_a_hundred(bound.auc) / 100
    found.append(f"Against the private models, no attack can expect an AUC above {most:.2f} in any group.")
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
        words += f": it finds {everyone.found_at_one_percent:.1%} of members while wrongly picking 1% of others."
    elif attacked.is_near_blind:
        words += ", which is about a coin toss."
    else:
        words += ": these rows are too few to tell whether it finds anyone."
    if not groups and attacked.groups:
        words += " No group is clearly exposed."
    if groups:
        listed = text.some_of([f"{group} ({attacked.groups[group].auc:.3f})" for group in groups], most=3)
        words += f" These groups are clearly exposed: {listed}."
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
    return Table.of(
        [
            "Group",
            "People" if attack.info.about.person else "Rows",
            *(each.arm.name for each in attack.attacked.values()),
        ],
        rows,
    )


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
