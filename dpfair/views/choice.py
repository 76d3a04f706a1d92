"""The user's limits and the strongest privacy within them: in sentences, as a table, as JSON and as charts."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dpfair import text
from dpfair.analysis.arms import TrainedArm
from dpfair.analysis.choice import Choices
from dpfair.analysis.limits import LimitOutcome, LimitResult
from dpfair.charts.palette import RING, STANDING_MARKS, Standing
from dpfair.metrics import definitions
from dpfair.metrics.definitions import format_metric
from dpfair.settings.clipping import STANDARD_RULE
from dpfair.settings.option import as_flags, options_of
from dpfair.settings.setting import DEFAULT_RUNS, RUNS
from dpfair.settings.view import EVALUATE_ON, Limits, View
from dpfair.training.options import SETTING_OPTIONS, preset_of
from dpfair.views import checks, impact, parts, phrases
from dpfair.views.blocks import Block, Chart, Command, Details, Legend, LegendEntry, Note, Notice, Statement, Table

if TYPE_CHECKING:
    from dpfair.charts.panels import Panel

_MEASURES = {"min_auc": "AUC", "max_gap": "the gap in selection rates", "min_ratio": "the lowest impact ratio"}
_OUTCOMES = {
    LimitOutcome.MET: "meets",
    LimitOutcome.BROKEN: "breaks",
    LimitOutcome.UNCLEAR: "may or may not meet",
}
_FLATTERS_ITSELF = "The choice is made on the rows that measure it, so expect slightly less on new people."


def about_limits(results: Sequence[LimitResult]) -> list[str]:
    """Return a sentence for each limit."""
    return list(map(_about_limit, results))


def about_broken(results: Sequence[LimitResult]) -> list[str]:
    """Return a sentence for each limit that is clearly broken."""
    return about_limits([each for each in results if each.outcome is LimitOutcome.BROKEN])


def _about_limit(result: LimitResult) -> str:
    measure = text.capitalised(_MEASURES[result.limit])
    write = {"min_auc": "{:.3f}".format, "max_gap": phrases.points, "min_ratio": impact.written}[result.limit]
    if math.isnan(result.value):
        return f"{measure} cannot be measured here, so your limit on it is not judged."
    bound = (
        f"{100 * result.bound:g} point{'s' * (result.bound != 0.01)}"
        if result.limit == "max_gap"
        else f"{result.bound:g}"
    )
    low, high = (write(end).removesuffix(" points") for end in (result.low, result.high))
    return (
        f"{measure} is {write(result.value)} (95% interval {low} to {high}), which {_OUTCOMES[result.outcome]} your "
        f"limit of {bound}."
    )


def sentences(choices: Choices) -> list[str]:
    """Name the strongest privacy within the limits, and then give that model's own figures."""
    if choices.points.empty:
        return ["No setting can be judged, because fewer than two groups have enough rows."]
    if (best := choices.best) is None:
        return [f"No private setting that was tried keeps {_wanted(choices)}."]
    figures = [f"an AUC of {best['auc']:.3f}", f"a gap of {format_metric(best['gap'], choices.gap)}"]
    if choices.limits.min_ratio is not None:
        figures.append(f"a lowest impact ratio of {impact.written(best['ratio'])}")
    found = [f"That model has {text.join_with_and(figures)}."]
    if best["budget"] == choices.points["budget"].min():
        found.append("No smaller ε was tried.")
    if unsure := [_MEASURES[each.limit] for each in choices.best_against_limits if each.outcome != LimitOutcome.MET]:
        found.append(f"By chance alone, it might miss the limit on {text.join_with_and(unsure)}.")
    model = _kind_of(best["arm"])
    return [
        f"The strongest privacy that keeps {_wanted(choices)} is ε {best['budget']:g}, with the {model}.",
        " ".join(found),
    ]


def _wanted(choices: Choices) -> str:
    limits, wanted = choices.limits, []
    if limits.min_auc is not None:
        wanted.append(f"AUC above {limits.min_auc:g}")
    if limits.max_gap is not None:
        subject = definitions.gap_subject(choices.gap.removesuffix("_gap"), choices.comparison.view.terms)
        wanted.append(f"the gap in {subject} below {format_metric(limits.max_gap, choices.gap)}")
    if limits.min_ratio is not None:
        wanted.append(f"every impact ratio above {limits.min_ratio:g}")
    return text.join_with_and(wanted)


def _kind_of(arm: TrainedArm) -> str:
    return f"{preset_of(arm.setting).noun}{' and a fairness constraint' if arm.constraint else ''}"


def what_was_searched(choices: Choices) -> Note:
    arms = [arm for arm in choices.points["arm"] if arm.privacy]
    presets = Counter(preset_of(arm.setting).noun for arm in arms)
    kinds = [f"{count} of the {noun}" for noun, count in sorted(presets.items())]
    words = f"The search covers {text.counted(len(arms), 'private setting')}"
    words += (
        f": {text.join_with_and(kinds)}." if len(kinds) > 1 else "".join(f" of the {noun}" for noun in presets) + "."
    )
    remedies = {
        "a fairness constraint": sum(bool(arm.constraint) for arm in arms),
        "another clipping rule": sum(arm.privacy.clipping != STANDARD_RULE for arm in arms),
    }
    if tried := [f"{count} {'has' if count == 1 else 'have'} {remedy}" for remedy, count in remedies.items() if count]:
        words += f" Of these, {text.join_with_and(tried)}."
    if choices.untrained:
        words += (
            f" It leaves out {text.counted(len(choices.untrained), 'setting')} not yet trained, which might do better."
        )
    return Note(
        words,
        "It takes every stored setting that has your inputs and no larger δ. It leaves out a threshold for each group, "
        f"which the guarantee would not cover. {_FLATTERS_ITSELF}",
    )


def cautions(choices: Choices) -> Notice:
    alone = choices.best_alone
    return checks.folded(checks.about_models(replace(alone, arms=alone.arms[-1:])) if alone else [], "the chosen model")


def on_a_terminal(choices: Choices) -> list[Block]:
    comparison, with_ratio = choices.comparison, choices.limits.min_ratio is not None
    rows = [
        [
            f"{each['budget']:g}",
            preset_of(each["arm"].setting).title,
            f"{each['auc']:.3f}",
            format_metric(each["gap"], choices.gap),
            *([impact.written(each["ratio"])] if with_ratio else []),
            "yes" if each["within"] else "no: nearly all get one decision" if each["collapsed"] else "no",
            " ".join(_setting_flags(choices, each["arm"])),
        ]
        for each in choices.alternatives.to_dict("records")
    ]
    header = ["ε", "Model", "AUC", "Gap", *(["Lowest ratio"] if with_ratio else []), "Within limits", "Flags"]
    blocks: list[Block] = [
        *parts.title(comparison.info, "the strongest privacy within your limits", phrases.basis(comparison)),
        Statement(sentences(choices)),
        Table.of(header, rows),
        what_was_searched(choices),
    ]
    if choices.best is None:
        return blocks
    return [*blocks, Note("To see the chosen model in full:"), _command(choices, choices.best["arm"])]


def as_json(choices: Choices) -> dict[str, Any]:
    """Return the choice and its alternatives as ``--json`` prints them. These keys are public."""

    def record(point: Any) -> dict[str, Any]:
        return {
            "preset": point["preset"],
            **{key: float(point[key]) for key in ("epsilon", "auc", "gap")},
            "within_limits": bool(point["within"]),
            "command": str(_command(choices, point["arm"])),
        }

    return {
        "choice": None if choices.best is None else record(choices.best),
        "alternatives": list(map(record, choices.alternatives.to_dict("records"))),
    }


def _changes(choices: Choices, arm: TrainedArm) -> dict[str, Any]:
    """Return how an alternative differs from the default setting, and its ε or σ in any case."""
    assert arm.privacy
    amount = "target_epsilon" if arm.privacy.target_epsilon else "noise_multiplier"
    changes = choices.changes_for(arm.setting) | {amount: getattr(arm.privacy, amount)}
    return {name: value for name, value in changes.items() if (name, value) != ("with_sensitive", True)}


def keywords(choices: Choices, arm: TrainedArm) -> dict[str, Any]:
    """Return the keywords with which ``dpfair.train`` gives an alternative."""
    found = {
        SETTING_OPTIONS[name].keyword: value for name, value in _changes(choices, arm).items() if value is not None
    }
    view = choices.comparison.view
    rule = {"approve": view.approve, "favourable": view.favourable} if arm.constraint else {}
    return found | {name: value for name, value in rule.items() if value}


def _setting_flags(choices: Choices, arm: TrainedArm) -> list[str]:
    return as_flags(SETTING_OPTIONS, _changes(choices, arm))


def _command(choices: Choices, arm: TrainedArm) -> Command:
    """Return the command that gives one alternative's figures again."""
    info, view = choices.comparison.info, choices.comparison.view
    words = ["dpfair", "train", info.about.name, *_setting_flags(choices, arm)]
    words += [RUNS.flag, str(arm.runs)] * (arm.runs != DEFAULT_RUNS)
    words += [EVALUATE_ON.flag, info.evaluate_on] * info.is_out_of_fold
    words += as_flags(
        options_of(View), {key: value for key, value in vars(view).items() if value != getattr(View, key)}
    )
    return Command([*words, *as_flags(options_of(Limits), choices.limits.given)])


def against_epsilon(choices: Choices) -> Chart:
    table, comparison = _points(choices), choices.comparison

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import tradeoffs

        return tradeoffs.choices_against_epsilon(table, _bounds(choices), choices.gap, comparison.view.terms, font_size)

    searched = what_was_searched(choices)
    return Chart(
        panels,
        "Each private setting's AUC and gap against its ε, with your limits as lines and a ring around the choice.",
        columns=2,
        caption=f"Each mark is one setting. {searched.text}",
        help=searched.help,
        legend=_legend(choices, set(table["standing"]) - {Standing.NO_PRIVACY}),
        download=parts.download(comparison, "pareto", lambda: table),
    )


def pareto_front(choices: Choices) -> Details:
    table = _points(choices)

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import tradeoffs

        return [tradeoffs.auc_against_gap(table, _bounds(choices), choices.gap)]

    chart = Chart(
        panels,
        "Each setting's AUC against its gap, with a line through those that no other private setting beats in both.",
        caption="The line joins the private settings that no other beats in both AUC and the gap.",
        legend=_legend(choices, set(table["standing"])),
    )
    return Details("AUC against the gap", [chart])


def _points(choices: Choices) -> pd.DataFrame:
    points = choices.points
    standing = np.select(
        [np.isinf(points["epsilon"].astype(float)), points["collapsed"].astype(bool), points["within"].astype(bool)],
        [Standing.NO_PRIVACY.value, Standing.COLLAPSED.value, Standing.WITHIN.value],
        Standing.OUTSIDE.value,
    )
    chosen = points.index == (None if choices.best is None else choices.best.name)
    table = parts.with_settings(points).drop(columns=["keeps_auc", "within", "budget"])
    return table.assign(standing=standing, chosen=chosen)


def _bounds(choices: Choices) -> pd.DataFrame:
    return pd.DataFrame({"auc": [choices.limits.min_auc], "gap": [choices.limits.max_gap]})


def _legend(choices: Choices, shown: set[str]) -> Legend:
    entries = [LegendEntry(mark, each, "") for each, mark in STANDING_MARKS.items() if each in shown]
    if choices.best is not None:
        entries.insert(0, LegendEntry(RING, "The choice", phrases.describe_arm(choices.best["arm"])))
    return Legend(entries)
