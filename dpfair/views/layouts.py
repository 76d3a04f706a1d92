"""What an answer shows, and in which order: on the Overview page, in the report and on a terminal."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date
from functools import partial
from importlib import metadata
from itertools import chain

from dpfair.analysis.answer import Answer
from dpfair.analysis.arms import Role
from dpfair.settings.option import as_flags, options_of
from dpfair.settings.setting import RUNS
from dpfair.settings.view import BASELINE, EVALUATE_ON, EXTRA_ARMS, MAX_TOTAL_EPSILON, Limits, View
from dpfair.text import join_with_and
from dpfair.training.options import SETTING_OPTIONS, option_values
from dpfair.version import __version__
from dpfair.views import checks, impact, overview, scorecard, signed_page
from dpfair.views.blocks import Block, Command, Heading, Note, Notice, Pairs

_MOST_COMBINATIONS = 24


PAGE: tuple[Callable[[Answer], list[Block]], ...] = (
    overview.headline_blocks,
    lambda answer: [overview.EVERY_ROW_OFFER],
    overview.grave_cautions,
    overview.figures,
    overview.group_charts,
    lambda answer: [checks.minor_cautions(answer.comparison)],
    overview.what_privacy_buys,
    lambda answer: [*overview.improved_preset(answer), *scorecard.cost_of_monotone(answer), *scorecard.shapes(answer)],
    partial(overview.constraint_blocks, folded=True),
    overview.gap_charts,
    overview.ratio_chart,
    lambda answer: [] if answer.info.is_trainable else overview.overall(answer),
    partial(overview.group_changes, folded=True),
    overview.folded_findings,
    overview.run_by_run,
    partial(overview.receipts, folded=True),
    overview.terms,
)
"""The Overview's sections. One that has nothing to show gives no blocks."""


def report(answer: Answer, signed: list[Block] | None = None) -> tuple[list[Block], list[Block]]:
    """Return the page for a committee to sign, and the detail that follows it."""
    first_page, answer = signed or signed_page.build(answer), replace(answer, features_every_arm=True)
    title, basis = overview.title(answer)
    return [title, replace(basis, help=""), *first_page], [
        Note(basis.help),
        *overview.settings(answer),
        Notice(answer.info.about.warnings),
        *overview.findings_in_words(answer),
        Notice(checks.about_arms(answer.comparison)),
        *overview.limit_results(answer),
        *overview.overall(answer),
        *overview.what_privacy_buys(answer),
        *overview.improved_preset(answer),
        *scorecard.cost_of_monotone(answer),
        *scorecard.shapes(answer, with_the_rest=False),
        *overview.constraint_blocks(answer, folded=False),
        *_by_grouping(answer),
        *overview.receipts(answer, folded=False),
        *signed_page.about_the_model(answer),
        *overview.caveats(answer),
        *overview.terms(answer),
        *_provenance(answer),
    ]


def _by_grouping(answer: Answer) -> Iterator[Block]:
    """Lead with each sensitive column alone. Where their combinations are very many, give those one table."""
    columns = answer.comparison.single_columns
    for each in (*map(answer.grouped_by, columns), answer):
        yield Heading(f"Groups by {each.view.group_by or join_with_and(answer.info.sensitive)}")
        if each is answer and columns and len(answer.comparison.grouping.names) > _MOST_COMBINATIONS:
            yield Note("Only the groups with enough rows are listed. The dashboard's Groups page has all of them.")
            sections = [overview.gap_tables(each), overview.group_changes(each, folded=False)]
            sections += [] if each.all_findings else [overview.ratio_tables(each)]
        else:
            sections = [
                overview.gap_tables(each),
                overview.ratio_tables(each),
                overview.group_changes(each, folded=False),
            ]
            sections += [overview.group_tables(each)]
            sections.insert(0, overview.printed_group_charts(each) if each is answer else [])
        for block in chain.from_iterable(sections):
            yield replace(block, level=block.level + 1) if isinstance(block, Heading) else block


def terminal(answer: Answer) -> list[Block]:
    """The checks are left out, since a command prints them before it trains."""
    return [
        *overview.title(answer),
        *overview.settings(answer),
        *overview.findings_in_words(answer),
        *scorecard.cost_of_monotone(answer),
        *overview.constraint_blocks(answer, folded=False),
        *overview.gap_tables(answer),
        *overview.ratio_tables(answer, with_single_columns=not answer.info.has_outcome),
        Note(impact.how_to_read(answer.comparison) if answer.comparison.metrics else ""),
        *overview.group_changes(answer, folded=False),
        *overview.overall(answer),
        *overview.group_tables(answer),
        *overview.receipts(answer, folded=False),
        *overview.limit_results(answer),
    ]


def _provenance(answer: Answer) -> list[Block]:
    comparison, info = answer.comparison, answer.info
    seeds = [f"{arm.name}: 0 to {arm.runs - 1}" for arm in comparison.arms if arm.setting]
    libraries = [f"{name} {metadata.version(name)}" for name in ("torch", "opacus", "numpy")]
    facts = {
        "Data": f"{info.about.source}. {info.about.licence}.",
        "Fingerprint": f"{info.fingerprint} (test rows {info.test_digest})",
        "Seeds": "; ".join([*seeds, "the split and the bootstrap have fixed seeds"]),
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
    """Return the command for the report on an answer. Without a saved request, it states every option."""
    if answer.request and answer.request.command:
        return Command([*answer.request.command, "-o", "report.html"])
    comparison, arm = answer.all_arms, answer.selected
    words = ["dpfair", "report", comparison.info.about.name]
    if arm.setting:
        words += as_flags(SETTING_OPTIONS, option_values(arm.setting))
        words += [RUNS.flag, str(arm.runs)]
    if comparison.info.is_out_of_fold:
        words += [EVALUATE_ON.flag, comparison.info.evaluate_on]
    if comparison.baseline.role not in (None, Role.BASELINE):
        words += [BASELINE.flag, str(comparison.baseline.role)]
    words += as_flags(options_of(View), vars(comparison.view))
    words += as_flags(options_of(Limits), answer.request.limits.given if answer.request else {})
    if answer.request and answer.request.max_total_epsilon is not None:
        words += [MAX_TOTAL_EPSILON.flag, f"{answer.request.max_total_epsilon:g}"]
    if (shown := answer.shown_extra_arms) != answer.usual_extra_arms:
        words += [EXTRA_ARMS.flag, ",".join(shown)]
    return Command([*words, "-o", "report.html"])
