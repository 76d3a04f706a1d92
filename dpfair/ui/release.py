"""The Privacy page's part on releasing a model: training one, and downloading those trained so far."""

from dataclasses import replace
from functools import partial

import streamlit as st

from dpfair.data.dataset import DatasetInfo
from dpfair.service import datasets, guarantee, results
from dpfair.settings.setting import IMPROVED, Setting
from dpfair.settings.view import View
from dpfair.ui import controls, render
from dpfair.ui.context import Viewer
from dpfair.views import exports as export_views
from dpfair.views import phrases
from dpfair.views.blocks import Heading, Notice


def offer_export(viewer: Viewer, info: DatasetInfo, setting: Setting, runs: int, view: View) -> None:
    rule = replace(view, match_selection_rate=False)
    stored = results.load_setting_alone(viewer.workspace, info, setting, runs, rule)
    render.draw(viewer, Heading("Release a model"), Notice(export_views.about_model(stored)))
    upload = st.file_uploader(
        "Schema of public ranges and categories (optional)",
        type="json",
        help='Such as `{"age": {"low": 17, "high": 90}, "job": ["clerk", "cook"]}`. '
        "Without one, the Improved network spends a part of ε on finding its encoding, and the Study network's is not "
        "covered.",
    )
    if datasets.is_available(viewer.workspace, info.about.name):
        render.download_button(
            "Draft a schema from the data, to edit",
            partial(guarantee.draft_schema, viewer.workspace, info, setting),
            f"{info.about.name}-schema.json",
            key="draft-schema",
        )
    schema = guarantee.read_schema(upload.getvalue()) if upload else None
    render.draw(viewer, Notice(guarantee.review_export(viewer.workspace, info, setting, schema, rule)))
    explanation = (
        "Stored runs are seeded, so they are for analysis only. This trains one fresh model with noise that nobody "
        "can rebuild. Each model that you release spends ε again. It will decide as the sidebar says: "
        f"{rule.describe_rule()}. {phrases.favourable_decision(stored)}"
    )
    if view.matches_baseline:
        explanation += " An export cannot follow the baseline's selection rate: give it a share to approve instead."
    if view.approve and setting.preset != IMPROVED:
        explanation += " ε will not cover its cut-off; the Improved network finds it within ε."
    job = guarantee.cache_export_job(viewer.workspace, info, setting, schema, rule)
    controls.offer_job(viewer, info, "Train a model to release", job, explanation)


def list_exports(viewer: Viewer, info: DatasetInfo) -> None:
    """List every model exported from the dataset, whatever its setting, so that nobody spends ε to get one again."""
    exports = guarantee.list_exports(viewer.workspace, info)
    if exports:
        render.draw(viewer, Heading("Models exported from this dataset"))
    for export in exports:
        with st.container(border=True):
            render.draw(viewer, *export_views.listed(export))
            render.download_button(
                "Download the model and its card",
                partial(guarantee.zip_export, export.folder),
                f"{info.about.name}-model.zip",
                key=f"export-{export.folder.name}",
            )
