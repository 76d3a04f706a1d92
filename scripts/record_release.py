"""Record what a release shows to programs and readers, for tests/test_released.py to hold later versions to.

Run it with the release's checkout first on the import path, and give the release's name:

    PYTHONPATH=/path/to/checkout python scripts/record_release.py 6b55ba8

It uses dpfair only as its manual describes, so the same functions observe the release and today's code.
"""

import html
import inspect
import io
import json
import os
import re
import shlex
import shutil
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.parse import parse_qsl

import numpy as np
import pandas as pd
import pyarrow as pa
from streamlit.testing.v1 import AppTest

import dpfair
from dpfair.cli.main import main

CHECKOUT = Path(dpfair.__file__).parents[1]
FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures"
OWN_DATASET = "dataframe-4ef52b43"
"""The dataset in tests/fixtures/cache-1.zip."""

_FILE = "loans.csv --target paid --sensitive sex"
COMMANDS = (
    "train adult",
    "train adult --no-privacy",
    "train adult --without-protected --runs 10 --group-by sex",
    "train lsac --epsilon 1 --clip 0.1 --threshold 0.8 --min-count 50",
    "train lsac --noise 2 --clip 10 --match-selection-rate --group-by race",
    "train lsac --threshold 1 --group-by sex",
    "train acs-income --clipping per-group --runs 3 --group-by sex",
    "train acs-employment --clipping global-adapt --group-by sex",
    "study lsac --group-by race",
    "study acs-income --match-selection-rate --without-protected --group-by sex",
    f"study {OWN_DATASET} --search quick --min-count 5",
    f"evaluate {_FILE} --sensitive age --bands age=30,50 --score old --score new",
    f"evaluate {_FILE} --positive no --score debt --threshold 0.25 --header --decimal . --day-first",
    "report adult --epsilon 2 --group-by sex -o report.html",
    "budget --sample-rate 0.01 --steps 1000 --epsilon 3",
    "budget --sample-rate 0.04 --steps 500 --noise 1.5 --delta 1e-6",
    f"audit {OWN_DATASET}",
    "data list",
)
"""Commands that show stored results or count rows, so every value must stay as it was."""

VARYING_COMMANDS = (
    f"train {_FILE} --drop old --drop new --type age=category --noise 1 --runs 1 --epochs 2",
    "cache list",
)
"""Commands whose values depend on the processor or on what has shipped since, so only their keys must stay."""

BENCH_COMMAND = "bench --repeats 1"

REPORTS = (
    "adult",
    "lsac --noise 2 --clip 0.1 --group-by race --match-selection-rate",
    "acs-employment --no-privacy --group-by sex",
    f"{_FILE} --score old --score new",
)

ADDRESSES = (
    "/",
    "/?data=lsac&epsilon=1&clip=0.1&arms=baseline_dp,tuned_dp",
    "/?data=lsac&privacy=noise&noise=2&threshold=0.8&match=1&group_by=race&min_count=50",
    "/?data=acs-income&privacy=none&group_by=sex",
    "/?data=acs-employment&protected=0&group_by=sex&present=1",
    "/?data=acs-employment&clipping=automatic&runs=7&group_by=sex",
    "/?hidden_blocks=7&width=24&activation=tanh&dropout=0.35&optimizer=sgd&learning_rate=0.02&batch_size=300&epochs=13"
    "&privacy=none",
    f"/?data={OWN_DATASET}&min_count=5",
    "/Groups?data=lsac&metric=precision&sort=value",
    "/Groups?data=lsac&metric=fnr&change=1&sort=n",
    "/Trade-offs?data=lsac&tradeoff=Against ε&group_metric=accuracy&group_by=sex",
    "/Trade-offs?data=lsac&tradeoff=Noise × clip&figure=equalized_odds_gap",
    "/Trade-offs?data=lsac&tradeoff=Best choices&gap=equalized_odds_gap&min_auc=0.79&max_gap=0.75",
    "/Trade-offs?data=lsac&tradeoff=Threshold and curves&curve=calibration&group_by=sex",
    "/Trade-offs?data=acs-employment&tradeoff=Remedies&equalise=demographic_parity&group_by=sex",
    "/Privacy?data=lsac&privacy=noise&noise=4&delta=0.00002",
    f"/Privacy?data={OWN_DATASET}",
    "/Study?data=lsac&study=Three arms",
    "/Study?study=All datasets",
    "/Study?data=lsac&study=Search&gap=auc_gap&all_trials=1",
    "/Study?study=Two notions of fairness",
    "/Data?data=lsac&data_tab=Datasets&rows={lsac}",
)

_COMMAND_NAMES = ("", "train", "study", "evaluate", "report", "budget", "audit", "export", "bench")
_COMMAND_NAMES_WITH_GROUP = ("data list", "data fetch", "data delete", "cache list", "cache clear")
_NUMBER = re.compile(r"(?<![\w.#])[+−]?\d+(?:,\d{3})*(?:\.\d+)?(?:e-\d+)?")
_END_OF_LINE = re.compile(r"</(?:tr|p|dd|li|div|h\d)>")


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
def surroundings(folder: Path) -> Iterator[None]:
    """Work in this folder, beside loans.csv and with a cache that format 1 wrote."""
    shutil.unpack_archive(FIXTURES / "cache-1.zip", folder / "cache")
    loans().to_csv(folder / "loans.csv", index=False)
    environment = {"DPFAIR_CACHE_DIR": str(folder / "cache"), "DPFAIR_DATA_DIR": "", "DPFAIR_READ_ONLY": ""}
    with chdir(folder), mock.patch.dict(os.environ, environment), warnings.catch_warnings(action="ignore"):
        yield


def _run(command: str) -> str:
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
    return json.loads(_run(f"{command} --json"))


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


def flags() -> dict[str, list[str]]:
    """Every flag that each command's help offers."""
    with mock.patch("typer.rich_utils.MAX_WIDTH", 250):
        helps = {name: _run(f"{name} --help") for name in (*_COMMAND_NAMES, *_COMMAND_NAMES_WITH_GROUP)}
    return {name: sorted(set(re.findall(r"(?<= )--?[a-z][a-z-]*", text))) for name, text in helps.items()}


def exported_files() -> dict[str, list[str]]:
    _run(f"export {OWN_DATASET} --noise 1 -o model")
    encoding = json.loads(Path("model", "encoding.json").read_bytes())
    return {
        "files": sorted(file.name for file in Path("model").iterdir()),
        "encoding": sorted(encoding),
        "columns": sorted({key for column in encoding["columns"] for key in column}),
    }


def signatures() -> dict[str, dict[str, str]]:
    """Each public callable's parameters: how each may be passed, and its default."""
    callables: dict[str, Callable] = {
        name: getattr(dpfair, name) for name in ("load", "train", "evaluate", "compare", "DPClassifier")
    }
    for name in ("overall", "groups", "verdicts", "sentences", "chart", "metric_frame", "report"):
        callables[f"Comparison.{name}"] = getattr(dpfair.Comparison, name)

    def described(position: int, parameter: inspect.Parameter) -> str:
        place = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else f"position {position}"
        return place if parameter.default is parameter.empty else f"{place} = {parameter.default!r}"

    return {
        name: {
            parameter.name: described(position, parameter)
            for position, parameter in enumerate(inspect.signature(function).parameters.values())
        }
        for name, function in callables.items()
    }


def api_tables() -> dict[str, Any]:
    adult = dpfair.load("adult")
    trained = [dpfair.train(adult, private=False), dpfair.train(adult, epsilon=1), dpfair.train(adult, noise=2, clip=1)]
    unaware = [dpfair.train(adult, private=private, with_protected=False, runs=10) for private in (False, True)]
    scored = dpfair.evaluate(loans(), target="paid", sensitive=["age"], bands={"age": [40]}, scores=["old", "new"])
    comparisons = {
        "trained": dpfair.compare(*trained, group_by="sex", threshold=0.4),
        "unaware": dpfair.compare(*unaware, group_by="race", match_selection_rate=True, min_count=50),
        "scored": dpfair.compare(*scored),
    }
    tables: dict[str, Any] = {"results": [{"name": result.name, "receipt": result.receipt} for result in trained]}
    for name, comparison in comparisons.items():
        frames = {
            "overall": comparison.overall(),
            "groups": comparison.groups(),
            "verdicts": comparison.verdicts(),
            "metric_frame": comparison.metric_frame(run=0).by_group,
        }
        tables[name] = {key: json.loads(frame.reset_index().to_json(orient="records")) for key, frame in frames.items()}
        tables[name]["sentences"] = [_NUMBER.findall(sentence) for sentence in comparison.sentences()]
    return tables


def _lines_of_numbers(markup: str) -> list[list[str]]:
    """The numbers in each paragraph and table row, so that the words and the layout are free to change."""
    markup = re.sub(r"<(svg|style)\b.*?</\1>", "", markup, flags=re.DOTALL)
    lines = (html.unescape(re.sub(r"<[^>]*>", " ", line)) for line in _END_OF_LINE.split(markup))
    undated = (line for line in lines if not re.search(r"\d{4}-\d\d-\d\d", line))
    return [numbers for line in undated if (numbers := _NUMBER.findall(line))]


def report_numbers(arguments: str) -> list[list[str]]:
    _run(f"report {arguments} -o report.html")
    return _lines_of_numbers(Path("report.html").read_text("utf-8"))


def page_contents(address: str) -> dict[str, Any]:
    """What an address shows: its numbers, the values and groups in its charts, and what stays in the address."""
    (lsac,) = (CHECKOUT / "cache" / "reference" / "results" / "lsac").iterdir()
    page, _, query = address.format(lsac=lsac.name)[1:].partition("?")
    app = AppTest.from_file(CHECKOUT / "app.py", default_timeout=120)
    app.session_state["open folds"] = defaultdict(lambda: True)  # or their charts would not be drawn
    if page:
        app.switch_page(f"pages/{page}.py")
    app.query_params.update(parse_qsl(query))
    app.run()
    if problems := [element.value for element in (*app.exception, *app.error)]:
        raise RuntimeError(f"{address} failed: {problems}")

    main = app.main
    texts = [element.value for element in (*main.title, *main.caption, *main.markdown, *main.warning)]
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
    }


def shipped_keys() -> dict[str, list[str]]:
    """The file names of the shipped runs and remedies, which are their keys, by folder."""
    results = CHECKOUT / "cache" / "reference" / "results"
    return {
        folder.relative_to(results).as_posix(): sorted(file.stem for file in folder.iterdir())
        for folder in sorted(results.glob("*/*/*/"))
    }


def _fresh(observe: Callable[..., Any], *arguments: str) -> Any:
    with tempfile.TemporaryDirectory() as folder, surroundings(Path(folder)):
        return observe(*arguments)


def _sampled(contents: dict[str, Any]) -> dict[str, Any]:
    """Keep a few dozen of a page's plotted values, which can run to thousands."""
    plotted = contents["plotted"]
    return {**contents, "plotted": plotted[:: len(plotted) // 40 + 1]}


def record() -> dict[str, dict[str, Any]]:
    return {
        "commands": {command: _fresh(command_json, command) for command in COMMANDS},
        "command keys": {command: _fresh(command_keys, command) for command in (*VARYING_COMMANDS, BENCH_COMMAND)},
        "flags": _fresh(flags),
        "export": _fresh(exported_files),
        "signatures": signatures(),
        "api": _fresh(api_tables),
        "reports": {arguments: _fresh(report_numbers, arguments) for arguments in REPORTS},
        "addresses": {address: _sampled(_fresh(page_contents, address)) for address in ADDRESSES},
        "shipped keys": shipped_keys(),
    }


if __name__ == "__main__":
    file = FIXTURES / f"release-{sys.argv[1]}.json"
    if file.exists():
        raise SystemExit(f"{file} exists, and a release's record is never rewritten.")
    parts = []
    for part, cases in record().items():  # one line a case, so that the file can be searched
        lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in cases.items())
        parts.append(f" {json.dumps(part)}: {{\n{lines}\n }}")
    file.write_text("{\n" + ",\n".join(parts) + "\n}\n")
