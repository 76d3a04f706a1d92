"""The Privacy page: the guarantee in plain terms, its receipt, an audit of it, and a model that may be released."""

from functools import partial

import streamlit as st

from dpfair.data.dataset import DatasetInfo
from dpfair.jobs.kinds.audit import AuditJob
from dpfair.privacy.receipt import Receipt, delta_warning
from dpfair.sections import attacker, page_parts, receipts
from dpfair.sections.blocks import Heading, Note, Notice, Statement
from dpfair.service import guarantee
from dpfair.settings.training import Setting
from dpfair.ui import buttons, frame, render
from dpfair.ui.context import Viewer


def draw_attack_bounds(viewer: Viewer, info: DatasetInfo, receipt: Receipt) -> None:
    render.draw(viewer, *page_parts.title(info, f"what ε = {receipt.epsilon:.3g} means"))
    if warning := delta_warning(receipt.delta, info.train_rows):
        render.draw(viewer, Notice([warning]))
    left, right = st.columns(2, gap="large")
    with left:
        render.draw(viewer, *attacker.out_of_a_hundred(receipt))
    with right:
        render.draw(viewer, attacker.curve(info, receipt))
    render.draw(viewer, attacker.WHO_THE_ATTACKER_IS)


def draw_receipt(viewer: Viewer, setting: Setting, receipt: Receipt) -> None:
    render.draw(
        viewer,
        Heading("The receipt"),
        Note(f"For one run of: {setting.describe()}."),
        receipts.receipt_lines(receipt),
        Heading("What it leaves out", level=3),
        receipts.left_out_of_epsilon(),
    )


def draw_audit(viewer: Viewer, info: DatasetInfo, setting: Setting) -> None:
    render.draw(viewer, Heading("Is the privacy real?"))
    if audit := guarantee.load_audit(viewer.workspace, info, setting):
        render.draw(viewer, Statement(receipts.audit_sentences(audit)))
    else:
        explanation = "The audit plants canaries in one training run, then tries to find them."
        buttons.offer_job(viewer, info, "Run the audit", AuditJob(info.about.name, setting), explanation)
    render.draw(viewer, Note(receipts.AUDIT_LIMITS))


def draw_export(viewer: Viewer, info: DatasetInfo, setting: Setting) -> None:
    render.draw(viewer, Heading("Release a model"))
    upload = st.file_uploader(
        "Schema of public ranges and categories (optional)",
        type="json",
        help='Such as `{"age": {"low": 17, "high": 90}, "job": ["clerk", "cook"]}`. '
        "Without one, ε does not cover the encoding.",
    )
    schema = guarantee.read_schema(viewer.workspace, info, setting, upload.getvalue()) if upload else None
    explanation = (
        "Stored runs are seeded, so they are for analysis only. This trains one fresh model with noise that nobody "
        "can rebuild. Each model that you release spends ε again."
    )
    job = guarantee.cache_export_job(viewer.workspace, info, setting, schema)
    buttons.offer_job(viewer, info, "Train a model to release", job, explanation)
    if folder := guarantee.latest_export(viewer.workspace, info, setting, schema):
        zipped, file = partial(guarantee.zip_export, folder), f"{info.about.name}-model.zip"
        st.download_button("Download the model and its card", zipped, file, on_click="ignore")


with frame.page(frame.Page.PRIVACY) as page:
    setting = page.selection.setting
    receipt = guarantee.receipt_of(page.workspace, page.info, page.selected_arm)
    if setting and receipt:
        draw_attack_bounds(page.viewer, page.info, receipt)
        draw_receipt(page.viewer, setting, receipt)
        draw_audit(page.viewer, page.info, setting)
        if page.viewer.may_train:
            draw_export(page.viewer, page.info, setting)
    else:
        render.draw(page.viewer, *page_parts.title(page.info, "no privacy guarantee"))
        st.info("Choose a budget ε or a noise σ in the sidebar." if setting else "dpfair did not train these scores.")
