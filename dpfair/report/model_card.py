"""The model card that goes with an exported model, in Markdown."""

from dataclasses import replace

import numpy as np
from jinja2 import Environment, FileSystemLoader

from dpfair.data.from_json import frozen
from dpfair.metrics import quality, reference_group
from dpfair.metrics.scores import Scores
from dpfair.privacy.receipt import LEFT_OUT
from dpfair.report import TEMPLATES
from dpfair.report.escaping import for_markdown
from dpfair.sections import captions, constraint, exports, impact, receipts, tables
from dpfair.store.exports import CutOff
from dpfair.study.comparison import Comparison


def publishable(on_test_rows: Comparison) -> tuple[Comparison, Comparison]:
    """Return the rows that an export's overall figures may rest on, and those that its figures by group may.

    The second lacks every group under the minimum count. So does the first if those groups are under it even
    together, since their figures would follow by subtraction. With no row left, the arm has no scores.
    """
    info, view, (arm,) = on_test_rows.info, on_test_rows.view, on_test_rows.arms
    metrics = on_test_rows.metrics[arm.name]
    is_small = metrics.group_sizes < view.min_count
    if (is_small & reference_group.candidates(info, view, metrics)).any():
        view = replace(view, reference=None)
    hidden = metrics.scores.cells * is_small[list(metrics.grouping.shown_as), None]
    kept = ~is_small[metrics.scores.group_ids(metrics.grouping)]
    cells, test_cells = (frozen((each - hidden).tolist()) for each in (info.cells, info.test_cells))
    scores = Scores(metrics.scores.values[:, kept], np.array(test_cells), info.test_digest) if kept.any() else None
    by_group = Comparison(replace(info, cells=cells, test_cells=test_cells), [replace(arm, scores=scores)], view)
    return on_test_rows if hidden.sum() >= view.min_count else by_group, by_group


def model_card(
    whole: Comparison,
    by_group: Comparison,
    has_public_encoding: bool,
    guesses: list[str],
    rule: CutOff,
    warnings: list[str],
) -> str:
    """Return the card of one arm, given the two comparisons from ``publishable``.

    It leaves out the dataset's fingerprint and warnings, which would betray something about the training rows.
    """
    (arm,) = whole.arms
    assert arm.setting, "an exported model was trained by dpfair"
    metrics = by_group.metrics.get(arm.name)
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
        about=whole.info.about,
        setting=arm.setting.describe(),
        inputs=captions.sensitive_inputs(whole.info, arm.setting),
        receipt=receipts.receipt_lines(arm.receipt).items if arm.receipt else None,
        public_encoding=has_public_encoding,
        private_encoding=bool(arm.receipt and arm.receipt.covers_encoding),
        guesses=guesses,
        left_out=left_out,
        view=by_group.view.describe(),
        min_count=by_group.view.min_count,
        decision=exports.decision_rule(rule, is_private=bool(arm.receipt)),
        ratios=metrics and impact.table(by_group),
        ratios_note=impact.how_to_read(by_group),
        calibration=quality.calibration(arm.scores) if arm.scores and not arm.setting.constraint else None,
        remaining_gap=constraint.remaining_gap(by_group, by_group.baseline)
        if metrics and arm.setting.constraint
        else "",
        groups=metrics and tables.group_table(metrics, for_publication=True),
        gaps=metrics and tables.gap_table(metrics),
        warnings=warnings,
    )
