"""The guarantee in plain terms, its receipt, an audit of it, and a model that may be released."""

import uuid
from functools import partial

import streamlit as st

from dpfair import paths
from dpfair.charts import attack
from dpfair.data import schema
from dpfair.data.encoding import input_features
from dpfair.jobs.request import Request
from dpfair.privacy import audit, receipt, risk
from dpfair.report import export
from dpfair.specs import RunSpec, Setting
from dpfair.store import datasets
from dpfair.store.budgets import receipt_for
from dpfair.store.keys import content_key, run_key
from dpfair.ui import buttons, drawing, frame, parts, writing
from dpfair.ui.screen import Screen


def attacker(screen: Screen, spent: receipt.Receipt) -> None:
    risks = risk.in_a_hundred(spent)
    left, right = st.columns(2, gap="large")
    with left:
        for count, sentence in risks:
            writing.statement([f"At most {count} in 100", sentence])
            drawing.chart(screen, attack.in_a_hundred(count))
    with right:
        bound = attack.bound(spent)
        drawing.single(screen, "attack", bound, attack.curve(bound))
    writing.note(
        "These bounds hold for an attacker who knows every other row and sees every training step. They come from "
        "the mechanism's whole privacy curve, which says much more than the one pair (ε, δ) does."
    )


def audited(screen: Screen, setting: Setting) -> None:
    st.header("Is the privacy real?", anchor=False)
    if found := screen.store.note(screen.info, "audits", setting):
        result = audit.Audit(**found)
        writing.statement(
            [f"The audit {'refutes' if result.refuted else 'does not contradict'} the guarantee.", result.describe()]
        )
    else:
        request = Request("audit", (screen.info.about.name,), (RunSpec(setting),))
        buttons.start(
            screen, "Run the audit", request, "The audit plants canaries in one training run, then tries to find them."
        )
    writing.note(audit.LIMITS)


def release(screen: Screen, setting: Setting) -> None:
    st.header("Release a model", anchor=False)
    upload = st.file_uploader(
        "Schema of public ranges and categories (optional)",
        type="json",
        help='Such as `{"age": {"low": 17, "high": 90}, "job": ["clerk", "cook"]}`. '
        "Without one, ε does not cover the encoding.",
    )
    public = schema.parse(upload.getvalue()) if upload else None
    if public is not None and datasets.is_available(name := screen.info.about.name):
        schema.encoding_from(public, input_features(datasets.load(name), setting.with_protected))  # refuses a wrong one
    key = content_key(run_key(screen.info, RunSpec(setting)), public)
    exports = paths.cache_dir() / "exports" / screen.info.about.name / key
    request = Request(
        "export", (screen.info.about.name,), (RunSpec(setting),), folder=str(exports / uuid.uuid4().hex), schema=public
    )
    why = (
        "Stored runs are seeded, so they are for analysis only. This trains one fresh model with noise that nobody "
        "can rebuild. Each model that you release spends ε again."
    )
    buttons.start(screen, "Train a model to release", request, why)
    if latest := max(exports.glob("[!.]*"), key=lambda folder: folder.stat().st_mtime, default=None):
        file = f"{screen.info.about.name}-model.zip"
        st.download_button("Download the model and its card", partial(export.zipped, latest), file, on_click="ignore")


with frame.page("Privacy") as screen:
    setting = screen.setting
    if not setting or not setting.privacy:
        parts.heading(screen, "no privacy guarantee")
        st.info("Choose a budget ε or a noise σ in the sidebar." if setting else "dpfair did not train these scores.")
    else:
        spent = screen.whole.arm(screen.yours).receipt or receipt_for(screen.store, setting, screen.info.train_rows)
        assert spent
        parts.heading(screen, f"what ε = {spent.epsilon:.3g} means")
        writing.warnings([receipt.delta_warning(spent.delta, screen.info.train_rows)])
        attacker(screen, spent)
        st.header("The receipt", anchor=False)
        writing.note(f"For one run of: {setting.describe()}.")
        parts.receipt(spent)
        st.subheader("What it leaves out", anchor=False)
        parts.left_out_of_epsilon()
        audited(screen, setting)
        if not screen.locked:
            release(screen, setting)
