"""The figures and findings in the README and in docs/results.md are those of the shipped results."""

import re
from collections import Counter
from functools import cache
from itertools import product
from pathlib import Path

import pytest

import dpfair
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import Findings
from dpfair.analysis.request import Request
from dpfair.settings.view import View

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

ROOT = Path(__file__).parents[1]
README, RESULTS, PERFORMANCE = (
    (ROOT / name).read_text("utf-8") for name in ("README.md", "docs/results.md", "docs/performance.md")
)
DATASETS = {"adult": "Adult", "lsac": "LSAC", "acs-income": "ACS Income", "acs-employment": "ACS Employment"}
PRIVATE = {"Tuned DP": {}, "Beyond the grid": {"epochs": 40, "batch_size": 2048, "learning_rate": 0.02, "clip": 3}}
GAPS = {"demographic_parity": "parity", "equalized_odds": "equalized odds", "auc": "AUC", "precision": "precision"}
CLEAR = "wider", "narrower"
GROUPINGS = {"Sex × race": None, "Sex": "sex", "Race": "race"}


def table(first_heading):
    """The cells of the table in docs/results.md whose first column has this heading."""
    lines = re.search(rf"^\| {first_heading} \|.*?\n(\|.*?)\n\n", RESULTS, re.S | re.M)[1].splitlines()[1:]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def chart(name):
    """The values that a chart in the manual has as labels, in a row for each dataset."""
    labels = re.findall(r">(0\.\d{3})</text>", (ROOT / "docs" / "pictures" / f"{name}.svg").read_text("utf-8"))
    return [labels[start : start + 7] for start in range(0, len(labels), 7)]


def quotes(page, *figures):
    """Whether one paragraph or bullet, outside the tables, gives these figures in this order, in whatever words."""
    passages = [each for each in re.split(r"\n\n|\n- ", page) if not each.startswith("|")]
    in_each = (iter(re.findall(r"\d+(?:\.\d+)?", passage)) for passage in passages)
    return any(all(str(figure) in numbers for figure in figures) for numbers in in_each)


@cache
def compared(dataset, private="Tuned DP", group_by=None, matched=False):
    baseline = dpfair.train(dataset, private=False, runs=10)
    arm = dpfair.train(dataset, runs=10, **PRIVATE[private])
    return dpfair.compare(baseline, arm, group_by=group_by, match_selection_rate=matched)


def aucs(dataset, private="Tuned DP"):
    return compared(dataset, private).overall()["auc"].tolist()


def test_the_table_of_auc(cli):
    rows = []
    for name, title in DATASETS.items():
        three_arms = [arm["overall"]["auc"] for arm in cli("study", name, "--json").json["arms"].values()]
        rows.append([title, *(f"{auc:.3f}" for auc in (*three_arms, aucs(name, "Beyond the grid")[1]))])
    assert table("Test AUC") == rows


@cache
def on_every_row(dataset, preset="study", epsilon=5, **view):
    runs = 10 if preset == "study" else 5
    baseline = dpfair.train(dataset, preset=preset, private=False, runs=runs, evaluate_on="all")
    arm = dpfair.train(dataset, preset=preset, epsilon=epsilon, runs=runs if epsilon == 5 else 5, evaluate_on="all")
    return dpfair.compare(baseline, arm, **view)


def test_what_privacy_costs_on_every_row():
    found = []
    for name in DATASETS:
        trees = dpfair.train(name, model="boosted-trees", private=False, evaluate_on="all")
        found.append(dpfair.compare(trees).overall()["auc"].tolist())
        for preset in ("improved", "study"):
            weak, strong = (on_every_row(name, preset, epsilon).overall()["auc"].tolist() for epsilon in (5, 1))
            found[-1] += [*weak, strong[1]]
    assert chart("auc") == [[f"{auc:.3f}" for auc in row] for row in found]
    losses = [[row[before] - row[after] for row in found] for before, after in ((1, 2), (4, 5))]
    assert quotes(README, *(f"{end(each):.3f}" for each in losses for end in (min, max)))
    study, improved = (dpfair.train("adult", epsilon=0.1, preset=preset) for preset in ("study", "improved"))
    assert dpfair.compare(study, improved).overall()["auc"].is_monotonic_decreasing


def test_the_bounds_on_what_a_large_group_loses():
    sentences = [" ".join(on_every_row(name, "improved").sentences()) for name in DATASETS]
    bounds = [re.search(r"group of 500 or more loses over ([\d.]+)", each)[1] for each in sentences]
    assert quotes(RESULTS, *bounds)
    assert quotes(README, 500, max(bounds))


def test_the_table_of_clear_verdicts_leaves_none_out():
    networks, outcomes = ("Improved", "Study"), Counter()

    def cell(network, dataset, group_by):
        verdicts = {
            rule: on_every_row(dataset, network.lower(), group_by=group_by, match_selection_rate=rule == "S").verdicts()
            for rule in "TS"
        }
        found = []
        for (gap, name), outcome in product(GAPS.items(), CLEAR):
            if rules := [rule for rule, each in verdicts.items() if each["verdict"][gap] == outcome]:
                found.append(f"{name} {outcome} ({', '.join(rules)})")
                outcomes[network, outcome] += len(rules)
        return "; ".join(found) or "none"

    assert table("Network") == [
        [network, grouping, *(cell(network, name, group_by) for name in DATASETS)]
        for network, (grouping, group_by) in product(networks, GROUPINGS.items())
    ]
    for network in networks:
        assert quotes(README, 96, *(outcomes[network, outcome] for outcome in CLEAR))


def test_the_gaps_that_are_quoted():
    def levels(comparison, gap):
        return [f"{100 * comparison.verdicts().loc[gap, when]:.1f}" for when in ("before", "after")]

    odds = levels(on_every_row("acs-income", "improved", group_by="sex"), "equalized_odds")
    assert quotes(RESULTS, *odds)
    assert quotes(RESULTS, *levels(on_every_row("lsac", match_selection_rate=True), "demographic_parity"))


def test_the_table_of_black_mens_false_negatives():
    def cell(preset, rule):
        changes = on_every_row("lsac", preset, **rule).group_changes().set_index(["group", "metric"])
        found = changes.loc["Male · Black", "fnr"]
        change, low, high = (f"{100 * found[part]:+.1f}".replace("-", "−") for part in ("change", "low", "high"))
        return f"{f'**{change}**' if found['clear'] else change} ({low}, {high})"

    rules = [{}, {"match_selection_rate": True}, *({"approve": share} for share in (0.8, 0.85, 0.9))]
    rows = [[cell(preset, rule) for rule in rules] for preset in ("study", "improved")]
    assert [row[1:] for row in table("Black men's FNR")] == rows


def test_the_table_of_changes_that_can_be_seen():
    def detectable(dataset, gap, measure=compared):
        verdict = measure(dataset).verdicts().loc[gap]
        return round(100 * (verdict["high"] - verdict["low"]) / 2 * (1.96 + 0.84) / 1.96)

    parity, odds = ([detectable(name, gap) for name in DATASETS] for gap in ("demographic_parity", "equalized_odds"))
    of_every_row = [
        [detectable(name, gap, on_every_row) for name in DATASETS] for gap in ("demographic_parity", "equalized_odds")
    ]
    assert [list(map(int, row[1:])) for row in table("Points")] == [parity, odds, *of_every_row]


def test_half_of_lsacs_loss_is_the_grids():
    tuned, beyond = (aucs("lsac", private) for private in PRIVATE)
    assert (beyond[0] - beyond[1]) / (tuned[0] - tuned[1]) == pytest.approx(0.5, abs=0.05)


def test_the_speed_that_is_quoted_is_that_of_the_table():
    seconds = [re.findall(r"\| ([\d.]+) ", row) for row in re.findall(r"(?m)^\| \w[\w ]+, \d, \d+ (.*)", PERFORMANCE)]
    ratios = [float(row[1]) / float(row[4]) for row in seconds]
    assert quotes(PERFORMANCE, round(min(ratios)), round(max(ratios)))


def test_what_is_said_of_the_clipping_rules(workspace):
    verdicts, losses = {}, {}
    for name in DATASETS:
        experiment = workspace.open(name)
        rules = Comparison(experiment.info, experiment.clipping_rules(experiment.setting(Request(name))), View())
        for found in (Findings(rules, arm) for arm in rules.arms[1:]):
            verdicts |= {(name, found.arm.id, gap): verdict.outcome for gap, verdict in found.verdicts.items()}
            losses[name, found.arm.id] = -found.auc.change
    assert {key: outcome for key, outcome in verdicts.items() if outcome != "unclear"} == {
        ("lsac", "global-adapt", "auc"): "narrower",
        ("lsac", "global-adapt", "demographic_parity"): "wider",
    }
    assert quotes(RESULTS, len(verdicts), f"{losses['lsac', 'per-group']:.3f}")


def test_the_table_of_a_groups_smallest_clear_change():
    def margins(comparison, metric):
        changes = comparison.group_changes().query("metric == @metric").set_index("group")
        return 100 * (changes["high"] - changes["low"]) / 2

    rows = []
    for group, metric in product(("Male · White", "Male · Black"), ("selection_rate", "fnr")):
        pairs = [(compared(name, matched=True), on_every_row(name, match_selection_rate=True)) for name in DATASETS]
        rows.append([" → ".join(f"{margins(each, metric)[group]:.1f}" for each in pair) for pair in pairs])
    assert [row[1:] for row in table("Smallest clear change, in points")] == rows


def test_what_is_said_of_the_attack(cli):
    def attack(name, preset, epsilon):
        return cli("attack", name, "--preset", preset, "--epsilon", epsilon, "--group-by", "race", "--json").json

    rows, bounds = [], []
    for name in DATASETS:
        aucs = []
        for preset in ("improved", "study"):
            weak, strong = attack(name, preset, 5), attack(name, preset, 1)
            aucs += [
                arm["auc"] for arm in (weak["arms"]["baseline"], weak["arms"]["private"], strong["arms"]["private"])
            ]
            bounds.append(weak["bound"]["auc"])
        rows.append([f"{auc:.3f}" for auc in (weak["arms"]["boosted_trees"]["auc"], *aucs)])
    assert chart("attack") == rows
    assert quotes(README, *(round(100 * float(auc)) for auc in rows[2][4:6]))
    most = max(group["auc"] for group in attack("lsac", "study", 5)["arms"]["baseline"]["groups"])
    said = re.search(r"Against Tuned DP.*", cli("attack", "lsac", "--group-by", "race").out)[0]
    exposed = re.findall(r"\((0\.\d+)\)", said)
    assert quotes(RESULTS, f"{most:.3f}", len(exposed), max(exposed), f"{min(bounds):.2f}", f"{max(bounds):.2f}")
