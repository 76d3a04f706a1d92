"""The sidebar's controls, which every page shares: the dataset, the user's setting and the view."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dpfair.clipping import RULES
from dpfair.data.dataset import DatasetInfo
from dpfair.models.options import option_values
from dpfair.service import Workspace, datasets, guarantee, results
from dpfair.settings.constraint import NOTIONS
from dpfair.settings.option import Option, options_of
from dpfair.settings.presets import IMPROVED, PRESETS
from dpfair.settings.privacy import Privacy
from dpfair.settings.training import RUNS, Setting
from dpfair.study import arm_settings
from dpfair.study.arm import Arm
from dpfair.ui import retrain, view_controls, widgets
from dpfair.ui.context import PageContext, Viewer
from dpfair.ui.selection import (
    CONSTRAIN_BY,
    DASHBOARD_OPTIONS,
    EPSILON,
    NOISE,
    NOTION,
    PRESET,
    TOLERANCE,
    PrivacyMode,
    Selection,
    drop_other_presets_choices,
    follow_own_constraint,
    recall_dataset_choices,
    select_defaults,
    setting_after,
)

T = TypeVar("T")

_CLIP, _CLIPPING, _WITH_SENSITIVE = (DASHBOARD_OPTIONS[name] for name in ("clip_norm", "clipping", "with_sensitive"))

_MODE_LABELS = {PrivacyMode.NONE: "None", PrivacyMode.EPSILON: EPSILON.label, PrivacyMode.NOISE: NOISE.label}
_SHORT_MODE_LABELS = {PrivacyMode.NONE: "None", PrivacyMode.EPSILON: "ε", PrivacyMode.NOISE: "σ"}
_SLIDER_LABELS = {
    PrivacyMode.EPSILON: "Budget ε: less is more private",
    PrivacyMode.NOISE: "Noise σ: more is more private",
}
_AMOUNTS = {
    PrivacyMode.EPSILON: (EPSILON, arm_settings.EPSILON_STOPS),
    PrivacyMode.NOISE: (NOISE, arm_settings.NOISE_STOPS),
}
"""The option that says how much privacy there is in each mode, and its slider's stops."""


def pick_dataset(workspace: Workspace) -> str:
    """Draw the list of datasets, and return the chosen one's name."""
    titles = {name: dataset.title for name, dataset in datasets.list_datasets(workspace).items()}
    return widgets.pick(st.selectbox, "data", "Dataset", titles, after_change=recall_dataset_choices)


def draw_controls(page: PageContext) -> DeltaGenerator | None:
    """Draw the controls below the dataset, and return the placeholder for the derived value: σ if ε was chosen, else ε.

    Deriving it can take seconds, so ``fill_in_spent`` does that after the page is drawn.
    """
    viewer, selection, info, placeholder = page.viewer, page.selection, page.info, None
    versions = datasets.dataset_versions(viewer.workspace, info.about.name)
    if len(versions) > 1:
        sources = {version.fingerprint: f"{version.about.source} ({version.rows:,} rows)" for version in versions}
        widgets.pick(st.selectbox, "rows", "Rows", sources, default=info.fingerprint)
    if selection.trainable:
        values = option_values(selection.trainable) | option_values(selection.setting or selection.trainable)
        _draw_preset(viewer, selection)
        placeholder = _draw_privacy(viewer, selection)
        if viewer.may_train:
            retrain.offer_retraining(viewer.workspace, info, selection.preset)
        if not viewer.presenting:
            _draw_more_settings(info, selection.privacy_mode, {**values, RUNS.name: selection.runs})
    view_controls.draw(page)
    return placeholder


def fill_in_spent(placeholder: DeltaGenerator, workspace: Workspace, info: DatasetInfo, arm: Arm) -> None:
    """Say what noise the arm uses and what ε that spends. An arm with no stored run needs the accountant."""
    if not arm.receipt:
        placeholder.caption("Asking the accountant…")
    words = "No receipt is stored for this setting."
    try:
        if receipt := guarantee.receipt_of(workspace, info, arm):
            words = f"Noise σ = {receipt.noise_multiplier:.3g} spends ε = {receipt.epsilon:.3g}"
    finally:
        placeholder.caption(words)


def _offered(viewer: Viewer, selection: Selection, settings: Mapping[T, Setting], chosen: T) -> list[T]:
    """Return a control's positions. Nothing trains in Present mode, so there they are those with stored results."""
    return [
        position
        for position, setting in settings.items()
        if position == chosen
        or not viewer.presenting
        or results.is_trained(viewer.workspace, selection.info, setting, selection.runs)
    ]


def _draw_preset(viewer: Viewer, selection: Selection) -> None:
    settings = {each: setting_after(viewer.workspace, selection, selection.privacy_mode, each) for each in PRESETS}
    widgets.pick(
        st.segmented_control,
        PRESET.parameter,
        PRESET.label,
        {preset: PRESETS[preset] for preset in _offered(viewer, selection, settings, selection.preset)},
        selection.info.about.preset,
        required=True,
        width="stretch",
        help=PRESET.help,
        after_change=drop_other_presets_choices,
    )


def _draw_privacy(viewer: Viewer, selection: Selection) -> DeltaGenerator | None:
    mode, labels = selection.privacy_mode, _SHORT_MODE_LABELS if viewer.presenting else _MODE_LABELS
    settings = {each: setting_after(viewer.workspace, selection, each, selection.preset) for each in labels}
    offered = {each: labels[each] for each in _offered(viewer, selection, settings, mode)}
    widgets.pick(
        st.segmented_control, "privacy", "Privacy", offered, PrivacyMode.EPSILON, required=True, width="stretch"
    )
    if mode is PrivacyMode.NONE:
        return None
    amount, stops = _AMOUNTS[mode]
    _draw_slider(viewer, selection, amount, stops, _SLIDER_LABELS[mode])
    placeholder = st.empty()
    _draw_slider(viewer, selection, _CLIP, arm_settings.CLIP_STOPS[selection.preset], _CLIP.label)
    return placeholder


def _draw_slider(viewer: Viewer, selection: Selection, option: Option, stops: Sequence[float], label: str) -> None:
    """Draw a slider over the usual stops, the current value, and any other at which this setting has been trained."""
    setting = selection.setting
    assert setting
    value = getattr(setting.privacy, option.name)
    trained = results.trained_values(viewer.workspace, selection.info, setting, option.name)
    settings = {each: setting.with_privacy(**{option.name: each}) for each in sorted({*stops, *trained, value})}
    widgets.stop_slider(option.parameter, value, label, _offered(viewer, selection, settings, value), help=option.help)


def _draw_more_settings(info: DatasetInfo, mode: PrivacyMode, values: dict[str, Any]) -> None:
    """Draw an input for every option that has no control above, and exact inputs for those that have sliders."""
    rest = [
        option
        for option in DASHBOARD_OPTIONS.values()
        if option not in (EPSILON, NOISE, PRESET, _WITH_SENSITIVE, NOTION, CONSTRAIN_BY, TOLERANCE)
    ]
    of_privacy = [option for option in rest if option.name in options_of(Privacy)]
    of_model = [RUNS, *(option for option in rest if option not in of_privacy)]
    with widgets.fold("More settings"):
        if mode is not PrivacyMode.NONE:
            amount, _ = _AMOUNTS[mode]
            widgets.option_input(amount, values[amount.name], f"Exact {_SHORT_MODE_LABELS[mode]}")
            for option in of_privacy:
                _draw_privacy_input(option, values[option.name])
        label = "Sex and race as inputs" if info.sensitive == ("sex", "race") else None
        widgets.option_input(_WITH_SENSITIVE, values[_WITH_SENSITIVE.name], label)
        if values[PRESET.name] == IMPROVED:
            _draw_constraint(info, values)
        for option in of_model:
            widgets.option_input(option, values[option.name])
        st.button("Back to the defaults", on_click=select_defaults, width="stretch")


def _draw_constraint(info: DatasetInfo, values: dict[str, Any]) -> None:
    notion = widgets.pick_or_none(NOTION, NOTIONS, "No constraint", after_change=follow_own_constraint)
    if notion:
        if len(info.sensitive) > 1:
            columns = {column: column for column in info.sensitive}
            widgets.pick_or_none(CONSTRAIN_BY, columns, "All groups", after_change=follow_own_constraint)
        widgets.points_input(TOLERANCE, values[TOLERANCE.name], help=TOLERANCE.help, after_change=follow_own_constraint)


def _draw_privacy_input(option: Option, value: Any) -> None:
    if option is _CLIP:
        widgets.option_input(option, value, "Exact clip norm")
    elif option is _CLIPPING:
        widgets.option_input(
            option, value, help="\n\n".join(f"**{name}**: {rule.summary}" for name, rule in RULES.items())
        )
    else:
        widgets.option_input(option, value)
