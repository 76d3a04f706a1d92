"""Where a report's numbers come from, and the command that makes the report again."""

import hashlib
from collections.abc import Collection, Mapping
from datetime import date
from importlib import metadata
from typing import Any

from dpfair.models.options import SETTING_OPTIONS, option_values
from dpfair.sections.blocks import Block, Command, Heading, Note, Pairs
from dpfair.settings.measuring import BASELINE, EVALUATE_ON
from dpfair.settings.option import Option, options_of
from dpfair.settings.training import RUNS
from dpfair.settings.view import EXTRA_ARMS, View
from dpfair.study.arm_settings import Role
from dpfair.study.comparison import Comparison
from dpfair.study.main_comparison import MainComparison
from dpfair.version import __version__


def provenance(comparison: Comparison, command: Command | None) -> list[Block]:
    info = comparison.info
    seeds = [f"{arm.name}: 0 to {arm.runs - 1}" for arm in comparison.arms if arm.setting]
    libraries = [f"{name} {metadata.version(name)}" for name in ("torch", "opacus", "numpy")]
    facts = {
        "Data": f"{info.about.source}. {info.about.licence}.",
        "Fingerprint": f"{info.fingerprint} (test rows {info.test_digest})",
        "Seeds": "; ".join([*seeds, "the split and the bootstrap are fixed"]),
        "Written": f"{date.today().isoformat()}, by dpfair {__version__} with {', '.join(libraries)}",
    }
    for arm in comparison.arms:
        if arm.column and arm.scores:  # they are no part of the fingerprint
            digest = hashlib.sha256((arm.favoured or arm.scores).values.tobytes()).hexdigest()[:16]
            facts[arm.name] = f"The column “{arm.column}”, whose measured scores have the hash {digest}"
    if not command:
        return [Heading("Provenance"), Pairs(facts), Note("These results were put side by side in Python.")]
    return [Heading("Provenance"), Pairs(facts), Note("To make this report again:"), command]


def report_command(main: MainComparison, extra_arms: Collection[str]) -> Command:
    """Return the command for the report on a setting with these extra arms."""
    comparison, arm = main.all_arms, main.selected_arm
    words = ["dpfair", "report", comparison.info.about.name]
    if arm.setting:
        words += _flags(SETTING_OPTIONS, option_values(arm.setting))
        words += [RUNS.flag, str(arm.runs)]
    if comparison.info.is_out_of_fold:
        words += [EVALUATE_ON.flag, comparison.info.evaluate_on]
    if comparison.baseline.role not in (None, Role.BASELINE):
        words += [BASELINE.flag, str(comparison.baseline.role)]
    words += _flags(options_of(View), vars(comparison.view))
    shown = [key for key in main.extra_arms if key in extra_arms]
    if shown != main.usual_extra_arms:
        words += [EXTRA_ARMS.flag, ",".join(shown)]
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
