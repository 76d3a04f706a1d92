"""Commands about the guarantee itself: budget, audit and export."""

from pathlib import Path
from typing import Annotated

from typer import Option

from dpfair.cli import inputs, output
from dpfair.cli.options import DataOptions, Force, Json, SettingOptions
from dpfair.data import schema as schemas
from dpfair.errors import SettingError
from dpfair.jobs.request import Request
from dpfair.privacy import audit as audits
from dpfair.privacy import receipt, risk
from dpfair.report import export as exports
from dpfair.specs import DEFAULT_DELTA, Privacy, RunSpec, checked
from dpfair.store.budgets import account
from dpfair.store.results import Store


def budget(
    sample_rate: Annotated[float, Option(help="The chance that a row is in a batch.")],
    steps: Annotated[int, Option(help="The number of training steps.")],
    noise: Annotated[float | None, Option(help="Give σ to get ε.")] = None,
    epsilon: Annotated[float | None, Option(help="Give ε to get σ.")] = None,
    delta: Annotated[float, Option(help="δ")] = DEFAULT_DELTA,
    json: Json = False,
) -> None:
    """Give the noise and get ε, or give ε and get the noise."""
    Privacy(epsilon, noise, delta=delta)  # refuses nonsense before Opacus is loaded
    spent = account(checked("sample_rate", sample_rate), checked("steps", steps), epsilon, noise, delta)
    if json:
        output.as_json(spent.summary())
    else:
        output.pairs(receipt.lines(spent))
        output.say("\n".join(sentence for _, sentence in risk.in_a_hundred(spent)))


def audit(data: DataOptions, options: SettingOptions, force: Force = False, json: Json = False) -> None:
    """Attack the engine's training step with canaries, for a lower bound on ε."""
    info, store = inputs.info_of(data), Store.default()
    setting = inputs.setting_of(options, info)
    if not setting.privacy or setting.engine != "stacked":
        raise SettingError("The audit tests the stacked engine's guarantee. Leave out --no-privacy and --engine.")
    if force or not store.note(info, "audits", setting):
        inputs.run(Request("audit", (info.about.name,), (RunSpec(setting),)))
    found = audits.Audit(**store.note(info, "audits", setting) or {})
    if json:
        output.as_json(vars(found))
    else:
        output.say(f"{info.about.title}: {setting.describe()}\n{found.describe()}\n{audits.LIMITS}")


def export(
    data: DataOptions,
    options: SettingOptions,
    folder: Annotated[Path, Option("-o", "--output", help="A new or empty folder.")],
    schema: Annotated[Path | None, Option(help="A JSON file of public ranges and categories.")] = None,
) -> None:
    """Train one fresh model with noise that nobody can rebuild, and write it with its model card."""
    info = inputs.info_of(data)
    setting = inputs.setting_of(options, info)
    exports.check(setting, folder)
    public = schemas.parse(schema.read_bytes()) if schema else None
    inputs.run(Request("export", (info.about.name,), (RunSpec(setting),), folder=str(folder.resolve()), schema=public))
    for warning_about_rows in info.about.warnings:
        output.warn(f"Warning: {warning_about_rows}")
    if not setting.privacy:
        output.warn("Warning: this model was trained without privacy and has no guarantee.")
    elif warning := receipt.delta_warning(setting.privacy.delta, info.train_rows):
        output.warn(f"Warning: {warning}")
    if setting.privacy and not schema:
        output.warn("Warning: ε does not cover the encoding, which was fitted on the rows. Give --schema to cover it.")
    output.say(f"Wrote {folder}. Read MODEL_CARD.md before you release it.")
