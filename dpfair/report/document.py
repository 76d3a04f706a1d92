"""The report: one self-contained HTML file, with the screen's numbers and no row-level data."""

import shlex
import tempfile
from dataclasses import asdict
from datetime import date
from importlib import metadata
from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from dpfair import __version__
from dpfair.charts import groups
from dpfair.charts.panels import joined, rendered
from dpfair.metrics.definitions import GAP_METRICS, HEADLINE_METRICS, METRICS_AND_GAPS, SUMMARY_METRICS
from dpfair.privacy import receipt, risk
from dpfair.report import TEMPLATES, notes, tables
from dpfair.store import files
from dpfair.study.answer import Answer
from dpfair.study.comparison import Comparison

_LIMITS = (
    "A narrower gap does not make a model fair, and “no clear difference” does not show that there is none.",
    "The figures hold for people like those in the measured rows, and take the recorded outcomes as true.",
)
_FLAGS = {"target_epsilon": "epsilon", "noise_multiplier": "noise", "clip_norm": "clip"}


def html(comparison: Comparison) -> str:
    """Every arm of the comparison against its first."""
    info, names = comparison.info, list(comparison.measured)
    private = {arm.name: arm.receipt for arm in comparison.arms if arm.receipt}
    group_panels = groups.by_group(comparison.groups(HEADLINE_METRICS), names)
    box_panels = groups.boxes(comparison.runs(SUMMARY_METRICS), names)
    environment = Environment(loader=FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True)
    return environment.get_template("report.html").render(
        title=info.about.title,
        rows=notes.rows(info),
        arms=comparison.describe(),
        warnings=comparison.warnings(),
        answers=[Answer(comparison, name) for name in names[1:]] if comparison.arms[0].scores else [],
        group_chart=rendered(joined(group_panels, 135), "svg").decode(),
        box_chart=rendered(joined(box_panels, 190, columns=3), "svg").decode() if info.train_rows else None,
        arm_table=tables.arm_table(comparison),
        group_tables={name: tables.group_table(comparison, name) for name in names},
        gap_tables={name: tables.gap_table(comparison, name) for name in names},
        receipts={name: {"lines": receipt.lines(r), "risks": risk.in_a_hundred(r)} for name, r in private.items()},
        limits=[*_LIMITS, *info.about.caveats, *(receipt.LEFT_OUT.values() if private else ())],
        notes={"verdicts": notes.VERDICTS, "marks": notes.MARKS, "small": notes.small_groups(comparison)},
        terms={METRICS_AND_GAPS[key].label: METRICS_AND_GAPS[key].meaning for key in (*HEADLINE_METRICS, *GAP_METRICS)},
        command=remake_command(comparison),
        tall=len(comparison.grouping.names) > 24,
        provenance=_provenance(comparison),
    )


def write(comparison: Comparison, file: Path) -> None:
    """A full disk leaves an earlier report as it was, and never half of one."""
    content = html(comparison).encode()
    with files.explain_write_errors(file, in_cache=False):
        if file.exists() and not file.is_file():  # such as /dev/stdout
            file.write_bytes(content)
            return
        with tempfile.TemporaryDirectory(dir=file.resolve().parent, prefix=".report-") as scratch:
            (whole := Path(scratch, file.name)).write_bytes(content)
            whole.replace(file.resolve())


def _provenance(comparison: Comparison) -> dict[str, str]:
    info = comparison.info
    seeds = [f"{arm.name}: 0 to {arm.runs - 1}" for arm in comparison.arms if arm.setting]
    libraries = [f"{name} {metadata.version(name)}" for name in ("torch", "opacus", "numpy")]
    return {
        "Data": f"{info.about.source}. {info.about.licence}.",
        "Fingerprint": f"{info.fingerprint} (test rows {info.test_digest})",
        "Seeds": "; ".join([*seeds, "the split and the bootstrap are fixed"]),
        "Written": f"{date.today().isoformat()}, by dpfair {__version__} with {', '.join(libraries)}",
    }


def remake_command(comparison: Comparison) -> str:
    last, view = comparison.arms[-1], comparison.view
    options: dict[str, object] = {}
    if setting := last.setting:
        options = asdict(setting.privacy) if setting.privacy else {"no_privacy": True}
        options |= {**asdict(setting.network), "without_protected": not setting.with_protected}
        options |= {"engine": setting.engine, "runs": last.runs}
    words = ["dpfair", "report", comparison.info.about.name]
    for name, value in {**options, **asdict(view)}.items():
        if value is not None and value is not False:
            flag = "--" + _FLAGS.get(name, name).replace("_", "-")
            words += [flag] if value is True else [flag, str(value)]
    return shlex.join([*words, "-o", "report.html"])
