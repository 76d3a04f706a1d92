"""Who is exposed, and what privacy buys them: the attack's sentences, table, chart and JSON."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import pandas as pd

from dpfair.charts.palette import Palette
from dpfair.privacy import risk
from dpfair.privacy.membership import Exposure
from dpfair.sections import page_parts, phrases
from dpfair.sections.blocks import Block, Bullets, Chart, Legend, LegendEntry, Note, Notice, Statement, Table
from dpfair.study.arm_settings import Role
from dpfair.study.exposure import PRIVATE, Attack, AttackedArm, Bound, interval

if TYPE_CHECKING:
    from dpfair.charts.panels import Panel

LIMITS = (
    "An attack's AUC is how often it ranks a row that was in the training data above one that was not; 0.5 is "
    "blind guessing. A failed attack proves nothing, since a better one may succeed: only the guarantee holds against "
    "all. The attack uses every row. Each attacked model trains on half of them, so one trained on more may leak less."
)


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


def blocks(attack: Attack, bound: Bound) -> list[Block]:
    """Return the findings and the chart."""
    table, palette = _as_frame(attack), Palette.of([each.arm for each in attack.attacked.values()])

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import against_lines

        return [against_lines.exposure(table, palette, bound.auc, font_size)]

    entries = [
        LegendEntry(mark, each.arm.name, f"{each.arm.setting.describe()}; {each.models} models")
        for each, mark in zip(attack.attacked.values(), palette.marks, strict=True)
        if each.arm.setting
    ]
    chart = Chart(
        panels,
        caption="Lines are 95% intervals, each on its own. Rows are in brackets.",
        legend=Legend(entries),
        download=page_parts.download(attack.info, "exposure", table, *outdated(attack), is_measured=False),
    )
    first, *others = sentences(attack, bound)
    return [Notice(outdated(attack)), Statement([first]), chart, Bullets(others), Note(LIMITS)]


def outdated(attack: Attack) -> list[str]:
    """Warn of the arms whose stored attack used the weaker score."""
    if not (names := [each.arm.mention for each in attack.attacked.values() if each.is_outdated]):
        return []
    return [
        f"The stored attack on {phrases.join_with_and(names)} is an earlier, weaker one, which finds too little in a "
        "private model. Run the attack again before you rely on these figures."
    ]


def sentences(attack: Attack, bound: Bound) -> list[str]:
    found = [_of_arm(each) for each in attack.attacked.values()]
    if headline := what_privacy_buys(attack):
        found.insert(0, headline)
    most = risk.out_of_a_hundred(bound.auc) / 100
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
        listed = phrases.some_of([f"{group} ({attacked.groups[group].auc:.3f})" for group in groups], most=3)
        words += f" Clearly exposed: {listed}."
    return words


def _written(exposure: Exposure) -> str:
    low, high = interval(exposure)
    return f"{exposure.auc:.3f} ({low:.3f} to {high:.3f})"


def _by_group(attacked: AttackedArm) -> dict[str, Exposure]:
    return {"Everyone": attacked.everyone, **attacked.groups}


def table(attack: Attack) -> Table:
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


def as_json(attack: Attack, bound: Bound) -> dict[str, Any]:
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
