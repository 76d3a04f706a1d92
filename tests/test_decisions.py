"""The favourable decision, the share to approve, and the current model, from the file to the report."""

import hashlib
import html
import re
from dataclasses import replace

import made_up
import numpy as np
import pytest
from paging import cards, every_view, table_with, text
from sklearn.metrics import roc_auc_score

import dpfair

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LOANS = made_up.credit()
QUICK = ("--noise", 1, "--epochs", 3)


def scored(rows=LOANS, scores="old", **view):
    return dpfair.compare(dpfair.evaluate(rows, target="default", sensitive="sex", scores=scores), **view)


@pytest.fixture
def loans(tmp_path):
    LOANS.to_csv(file := tmp_path / "loans.csv", index=False)
    return file, "--target", "default", "--sensitive", "sex", "--incumbent", "old"


def test_the_lowest_risks_are_approved_and_the_selection_rate_keeps_its_meaning():
    comparison = scored(favourable="negative", approve=0.8)
    by_hand = (LOANS["old"].rank() <= 2400).groupby(LOANS["sex"]).mean()
    ratios = comparison.impact_ratios()
    assert ratios["favourable_rate"].tolist() == pytest.approx(by_hand.tolist())
    assert ratios["impact_ratio"].tolist() == pytest.approx([by_hand["Female"] / by_hand["Male"], 1])
    assert comparison.overall().loc["old", ["selection_rate", "favourable_rate"]].tolist() == pytest.approx([0.2, 0.8])


def test_naming_the_other_outcome_gives_the_same_ratios():
    turned = LOANS.assign(default=LOANS["default"].map({"yes": "no", "no": "yes"}), old=850 - 500 * LOANS["old"])
    first, second = scored(favourable="negative", approve=0.7), scored(turned, approve=0.7, threshold=123)
    columns = ["impact_ratio", "impact_ratio_low", "impact_ratio_high"]
    np.testing.assert_allclose(first.impact_ratios()[columns], second.impact_ratios()[columns])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("view", "words"),
    [
        ({}, "^(?!.*(selected|passed over))"),
        (
            {"favourable": "negative"},
            "Women lose more than other people: .* (fewer in 100 are approved|wrongly declined)",
        ),
        (
            {"favourable": "negative", "favourable_name": "released", "unfavourable_name": "held"},
            "Women .* (released|held)",
        ),
    ],
)
def test_who_gains_follows_the_favourable_decision(view, words):
    rows = LOANS.assign(new=(LOANS["old"] + 0.2 * (LOANS["sex"] == "Female")).clip(upper=1))
    comparison = scored(rows, ["old", "new"], **view)
    assert re.search(words, comparison.sentences()[1])
    badges = re.findall(r'<mark class="(\w+)">(gains|loses): (.)', comparison.report())
    assert badges[0] == (("bad", "loses", "−") if view else ("good", "gains", "+"))
    assert ("election rate" in comparison.report()) == (not view)


def test_a_share_in_per_cent_is_refused(cli):
    assert "as in 0.8 for 80%" in cli("train", "adult", "--approve", 80).err


def test_the_current_model_is_no_input_and_leaves_the_fingerprint_alone():
    with_it, dropped = (
        dpfair.load(LOANS, target="default", sensitive="sex", **{key: "old"}) for key in ("incumbent", "drop")
    )
    assert "old" not in dpfair.split(with_it)[0]
    assert with_it.info.fingerprint == dropped.info.fingerprint
    for column, cause in (("default", "cannot also be a score"), ("sex", "cannot also be sensitive")):
        with pytest.raises(dpfair.DpfairError, match=cause):
            dpfair.load(LOANS, target="default", sensitive="sex", incumbent=column)
    with pytest.raises(dpfair.DpfairError, match='"old" is blank in 1 row'):
        dpfair.load(LOANS.assign(old=LOANS["old"].shift()), target="default", sensitive="sex", incumbent="old")


@pytest.mark.parametrize("rows", ["test", "all"])
def test_the_current_model_is_measured_on_the_very_same_rows(rows):
    dataset = dpfair.load(LOANS, target="default", sensitive="sex", incumbent="old")
    ours = dpfair.train(dataset, noise=1, epochs=3, evaluate_on=rows, name="Ours")
    measured = LOANS.loc[ours.scores().index]
    assert ours.incumbent().scores()[0].equals(measured["old"].rename(0))
    with pytest.warns(UserWarning, match="may have been trained on these rows"):
        overall = dpfair.compare(ours).overall()
    assert overall.index.tolist() == ["Current model", "Ours"]
    assert overall["auc"].iloc[0] == pytest.approx(roc_auc_score(measured["default"] == "yes", measured["old"]))


def test_the_command_line_holds_a_setting_against_the_current_model(cli, loans):
    found = cli("train", *loans, *QUICK, "--favourable", "negative", "--approve", 0.8, "--json").json
    assert list(found["arms"]) == ["incumbent", "selected"]
    assert [arm["overall"]["favourable_rate"] for arm in found["arms"].values()] == pytest.approx([0.8, 0.8], abs=0.003)
    assert found["verdicts"]["auc"]["before"] == found["arms"]["incumbent"]["gaps"]["auc"]
    assert "no current model" in cli("report", "adult", "--baseline", "incumbent", "-o", "r.html").err


@pytest.mark.slow
def test_a_dataset_keeps_its_favourable_decision_and_every_page_follows_it(cli, loans, workspace):
    cli("report", *loans, *QUICK, "-o", loans[0].with_suffix(".html"))
    (name,) = workspace.own_names()
    old = workspace.load(name)
    about = replace(old.about, favourable="negative", favourable_name="<b>*lent* to")
    workspace.change_dataset(old, replace(old, about=about))
    cli("train", *loans, *QUICK)  # adding the file again keeps it

    choices = {"data": name, "preset": "study", "privacy": "noise", "epochs": "3", "baseline": "incumbent"}
    views = every_view(**choices, approve="0.8")
    assert re.search("The private model .* than the current model", text(views["overview"]))
    assert [value for label, value in cards(views["overview"]).items() if "lent" in label] == ["80.0%"]
    ratios = table_with(views["overview"], "Impact ratio; Current model")
    assert "Share <b>*lent* to; Model without privacy" in ratios[0]


@pytest.mark.usefixtures("reports_without_charts")
def test_the_first_page_of_a_report_has_what_a_committee_signs_for(cli, loans, tmp_path):
    flags = (*loans, *QUICK, "--favourable", "negative", "--approve", 0.8)

    def first_page(*more):
        assert cli("report", *flags, *more, "-o", tmp_path / "r.html").status == 0
        page = (tmp_path / "r.html").read_text("utf-8")
        return html.unescape(re.sub("<[^>]*>", " ", re.search('<section class="summary.*?</section>', page, re.S)[0]))

    found, page = cli("train", *flags, "--json").json, first_page()
    old, female = found["arms"]["incumbent"], found["groups"][0]
    measured = LOANS.loc[dpfair.split(dpfair.load(LOANS, target="default", sensitive="sex", incumbent="old"))[1].index]
    defaults_among_approved = (measured.nsmallest(round(0.8 * len(measured)), "old")["default"] == "yes").mean()
    for words in (
        f"ε {found['privacy']['epsilon']:.3g}",
        *(f"{arm['overall']['auc']:.3f}" for arm in (old, found)),
        f"Women are approved {female['impact_ratio']:.2f} times as often as men",
        f"({old['groups'][0]['impact_ratio']:.2f} under the current model)",
        f"{defaults_among_approved:.1%}",
        "may have been trained on these rows",
        "sex; region; debt; income",
        "No model has been exported",
        "inputs include sex",
        "Signature",
    ):
        assert words in page

    cli("export", *flags, "-o", tmp_path / "model")
    digest = hashlib.sha256((tmp_path / "model" / "model.safetensors").read_bytes()).hexdigest()
    assert digest[:16] in (page := first_page())
    assert "ε does not cover the cut-off" in page
    assert "describes none of them" not in page
    assert "describes none of them" in first_page("--approve", 0.7)
    page = first_page("--without-protected", "--drop", "region")
    assert re.search(r"Inputs +debt; income\..*Excluded +sex; (region; old|old; region)\.", page)


@pytest.mark.usefixtures("reports_without_charts")
def test_without_a_current_model_the_first_page_gives_the_cost_against_boosted_trees(cli, tmp_path):
    cli("report", "adult", "-o", tmp_path / "r.html")
    first_page = (tmp_path / "r.html").read_text("utf-8").partition("</section>")[0]
    assert re.search("Private model</td>.*?>0.905<.*Boosted trees</td>.*?>0.926 .higher", first_page)


@pytest.mark.usefixtures("reports_without_charts")
def test_a_current_models_approvals_stay_approvals_and_its_auc_gets_no_verdict():
    rows = LOANS.assign(old=np.where(LOANS["old"].rank() <= 2100, "Approved", "Declined"))
    dataset = dpfair.load(rows, target="default", sensitive="sex", incumbent="old")
    ours = dpfair.train(dataset, noise=1, epochs=3, evaluate_on="all")
    comparison = dpfair.compare(ours, favourable="negative", match_selection_rate=True)
    assert comparison.overall()["favourable_rate"].tolist() == pytest.approx([0.7, 0.7], abs=0.002)
    assert re.match(".* accurate than Current model.* not alike", comparison.sentences()[0])
    assert "may be the wrong way round" in dpfair.compare(ours).report()


def test_a_current_model_that_runs_the_other_way_is_refused_with_the_way_out():
    rows = LOANS.assign(old=850 - 500 * LOANS["old"])
    with pytest.raises(dpfair.DpfairError, match=r"positive=\['no'\]"):
        dpfair.load(rows, target="default", sensitive="sex", incumbent="old")
    dpfair.load(rows, target="default", positive="no", sensitive="sex", incumbent="old")


@pytest.mark.usefixtures("reports_without_charts")
def test_approving_the_riskiest_by_mistake_gives_no_all_clear():
    with pytest.warns(UserWarning, match="every ratio and gain here is the wrong way round"):
        summary = scored(approve=0.8).report().partition("The detail")[0]
    assert "may be the wrong way round" in summary
    assert "passes the four-fifths rule" not in summary
    assert "passes the four-fifths rule" in scored(approve=0.99, favourable="negative").report()


@pytest.mark.slow
@pytest.mark.usefixtures("reports_without_charts")
def test_other_scores_for_the_same_rows_are_announced_and_change_the_reports_provenance(cli, loans, tmp_path):
    def provenance():
        done = cli("report", *loans, *QUICK, "-o", tmp_path / "r.html")
        return re.search(r"have the hash \w+", (tmp_path / "r.html").read_text("utf-8"))[0], "other scores" in done.err

    first, again = provenance(), provenance()
    LOANS.assign(old=LOANS["old"] ** 2).to_csv(loans[0], index=False)
    changed = provenance()
    assert first == again != changed
    assert (first[1], changed[1]) == (False, True)


@pytest.mark.slow
@pytest.mark.usefixtures("reports_without_charts")
def test_a_report_on_stored_results_is_written_even_if_the_trees_cannot_be_trained(cli, stored, tmp_path, monkeypatch):
    for private in ({"private": False}, {"noise": 1}):
        dpfair.train(stored, **private)
    monkeypatch.setenv("DPFAIR_READ_ONLY", "1")
    assert "will lack the cost" in cli("report", stored.about.name, "--noise", 1, "-o", tmp_path / "r.html").err
    assert "the boosted trees, which had not been trained" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.usefixtures("reports_without_charts")
def test_with_several_sensitive_columns_the_first_page_has_the_largest_gap_in_missed_cases():
    """Half of the cases in one region are missed, and a tenth elsewhere. Sex makes no difference."""
    rows = made_up.credit(8000, regions=20).assign(default=np.tile(["yes", "no"], 4000))
    place = rows.groupby(["region", "default"]).cumcount()
    is_missed = place % np.where(rows["region"] == "Region number 07", 2, 10) == 0
    rows["found"] = ((rows["default"] == "yes") & ~is_missed) * 1
    comparison = dpfair.compare(dpfair.evaluate(rows, target="default", sensitive=["sex", "region"], scores="found"))
    assert re.search("5[01]% of people in the group “Region number 07”", comparison.report().partition("</section>")[0])
