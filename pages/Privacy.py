"""The Privacy page: the guarantee in plain terms, whom it protects, its receipt, an audit, and a model to release."""

from dataclasses import replace
from functools import partial

import streamlit as st

from dpfair import text
from dpfair.analysis.exposure import Attack
from dpfair.data.dataset import DatasetInfo
from dpfair.data.schema import parse_schema
from dpfair.jobs.export import draft_schema
from dpfair.jobs.kinds import AttackJob, AuditJob
from dpfair.privacy.attacks import PAIRS
from dpfair.privacy.receipt import Receipt
from dpfair.settings.setting import Setting
from dpfair.store.export_folders import in_cache, zipped
from dpfair.ui import controls, frame, render
from dpfair.ui.context import PageContext, Viewer
from dpfair.views import checks, model_card, parts, phrases, privacy
from dpfair.views.blocks import Details, Heading, Note, Notice, Paragraph, Statement


def draw_title(viewer: Viewer, info: DatasetInfo, topic: str) -> None:
    controls.draw_title(viewer, *parts.title(info, topic))


def draw_guarantee(page: PageContext, setting: Setting, receipt: Receipt) -> None:
    assert setting.privacy
    draw_title(page.viewer, page.info, f"what does privacy at {setting.privacy.describe()} buy?")
    render.draw(
        page.viewer,
        Notice(privacy.weaknesses(receipt, page.info)),
        *privacy.what_privacy_buys(page.answer, receipt),
        *privacy.left_out_of_epsilon(receipt),
        privacy.receipt_in_full(page.info, setting, receipt),
    )


def draw_exposure(page: PageContext, attack: Attack) -> None:
    viewer = page.viewer
    render.draw(viewer, Heading("Who is exposed?"))
    if attack.to_attack:
        explanation = (
            f"Our attack trains {2 * PAIRS} models on halves of the rows, and tries to tell which rows were in each. "
            f"It has not yet run on {text.join_with_and([arm.mention for arm in attack.to_attack])}."
        )
        controls.offer_job(page, "Run the attack", AttackJob(attack.info.about.name, attack.settings), explanation)
    if attack.bound:
        render.draw(viewer, *privacy.attack_blocks(page.answer, attack, attack.bound))


def draw_audit(page: PageContext, setting: Setting) -> None:
    viewer, info = page.viewer, page.info
    render.draw(viewer, Heading("Is the privacy real?"))
    if setting.constraint:
        render.draw(viewer, Note("The audit tests this setting without its constraint."))
        setting = setting.unconstrained
    audit = page.experiment.audit(setting)
    if audit:
        verdict, *evidence = privacy.audit_sentences(audit)
        in_full = Details("The audit in full", [Paragraph(" ".join(evidence)), Note(privacy.AUDIT_LIMITS)])
        render.draw(viewer, Statement([verdict]), in_full)
    if not audit or audit.lacks_controls:
        explanation = "An audit plants marked rows in a training run, and tries to find more of them than ε allows."
        controls.offer_job(page, "Run the audit", AuditJob(info.about.name, setting), explanation)


def offer_export(page: PageContext, setting: Setting) -> None:
    viewer, info, view = page.viewer, page.info, page.request.view
    rule = replace(view, match_selection_rate=False)
    stored = replace(page.answer.all_arms, arms=[page.answer.selected], view=rule)
    render.draw(viewer, Heading("Release a model"), checks.folded(model_card.about_model(stored), "this model"))
    schema = st.expander("Use a schema of public ranges and categories (optional)")
    upload = schema.file_uploader(
        "Schema",
        type="json",
        help='Such as `{"age": {"low": 17, "high": 90}, "job": ["clerk", "cook"]}`. '
        "Without one, the Improved network spends a part of ε on finding its encoding, and the Study network's is not "
        "covered.",
    )
    if page.workspace.is_available(info.about.name):
        make = partial(draft_schema, page.workspace, info, setting)
        file_name = f"{info.about.name}-schema.json"
        with schema:
            render.download_button("Draft a schema from the data, to edit", make, file_name, key="draft-schema")
    prepared = page.experiment.prepare_export(page.request, parse_schema(upload.getvalue()) if upload else None)
    render.draw(viewer, Notice(prepared.warnings))
    explanation = (
        "This trains one fresh model, with noise that nobody can rebuild, and spends ε again. Its decision rule is "
        f"{rule.describe_rule()}. {phrases.favourable_decision(stored)}"
    )
    if view.matches_baseline:
        explanation += " An export cannot follow the baseline's selection rate: give it a share to approve instead."
    if view.approve and prepared.receipt and not prepared.receipt.covers_cut_off:
        explanation += " ε will not cover its cut-off; the Improved network finds it within ε."
    controls.offer_job(page, "Train a model to release", prepared.job, explanation)


def list_exports(viewer: Viewer, info: DatasetInfo) -> None:
    """List every model exported from the dataset, whatever its setting, so that nobody spends ε to get one again."""
    found = in_cache(viewer.workspace, info.about.name)
    if found:
        render.draw(viewer, Heading("Models exported from this dataset"))
    for export in found:
        with st.container(border=True):
            render.draw(viewer, *model_card.export_entry(export))
            render.download_button(
                "Download the model and its card",
                partial(zipped, export.folder),
                f"{info.about.name}-model.zip",
                key=f"export-{export.folder.name}",
            )


def explain_missing_receipt(viewer: Viewer, info: DatasetInfo, setting: Setting | None) -> None:
    if setting and setting.privacy:
        draw_title(viewer, info, "no stored receipt")
        st.info("This dpfair is read-only, so it shows only stored receipts, and this setting has none.")
    else:
        draw_title(viewer, info, "no privacy guarantee")
        st.info("Choose a budget ε or a noise σ in the sidebar." if setting else "dpfair did not train these scores.")


with frame.page(frame.Page.PRIVACY) as page:
    setting = page.setting
    with frame.errors_as_messages():  # neither this setting's error nor a schema's may hide the earlier exports
        receipt = page.experiment.receipt(page.answer.selected)
        if setting and receipt:
            draw_guarantee(page, setting, receipt)
            if page.answer.attack:
                draw_exposure(page, page.answer.attack)
            draw_audit(page, setting)
            if page.viewer.may_train:
                offer_export(page, setting)
        else:
            explain_missing_receipt(page.viewer, page.info, setting)
    if page.viewer.may_train:
        list_exports(page.viewer, page.info)
