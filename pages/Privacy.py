"""The Privacy page: the guarantee in plain terms, whom it protects, its receipt, an audit, and a model to release."""

import streamlit as st

from dpfair import text
from dpfair.analysis.exposure import Attack
from dpfair.data.dataset import DatasetInfo
from dpfair.jobs.kinds import AttackJob, AuditJob
from dpfair.privacy.attacks import PAIRS
from dpfair.privacy.receipt import Receipt
from dpfair.settings.setting import Setting
from dpfair.ui import controls, frame, release, render
from dpfair.ui.context import PageContext, Viewer
from dpfair.views import parts, privacy
from dpfair.views.blocks import Details, Heading, Note, Notice, Paragraph, Statement


def draw_title(viewer: Viewer, info: DatasetInfo, topic: str) -> None:
    controls.draw_title(viewer, *parts.title(info, topic))


def draw_guarantee(page: PageContext, setting: Setting, receipt: Receipt) -> None:
    assert setting.privacy
    draw_title(page.viewer, page.info, f"what does privacy at {setting.privacy.describe()} buy?")
    release.draw_total(page)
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
                release.offer_export(page, setting)
        else:
            explain_missing_receipt(page.viewer, page.info, setting)
            release.draw_total(page)
    if page.viewer.may_train:
        release.list_exports(page)
