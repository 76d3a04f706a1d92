"""The Privacy page's part on releasing a model: saving the request, exporting, the ledger, and checking new rows."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import streamlit as st

from dpfair.analysis.limits import PARITY_GAP
from dpfair.analysis.saved_request import keywords_of
from dpfair.data.schema import parse_schema
from dpfair.errors import DataError
from dpfair.jobs.export import draft_schema
from dpfair.settings.setting import Setting
from dpfair.settings.view import MAX_TOTAL_EPSILON, SCHEMA
from dpfair.store.export_folders import key_of, zipped
from dpfair.store.ledger import ExportRecord
from dpfair.text import for_markdown
from dpfair.ui import controls, frame, render, state, widgets
from dpfair.ui.address import MAX_GAP, MIN_AUC, MIN_RATIO
from dpfair.ui.context import PageContext
from dpfair.views import checks, exports, html, monitoring, phrases
from dpfair.views.blocks import Heading, Note, Notice, Paragraph

if TYPE_CHECKING:
    from dpfair.analysis.monitoring import Checked

_CHECKED = "checked upload"


def draw_total(page: PageContext) -> None:
    """Say first what has really been released, since the rest of the page is about a setting that may not have been."""
    ledger = page.answer.ledger
    if ledger.records or ledger.is_damaged:
        sentences = exports.total(ledger)
        if page.setting and key_of(page.info, page.setting) not in [each.key for each in ledger.records]:
            sentences.append("None of the listed exports has the sidebar's setting, which this page describes.")
        with st.container(border=True, key="ledger"):
            render.draw(page.viewer, Paragraph(" ".join(sentences)))


def offer_export(page: PageContext, setting: Setting) -> None:
    viewer, info, view = page.viewer, page.info, page.request.view
    rule = replace(view, match_selection_rate=False)
    stored = replace(page.answer.all_arms, arms=[page.answer.selected], view=rule)
    render.draw(viewer, Heading("Release a model"), checks.folded(exports.about_model(stored), "this model"))
    _ask_limits(page)
    upload = _ask_schema(page, setting)
    keywords = keywords_of(page.request) | ({SCHEMA.keyword: upload.name} if upload else {})
    render.download_button(
        "Save this request",
        partial(page.experiment.saved, keywords),
        f"{info.about.name}.toml",
        help="A short file with the data, the setting, the decision and the limits. Every command takes it.",
    )
    prepared = page.experiment.prepare_export(page.request, parse_schema(upload.getvalue()) if upload else None)
    render.draw(viewer, Notice(prepared.warnings))
    spends = "spends ε"
    if page.answer.ledger.records:
        spends = f"takes the total of all exports to ε {prepared.ledger.epsilon:.3g}"
    explanation = (
        f"This trains one fresh model, with noise that nobody can rebuild, and {spends}. Its decision rule is "
        f"{rule.describe_rule()}. {phrases.favourable_decision(stored)}"
    )
    if view.matches_baseline:
        explanation += f" {exports.CANNOT_MATCH}"
    if view.approve and prepared.receipt and not prepared.receipt.covers_cut_off:
        explanation += " ε will not cover its cut-off; the Improved network finds it within ε."
    controls.offer_job(page, "Train a model to release", prepared.job, explanation)


def _ask_limits(page: PageContext) -> None:
    limits, box = page.request.limits, dict[str, Any](widgets.LIMIT_BOX, width=180)
    with widgets.fold("Limits to save with the model (optional)"), st.container(horizontal=True):
        widgets.option_input(MIN_AUC, limits.min_auc, step=0.01, **box)
        widgets.points_input(MAX_GAP, limits.max_gap, after_change=partial(state.choose, gap=PARITY_GAP), **box)
        widgets.option_input(MIN_RATIO, limits.min_ratio, step=0.05, **box)
        widgets.option_input(MAX_TOTAL_EPSILON, page.request.max_total_epsilon, step=0.5, **box)


def _ask_schema(page: PageContext, setting: Setting) -> Any:
    with st.expander("Use a schema of public ranges and categories (optional)"):
        upload = st.file_uploader(
            "Schema",
            type="json",
            help='Such as `{"age": {"low": 17, "high": 90}, "job": ["clerk", "cook"]}`. Without one, the Improved '
            "network spends a part of ε on finding its encoding, and the Study network's is not covered.",
        )
        if page.workspace.is_available(name := page.info.about.name):
            label = "Draft a schema from the data, to edit"
            render.download_button(
                label, lambda: draft_schema(page.experiment.rows, setting), f"{name}-schema.json", key="draft-schema"
            )
    return upload


def list_exports(page: PageContext) -> None:
    """List every model exported from these rows, whatever its setting, so that nobody spends ε to get one again."""
    if records := page.answer.ledger.records:
        render.draw(page.viewer, Heading("Models exported from these rows"), Note(exports.UNSEEN))
    for record in reversed(records):
        folder, key = Path(record.folder), record.weights_sha256
        with st.container(border=True):
            render.draw(page.viewer, *exports.entry(record))
            if record.folder and folder.is_relative_to(page.workspace.cache_dir) and folder.is_dir():
                file_name = f"{page.info.about.name}-model.zip"
                render.download_button(
                    "Download the model and its card", partial(zipped, folder), file_name, key=f"export-{key}"
                )
            is_latest_there = not any(each.folder == record.folder for each in records[records.index(record) + 1 :])
            if record.time and folder.is_dir() and is_latest_there:
                with frame.errors_as_messages():
                    _offer_reasons(page, record)
                with frame.errors_as_messages():
                    _offer_check(page, record)


def _offer_reasons(page: PageContext, record: ExportRecord) -> None:
    """The row starts as the model's reference, which is nobody's."""
    from dpfair.analysis.monitoring import open_model  # loads the readers of every format
    from dpfair.training.load_model import InputError

    key = record.weights_sha256
    if not st.toggle("Explain a decision", key=f"explain-{key}"):
        return
    model, rule, *_ = open_model(Path(record.folder))
    row: dict[str, Any] = {}
    with st.grid(4, min_column_width=160):
        for column in model.columns:
            name, typical = column["name"], model.spec["reference"][column["name"]]
            if values := column.get("values"):
                start = values.index(typical) if typical in values else 0
                row[name] = st.selectbox(
                    for_markdown(name), values, start, key=f"{key}-{name}", accept_new_options=True
                )
            else:
                row[name] = st.text_input(
                    for_markdown(name), exports.written(model, name, typical), key=f"{key}-{name}"
                )
    try:
        render.draw(page.viewer, *exports.explanation(model, rule, row))
    except InputError as error:
        raise DataError(str(error).replace(" in row 0", "")) from error


def _offer_check(page: PageContext, record: ExportRecord) -> None:
    from dpfair.analysis.monitoring import check  # these load the readers of every format
    from dpfair.data.tables.importing import Upload

    key = record.weights_sha256
    file = st.file_uploader("Check this model on new rows, with or without their outcomes", key=f"check-{key}")
    kept: dict[str, tuple[str, Checked]] = st.session_state.setdefault(_CHECKED, {})
    if not file:
        kept.pop(key, None)
        return
    if key not in kept or kept[key][0] != file.file_id:
        with st.spinner("Checking…"):
            kept[key] = file.file_id, check(Path(record.folder), Upload(file.name, file.getvalue()), {})
    _, checked = kept[key]
    render.draw(page.viewer, *monitoring.blocks(checked)[1:])
    render.download_button(
        "Download the report on this check",
        lambda: html.report(checked.answer, monitoring.report(checked)),
        f"{checked.answer.info.about.name}-check.html",
        key=f"report-{key}",
        mime="text/html",
    )
