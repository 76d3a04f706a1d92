"""What an answer shows, and in which order: on the Overview page, in the report and on a terminal."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date
from importlib import metadata
from typing import Any

from dpfair.analysis.answer import Answer
from dpfair.analysis.arms import Role
from dpfair.settings.option import Option, options_of
from dpfair.settings.setting import RUNS
from dpfair.settings.view import BASELINE, EVALUATE_ON, EXTRA_ARMS, View
from dpfair.training.options import SETTING_OPTIONS, option_values
from dpfair.version import __version__
from dpfair.views import checks, impact, overview, signed_page, tables
from dpfair.views.blocks import Block, Command, Heading, Note, Notice, Pairs


def page(answer: Answer, presenting: bool = False) -> Iterator[list[Block]]:
    """Yield each section as soon as it is built. One that has nothing to show keeps its place, with no blocks."""
    yield overview.headline_blocks(answer)
    yield overview.grave_cautions(answer)
    yield overview.figures(answer, presenting)
    yield overview.group_charts(answer)
    yield [checks.minor_cautions(answer.comparison)]
    yield overview.every_row_offer(answer)
    yield overview.what_privacy_buys(answer)
    yield overview.improved_preset(answer)
    yield overview.constraint_blocks(answer)
    yield overview.gap_charts(answer, presenting)
    yield overview.ratio_chart(answer)
    yield overview.group_changes(answer, tables.changes_on_screen)
    yield overview.out_of_fold(answer)
    yield [] if answer.info.is_trainable else overview.overall(answer)
    yield overview.folded_findings(answer)
    yield overview.run_by_run(answer, folded=True)
    yield overview.receipts(answer, folded=True)
    yield overview.terms(answer)


def report(answer: Answer) -> tuple[list[Block], list[Block]]:
    """Return the page for a committee to sign, and the detail that follows it."""
    answer = replace(answer, features_every_arm=True)
    return [*overview.title(answer), *signed_page.build(answer)], [
        *overview.settings(answer),
        Notice(answer.info.about.warnings),
        *overview.findings_in_words(answer),
        Notice(checks.about_arms(answer.comparison)),
        *overview.figures(answer),
        *overview.what_privacy_buys(answer),
        *overview.improved_preset(answer),
        *overview.constraint_blocks(answer),
        *overview.gap_tables(answer),
        *overview.printed_group_charts(answer),
        *overview.ratio_tables(answer, with_single_columns=True),
        *overview.printed_ratio_charts(answer),
        *overview.group_changes(answer, tables.changes_in_full),
        *overview.out_of_fold(answer),
        *overview.overall(answer),
        *overview.run_by_run(answer, folded=False),
        *overview.group_tables(answer),
        *overview.receipts(answer, folded=False),
        *overview.limits(answer),
        *overview.terms(answer),
        *_provenance(answer),
    ]


def terminal(answer: Answer) -> list[Block]:
    """The checks are left out, since a command prints them before it trains."""
    return [
        *overview.title(answer),
        *overview.settings(answer),
        *overview.findings_in_words(answer),
        *overview.constraint_blocks(answer),
        *overview.gap_tables(answer),
        *overview.ratio_tables(answer),
        Note(impact.how_to_read(answer.comparison) if answer.comparison.metrics else ""),
        *overview.group_changes(answer, tables.changes_in_full),
        *overview.out_of_fold(answer),
        *overview.overall(answer),
        *overview.group_tables(answer),
        *overview.receipts(answer, folded=False),
    ]


def _provenance(answer: Answer) -> list[Block]:
    comparison, info = answer.comparison, answer.info
    seeds = [f"{arm.name}: 0 to {arm.runs - 1}" for arm in comparison.arms if arm.setting]
    libraries = [f"{name} {metadata.version(name)}" for name in ("torch", "opacus", "numpy")]
    facts = {
        "Data": f"{info.about.source}. {info.about.licence}.",
        "Fingerprint": f"{info.fingerprint} (test rows {info.test_digest})",
        "Seeds": "; ".join([*seeds, "the split and the bootstrap are fixed"]),
        "Written": f"{date.today().isoformat()}, by dpfair {__version__} with {', '.join(libraries)}",
    }
    for arm in comparison.arms:
        if arm.column and arm.scores:  # they are no part of the fingerprint
            digest = hashlib.sha256((arm.favoured or arm.scores).values.tobytes()).hexdigest()[:16]
            facts[arm.name] = f"The column “{arm.column}”, whose measured scores have the hash {digest}"
    if not answer.request:
        return [Heading("Provenance"), Pairs(facts), Note("These results were put side by side in Python.")]
    return [Heading("Provenance"), Pairs(facts), Note("To make this report again:"), report_command(answer)]


def report_command(answer: Answer) -> Command:
    """Return the command for the report on an answer. It states every option, so that no default can change it."""
    comparison, arm = answer.all_arms, answer.selected
    words = ["dpfair", "report", comparison.info.about.name]
    if arm.setting:
        words += _flags(SETTING_OPTIONS, option_values(arm.setting))
        words += [RUNS.flag, str(arm.runs)]
    if comparison.info.is_out_of_fold:
        words += [EVALUATE_ON.flag, comparison.info.evaluate_on]
    if comparison.baseline.role not in (None, Role.BASELINE):
        words += [BASELINE.flag, str(comparison.baseline.role)]
    words += _flags(options_of(View), vars(comparison.view))
    if (shown := answer.shown_extra_arms) != answer.usual_extra_arms:
        words += [EXTRA_ARMS.flag, ",".join(shown)]
    return Command([*words, "-o", "report.html"])


def _flags(options: Mapping[str, Option], values: Mapping[str, Any]) -> list[str]:
    """Return the flags that give these options these values."""
    words = []
    for name, value in values.items():
        option = options[name]
        if option.type is bool:
            words += option.switch_for(value)
        elif value is not None:
            words += [option.flag, str(value)]
    return words
