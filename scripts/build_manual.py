"""Remake the manual's printed output, generated tables and pictures: build_manual.py BANK_FILE [text] [pictures].

A ``text`` block that follows an example holds what that example printed: all of it or, after a comment such as
``<!-- printed: PATTERN -->``, the lines that match. BANK_FILE is UCI's bank-additional.csv.
"""

import inspect
import io
import json
import os
import re
import shlex
import shutil
import sys
import tempfile
import textwrap
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from itertools import product
from pathlib import Path
from typing import Any
from unittest import mock

import altair as alt
import pandas as pd
from PIL import Image
from playwright.sync_api import Browser, sync_playwright
from processes import dashboard
from typer.main import get_command

import dpfair
from dpfair.charts.palette import BLUE, GREY, ORANGE
from dpfair.cli import main as cli
from dpfair.data.catalog import CATALOG
from dpfair.views import checks

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PICTURES = ROOT / "docs" / "pictures"

EXAMPLE = re.compile(
    r"(?:`(?P<file>\S+)`:\n\n)?```(?P<language>sh|python|csv)\n(?P<code>.*?)```\n"
    r"(?:\n(?:<!-- printed: (?P<pattern>[^\n]*) -->\n)?```text\n(?P<printed>.*?)```)?",
    re.DOTALL,
)
CHART, EVERY_ROW = "[data-testid=stVegaLiteChart]", "evaluate_on=all"
SCREENS = {
    "overview": (f"/?data=lsac&preset=improved&epsilon=1&{EVERY_ROW}", None),
    "buys": ("/Privacy?data=acs-income", CHART),
    "cost": (f"/?data=adult&preset=improved&present=1&step=cost&{EVERY_ROW}", ".st-key-step"),
    "rates": (f"/?data=adult&preset=improved&group_by=sex&{EVERY_ROW}", ".st-key-section-4"),
    "gaps": (f"/?data=acs-employment&preset=improved&group_by=sex&{EVERY_ROW}", f".st-key-section-9 {CHART}"),
    "trade-offs": (f"/Trade-offs?data=lsac&{EVERY_ROW}", None),
    "talk": (f"/?data=lsac&match=1&present=1&step=who-pays&{EVERY_ROW}", None),
    "scorecard": ("/?data=adult&preset=scorecard&epsilon=0.5", ".st-key-section-7"),
    "retrain": ("/?data=adult", "[role=dialog]"),
    "privacy": ("/Privacy?data=adult&preset=improved&epsilon=1", None),
}
"""Each screenshot's address, and the part of the window that it shows."""
REPORTS = {"report": ("offer.html", "section"), "audit": ("berkeley.html", "figure")}


def run(arguments: Sequence[str], status: int = 0) -> str:
    """Run a command that must exit with this status, and return all that it printed."""
    with (
        mock.patch("sys.argv", ["dpfair", *arguments]),
        redirect_stdout(io.StringIO()) as printed,
        redirect_stderr(printed),
    ):
        try:
            cli.main()
        except SystemExit as ending:
            if (ending.code or 0) != status:
                raise RuntimeError(f"{arguments} failed: {printed.getvalue()}") from ending
    return printed.getvalue()


def commands(code: str) -> list[list[str]]:
    """Return the subcommands that need no other computer. Without a subcommand, dpfair would serve for ever."""
    lines = [shlex.split(line, comments=True) for line in code.splitlines()]
    return [words[1:] for words in lines if re.match(r"dpfair [a-z](?!.*--scheduler)", " ".join(words))]


def with_outputs(page: str) -> str:
    """Run a page's examples in the current folder, and return the page with what they printed."""
    shutil.copytree(ROOT / "docs", "docs", dirs_exist_ok=True)
    names: dict[str, Any] = {}

    def ran(example: re.Match[str]) -> str:
        printed = io.StringIO()
        if example["language"] == "csv":
            Path(example["file"]).write_text(example["code"], "utf-8")
        elif example["language"] == "sh":
            for line in example["code"].splitlines():
                status = re.search(r"# exits with (\d)", line)
                printed.writelines(run(words, int(status[1]) if status else 0) for words in commands(line))
        else:
            with redirect_stdout(printed), warnings.catch_warnings(action="ignore"):
                exec(example["code"], names)
        if example["printed"] is None:
            return example[0]
        lines = [line for line in printed.getvalue().splitlines() if re.search(example["pattern"] or "", line)]
        if not lines:
            raise RuntimeError(f"{example['code']} printed nothing for the manual: {printed.getvalue()}")
        shown = "".join(f"{textwrap.fill(line, 110)}\n" for line in lines)
        return f"{example[0][: example.start('printed') - example.start()]}{shown}```"

    return EXAMPLE.sub(ran, page)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cell.replace('|', '&#124;') for cell in line)} |\n" for line in lines)


def paragraphs(documented: object) -> list[str]:
    return [" ".join(each.split()) for each in (inspect.getdoc(documented) or "").split("\n\n")]


def command_table() -> str:
    return table(["Command", "Does"], ([f"`{name}`", words] for name, (_, words) in cli._COMMANDS.items()))


def option_table() -> str:
    """List, under the headings that ``--help`` gives them, the options that the commands on a dataset share."""
    application: Any = get_command(cli._application(["train"]))
    groups: dict[str, list[list[str]]] = {}
    for option in application.commands["train"].params:
        if option.param_type_name == "option":
            default = "" if option.default in (None, False) else f" Default: {option.default}."
            words = option.help.replace(" | ", ", ") + "." * (not option.help.endswith(".")) + default
            flags = ", ".join(f"`{flag}`" for flag in (*option.opts, *option.secondary_opts))
            groups.setdefault(option.rich_help_panel or "Others", []).append([flags, words])
    return "\n".join(table([heading, ""], rows) for heading, rows in groups.items())


def api_table() -> str:
    public = {name: getattr(dpfair, name) for name in dpfair.__all__ if inspect.isfunction(getattr(dpfair, name))}
    for holder in (dpfair.Result, dpfair.Comparison):
        methods = {name: each for name, each in vars(holder).items() if inspect.isfunction(each) and name[0] != "_"}
        public |= {f"{holder.__name__}.{name}": each for name, each in methods.items()}
    return table(["Name", "Does"], ([f"`{name}`", paragraphs(each)[0]] for name, each in public.items()))


def check_table() -> str:
    rows = [[f"`{check.code}`", check.severity, *paragraphs(check.find)] for check in checks.CHECKS]
    rows += [[f"`{code}`", checks.Severity.WARNING, *paragraphs(find)] for code, find in checks.OF_A_PAIR.items()]
    return table(["Code", "Severity", "Given when", "What to do"], rows)


TABLES = {"commands": command_table, "options": option_table, "api": api_table, "checks": check_table}


def with_tables(page: str) -> str:
    generated = r"(?s)(<!-- generated: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(generated, lambda found: f"{found[1]}\n{TABLES[found[2]]()}\n{found[3]}", page)


def auc(name: str, preset: str, epsilon: float | None) -> float:
    setting: dict[str, Any] = {"epsilon": epsilon} if epsilon else {"private": False}
    setting |= {"model": "boosted-trees"} if preset == "trees" else {"preset": preset}
    runs = 10 if preset == "study" and epsilon != 1 else 5
    return float(dpfair.compare(dpfair.train(name, runs=runs, evaluate_on="all", **setting)).overall()["auc"].iloc[0])


def attack(name: str, preset: str, epsilon: float | None) -> float:
    flags = ["--preset", preset.replace("trees", "study"), "--epsilon", str(epsilon or 5), "--json"]
    printed = run(["attack", name, *flags])
    arms = json.loads(printed[printed.index("{") :])["arms"]
    return float(arms["boosted_trees" if preset == "trees" else "private" if epsilon else "baseline"]["auc"])


def draw_results(measure: Callable[[str, str, float | None], float], title: str) -> None:
    """Draw a measure of each kind of model, in a panel for each dataset."""
    models: dict[str, Any] = {"Boosted trees": ("trees", None, GREY)}
    for preset, epsilon in product(("improved", "study"), (None, 5, 1)):
        label = f"{preset.capitalize()} network, {f'ε {epsilon}' if epsilon else 'no privacy'}"
        models[label] = preset, epsilon, ORANGE if epsilon else BLUE
    rows = [
        {"data": entry.about.title, "model": model, "value": measure(name, preset, epsilon), "colour": colour}
        for name, entry in CATALOG.items()
        for model, (preset, epsilon, colour) in models.items()
    ]
    titles = [entry.about.title for entry in CATALOG.values()]
    base = alt.Chart(width=170).encode(
        x=alt.X("value", scale=alt.Scale(zero=False, padding=36), title=None, axis=alt.Axis(format=".2f", tickCount=3)),
        y=alt.Y("model", sort=None, title=None),
    )
    marks = base.mark_circle(size=70, opacity=1, aria=False).encode(color=alt.Color("colour", scale=None))
    labels = base.mark_text(align="left", dx=7, aria=False).encode(text=alt.Text("value", format=".3f"))
    chart = alt.layer(marks, labels, data=pd.DataFrame(rows)).facet(alt.Facet("data", sort=titles, title=title))
    chart.save(PICTURES / f"{measure.__name__}.svg")


def photograph(browser: Browser, name: str, address: str, part: str | None) -> None:
    is_report = address.startswith("file")
    page = browser.new_page(viewport={"width": 820 if is_report else 1280, "height": 720})
    page.set_default_timeout(120_000)
    if not is_report:
        page.context.add_cookies([{"name": "dpfair_welcomed", "value": "1", "url": address.rpartition("/")[0]}])
    page.goto(address)
    if not is_report:
        page.wait_for_selector(f"{CHART} .role-mark path")
        if name == "retrain":
            page.get_by_role("button", name="Retrain").click()
            page.get_by_text("Time on this computer").wait_for()
        page.wait_for_selector("[data-test-script-state=notRunning]")
        page.wait_for_timeout(2000)
    image = Image.open(io.BytesIO((page.locator(part).first if part else page).screenshot())).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=200).save(PICTURES / f"{name}.png", optimize=True)
    page.context.close()


def main(bank_file: Path, parts: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["DPFAIR_CACHE_DIR"] = f"{scratch}/cache"
        for file in PAGES if "text" in parts else ():
            (folder := Path(file.name)).mkdir()
            shutil.copy(bank_file, folder / "bank-additional.csv")
            with chdir(folder):
                file.write_text(with_tables(with_outputs(file.read_text("utf-8"))), "utf-8")
        if "pictures" not in parts:
            return
        os.environ["DPFAIR_CACHE_DIR"] = f"{scratch}/empty"
        with warnings.catch_warnings(action="ignore"):
            draw_results(auc, "AUC on every row: higher is better")
            draw_results(attack, "The attack's AUC: 0.5 is blind guessing")
        with sync_playwright() as playwright, dashboard() as server:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            for name, (address, part) in SCREENS.items():
                photograph(browser, name, server.url + address, part)
            for name, (report, part) in REPORTS.items():
                with suppress(StopIteration):  # the examples write the reports
                    photograph(browser, name, next(Path(scratch).glob(f"*/{report}")).as_uri(), part)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] or ["text", "pictures"])
