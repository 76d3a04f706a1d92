"""The figures and findings in the README and in docs/results.md are those of the shipped results."""

import re
from collections import Counter
from functools import cache
from itertools import product
from pathlib import Path

import pytest

import dpfair
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import findings_for
from dpfair.analysis.request import Request
from dpfair.metrics.definitions import GAPS, format_change
from dpfair.settings.view import View

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

ROOT = Path(__file__).parents[1]
README, RESULTS, PERFORMANCE = (
    (ROOT / name).read_text("utf-8") for name in ("README.md", "docs/results.md", "docs/performance.md")
)
DATASETS = {"adult": "Adult", "lsac": "LSAC", "acs-income": "ACS Income", "acs-employment": "ACS Employment"}
PRIVATE = {"Tuned DP": {}, "Beyond the grid": {"epochs": 40, "batch_size": 2048, "learning_rate": 0.02, "clip": 3}}
GROUPINGS = {"Sex × race": None, "Sex": "sex", "Race": "race"}


def table(first_heading):
    """The cells of the table in docs/results.md whose first column has this heading."""
    lines = re.search(rf"^\| {first_heading} \|.*?\n(\|.*?)\n\n", RESULTS, re.S | re.M)[1].splitlines()[1:]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def says(page, words):
    return words in " ".join(page.replace("**", "").split())


@cache
def compared(dataset, private="Tuned DP", group_by=None, matched=False):
    baseline = dpfair.train(dataset, private=False, runs=10)
    arm = dpfair.train(dataset, runs=10, **PRIVATE[private])
    return dpfair.compare(baseline, arm, group_by=group_by, match_selection_rate=matched)


def aucs(dataset, private="Tuned DP"):
    return compared(dataset, private).overall()["auc"].tolist()


def test_the_table_of_auc(workspace):
    rows = []
    for name, title in DATASETS.items():
        three_arms = [
            arm.mean("auc") for arm in workspace.open(name).study_comparison("study", View()).metrics.values()
        ]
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
    assert [row[1:] for row in table("AUC on every row")] == [[f"{auc:.3f}" for auc in row] for row in found]
    for before, after in ((1, 2), (0, 2), (4, 5)):
        losses = [row[before] - row[after] for row in found]
        assert says(README, f"{min(losses):.3f} to {max(losses):.3f}")
    study, improved = (dpfair.train("adult", epsilon=0.1, preset=preset) for preset in ("study", "improved"))
    assert dpfair.compare(study, improved).overall()["auc"].is_monotonic_decreasing


@pytest.mark.parametrize("network", ["Improved", "Study"])
def test_the_table_of_clear_verdicts_leaves_none_out(network):
    outcomes = Counter()

    def cell(dataset, group_by):
        verdicts = {
            rule: on_every_row(dataset, network.lower(), group_by=group_by, match_selection_rate=rule == "S").verdicts()
            for rule in "TS"
        }
        found = []
        for gap, outcome in product(GAPS, ("wider", "narrower")):
            if rules := [rule for rule, each in verdicts.items() if each["verdict"][gap] == outcome]:
                found.append(f"{GAPS[gap].name.removeprefix('demographic ')} {outcome} ({', '.join(rules)})")
                outcomes[outcome] += len(rules)
        return "; ".join(found) or "none"

    assert [row[1:] for row in table("Network") if row[0] == network] == [
        [grouping, *(cell(name, group_by) for name in DATASETS)] for grouping, group_by in GROUPINGS.items()
    ]
    words = "{wider} say wider and {narrower} say narrower" if network == "Improved" else "{wider} and {narrower}"
    assert says(README, words.format(**outcomes))


def test_the_gaps_that_are_quoted():
    def levels(comparison, gap):
        return "from {:.1f} to {:.1f} points".format(*100 * comparison.verdicts().loc[gap, ["before", "after"]])

    odds = levels(on_every_row("acs-income", "improved", group_by="sex"), "equalized_odds")
    assert says(README, odds)
    assert says(RESULTS, odds)
    assert says(RESULTS, levels(on_every_row("lsac", match_selection_rate=True), "demographic_parity"))


def test_the_table_of_black_mens_false_negatives():
    def cell(preset, rule):
        changes = on_every_row("lsac", preset, **rule).group_changes().set_index(["group", "metric"])
        found = changes.loc["Male · Black", "fnr"]
        change, low, high = (format_change(found[part], is_rate=True) for part in ("change", "low", "high"))
        return f"{f'**{change}**' if found['clear'] else change} ({low}, {high})"

    rules = [{}, {"match_selection_rate": True}, *({"approve": share} for share in (0.8, 0.85, 0.9))]
    rows = [[cell(preset, rule) for rule in rules] for preset in ("study", "improved")]
    assert [row[1:] for row in table("Black men's FNR")] == rows
    assert says(README, f"selects {on_every_row('lsac').overall()['selection_rate'].iloc[0]:.0%} of law students")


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


def test_the_readmes_speed_is_that_of_the_benchmark():
    seconds = [re.findall(r"\| ([\d.]+) ", row) for row in re.findall(r"(?m)^\| \w[\w ]+, \d, \d+ (.*)", PERFORMANCE)]
    ratios = [float(row[1]) / float(row[4]) for row in seconds]
    assert says(README, f"{min(ratios):.0f} to {max(ratios):.0f} times faster than in Opacus at its best")
    ratios = re.findall(r"\d+", re.search(r"Ten seeds against the tutorial.*", PERFORMANCE)[0])
    assert says(README, f"{min(ratios, key=int)} to {max(ratios, key=int)} times faster")


def test_what_is_said_of_the_clipping_rules(workspace):
    verdicts, auc_changes = {}, {}
    for name in DATASETS:
        experiment = workspace.open(name)
        rules = Comparison(experiment.info, experiment.clipping_rules(experiment.setting(Request(name))), View())
        for arm in rules.arms[1:]:
            findings, rule = findings_for(rules, arm), arm.setting.privacy.clipping
            verdicts |= {(name, rule, gap): verdict.outcome for gap, verdict in findings.verdicts.items()}
            auc_changes[name, rule] = findings.auc.change
    assert {key: outcome for key, outcome in verdicts.items() if outcome != "unclear"} == {
        ("lsac", "global-adapt", "auc"): "narrower",
        ("lsac", "global-adapt", "demographic_parity"): "wider",
    }
    assert says(RESULTS, f"Of {len(verdicts)} verdicts against `standard`, two are clear")
    assert says(RESULTS, f"costs LSAC a further {-auc_changes['lsac', 'per-group']:.3f} of AUC")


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
    for name, title in DATASETS.items():
        aucs = []
        for preset in ("study", "improved"):
            weak, strong = attack(name, preset, 5), attack(name, preset, 1)
            aucs += [
                arm["auc"] for arm in (weak["arms"]["baseline"], weak["arms"]["private"], strong["arms"]["private"])
            ]
            bounds.append(weak["bound"]["auc"])
        rows.append([title, *(f"{auc:.3f}" for auc in (weak["arms"]["boosted_trees"]["auc"], *aucs))])
    assert table("Attack AUC") == rows
    assert says(RESULTS, f"{min(bounds):.2f} to {max(bounds):.2f} at ε 5")
    most = max(attack("lsac", "study", 5)["arms"]["baseline"]["groups"], key=lambda group: group["auc"])
    assert says(RESULTS, f"{most['auc']:.3f} for {most['group']} students")
    assert says(README, "falls from {:.2f} to {:.2f}".format(*map(float, rows[2][2:4])))
    exposed = re.findall(
        r"\((0\.\d+)\)", re.search(r"Against Tuned DP.*", cli("attack", "lsac", "--group-by", "race").out)[0]
    )
    still = f"{len(exposed)} of LSAC's groups by race are still clearly exposed under that network"
    assert says(RESULTS, f"{still}, at up to {max(exposed)}")
