"""Notes on where the command line, Python and the dashboard give different numbers for what looks like one request."""

from collections.abc import Sequence

from dpfair.settings.training import Setting
from dpfair.study.arm import Arm


def about_runs(study_arms: Sequence[Arm], arm: Arm, to_match: str) -> list[str]:
    """Say so if the dashboard shows this arm with more runs. ``to_match`` is the argument for them, as "runs={}"."""
    for of_study in reversed(study_arms):
        if of_study.setting == arm.setting and of_study.runs > arm.runs:
            return [
                f"The dashboard shows this setting as {of_study.name} with {of_study.runs} runs, not {arm.runs}, so "
                f"its figures differ a little. To match them, give {to_match.format(of_study.runs)}."
            ]
    return []


def about_network(of_command: Setting, of_python: Setting) -> list[str]:
    """Say so if leaving privacy out gives one network on the command line and another in Python."""
    if of_command == of_python:
        return []
    return [
        "Without privacy, the command line (--no-privacy) and the dashboard's “Privacy: None” keep the network meant "
        f"for private training: {of_command.model.describe()}. Python (private=False) and the dashboard's model "
        f"without privacy use the one meant for training without: {of_python.model.describe()}."
    ]
