"""The model card that goes with an exported model, in Markdown."""

from jinja2 import Environment, FileSystemLoader

from dpfair.metrics import quality
from dpfair.privacy.receipt import LEFT_OUT
from dpfair.report import TEMPLATES
from dpfair.report.escaping import for_markdown
from dpfair.sections import captions, constraint, exports, impact, receipts, tables
from dpfair.store.exports import CutOff
from dpfair.study.comparison import Comparison


def model_card(on_test_rows: Comparison, has_public_encoding: bool, guesses: list[str], rule: CutOff) -> str:
    """Return the card of a comparison's one arm.

    It leaves out the dataset's fingerprint and warnings, and any group with no test row: each would betray something
    about the training rows.
    """
    (arm,) = on_test_rows.arms
    assert arm.setting, "an exported model was trained by dpfair"
    metrics = on_test_rows.metrics[arm.name]
    left_out = [LEFT_OUT[key] for key in ("search", "runs", "test_rows", "rows")]
    left_out.append(
        "The columns' names are treated as public; under a constraint or per-group clipping, so is the list of groups."
    )
    left_out.append(
        "This card and the warnings in summary.json. The outcome's spelling and the groups' names and order come from "
        "all the rows, and a warning may compare this model with other runs."
    )
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES), finalize=for_markdown, trim_blocks=True, keep_trailing_newline=True
    )
    return environment.get_template("model_card.md").render(
        about=on_test_rows.info.about,
        setting=arm.setting.describe(),
        inputs=captions.sensitive_inputs(on_test_rows.info, arm.setting),
        receipt=receipts.receipt_lines(arm.receipt).items if arm.receipt else None,
        public_encoding=has_public_encoding,
        private_encoding=bool(arm.receipt and arm.receipt.covers_encoding),
        guesses=guesses,
        left_out=left_out,
        view=on_test_rows.view.describe(),
        decision=exports.decision_rule(rule, is_private=bool(arm.receipt)),
        ratios=impact.table(on_test_rows),
        ratios_note=impact.how_to_read(on_test_rows),
        calibration=None if arm.setting.constraint else quality.calibration(metrics.scores),
        remaining_gap=constraint.remaining_gap(on_test_rows, arm) if arm.setting.constraint else "",
        groups=tables.group_table(metrics, with_empty_groups=False),
        gaps=tables.gap_table(metrics),
        warnings=[*exports.about_model(on_test_rows), *exports.misses_its_share(on_test_rows, rule)],
    )
