"""Record what a release shows to programs and readers, for tests/test_released.py to hold later versions to.

Run scripts/build_fixture.py and then this, each with the release's checkout first on the import path:

    PYTHONPATH=/path/to/checkout python scripts/record_release.py

It uses dpfair only as its manual describes, so the same functions observe every release and today's code. The cases
are those of the latest release; an earlier record names its own, and is still checked.
"""

import html
import inspect
import io
import json
import os
import re
import shlex
import shutil
import tempfile
import time
import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from types import FunctionType
from typing import Any
from unittest import mock
from urllib.parse import parse_qsl

import numpy as np
import pandas as pd
import pyarrow as pa
from safetensors.numpy import load_file
from streamlit.testing.v1 import AppTest

import dpfair
from dpfair.cli.main import main

CHECKOUT = Path(dpfair.__file__).parents[1]
SHIPPED = CHECKOUT / "cache" / "reference" / "results"
FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures"
CACHES = {"6b55ba8": FIXTURES / "cache-1.zip", "0e8889f": FIXTURES / "release-0e8889f.zip"}
"""By release, the oldest first, a cache that it wrote."""
LATEST = list(CACHES)[-1]

OWN, DECISIONS = "loans-968494aa", "loans-b0186fb8"
"""The datasets in the latest release's cache: one to train on, and one of decisions with no outcome."""
_NETWORK: dict[str, Any] = {"preset": "improved", "hidden_blocks": 1, "width": 4, "activation": "relu", "dropout": 0.05}
_NETWORK |= {"optimizer": "sgd", "learning_rate": 0.3, "batch_size": 64, "epochs": 8, "clip": 2, "delta": 0.0001}
SMALL = " ".join([OWN, *(f"--{name.replace('_', '-')} {value}" for name, value in _NETWORK.items())])
SMALL_ADDRESS = "&".join([f"data={OWN}", *(f"{name}={value}" for name, value in _NETWORK.items())])
"""That dataset with a network whose weights take little room."""
PARITY = "--constraint parity --constrain-by sex --tolerance 0.05 --approve 0.6"
_PARITY_ADDRESS = "constraint=parity&constrain_by=sex&tolerance=0.05&approve=0.6"

STORED_COMMANDS = (
    f"train {SMALL} --evaluate-on all --baseline incumbent --group-by sex",
    f"train {SMALL} {PARITY} --group-by sex",
    f"train {OWN} --model boosted-trees --no-privacy --evaluate-on all --reference Women",
    f"audit {SMALL}",
)
"""The commands whose results are in the latest release's cache."""

_FILE = "loans.csv --target paid --sensitive sex"
COMMANDS = (
    *STORED_COMMANDS,
    f"evaluate {DECISIONS}",
    "train adult",
    "train adult --favourable negative --group-by race",
    "train adult --preset improved --epsilon 1 --evaluate-on all --group-by sex",
    "train adult --preset improved --constraint equal-opportunity --tolerance 0.05 --group-by sex",
    "train lsac --model boosted-trees --no-privacy --without-protected --approve 0.8 --group-by race --reference White",
    "train acs-income --noise 2 --clip 0.1 --favourable negative --favourable-name spared --unfavourable-name taxed "
    "--threshold 0.4 --min-count 50 --group-by sex",
    "study acs-employment --preset improved --evaluate-on all --match-selection-rate --group-by sex",
    f"evaluate {_FILE} --sensitive age --bands age=40 --missing 18 --score old --score new --approve 0.5",
    "evaluate loans.csv --sensitive sex --score paid --positive no --encoding utf-8 --separator , --skip-lines 0",
    "report adult --preset improved --baseline boosted_trees --arms baseline --group-by sex -o report.html",
    "attack acs-income --preset improved --group-by sex",
    "budget --sample-rate 0.04 --steps 200 --noise 1.5 --delta 1e-6",
    "data list",
)
"""Commands that show stored results or count rows, so every value must stay as it was."""

VARYING_COMMANDS = (
    f"train {_FILE} --drop new --incumbent old --preset improved --noise 1 --runs 1 --epochs 2",
    f"attack {SMALL}",
    "cache list",
)
"""Commands whose values depend on the processor or on what has shipped since, so only their keys must stay."""

EXPORTS = (f"{OWN} --noise 1 --epochs 2", f"{SMALL} {PARITY}")
API_CASES = ("own results", "own", "remedy", "beside mine", "decisions")

_STEPS = ("question", "cost", "who-pays", "buys", "remedy", "choice")
_INVALID = "x" * 41
_EVERY_PARAMETER = (
    "rows privacy runs epsilon noise clip delta clipping protected preset hidden_blocks width activation dropout "
    "optimizer learning_rate batch_size epochs constraint constrain_by tolerance threshold match group_by min_count "
    "approve favourable favourable_name unfavourable_name reference evaluate_on baseline data present"
)


def _refused(parameters: str) -> str:
    """Give parameters a value that none accepts. It then leaves the address, where an unknown parameter would stay."""
    return "&".join(f"{name}={_INVALID}" for name in parameters.split())


ADDRESSES = (
    f"/?{SMALL_ADDRESS}&evaluate_on=all&baseline=incumbent&arms=boosted_trees",
    f"/?{SMALL_ADDRESS}&{_PARITY_ADDRESS}&baseline=boosted_trees&group_by=sex",
    f"/?data={DECISIONS}",
    f"/Privacy?{SMALL_ADDRESS}",
    f"/Study?data={OWN}&study=Search&gap=auc_gap&all_trials=1",
    "/",
    "/?data=lsac&preset=improved&privacy=epsilon&epsilon=1&evaluate_on=all&group_by=race&reference=White",
    "/?data=acs-income&privacy=noise&noise=2&clip=0.1&threshold=0.4&match=1&min_count=50&arms=baseline_dp,tuned_dp",
    "/?data=acs-employment&preset=improved&privacy=none&protected=0&runs=7&group_by=sex",
    "/?clipping=automatic&approve=0.7&favourable=negative&favourable_name=spared&unfavourable_name=taxed&group_by=sex",
    *(f"/?preset=improved&present=1&step={step}" for step in _STEPS),
    "/Groups?data=lsac&preset=improved&metric=precision&sort=value",
    "/Groups?data=lsac&evaluate_on=all&metric=fnr&change=1&sort=n",
    "/Trade-offs?data=lsac&preset=improved&tradeoff=Against ε&group_metric=accuracy&group_by=sex",
    "/Trade-offs?data=lsac&tradeoff=Noise × clip&figure=equalized_odds_gap",
    "/Trade-offs?data=lsac&tradeoff=Best choices&gap=equalized_odds_gap&min_auc=0.79&max_gap=0.75",
    "/Trade-offs?data=lsac&tradeoff=Threshold and curves&curve=calibration&group_by=sex",
    "/Trade-offs?preset=improved&tradeoff=Remedies&remedy_for=equal-opportunity&remedy_within=0.05",
    f"/Trade-offs?{SMALL_ADDRESS}&approve=0.6&tradeoff=Remedies&remedy_by=sex&remedy_within=0.05"
    "&equalise=demographic_parity",
    "/Privacy?data=acs-income&preset=improved&group_by=race",
    "/Study?data=lsac&preset=improved&study=Three arms",
    "/Study?study=All datasets",
    "/Study?study=Two notions of fairness",
    "/Data?data=lsac&data_tab=Datasets&rows={lsac}",
    "/Data?data_tab=Add your own",
    f"/Data?{_refused(f'{_EVERY_PARAMETER} data_tab')}",
    f"/?present=1&{_refused('step')}",
    f"/Groups?{_refused('metric sort change')}",
    f"/Trade-offs?{_refused('tradeoff group_metric')}",
    f"/Trade-offs?tradeoff=Noise × clip&{_refused('figure')}",
    f"/Trade-offs?tradeoff=Best choices&{_refused('gap min_auc max_gap')}",
    f"/Trade-offs?tradeoff=Threshold and curves&{_refused('curve')}",
    f"/Trade-offs?tradeoff=Remedies&{_refused('remedy_for remedy_by remedy_within equalise')}",
    f"/Study?{_refused('study')}",
    f"/Study?study=Search&{_refused('gap all_trials')}",
)

_COMMAND_NAMES = ("", "train", "study", "evaluate", "report", "budget", "audit", "attack", "export", "bench")
_COMMAND_NAMES_WITH_GROUP = ("data list", "data fetch", "data delete", "cache list", "cache clear")
_NUMBER = re.compile(r"(?<![\w.#])[+−]?\d+(?:,\d{3})*(?:\.\d+)?(?:e-\d+)?")
_END_OF_LINE = re.compile(r"</(?:tr|p|dd|li|div|h\d)>")
_NAMES = ("arm", "series", "remedy", "subject", "group", "metric", "run", "threshold", "clip")
_MEASURES = ("value", "low", "high", "before", "after", "change", "auc", "accuracy", "gap", "epsilon", "share", "loss")
_VALUES = (*_MEASURES, "x", "y", "alarms", "hits")
"""The columns of a chart's table that name a row, and those that it plots. The others are words and layout."""


def loans() -> pd.DataFrame:
    """Invented rows, from arithmetic alone so that no library's random generator enters the record."""
    row = np.arange(900)
    income, debt = 30 + row * 37 % 41, (row * 53 % 97) / 97
    paid = (income - 50) / 8 - 2 * debt + (row * 71 % 89) / 30 > 0.5
    return pd.DataFrame(
        {
            "income": income,
            "debt": debt.round(3),
            "age": 18 + row * 29 % 53,
            "sex": np.where(row * 7 % 11 < 5, "Female", "Male"),
            "old": (income / 100).round(2),
            "new": (0.5 + (income - 50) / 80 - (debt - 0.5) / 3).round(3),
            "paid": np.where(paid, "yes", "no"),
        }
    )


@contextmanager
def surroundings(folder: Path, release: str | None) -> Iterator[None]:
    """Work in this folder, beside loans.csv and with the cache that a release wrote, or else an empty one."""
    if release:
        shutil.unpack_archive(CACHES[release], folder / "cache")
    loans().to_csv(folder / "loans.csv", index=False)
    environment = {"DPFAIR_CACHE_DIR": str(folder / "cache"), "DPFAIR_DATA_DIR": "", "DPFAIR_READ_ONLY": ""}
    with chdir(folder), mock.patch.dict(os.environ, environment), warnings.catch_warnings(action="ignore"):
        yield


def run(command: str) -> str:
    """Run a command in this process and return its standard output."""
    output, errors = io.StringIO(), io.StringIO()
    with mock.patch("sys.argv", ["dpfair", *shlex.split(command)]), redirect_stdout(output), redirect_stderr(errors):
        try:
            main()
        except SystemExit as ending:
            if ending.code:
                raise RuntimeError(f"`dpfair {command}` failed: {errors.getvalue()}") from ending
    return output.getvalue()


def command_json(command: str) -> Any:
    return json.loads(run(f"{command} --json"))


def command_keys(command: str) -> list[str]:
    """The path to every value in a command's JSON, with all the items of a list under one name."""

    def paths(value: Any, path: str) -> Iterator[str]:
        if isinstance(value, dict):
            for key, item in value.items():
                yield from paths(item, f"{path}.{key}")
        elif isinstance(value, list):
            for item in value:
                yield from paths(item, f"{path}[]")
        else:
            yield path

    return sorted(set(paths(command_json(command), "")))


def flags(command: str) -> dict[str, dict[str, Any]]:
    """Every flag that a command's help offers, with its default and, as further keys, the values that it lists."""
    with mock.patch("typer.rich_utils.MAX_WIDTH", 1000):
        text = re.sub(r"\x1b\[[\d;]*m", "", run(f"{command} --help"))
    found = {}
    for names, words in re.findall(r"^│[ *]+((?:--?[a-z-]+ +)+)(.*)│$", text, re.MULTILINE):
        default, listed = re.search(r"\[default: (.*?)]", words), re.search(r"One of: (\S+(?: \| \S+)*)", words)
        choices = dict.fromkeys(listed[1].replace('"', "").split(" | "), True) if listed else {}
        for name in names.split():
            found[name] = {"default": default and default[1], **choices}
    return found


def exported_files(arguments: str) -> dict[str, list[str]]:
    """The names in an export that a program may read."""
    run(f"export {arguments} -o model")
    encoding = json.loads(Path("model", "encoding.json").read_bytes())
    return {
        "files": sorted(file.name for file in Path("model").iterdir()),
        "encoding": sorted(encoding),
        "columns": sorted({key for column in encoding["columns"] for key in column}),
        "decision": sorted(json.loads(Path("model", "decision.json").read_bytes())),
        "weights": sorted(load_file("model/model.safetensors")),
    }


def signatures() -> dict[str, dict[str, str]]:
    """Each public name's parameters: how each may be passed, and its default."""
    public = {name: getattr(dpfair, name) for name in dpfair.__all__}
    for owner in ("Result", "Comparison", "DPClassifier"):
        for name, member in inspect.getmembers(public[owner], lambda each: isinstance(each, FunctionType | property)):
            if not re.match("_|[gs]et_|score$", name):  # private, or scikit-learn's
                public[f"{owner}.{name}"] = member

    def described(position: int, parameter: inspect.Parameter) -> str:
        place = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else f"position {position}"
        return place if parameter.default is parameter.empty else f"{place} = {parameter.default!r}"

    def parameters(member: Any) -> dict[str, str]:
        if not inspect.isfunction(member) and member is not dpfair.DPClassifier:  # users construct no other class
            return {}
        return {each.name: described(at, each) for at, each in enumerate(inspect.signature(member).parameters.values())}

    return {name: parameters(member) for name, member in public.items()}


def constrained_result() -> dpfair.Result:
    return dpfair.train(OWN, constraint="parity", constrain_by="sex", tolerance=0.05, approve=0.6, **_NETWORK)


def api_tables(case: str) -> Any:
    """What the Python API gives for one case."""
    train, compare = dpfair.train, dpfair.compare
    match case:
        case "results" | "trained":
            adult = dpfair.load("adult")
            results = [train(adult, private=False), train(adult, epsilon=1), train(adult, noise=2, clip=1)]
            if case == "results":
                return [{"name": result.name, "receipt": result.receipt} for result in results]
            comparison = compare(*results, group_by="sex", threshold=0.4)
        case "unaware":
            results = [train("adult", private=private, with_protected=False, runs=10) for private in (False, True)]
            comparison = compare(*results, group_by="race", match_selection_rate=True, min_count=50)
        case "scored":
            columns: dict[str, Any] = {"sensitive": ["age"], "bands": {"age": [40]}, "scores": ["old", "new"]}
            comparison = compare(*dpfair.evaluate(loans(), target="paid", **columns))
        case "own results":
            result = train(OWN, evaluate_on="all", **_NETWORK)
            tables = {"scores": result.scores(), "incumbent": result.incumbent().scores(), "test": dpfair.split(OWN)[1]}
            samples = {name: _rows(table[::60]) for name, table in tables.items()}
            return {"name": result.name, "receipt": result.receipt, **samples}
        case "own":
            result = constrained_result()
            comparison = compare(result.incumbent(), result, approve=0.6, group_by="sex", reference="Women")
        case "remedy":
            trees = train("lsac", model="boosted-trees", private=False)
            comparison = compare(trees, train("lsac", preset="improved", constraint="parity"), group_by="sex")
        case "beside mine":
            mine = dpfair.from_scores("adult", dpfair.split("adult")[1]["age"] / 100, name="Mine", epsilon=2)
            comparison = compare(mine, train("adult", preset="improved"), group_by="sex", favourable="negative")
        case "decisions":
            results = dpfair.evaluate(loans(), sensitive="sex", scores=["old", "new"], labels={"sex": {"Male": "Men"}})
            return {"impact_ratios": _rows(compare(results, approve=0.3).impact_ratios())}
    methods = ("overall", "groups", "verdicts", "impact_ratios", "group_changes")
    tables = {name: getattr(comparison, name)() for name in methods}
    tables |= {"sd": comparison.overall(runs="sd"), "metric_frame": comparison.metric_frame(run=0).by_group}
    sentences = [_NUMBER.findall(sentence) for sentence in comparison.sentences()]
    return {**{name: _rows(table) for name, table in tables.items()}, "sentences": sentences}


def _rows(table: pd.DataFrame) -> Any:
    return json.loads(table.reset_index().to_json(orient="records"))


def _lines_of_numbers(markup: str) -> list[list[str]]:
    """The numbers in each paragraph and table row, so that the words and the layout are free to change."""
    markup = re.sub(r"<(svg|style)\b.*?</\1>", "", markup, flags=re.DOTALL)
    lines = (html.unescape(re.sub(r"<[^>]*>", " ", line)) for line in _END_OF_LINE.split(markup))
    undated = (line for line in lines if not re.search(r"\d{4}-\d\d-\d\d", line))
    return [numbers for line in undated if (numbers := _NUMBER.findall(line))]


def report_numbers(arguments: str) -> list[list[str]]:
    run(f"report {arguments} -o report.html")
    return _lines_of_numbers(Path("report.html").read_text("utf-8"))


def open_page(address: str) -> AppTest:
    (lsac,) = (SHIPPED / "lsac").iterdir()
    page, _, query = address.format(lsac=lsac.name)[1:].partition("?")
    app = AppTest.from_file(CHECKOUT / "app.py", default_timeout=120)
    app.session_state["open folds"] = defaultdict(lambda: True)  # or their charts would not be drawn
    if page:
        app.switch_page(f"pages/{page}.py")
    app.query_params.update(parse_qsl(query))
    app.run()
    if problems := [element.value for element in (*app.exception, *app.error)]:
        raise RuntimeError(f"{address} failed: {problems}")
    return app


def press(app: AppTest, label: str, position: int = 0) -> None:
    """Press a button whose label starts so, and wait for the job that it starts to be done."""
    [button for button in app.button if button.label.startswith(label)][position].click().run()
    deadline = time.monotonic() + 300
    while job_state()["status"] == "running" and time.monotonic() < deadline:
        time.sleep(0.1)
    if job_state()["status"] != "done":
        raise RuntimeError(f"{label} failed: {job_state()}")


def job_state() -> Any:
    return json.loads(Path("cache", "job", "state.json").read_bytes())


def page_contents(address: str) -> dict[str, Any]:
    """What an address shows: its numbers, the values and groups in its charts, and what stays in the address."""
    app = open_page(address)
    main = app.main
    texts = [element.value for element in (*main.title, *main.caption, *main.markdown, *main.warning)]
    texts += [f"{note.value} {note.help}" for note in main.caption]
    texts += [f"{card.value} {card.delta}" for card in main.metric]
    markup = [f"<p>{html.escape(text)}</p>" for text in texts] + [element.proto.body for element in main.get("html")]
    tables = [
        pa.ipc.open_stream(dataset.data.data).read_pandas()
        for chart in main.get("vega_lite_chart")
        for dataset in chart.proto.datasets
    ]
    plotted = np.concatenate([[], *(table.select_dtypes(float).to_numpy().ravel() for table in tables)])
    return {
        "address": {name: "".join(values) for name, values in app.query_params.items()},
        "numbers": _lines_of_numbers("".join(markup)),
        "plotted": np.unique(plotted[np.isfinite(plotted)]).tolist(),
        "groups": list(dict.fromkeys(group for table in tables for group in table.get("group", []))),
        "charts": [_named_rows(table) for table in tables],
    }


def _named_rows(table: pd.DataFrame) -> list[tuple[str, dict[str, float]]]:
    """Each row's name, such as "Private model|Female|fnr", and its values. The points of a curve share a name."""
    if "four_fifths" in table:
        table = table.assign(metric="impact_ratio")
    return [
        ("|".join(str(row[key]) for key in _NAMES if key in row), values)
        for row in _rows(table)
        if (values := {key: row[key] for key in _VALUES if isinstance(row.get(key), float)})
    ]


def shipped_keys(folder: str) -> list[str]:
    """The file names of shipped results, which are their keys."""
    return sorted(file.stem for file in (SHIPPED / folder).iterdir())


def _page_sample(address: str) -> dict[str, Any]:
    """Keep a few rows of each chart, which can have thousands. A checksum picks them: a stride could miss an arm."""
    contents = page_contents(address)
    charts = [] if _INVALID in address else [rows for rows in contents["charts"] if rows]
    shuffled = [sorted(rows, key=lambda row: zlib.crc32(repr(row).encode())) for rows in charts]
    sample = [row for rows in shuffled for row in rows[: max(4, 24 // len(charts))]]
    return {"address": contents["address"], "groups": contents["groups"], "rows": sample}


def _api_sample(case: str) -> Any:
    return {name: table for name, table in api_tables(case).items() if name != "sentences"}


def without_sentences(value: Any, key: str = "") -> Any:
    """Keep only the fact that JSON has a sentence in a place, since words may change."""
    if isinstance(value, dict):
        return {name: without_sentences(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [without_sentences(item, key) for item in value]
    return "..." if value and key in ("leaves_out", "withheld", "source") else value


def _each(observe: Callable[[str], Any], cases: tuple[str, ...]) -> dict[str, Any]:
    observed = {}
    for case in cases:
        with tempfile.TemporaryDirectory() as folder, surroundings(Path(folder), LATEST):
            observed[case] = without_sentences(observe(case))
    return observed


def record() -> dict[str, dict[str, Any]]:
    folders = [folder.relative_to(SHIPPED).as_posix() for folder in sorted(SHIPPED.glob("*/*/*/"))]
    return {
        "commands": _each(command_json, COMMANDS),
        "command keys": _each(command_keys, VARYING_COMMANDS),
        "flags": _each(flags, (*_COMMAND_NAMES, *_COMMAND_NAMES_WITH_GROUP)),
        "exports": _each(exported_files, EXPORTS),
        "signatures": signatures(),
        "api": _each(_api_sample, API_CASES),
        "addresses": _each(_page_sample, ADDRESSES),
        "shipped keys": {folder: shipped_keys(folder) for folder in folders},
    }


def _compact(value: Any) -> str:
    rounded = json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.6g}"))
    return json.dumps(rounded, separators=(",", ":"))


if __name__ == "__main__":
    file = FIXTURES / f"release-{LATEST}.json"
    if file.exists():
        raise SystemExit(f"{file} exists, and a release's record is never rewritten.")
    parts = []
    for part, cases in record().items():  # one line a case, so that the file can be searched
        lines = ",\n".join(f"  {json.dumps(name)}: {_compact(value)}" for name, value in cases.items())
        parts.append(f" {json.dumps(part)}: {{\n{lines}\n }}")
    file.write_text("{\n" + ",\n".join(parts) + "\n}\n")
