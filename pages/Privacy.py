"""The Privacy page: the guarantee in plain terms, whom it protects, its receipt, an audit, and a model to release."""

import streamlit as st

from dpfair import text
from dpfair.analysis.exposure import Attack
from dpfair.data.dataset import DatasetInfo
from dpfair.jobs.kinds import AttackJob, AuditJob
from dpfair.privacy.attacks import PAIRS
from dpfair.privacy.receipt import Receipt
from dpfair.service import guarantee
from dpfair.settings.setting import Setting
from dpfair.ui import controls, frame, release, render
from dpfair.ui.context import Viewer
from dpfair.views import phrases, privacy
from dpfair.views.blocks import Heading, Note, Notice, Statement


def draw_title(viewer: Viewer, info: DatasetInfo, topic: str) -> None:
    """Nothing on this page is measured on the test rows, so its line about the rows is its own."""
    controls.draw_title(viewer, Heading(f"{info.about.title}: {topic}", level=1), Note(phrases.whole_table(info)))


def draw_attack_bounds(viewer: Viewer, info: DatasetInfo, receipt: Receipt) -> None:
    draw_title(viewer, info, f"what ε = {receipt.epsilon:.3g} means")
    render.draw(viewer, Notice(privacy.weaknesses(receipt, info)))
    left, right = st.columns(2, gap="large")
    with left:
        render.draw(viewer, *privacy.attacker_dots(receipt))
    with right:
        render.draw(viewer, privacy.attacker_curve(info, receipt))
    render.draw(viewer, privacy.WHO_THE_ATTACKER_IS)


def draw_exposure(viewer: Viewer, attack: Attack) -> None:
    render.draw(viewer, Heading("Who is exposed?"))
    if attack.to_attack:
        explanation = (
            f"The attack trains {2 * PAIRS} models on halves of the rows, and tries to tell which rows were in each. "
            f"It has yet to run on {text.join_with_and([arm.mention for arm in attack.to_attack])}."
        )
        controls.offer_job(
            viewer, attack.info, "Run the attack", AttackJob(attack.info.about.name, attack.settings), explanation
        )
    if attack.bound:
        render.draw(viewer, *privacy.attack_blocks(attack, attack.bound))


def draw_receipt(viewer: Viewer, setting: Setting, receipt: Receipt) -> None:
    render.draw(
        viewer,
        Heading("The receipt"),
        Note(f"For one run of: {setting.describe()}."),
        privacy.receipt_lines(receipt),
        Heading("What it leaves out", level=3),
        privacy.left_out_of_epsilon(receipt),
    )


def draw_audit(viewer: Viewer, info: DatasetInfo, setting: Setting) -> None:
    render.draw(viewer, Heading("Is the privacy real?"))
    if setting.constraint:
        render.draw(viewer, Note("The audit tests this setting's step on gradients, without the constraint."))
        setting = setting.unconstrained
    audit = guarantee.load_audit(viewer.workspace, info, setting)
    if audit:
        render.draw(viewer, Statement(privacy.audit_sentences(audit)))
    if not audit or audit.lacks_controls:
        explanation = (
            "The audit plants canaries in one training run, then tries to find them. It repeats that with too little "
            "noise, to learn how large a fault it would notice."
        )
        controls.offer_job(viewer, info, "Run the audit", AuditJob(info.about.name, setting), explanation)
    render.draw(viewer, Note(privacy.AUDIT_LIMITS))


def explain_missing_receipt(viewer: Viewer, info: DatasetInfo, setting: Setting | None) -> None:
    if setting and setting.privacy:
        draw_title(viewer, info, "no stored receipt")
        st.info("This dpfair is read-only, so it shows only stored receipts, and this setting has none.")
    else:
        draw_title(viewer, info, "no privacy guarantee")
        st.info("Choose a budget ε or a noise σ in the sidebar." if setting else "dpfair did not train these scores.")


with frame.page(frame.Page.PRIVACY) as page:
    setting = page.selection.setting
    with frame.errors_as_messages():  # neither this setting's error nor a schema's may hide the earlier exports
        receipt = guarantee.receipt_of(page.workspace, page.info, page.selected_arm)
        if setting and receipt:
            draw_attack_bounds(page.viewer, page.info, receipt)
            if page.attack:
                draw_exposure(page.viewer, page.attack)
            draw_receipt(page.viewer, setting, receipt)
            draw_audit(page.viewer, page.info, setting)
            if page.viewer.may_train:
                release.offer_export(page.viewer, page.info, setting, page.selection.runs, page.selection.view)
        else:
            explain_missing_receipt(page.viewer, page.info, setting)
    if page.viewer.may_train:
        release.list_exports(page.viewer, page.info)
