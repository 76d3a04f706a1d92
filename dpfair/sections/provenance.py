"""Where a report's numbers come from, and the command that makes the report again."""

from collections.abc import Mapping
from datetime import date
from importlib import metadata
from typing import Any

from dpfair.models.options import SETTING_OPTIONS, option_values
from dpfair.sections.blocks import Block, Command, Heading, Note, Pairs
from dpfair.settings.option import Option, options_of
from dpfair.settings.training import RUNS
from dpfair.settings.view import View
from dpfair.study.arm import Arm
from dpfair.study.comparison import Comparison
from dpfair.version import __version__


def provenance(comparison: Comparison, selected: Arm) -> list[Block]:
    """Return the section. Its command names the ``selected`` arm's setting, since it can name only one."""
    info = comparison.info
    seeds = [f"{arm.name}: 0 to {arm.runs - 1}" for arm in comparison.arms if arm.setting]
    libraries = [f"{name} {metadata.version(name)}" for name in ("torch", "opacus", "numpy")]
    facts = {
        "Data": f"{info.about.source}. {info.about.licence}.",
        "Fingerprint": f"{info.fingerprint} (test rows {info.test_digest})",
        "Seeds": "; ".join([*seeds, "the split and the bootstrap are fixed"]),
        "Written": f"{date.today().isoformat()}, by dpfair {__version__} with {', '.join(libraries)}",
    }
    purpose = "To make this report again:"
    if selected.setting and len(comparison.arms) > 2:
        purpose = f"To make this report again, for {comparison.baseline.name} and {selected.name} only:"
    return [Heading("Provenance"), Pairs(facts), Note(purpose), _report_command(comparison, selected)]


def _report_command(comparison: Comparison, arm: Arm) -> Command:
    words = ["dpfair", "report", comparison.info.about.name]
    if arm.setting:
        words += _flags(SETTING_OPTIONS, option_values(arm.setting))
        words += [RUNS.flag, str(arm.runs)]
    words += _flags(options_of(View), vars(comparison.view))
    return Command([*words, "-o", "report.html"])


def _flags(options: Mapping[str, Option], values: Mapping[str, Any]) -> list[str]:
    """Return the flags that give these options these values."""
    words = []
    for name, value in values.items():
        option = options[name]
        if option.type is bool:
            words += option.switch_for(value)
        elif value is not None:
            words += [option.flag, str(value)]
    return words
