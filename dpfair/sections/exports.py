"""What whoever exports a model must know about it, and how the dashboard lists the models exported so far."""

from dpfair.metrics.quality import is_clearly_below
from dpfair.metrics.scores import Scores
from dpfair.sections import cautions
from dpfair.sections.blocks import Block, Note, Notice, Paragraph
from dpfair.settings.presets import IMPROVED
from dpfair.store.exports import Export
from dpfair.study.comparison import Comparison


def about_model(on_test_rows: Comparison) -> list[str]:
    """Return the cautions about a freshly trained model, which also go on its card."""
    return [*cautions.about_arms(on_test_rows), *cautions.about_probabilities(on_test_rows)]


def below_stored_runs(exported: Scores, stored: Scores | None) -> list[str]:
    """Warn if an export ranks clearly worse than the runs of its setting that were studied."""
    if stored is None or not is_clearly_below(exported, stored):
        return []
    return [
        "This model's AUC is clearly below that of its setting's stored runs, so their results do not describe it. "
        "If it has a schema, check that its ranges and categories fit the data."
    ]


def about_setting(stored: Comparison, has_schema: bool) -> list[str]:
    """Return the cautions about exporting a comparison's one setting.

    They are for the operator and stay off the card, since some come from the training rows without noise.
    """
    (arm,) = stored.arms
    found = [*stored.info.about.warnings, *cautions.tuned_dp_loses(stored)]
    if not (arm.setting and arm.setting.privacy):
        found.append("This model was trained without privacy and has no guarantee.")
    elif not has_schema and arm.setting.preset != IMPROVED:
        found.append("ε does not cover the encoding, which was fitted on the rows. Export with a schema to cover it.")
    return found


def listed(export: Export) -> list[Block]:
    """Describe one of the models in the cache."""
    made = export.made.astimezone().strftime("%Y-%m-%d %H:%M %Z")
    encoding = "encoded by a schema" if export.has_schema else "no schema, so ε does not cover its encoding"
    if export.has_private_encoding:
        encoding = "its encoding was found within ε"
    return [Paragraph(export.setting), Note(f"Exported on {made}; {encoding}."), Notice(export.warnings)]
