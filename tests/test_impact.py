"""Impact ratios and their reference group, and audits of decisions with no outcome."""

import made_up
import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_ratio
from paging import every_view, statements, table_with

import dpfair
from dpfair.metrics.impact import impact_ratios
from dpfair.views.impact import written

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def ratios_of(chosen, sizes, candidates=None):
    """The ratios where so many of each group's rows are selected."""
    decisions = np.concatenate([np.arange(size) < count for count, size in zip(chosen, sizes, strict=True)])
    arm = made_up.measured(decisions, np.zeros(len(decisions), int), np.repeat(range(len(sizes)), sizes), min_count=20)
    return impact_ratios(arm, arm.usually_counted("selection_rate") if candidates is None else np.array(candidates))


def hiring(**groups):
    """Applicants from "sex race": (hired, applied)."""
    rows = [
        (*name.split("_"), "Yes" if row < hired else "No")
        for name, (hired, size) in groups.items()
        for row in range(size)
    ]
    return pd.DataFrame(rows, columns=["sex", "race", "hired"])


APPLICANTS = hiring(
    Female_Black=(20, 200), Female_White=(100, 300), Male_Black=(60, 200), Male_White=(150, 300), Male_NA=(27, 30)
)


@pytest.fixture
def audit(cli, tmp_path):
    def run(*flags, rows=APPLICANTS):
        rows.to_csv(file := tmp_path / "hiring.csv", index=False)
        return cli("evaluate", file, "--sensitive", "sex", "--sensitive", "race", "--score", "hired", *flags)

    return run


def test_the_interval_is_koopmans():
    """His 1984 paper's example: 36 of 40 against 16 of 80."""
    ratio, _ = ratios_of([36, 16], [40, 80], candidates=[False, True])
    assert (ratio.ratio, ratio.low, ratio.high) == pytest.approx((4.5, 2.94, 7.15), abs=0.005)


def test_the_side_of_the_line_follows_the_whole_interval_and_the_minimum_count():
    found = ratios_of([500, 300, 395, 490, 0, 0], [1000, 1000, 1000, 1000, 19, 50])
    assert [each.four_fifths for each in found] == ["above", "below", "unclear", "above", "unclear", "below"]
    assert (found[-1].ratio, found[-1].low) == (0, 0)
    assert all(np.isnan(each.ratio) and each.four_fifths == "unclear" for each in ratios_of([0, 0], [50, 50]))


@pytest.mark.slow
def test_a_lucky_reference_does_not_put_a_group_on_the_line_below_it():
    rng, sizes = np.random.default_rng(0), [2000, *[60] * 12]
    trials = [ratios_of(rng.binomial(sizes, [0.4, *[0.5] * 12]), sizes)[0] for _ in range(200)]
    assert np.mean([each.ratio < 0.8 for each in trials]) > 0.95
    assert np.mean([each.four_fifths == "below" for each in trials]) <= 0.05


def test_runs_that_disagree_widen_the_interval():
    groups, order = np.repeat([0, 1], 5000), np.tile(np.arange(5000), 2)
    widths = []
    for second in ([1500] * 5, [1000, 1250, 1500, 1750, 2000]):
        arm = made_up.measured([order < np.where(groups, count, 2500) for count in second], 0 * groups, groups)
        _, ratio = impact_ratios(arm, np.array([True, False]))
        assert ratio.ratio == pytest.approx(0.6)
        widths.append(ratio.high - ratio.low)
    assert widths[1] > 4 * widths[0]


def test_a_ratio_is_never_rounded_onto_the_line():
    assert [written(ratio) for ratio in (0.797, 0.8, 0.804, 0.6)] == ["0.797", "0.80", "0.804", "0.60"]


def test_the_lowest_ratio_is_fairlearns():
    rows = made_up.frame(2000)
    rows["high"] = rows["income"] + 5 * (rows["town"] == "east") > 55
    table = dpfair.compare(dpfair.evaluate(rows, target="paid", sensitive="town", scores="high")).impact_ratios()
    expected = demographic_parity_ratio(rows["high"], rows["high"], sensitive_features=rows["town"])
    assert table["impact_ratio"].min() == pytest.approx(expected)


def test_decisions_are_audited_by_each_column_and_by_both_with_the_unknowns_counted(audit):
    found = audit("--json").json
    ratios = {group["group"]: group["impact_ratio"] for group in found["groups"]}
    assert (found["reference"], found["unknown"]) == ("Male · White", 30)
    assert ratios == pytest.approx(
        {
            "Female · Black": 0.2,
            "Female · White": 2 / 3,
            "Male · Black": 0.6,
            "Male · White": 1,
            "Male · (missing)": 1.8,
        }
    )
    by_sex, by_race = found["by_column"].values()
    assert (by_sex["unknown"], by_race["unknown"], by_race["reference"]) == (0, 30, "White")
    assert by_sex["groups"][0]["impact_ratio"] == pytest.approx((120 / 500) / (237 / 530))
    for values in (found["overall"], *found["groups"]):
        assert [values[key] for key in ("fpr", "fnr", "auc", "accuracy", "precision", "brier")] == [None] * 6
    assert [gap for gap, size in found["gaps"].items() if size is not None] == ["demographic_parity"]
    printed = audit().out
    for words in (
        "By sex:",
        "By race:",
        "By sex and race:",
        "For 30 of 1,030 people, race is unknown",
        "legal finding",
    ):
        assert words in printed
    assert "AUC" not in printed


@pytest.mark.parametrize(
    ("name", "references"),
    [
        ("Female · White", ["Female · White", "Female", "White"]),
        ("white, FEMALE", ["Female · White", "Female", "White"]),
        ("Male", ["Male · White", "Male", "White"]),
    ],
)
def test_a_reference_may_name_a_whole_group_or_one_columns_value(audit, name, references):
    found = audit("--json", "--reference", name).json
    assert [each["reference"] for each in (found, *found["by_column"].values())] == references


def test_a_reference_that_is_unknown_or_ambiguous_is_refused(audit):
    assert "Choose one of: Female · Black; Female · White" in audit("--reference", "Men").err
    rows = hiring(Other_White=(5, 30), Male_Other=(9, 30))
    assert "is a value of sex and of race" in audit("--reference", "Other", rows=rows).err
    assert audit("--reference", "Other", "--group-by", "sex", "--json", rows=rows).json["reference"] == "Other"


@pytest.mark.parametrize(
    ("yes", "no", "flags"),
    [
        (1, 0, []),
        ("Hired", "Rejected", []),
        ("Offer", "Declined us", ["--positive", "offer"]),
        (1, 2, ["--positive", 1]),
    ],
)
def test_decisions_may_be_spelled_in_any_way_that_is_clear_or_stated(audit, yes, no, flags):
    rows = APPLICANTS.assign(hired=APPLICANTS["hired"].map({"Yes": yes, "No": no}))
    assert audit("--json", *flags, rows=rows).json == audit("--json").json
    if flags:
        assert "`--positive " in audit(rows=rows).err


def test_a_missing_decision_is_refused_by_its_line(audit):
    rows = APPLICANTS.assign(hired=APPLICANTS["hired"].mask(APPLICANTS.index == 3))
    assert "in 1 row, the first on line 5" in audit(rows=rows).err


def test_a_rare_decision_is_no_collapse_where_no_outcome_says_how_many_to_expect(audit):
    assert audit("--json", rows=hiring(Female_White=(95, 100), Male_White=(99, 100))).checks == set()
    assert audit("--json", rows=hiring(Female_White=(0, 100), Male_White=(0, 100))).checks == {"collapsed"}


@pytest.mark.slow
def test_every_page_and_the_report_show_an_audit(workspace):
    rows = APPLICANTS.assign(before=np.arange(len(APPLICANTS)) % 3 == 0)
    results = dpfair.evaluate(rows, sensitive=["sex", "race"], scores=["before", "hired"])
    assert "No outcome is recorded, so no decision" in dpfair.compare(results).report()
    views = every_view(data=workspace.add_dataset(results[0]._dataset).about.name)
    assert statements(views["overview"])[0][0].startswith("Black women lose more than other people")
    assert table_with(views["overview"], "Impact ratio; hired")[0]["Impact ratio; hired"].startswith("0.54 below")


def verdicts(found):
    return {group["group"]: group["four_fifths"] for group in found.json["by_column"]["race"]["groups"]}


def test_a_lucky_small_group_is_not_the_reference(audit):
    found = audit("--json", rows=hiring(Male_White=(1620, 2000), Male_Black=(216, 400), Male_Pacific=(30, 35)))
    assert (found.json["reference"], verdicts(found)["Black"]) == ("Male · White", "below")


def test_a_small_reference_does_not_hide_what_a_large_candidate_shows(audit):
    found = audit("--json", rows=hiring(Male_White=(810, 1000), Male_Black=(216, 400), Male_Pacific=(29, 35)))
    assert (found.json["reference"], verdicts(found)["Black"]) == ("Male · Pacific", "below")


@pytest.mark.parametrize(
    ("name", "is_reference"),
    [
        *((name, False) for name in ("UNKNOWN", "Declined to say", "Prefer not to answer", "not-stated", "Refused")),
        *((name, False) for name in ("Information not provided by applicant", "Other/Unknown", "Don't know")),
        *((name, True) for name in ("Not Hispanic or Latino", "No religion", "Other")),
    ],
)
def test_people_who_gave_no_answer_are_the_reference_only_if_named(audit, name, is_reference):
    rows = hiring(Male_White=(300, 600), Male_Black=(100, 400), Male_X=(150, 200)).replace("X", name)
    assert audit("--json", rows=rows).json["reference"] == f"Male · {name if is_reference else 'White'}"
    assert audit("--json", "--reference", name, rows=rows).json["reference"] == f"Male · {name}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sizes", "rates", "wrong"),
    [
        ([3000, 2000, 25], [0.5, 0.46, 0.6], "above"),
        ([3000, 2000, 150, 150], [0.5, 0.479, 0.6, 0.6], "above"),
        ([3000, 2000, 150, 150, 150], [0.6, 0.48, 0.6, 0.6, 0.6], "below"),
    ],
)
def test_a_verdict_is_seldom_wrong_against_the_candidate_that_is_truly_most_favoured(sizes, rates, wrong):
    rng = np.random.default_rng(0)
    trials = [ratios_of(rng.binomial(sizes, rates), sizes)[1].four_fifths for _ in range(300)]
    assert trials.count(wrong) <= 0.04 * len(trials)


@pytest.mark.parametrize("side", ["positive", "negative"])
def test_no_group_is_above_the_line_when_everybody_gets_one_decision(audit, side):
    rows = APPLICANTS.assign(hired=APPLICANTS.index % 3 + 1)
    assert set(verdicts(audit("--json", "--favourable", side, rows=rows)).values()) == {"unclear"}
    assert "clearly above" not in audit("--favourable", side, rows=rows).out


def test_to_be_hired_is_favourable_whichever_prediction_is(audit):
    rows = APPLICANTS.assign(hired=APPLICANTS["hired"].map({"Yes": "Hired", "No": "Rejected"}))
    rows.loc[[0, 199], "hired"] = "hired", "Declined"
    rates = [
        [group["favourable_rate"] for group in audit("--json", "--favourable", side, rows=rows).json["groups"]]
        for side in ("positive", "negative")
    ]
    assert rates[0] == rates[1] == pytest.approx([0.1, 1 / 3, 0.3, 0.5, 0.9])


def test_an_all_clear_does_not_pass_over_people_whose_group_is_unknown(audit):
    printed = audit(rows=hiring(Male_White=(600, 1000), Male_Black=(600, 1000), Male_NA=(200, 1000))).out
    assert "Every known group with enough rows passes" in printed
    assert "unknown fail the rule, with a ratio of 0.33" in printed


def test_a_positive_value_for_one_column_does_not_turn_another_columns_scores_into_decisions(audit):
    rows = APPLICANTS.assign(hired=APPLICANTS["hired"].map({"Yes": 1, "No": 2}), decile=APPLICANTS.index % 10 + 1)
    found = audit("--json", "--score", "decile", "--positive", 1, "--threshold", 5, rows=rows).json
    assert found["overall"]["selection_rate"] == 0.5
