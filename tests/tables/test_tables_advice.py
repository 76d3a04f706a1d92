"""Every option that the reader offers works when it is pasted in: as a flag, and as a keyword in Python."""

import ast
import inspect
import io
import re
import shlex
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dpfair
from dpfair.data.tables import advice
from dpfair.errors import Front

ROWS = np.arange(240)
PEOPLE = pd.DataFrame({"sex": np.where(ROWS % 2, "F", "M"), "pay": ROWS * 1.5, "y": np.where(ROWS % 3, "yes", "no")})
SITES = pd.DataFrame({"site": np.repeat(["A", "B", "C"], 2), "sex": ["F", "M"] * 3, "n": 90, "hired": [9, 20, 31] * 2})
TRAIN, AUDIT = {"target": "y", "sensitive": "sex"}, {"sensitive": "sex", "scores": "hired"}


def with_cell(name, values, odd, rows=(5,)):
    return PEOPLE.assign(**{name: [odd if row in rows else value for row, value in enumerate(np.resize(values, 240))]})


def workbook():
    with pd.ExcelWriter(file := io.BytesIO()) as book:
        for name in ("This year", "Last year"):
            PEOPLE.to_excel(book, sheet_name=name, index=False)
    return file.getvalue()


CASES = {
    "a word among numbers": (with_cell("loan to value", ROWS / 7, "not known"), TRAIN),
    "a common word among numbers": (with_cell("ltv", ROWS / 7, "Exempt", range(80)), TRAIN),
    "a word in a sensitive number": (with_cell("age", ROWS % 50 + 20, "old"), {**TRAIN, "sensitive": "age"}),
    "a word in a score": (with_cell("hired", ROWS / 240, "n.k."), AUDIT),
    "a code among numbers": (with_cell("schooling", ROWS % 5, 77, range(20)), TRAIN),
    "negative codes in a score": (with_cell("hired", ROWS + 300, -9, range(20)), AUDIT),
    "negative codes in a current model": (
        with_cell("old", ROWS % 3 * 50 + ROWS % 7, -9),
        {**TRAIN, "incumbent": "old"},
    ),
    "numbers as groups": (PEOPLE.assign(YRSOLD=ROWS % 80), {**TRAIN, "sensitive": "YRSOLD"}),
    "no answer as a group": (with_cell("sex", ["F", "M"], "Declined to say", range(30)), TRAIN),
    "an unclear decimal mark": (
        PEOPLE.assign(pay=[f"1,{n % 9:03}" for n in ROWS]).to_csv(sep=";", index=False).encode(),
        TRAIN,
    ),
    "unclear dates": (PEOPLE.assign(day=[f"0{n % 9 + 1}/0{n % 7 + 1}/2020" for n in ROWS]), TRAIN),
    "an unclear header": (b"sex,2019,paid\n" + b"F,5,yes\nM,6,no\nF,7,no\n" * 20, {"target": "3", "sensitive": "1"}),
    "another encoding": (
        PEOPLE.replace({"F": "Féminin"}).to_csv(index=False).encode("cp1252"),
        {**TRAIN, "encoding": "utf-8"},
    ),
    "two sheets": (workbook(), TRAIN),
    "a target of three values": (PEOPLE.assign(y=np.resize(["<30", ">30", "NO"], 240)), TRAIN),
    "an absent positive value": (PEOPLE, {**TRAIN, "positive": "approved"}),
    "two spellings of yes": (PEOPLE.assign(y=np.resize(["yes", "1", "no"], 240)), {**TRAIN, "positive": "yes"}),
    "an average in the target": (with_cell("y", [0, 1], 0.4), {**TRAIN, "positive": "1"}),
    "a current model that runs backwards": (
        PEOPLE.assign(old=(ROWS % 3 == 0) + ROWS / 999),
        {**TRAIN, "incumbent": "old"},
    ),
    "people who repeat": (PEOPLE.assign(patient_id=ROWS // 2), TRAIN),
    "coded decisions": (PEOPLE.assign(hired=ROWS % 3 + 1), AUDIT),
    "grades": (PEOPLE.assign(hired=np.resize(["Low", "High", "Medium"], 240)), {**AUDIT, "target": "y"}),
    "blank decisions": (with_cell("hired", ["yes", "no", "no"], ""), AUDIT),
    "a tick or a blank": (PEOPLE.assign(hired=np.resize(["X", "", ""], 240)), AUDIT),
    "selected out of": (SITES, AUDIT),
    "frequencies": (SITES.assign(hired=["yes", "no", "no", "yes", "no", "no"]), AUDIT),
    "a blank count": (SITES.assign(n=[90, 90, 90, 90, 90, ""]), {**AUDIT, "out_of": "n"}),
    "a suppressed count": (SITES.assign(hired=[9, 20, 31, 9, 20, "<5"]), {**AUDIT, "out_of": "n"}),
    "subtotals": (SITES.replace({"A": "All"}), {**AUDIT, "out_of": "n"}),
}
FLAGS = {"scores": "--score"}


def saved(content, folder):
    (file := folder / "rows").write_bytes(
        content if isinstance(content, bytes) else content.to_csv(index=False).encode()
    )
    return file


def in_python(file, keywords):
    """Whether the table was read, and every message."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            (dpfair.evaluate if "scores" in keywords else dpfair.load)(file, **keywords)
        except dpfair.DpfairError as error:
            return False, str(error)
    return True, " ".join(str(each.message) for each in caught)


def offers_in(message):
    """Less those that a warning only quotes, since they have no effect."""
    return re.findall(r"`([^`]+)`", re.sub(r"The choice `[^`]+`|`dpfair [^`]+`", "", message))


@pytest.mark.parametrize("case", CASES)
def test_each_keyword_that_is_offered_works(case, tmp_path):
    file, keywords = saved(CASES[case][0], tmp_path), CASES[case][1]
    _, message = in_python(file, keywords)
    assert offers_in(message)
    assert "--" not in message
    for offer in offers_in(message):
        pasted = keywords | eval(f"dict({offer})")
        if "header" in pasted:  # which decides what the columns are called
            pasted |= {**TRAIN, "target": "paid"} if pasted["header"] else {"positive": "yes", "types": {"2": "number"}}
        is_read, afterwards = in_python(file, pasted)
        assert is_read, (offer, afterwards)
        assert offer not in offers_in(afterwards)
        assert "no effect" not in afterwards


@pytest.mark.parametrize("case", CASES)
def test_each_flag_that_is_offered_works(case, tmp_path, cli):
    file, keywords = saved(CASES[case][0], tmp_path), CASES[case][1]
    flags = [
        word for name, value in keywords.items() for word in (FLAGS.get(name, f"--{name.replace('_', '-')}"), value)
    ]

    def run(*pasted):
        (tmp_path / "schema").unlink(missing_ok=True)
        command = ["evaluate"] if "scores" in keywords else ["export", "--draft-schema", tmp_path / "schema"]
        return cli(*command, file, *flags, *pasted)

    offers = offers_in(run().err)
    assert offers
    for offer in offers:
        if "header" in offer:
            flags = (
                ["--target", "paid", "--sensitive", "sex"]
                if offer == "--header"
                else ["--target", 3, "--sensitive", 1, "--positive", "yes"]
            )
        result = run(*shlex.split(offer))
        assert result.status == 0, (offer, result.err)
        assert offer not in offers_in(result.err)


def test_the_cases_reach_every_piece_of_advice_and_a_page_gets_no_flag(tmp_path, monkeypatch):
    reached, plain = set(), advice.Advice.__init__

    def noting(self, *parts):
        caller = inspect.currentframe().f_back
        reached.add((Path(caller.f_code.co_filename).name, caller.f_lineno))
        plain(self, *parts)
        assert not re.search("--|`", self.written(Front.PAGE))

    monkeypatch.setattr(advice.Advice, "__init__", noting)
    for content, keywords in CASES.values():
        in_python(saved(content, tmp_path), {**keywords, "missing": "never"})
    written = set()
    for file in Path(advice.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Advice":
                written.add((file.name, node.lineno))
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and file.name != "advice.py":
                assert not re.search(r"--[a-z]", node.value), "a flag is offered through Advice, for every front"
    assert reached == written
