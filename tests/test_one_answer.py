"""The Overview, the talk, the report and the terminal give one answer, and each draws the numbers that it cites."""

import html
import re
from itertools import product

import pandas as pd
import pytest
from paging import cards, every_view, opened, plotted, statements

from dpfair.analysis.arms import EPSILON_STOPS
from dpfair.analysis.request import Request
from dpfair.data.catalog import CATALOG
from dpfair.settings.view import View
from dpfair.ui.talk import Step
from dpfair.views import layouts, terminal
from dpfair.views.blocks import Chart, Details, Download

RULES = {"threshold": {}, "share": {"approve": 0.3}, "matched": {"match_selection_rate": True, "group_by": "race"}}
FLAGS = {"threshold": [], "share": ["--approve", 0.3], "matched": ["--match-selection-rate", "--group-by", "race"]}
ADDRESSES = {"threshold": {}, "share": {"approve": "0.3"}, "matched": {"match": "1", "group_by": "race"}}
QUICK = ("adult", "study", 5, "threshold")


def cited(sentences):
    """The sizes in some sentences. A whole number is a count, as in "in 100", or part of an outcome's name."""
    return set(re.findall(r"\d+\.\d+", re.sub(r"under 0\.1|threshold [\d.]+", "", " ".join(sentences))))


def drawn(tables):
    """The numbers that a chart writes beside its marks."""
    texts = [table[column].dropna() for table in tables for column in ("flag", "bound_text") if column in table]
    return set(re.findall(r"\d+\.\d+", " ".join(pd.concat(texts))))


def rows_measured(app):
    return max(table["n"].max() for table in plotted(app) if "n" in table)


def framed(tables):
    return {name for table in tables if "is_named" in table for name in table["group"][table["is_named"].eq(True)]}


@pytest.mark.usefixtures("reports_without_charts")
@pytest.mark.parametrize(
    ("name", "preset", "epsilon", "rule"),
    [
        pytest.param(*case, marks=[] if case == QUICK else [pytest.mark.slow])
        for case in product(CATALOG, ("study", "improved"), EPSILON_STOPS, RULES)
        if case[3] == "threshold" or case[2] == 5
    ],
)
def test_every_front_gives_the_same_answer_and_draws_it(cli, workspace, tmp_path, name, preset, epsilon, rule):
    address = {"data": name, "preset": preset, "epsilon": f"{epsilon:g}", "evaluate_on": "all", **ADDRESSES[rule]}
    overview, cost, who_pays = (
        opened(**address),
        *(opened(**address, present="1", step=step) for step in list(Step)[1:3]),
    )
    said = statements(overview)[0]
    assert " ".join(said) == " ".join([*statements(cost)[0], *statements(who_pays)[0]])
    for app in (overview, cost, who_pays):
        assert cited(statements(app)[0]) <= drawn(plotted(app))

    changes = {"preset": preset, "target_epsilon": epsilon}
    answer = workspace.open(name).answer(
        Request(name, changes, View(**RULES[rule]), evaluate_on="all", plain_names=True)
    )
    assert not answer.comparison.missing
    named = {each.group for each in answer.findings.who_pays.named} if answer.findings.who_pays else set()
    (chart,) = (block for block in layouts.report(answer)[0] if isinstance(block, Chart))
    on_paper = [table for panel in chart.panels(12) for table in panel.tables.values()]
    assert framed(plotted(overview)) == framed(plotted(who_pays)) == framed(on_paper) == named
    assert cited(said) <= drawn(on_paper)

    flags = name, "--preset", preset, "--epsilon", epsilon, "--evaluate-on", "all", *FLAGS[rule]
    assert cli("report", *flags, "-o", tmp_path / "r.html").status == 0
    first_page, _, detail = html.unescape((tmp_path / "r.html").read_text("utf-8")).partition("</section>")
    assert " ".join(said) in first_page
    for printed in (detail, terminal.render(layouts.terminal(answer))):
        assert [each for each in re.split(r"(?<=\.) ", " ".join(said)) if each not in printed] == []
    about_groups = statements(who_pays)[0]
    printed = cli("train", *flags, "--baseline", "baseline", "--runs", answer.selected.runs).out
    assert [each for each in about_groups if each not in printed] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "more"),
    [("test", {}), ("all", {}), ("all", {"remedy_for": "equal-opportunity"}), ("all", {"remedy_within": "0.05"})],
)
def test_a_remedy_starts_from_the_overviews_gap_and_ends_at_the_next_overviews(rows, more):
    choices = {"data": "lsac", "evaluate_on": rows}
    app = opened("pages/Trade-offs.py", tradeoff="Remedies", **choices, **more)
    promise = statements(app)[0][0]
    before, after = re.search(r"(\d+\.\d) to (\d+\.\d) points", promise).groups()
    next(button for button in app.button if button.label == "Make it your setting").click().run()
    overview = opened(**app.session_state["choices"])
    assert f"to {after} points" in " ".join(statements(overview)[0])
    if "remedy_for" not in more:
        assert cards(overview)["Gap in selection"] == f"{after} points"
    if not more:
        assert cards(opened(**choices))["Gap in selection"] == f"{before} points"
        assert statements(opened(**choices, present="1", step="remedy"))[0][0] == promise


def test_a_bare_address_opens_on_every_row_and_any_other_as_it_was_released():
    bare, released = opened(is_bare=True), opened(data="adult")
    assert ("".join(bare.query_params["evaluate_on"]), rows_measured(bare)) == ("all", 48842)
    assert ("evaluate_on" in released.query_params, rows_measured(released)) == (False, 9768)


def test_a_setting_that_is_stored_for_the_test_rows_alone_is_shown_on_those_and_says_so():
    app = opened(evaluate_on="all", clip="0.1")
    assert rows_measured(app) == 9768
    assert any(button.key == "every-row" for button in app.button)
    assert app.session_state["choices"]["evaluate_on"] == "all"


@pytest.mark.slow
def test_every_chart_has_a_text_alternative():
    apps = [*every_view().values(), *(opened(present="1", step=step) for step in Step)]
    charts = [chart for app in apps for chart in app.main.get("vega_lite_chart")]
    assert len(charts) > 40
    assert min(len(chart.proto.alt.split()) for chart in charts) >= 6


def test_every_table_that_the_overview_offers_states_its_setting_rule_and_rows(workspace):
    def downloads(blocks):
        for block in blocks:
            yield from downloads(block.blocks) if isinstance(block, Details) else ()
            if isinstance(found := getattr(block, "download", block), Download):
                yield found.table()

    answer = workspace.open("adult").answer(Request("adult", {"target_epsilon": 2}, View(threshold=0.4)))
    tables = [table for section in layouts.PAGE for table in downloads(section(answer))]
    assert len(tables) >= 5
    for table in tables:
        last = table.iloc[-1]
        assert ("ε 2" in last["setting"], "0.4" in last["decisions"], "9,768" in last["measured_on"]) == (True,) * 3
