"""The figures and findings in the README and in docs/results.md are those of the shipped results."""

import re
from functools import cache
from itertools import product
from pathlib import Path

import pytest

import dpfair
from dpfair.metrics.definitions import GAPS, format_change
from dpfair.service import results
from dpfair.settings.view import View
from dpfair.study.findings import findings_for

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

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


def study_of(workspace, dataset):
    (info,) = workspace.store.infos(dataset)
    return results.load_study_comparison(workspace, info, results.load_study(workspace, info), View())


def test_the_table_of_auc(workspace):
    rows = []
    for name, title in DATASETS.items():
        three_arms = [arm.mean("auc") for arm in study_of(workspace, name).metrics.values()]
        rows.append([title, *(f"{auc:.3f}" for auc in (*three_arms, aucs(name, "Beyond the grid")[1]))])
    assert table("Test AUC") == rows


def test_what_is_said_of_the_improved_network():
    rows, against_baseline, against_trees = [], [], []
    for name, title in DATASETS.items():
        arms = [dpfair.train(name, model="boosted-trees", private=False)]
        arms += [dpfair.train(name, preset="improved", **more) for more in ({"private": False}, {}, {"epsilon": 1})]
        overall = dpfair.compare(*arms).overall()
        auc, brier = overall["auc"].tolist(), overall["brier"].tolist()
        rows.append([title, *(f"{each:.3f}" for each in auc), f"{brier[1]:.3f} → {brier[2]:.3f}"])
        against_trees.append(auc[0] - auc[2])
        against_baseline.append(auc[1] - auc[2])
    assert table("Improved, test AUC") == rows
    for page in (README, RESULTS):
        assert says(page, f"loses {min(against_baseline):.3f} to {max(against_baseline):.3f} of AUC")
        assert says(page, f"{min(against_trees):.3f} to {max(against_trees):.3f} against boosted trees")
    assert says(README, f"the improved one reaches {float(rows[1][3]):.2f}.")
    study, improved = (dpfair.train("adult", epsilon=0.1, preset=preset) for preset in ("study", "improved"))
    assert dpfair.compare(study, improved).overall()["auc"].is_monotonic_decreasing


def test_the_improved_networks_clear_verdicts():
    verdicts = {}
    for name, group_by, matched in product(DATASETS, GROUPINGS.values(), (False, True)):
        arms = (dpfair.train(name, preset="improved", private=private, runs=10) for private in (False, True))
        found = dpfair.compare(*arms, group_by=group_by, match_selection_rate=matched).verdicts()["verdict"]
        verdicts |= {(name, group_by, matched, gap): outcome for gap, outcome in found.items()}
    assert {key: outcome for key, outcome in verdicts.items() if outcome != "unclear"} == {
        ("adult", None, matched, "precision"): "narrower" for matched in (False, True)
    }
    assert says(RESULTS, f"Of {len(verdicts)} verdicts at ε 5")


def test_the_table_of_changes():
    def cell(verdict):
        change, low, high = (format_change(verdict[part], is_rate=True) for part in ("change", "low", "high"))
        return f"{change if verdict['verdict'] == 'unclear' else f'**{change}**'} ({low}, {high})"

    assert [row[2:] for row in table("Gap")] == [
        [cell(compared(name, matched=matched).verdicts().loc[gap]) for name in DATASETS]
        for gap, matched in product(("demographic_parity", "equalized_odds"), (False, True))
    ]


def test_the_table_of_changes_that_can_be_seen():
    def detectable(dataset, gap, measure=compared):
        verdict = measure(dataset).verdicts().loc[gap]
        return round(100 * (verdict["high"] - verdict["low"]) / 2 * (1.96 + 0.84) / 1.96)

    parity, odds = ([detectable(name, gap) for name in DATASETS] for gap in ("demographic_parity", "equalized_odds"))
    of_every_row = [
        [detectable(name, gap, on_every_row) for name in DATASETS] for gap in ("demographic_parity", "equalized_odds")
    ]
    assert [list(map(int, row[1:])) for row in table("Points")] == [parity, odds, *of_every_row]
    assert says(README, f"{min(parity)} to {max(parity)} points in parity, or {min(odds)} to {max(odds)} in equalized")


@pytest.mark.parametrize("private", PRIVATE)
def test_the_table_of_clear_verdicts_leaves_none_out(private):
    def cell(dataset, group_by):
        at_threshold, matched = (compared(dataset, private, group_by, each).verdicts() for each in (False, True))
        found = []
        for gap, outcome in product(GAPS, ("wider", "narrower")):
            rules = [rule for rule, each in (("T", at_threshold), ("S", matched)) if each["verdict"][gap] == outcome]
            if rules:
                found.append(f"{GAPS[gap].name.removeprefix('demographic ')} {outcome} ({', '.join(rules)})")
        return "; ".join(found) or "none"

    assert [row[1:] for row in table("Private network") if row[0] == private] == [
        [grouping, *(cell(name, group_by) for name in DATASETS)] for grouping, group_by in GROUPINGS.items()
    ]


def test_what_is_said_of_lsac_at_each_selection_rate(workspace):
    findings = findings_for(study_of(workspace, "lsac"), "Tuned DP")
    at_baselines, at_private = findings.rule_dependence.at_same_rates
    wider = at_baselines.changed["demographic_parity"][1]
    assert wider.outcome == "wider"
    assert findings.verdicts["demographic_parity"].outcome == "unclear"
    assert "demographic_parity" not in at_private.changed
    for page in (README, RESULTS):
        assert says(page, f"{100 * wider.change:.0f} points wider when both select {at_baselines.rate:.1%}")
        assert says(page, f"unclear when both select {at_private.rate:.1%}")


def test_the_readmes_auc_and_speed():
    losses = {name: aucs(name)[0] - aucs(name)[1] for name in DATASETS}
    assert max(losses, key=losses.get) == "lsac"
    assert says(
        README, "{:.3f} → {:.3f} on Adult, and at worst {:.3f} → {:.3f} on LSAC".format(*aucs("adult"), *aucs("lsac"))
    )
    before, after = aucs("lsac", "Beyond the grid")
    assert (before - after) / losses["lsac"] == pytest.approx(0.5, abs=0.05)
    ratios = re.findall(r"\d+", re.search(r"Ten seeds against the tutorial.*", PERFORMANCE)[0])
    assert says(README, f"{min(ratios, key=int)} to {max(ratios, key=int)} times faster")


def test_what_is_said_of_the_clipping_rules(workspace):
    verdicts, auc_changes = {}, {}
    for name in DATASETS:
        (info,) = workspace.store.infos(name)
        tuned = results.load_study(workspace, info).winner(private=True, with_sensitive=True)
        rules = results.load_clipping_rules(workspace, info, tuned, View())
        for arm in rules.arms[1:]:
            findings, rule = findings_for(rules, arm.name), arm.setting.privacy.clipping
            verdicts |= {(name, rule, gap): verdict.outcome for gap, verdict in findings.verdicts.items()}
            auc_changes[name, rule] = findings.auc.change
    assert {key: outcome for key, outcome in verdicts.items() if outcome != "unclear"} == {
        ("lsac", "global-adapt", "auc"): "narrower",
        ("lsac", "global-adapt", "demographic_parity"): "wider",
    }
    assert says(RESULTS, f"Of {len(verdicts)} verdicts against `standard`, two are clear")
    assert says(RESULTS, f"costs LSAC a further {-auc_changes['lsac', 'per-group']:.3f} of AUC")


def on_every_row(dataset, epsilon=5, **view):
    arms = [
        dpfair.train(dataset, private=False, runs=10, evaluate_on="all"),
        dpfair.train(dataset, epsilon=epsilon, runs=10 if epsilon == 5 else 5, evaluate_on="all"),
    ]
    return dpfair.compare(arms, **view)


def test_the_table_of_a_groups_smallest_clear_change():
    def margins(comparison, metric):
        changes = comparison.group_changes().query("metric == @metric").set_index("group")
        return 100 * (changes["high"] - changes["low"]) / 2

    rows = []
    for group, metric in product(("Male · White", "Male · Black"), ("selection_rate", "fnr")):
        pairs = [(compared(name, matched=True), on_every_row(name, match_selection_rate=True)) for name in DATASETS]
        rows.append([" → ".join(f"{margins(each, metric)[group]:.1f}" for each in pair) for pair in pairs])
    assert [row[1:] for row in table("Smallest clear change, in points")] == rows


def test_the_table_of_clear_changes_on_every_row():
    def cell(comparison):
        clear = comparison.group_changes().query("clear and metric != 'selection_rate'")
        return str(len(clear))

    assert [row[1:] for row in table("Clear changes")] == [
        [cell(compared(name, matched=True)) for name in DATASETS],
        [cell(on_every_row(name, match_selection_rate=True)) for name in DATASETS],
        [cell(on_every_row(name, 1, match_selection_rate=True)) for name in DATASETS],
    ]
    black_men = [
        on_every_row("lsac", epsilon, match_selection_rate=True)
        .group_changes()
        .set_index(["group", "metric"])
        .loc["Male · Black", "fnr"]
        for epsilon in (5, 1)
    ]
    for each in black_men:
        change, low, high = (format_change(each[part], is_rate=True) for part in ("change", "low", "high"))
        assert says(RESULTS, f"{change} points ({low} to {high})")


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
    assert "No group with rows enough is clearly exposed.\nAt ε" in cli("attack", "lsac", "--group-by", "race").out
