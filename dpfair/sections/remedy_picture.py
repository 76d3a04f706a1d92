"""The Remedies tab's picture: accuracy against one gap, with a mark for each remedy, and its finding."""

from dataclasses import replace

import pandas as pd

from dpfair.charts import remedies as charts
from dpfair.charts.panels import Panel
from dpfair.charts.remedies import REMEDY_MARKS, Remedy
from dpfair.metrics import uncertainty
from dpfair.metrics.group_metrics import GroupMetrics
from dpfair.sections import captions, cautions, constraint, page_parts, phrases
from dpfair.sections.blocks import Block, Chart, Legend, LegendEntry, Notice, Statement
from dpfair.study.remedies import GAP_OF, Picture


def finding(picture: Picture) -> list[Block]:
    """Say which remedy works here."""
    sentences = [constraint.effect(picture.price, what_is_trained(picture))] if picture.price else []
    sentences += [*_of_clipping_rules(picture), *_of_group_thresholds(picture)]
    return [Statement(sentences), other_rule(picture)] if sentences else []


def is_drawable(picture: Picture) -> bool:
    return picture.no_remedy.name in picture.comparison.metrics


def what_is_trained(picture: Picture) -> str:
    return "Training" if picture.start.setting == picture.no_remedy.setting else "Training the Improved network"


def other_rule(picture: Picture) -> Notice:
    return Notice(list(cautions.other_rule(replace(picture.shown, arms=[picture.chosen]))), cautions.OTHER_RULE)


def chart(picture: Picture, with_other_remedies: bool = True) -> Chart:
    """Return the constraint's curve and, unless they are left out, the clipping rules and the group thresholds."""
    table, view = _points(picture, with_other_remedies), picture.comparison.view
    chance = uncertainty.gap_expected_by_chance(
        picture.comparison.metrics[picture.no_remedy.name], GAP_OF[picture.wanted.notion]
    )
    entries = [
        LegendEntry(REMEDY_MARKS[Remedy(each)], each, _what_is(Remedy(each), picture))
        for each in table["remedy"].unique()
    ]
    caption = "Up and to the left is better. The dashed line is the gap that chance would show among equal groups."
    if Remedy.CONSTRAINT in set(table["remedy"]):
        caption += " A tolerance is the gap, in points, that training may leave."
    if table["collapsed"].any():
        caption += " A hollow mark selects almost nobody or everybody."
    if Remedy.THRESHOLDS in set(table["remedy"]):
        caption += " Group thresholds are measured on halves of the rows, so chance leaves them a larger gap."
    return Chart(
        lambda font_size: [Panel.of(charts.accuracy_against_gap(table, picture.gap, chance))],
        caption=caption,
        legend=Legend(entries, small_print=captions.decisions(view)),
        download=page_parts.download(picture.shown.info, "remedies", table, captions.decisions(view)),
    )


def _what_is(remedy: Remedy, picture: Picture) -> str:
    privacy = picture.start.setting.privacy if picture.start.setting else None
    return {
        Remedy.CONSTRAINT: f"the Improved network at {privacy.describe() if privacy else 'no privacy'}",
        Remedy.CLIPPING: phrases.join_with_and([arm.name for arm in picture.clipping_rules[1:]]),
        Remedy.THRESHOLDS: "applied with no other remedy",
    }.get(remedy, "")


def _points(picture: Picture, with_other_remedies: bool) -> pd.DataFrame:
    marks = [(Remedy.NO_PRIVACY, picture.baseline, "")]
    marks.append((Remedy.NONE, picture.no_remedy, ""))
    if with_other_remedies:
        marks += [(Remedy.CLIPPING, arm, "") for arm in picture.clipping_rules[1:]]
    for arm in picture.constrained:
        assert arm.setting
        assert arm.setting.constraint
        marks.append((Remedy.CONSTRAINT, arm, f"tolerance {100 * arm.setting.constraint.tolerance:g}"))
    if picture.start.setting != picture.no_remedy.setting:
        marks.append((Remedy.IMPROVED, picture.start, ""))
    measured = [(remedy, picture.comparison.metrics.get(arm.name), label, arm) for remedy, arm, label in marks]
    if with_other_remedies and picture.by_group_thresholds:
        measured.append((Remedy.THRESHOLDS, picture.by_group_thresholds[1], "", picture.no_remedy))
    rows = [
        (
            str(remedy),
            label,
            each.mean("accuracy"),
            each.mean(picture.gap),
            bool(each.collapse),
            phrases.describe_arm(arm),
        )
        for remedy, each, label, arm in measured
        if each
    ]
    table = pd.DataFrame(rows, columns=["remedy", "label", "accuracy", "gap", "collapsed", "setting"])
    is_start = table["remedy"] == (
        Remedy.NONE if picture.start.setting == picture.no_remedy.setting else Remedy.IMPROVED
    )
    on_curve = pd.concat([table[table["remedy"] == Remedy.CONSTRAINT], table[is_start]]).index
    return table.assign(place_on_curve=pd.Series(range(len(on_curve)), on_curve))


def _narrows(before: GroupMetrics, after: GroupMetrics, gap: str) -> bool:
    return not (before.collapse or after.collapse) and uncertainty.change(before, after, gap).direction < 0


def _of_clipping_rules(picture: Picture) -> list[str]:
    measured = picture.comparison.metrics
    names = [arm.name for arm in picture.clipping_rules]
    if not names or not measured.keys() >= set(names):
        return []
    helpful = [name for name in names[1:] if _narrows(measured[names[0]], measured[name], picture.gap)]
    if not helpful:
        return [f"None of the {len(names) - 1} other clipping rules clearly narrows this gap."]
    return [f"Of the other clipping rules, these clearly narrow it: {phrases.join_with_and(helpful)}."]


def _of_group_thresholds(picture: Picture) -> list[str]:
    if not picture.by_group_thresholds:
        return []
    if not _narrows(*picture.by_group_thresholds, picture.gap):
        return ["A threshold for each group does not clearly narrow it."]
    return [
        "A threshold for each group narrows it, but lies outside ε, needs each person's group and cannot be exported."
    ]
