"""The sidebar that every page shares: the dataset, the setting, Retrain, the decision rule and the groups."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dpfair.analysis import arms
from dpfair.analysis.request import baseline_choices
from dpfair.data.dataset import DatasetInfo
from dpfair.errors import DpfairError, message_for
from dpfair.jobs.estimate import Estimate
from dpfair.jobs.retrain import StudyJob
from dpfair.metrics.scores import Grouping
from dpfair.settings.clipping import RULES
from dpfair.settings.option import Option, options_of
from dpfair.settings.setting import NOTIONS, RUNS, SEARCH_DEPTH, Privacy, Setting, is_deeper
from dpfair.settings.view import BASELINE, EVALUATE_ON, LONGEST_DECISION_NAME, POSITIVE, View
from dpfair.text import duration, for_markdown
from dpfair.training.options import DROPPED, MONOTONE, PRESET, PRESETS, option_values
from dpfair.ui import controls, state, widgets
from dpfair.ui.address import (
    APPROVE,
    CONSTRAIN_BY,
    DASHBOARD_OPTIONS,
    EPSILON,
    GROUP_BY,
    NAMING,
    NOISE,
    NOTION,
    OF_ONE_PRESET,
    REFERENCE,
    THRESHOLD,
    TOLERANCE,
    PrivacyMode,
    privacy_mode,
)
from dpfair.ui.context import PageContext
from dpfair.ui.state import attempt, follow_own_constraint, recall_dataset_choices, select_defaults
from dpfair.workspace import Workspace

T = TypeVar("T")

_CLIP, _CLIPPING, _WITH_SENSITIVE = (DASHBOARD_OPTIONS[name] for name in ("clip_norm", "clipping", "with_sensitive"))

_MODE_LABELS = {PrivacyMode.NONE: "None", PrivacyMode.EPSILON: EPSILON.label, PrivacyMode.NOISE: NOISE.label}
_SHORT_MODE_LABELS = {PrivacyMode.NONE: "None", PrivacyMode.EPSILON: "ε", PrivacyMode.NOISE: "σ"}
_SLIDER_LABELS = {
    PrivacyMode.EPSILON: "Budget ε: less is more private",
    PrivacyMode.NOISE: "Noise σ: more is more private",
}
_AMOUNTS = {
    PrivacyMode.EPSILON: (EPSILON, arms.EPSILON_STOPS),
    PrivacyMode.NOISE: (NOISE, arms.NOISE_STOPS),
}
"""The option that says how much privacy there is in each mode, and its slider's stops."""

_MATCH = options_of(View)["match_selection_rate"]
_FAVOURABLE, _FAVOURABLE_NAME, _UNFAVOURABLE_NAME = NAMING


def pick_dataset(workspace: Workspace) -> str:
    """Draw the list of datasets, and return the chosen one's name."""
    titles = {name: dataset.title for name, dataset in workspace.list_datasets().items()}
    return widgets.pick(st.selectbox, "data", "Dataset", titles, after_change=recall_dataset_choices)


def draw_controls(page: PageContext) -> DeltaGenerator | None:
    """Draw the controls below the dataset, and return the placeholder for the derived value: σ if ε was chosen, else ε.

    Deriving it can take seconds, so ``fill_in_spent`` does that after the page is drawn.
    """
    versions, placeholder = page.workspace.dataset_versions(page.request.data), None
    if len(versions) > 1:
        sources = {version.fingerprint: f"{version.about.source} ({version.rows:,} rows)" for version in versions}
        widgets.pick(st.selectbox, "rows", "Rows", sources, default=page.info.fingerprint)
    if page.setting and page.private_setting:
        _draw_preset(page)
        placeholder = _draw_privacy(page, page.setting)
        if page.viewer.may_train and st.button("Retrain…", icon=":material/refresh:", width="stretch"):
            _retrain_dialog(page)
        if not page.viewer.presenting:
            values = option_values(page.private_setting) | option_values(page.setting)
            _draw_more_settings(page, {**values, RUNS.name: page.request.runs})
    _draw_view_controls(page)
    return placeholder


def fill_in_spent(placeholder: DeltaGenerator, page: PageContext) -> None:
    """Say what noise the user's setting uses and what ε that spends. One with no stored run needs the accountant."""
    if not page.answer.selected.receipt:
        placeholder.caption("Computing ε and σ…")
    words = "No ε or σ is stored for this setting."
    try:
        if receipt := page.experiment.receipt(page.answer.selected):
            words = f"Noise σ = {receipt.noise_multiplier:.3g} spends ε = {receipt.epsilon:.3g}"
    finally:
        placeholder.caption(words)


def _offered(page: PageContext, positions: Iterable[T], chosen: T, setting_at: Callable[[T], Setting]) -> list[T]:
    """Return a control's positions. Nothing trains in Present mode, so there they are those with stored results."""
    if not page.viewer.presenting:
        return list(positions)
    return [each for each in positions if each == chosen or page.experiment.is_trained(page.request, setting_at(each))]


def _draw_preset(page: PageContext) -> None:
    chosen = page.request.preset.name
    offered = _offered(page, PRESETS, chosen, lambda name: page.setting_after(preset=name, **OF_ONE_PRESET))
    widgets.pick(
        st.segmented_control,
        PRESET.parameter,
        PRESET.label,
        {name: PRESETS[name].title for name in offered},
        page.info.about.preset,
        required=True,
        width="stretch",
        help=PRESET.help,
        after_change=partial(state.choose, **OF_ONE_PRESET),
    )


def _draw_privacy(page: PageContext, setting: Setting) -> DeltaGenerator | None:
    mode, labels = privacy_mode(page.request), _SHORT_MODE_LABELS if page.viewer.presenting else _MODE_LABELS
    modes = _offered(page, labels, mode, lambda each: page.setting_after(privacy=each))
    offered = {each: labels[each] for each in modes}
    widgets.pick(
        st.segmented_control, "privacy", "Privacy", offered, PrivacyMode.EPSILON, required=True, width="stretch"
    )
    if mode is PrivacyMode.NONE:
        return None
    amount, stops = _AMOUNTS[mode]
    _draw_slider(page, setting, amount, stops, _SLIDER_LABELS[mode])
    placeholder = st.empty()
    _draw_slider(page, setting, _CLIP, page.request.preset.clip_stops, _CLIP.label)
    return placeholder


def _draw_slider(page: PageContext, setting: Setting, option: Option, stops: Sequence[float], label: str) -> None:
    """Draw a slider over the usual stops, the current value, and any other at which this setting has been trained."""
    value = getattr(setting.privacy, option.name)
    positions = sorted({*stops, *page.experiment.trained_values(setting, option.name), value})
    offered = _offered(page, positions, value, lambda each: setting.with_privacy(**{option.name: each}))
    widgets.stop_slider(option.parameter, value, label, offered, help=option.help)


def _draw_more_settings(page: PageContext, values: dict[str, Any]) -> None:
    """Draw an input for every option that has no control above, and exact inputs for those that have sliders."""
    info, mode, preset = page.info, privacy_mode(page.request), page.request.preset
    rest = [
        option
        for option in DASHBOARD_OPTIONS.values()
        if option not in (EPSILON, NOISE, PRESET, _WITH_SENSITIVE, DROPPED, MONOTONE, NOTION, CONSTRAIN_BY, TOLERANCE)
        and option.name in values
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
        shown = DROPPED.parameter, list(values[DROPPED.name]), DROPPED.label, info.columns
        widgets.bound(st.multiselect, *shown, to_choice=lambda names: names or None, help=DROPPED.help)
        if preset.takes_monotone and page.setting and page.experiment.has_rows:
            _draw_monotone(page, page.setting)
        if preset.takes_constraint:
            _draw_constraint(info, values)
        for option in of_model:
            widgets.option_input(option, values[option.name])
        st.button("Back to the defaults", on_click=select_defaults, width="stretch")


def _draw_monotone(page: PageContext, setting: Setting) -> None:
    numbers = page.experiment.rows.features[page.info.inputs_under(setting)].select_dtypes("number").columns
    labels = {f"{name}={way}": f"{name}: {way}" for name in numbers for way in ("up", "down")}
    shown = MONOTONE.parameter, list(page.request.changes.get(MONOTONE.name, ())), MONOTONE.label, labels
    widgets.bound(
        st.multiselect, *shown, format_func=labels.get, to_choice=lambda each: each or None, help=MONOTONE.help
    )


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


def _draw_view_controls(page: PageContext) -> None:
    """Draw two folded groups of controls. Present mode keeps those that never need training."""
    info, view, setting = page.info, page.request.view, page.setting
    is_constrained = bool(setting and setting.constraint)  # and so trained for one share to approve
    if not (page.viewer.presenting and page.answer.all_arms.holds_decisions_alone):
        with widgets.fold("Decisions"):
            if not page.answer.all_arms.holds_decisions_alone:
                _draw_threshold(info, view)
                if not (page.viewer.presenting and is_constrained):
                    _draw_share(view)
            if not page.viewer.presenting:
                _draw_terms(view)
    if page.viewer.presenting:
        _draw_grouping(info)
        return
    with widgets.fold("Groups and rows"):
        _draw_grouping(info)
        if info.can_measure_every_row:
            choices: Any = EVALUATE_ON.choices
            _segments(EVALUATE_ON.parameter, EVALUATE_ON.label, choices, help=EVALUATE_ON.help)
        elif info.about.test_set:
            st.caption("This dataset has its own test rows, so every row cannot be measured.")
        if info.is_trainable:
            baselines = baseline_choices(info, page.request.drops_inputs)
            widgets.pick(st.selectbox, BASELINE.parameter, BASELINE.label, baselines, help=BASELINE.help)
        _draw_reference(info, view)
        for option in options_of(View).values():
            if option.in_dashboard and option not in (THRESHOLD, _MATCH, GROUP_BY, APPROVE, REFERENCE, *NAMING):
                widgets.option_input(option, getattr(view, option.name))


def _draw_grouping(info: DatasetInfo) -> None:
    if len(info.sensitive) > 1:
        labels = {"": "both" if len(info.sensitive) == 2 else "all"}
        _segments(GROUP_BY.parameter, GROUP_BY.label, labels | {each: for_markdown(each) for each in info.sensitive})


def _segments(parameter: str, label: str, labels: dict[str, str], **options: Any) -> None:
    widgets.pick(st.segmented_control, parameter, label, labels, required=True, width="stretch", **options)


def _draw_threshold(info: DatasetInfo, view: View) -> None:
    """A share to approve replaces the threshold, whose controls are then shown as switched off."""
    is_replaced = bool(view.approve)
    if info.is_trainable:
        scale: dict[str, Any] = {"min_value": 0.0, "max_value": 1.0, "step": 0.01, "format": "%g"}
        shown = THRESHOLD.parameter, view.threshold, THRESHOLD.label
        widgets.bound(st.slider, *shown, help=THRESHOLD.help, disabled=is_replaced, **scale)
    else:
        widgets.option_input(THRESHOLD, view.threshold, disabled=is_replaced)
    widgets.option_input(_MATCH, view.match_selection_rate, disabled=is_replaced)


def _draw_share(view: View) -> None:
    widgets.bound(
        st.number_input,
        APPROVE.parameter,
        round(100 * view.approve, 8) if view.approve else None,
        "Or approve a share (%)",
        0.1,
        99.9,
        None,
        to_choice=lambda typed: round(typed / 100, 10) if typed else None,
        step=5.0,
        format="%g",
        placeholder="Such as 80",
        help=APPROVE.help,
    )
    if view.approve and view.approve < 0.01:
        st.caption(f"That is {1000 * view.approve:g} in 1,000. For {10_000 * view.approve:g}%, type that number.")


def _draw_terms(view: View) -> None:
    widgets.option_input(_FAVOURABLE, view.favourable or POSITIVE)
    for option, usual in ((_FAVOURABLE_NAME, view.terms.favourable), (_UNFAVOURABLE_NAME, view.terms.unfavourable)):
        typed = getattr(view, option.name) or ""
        widgets.option_input(
            option, typed, placeholder=usual, max_chars=LONGEST_DECISION_NAME, to_choice=lambda text: text or None
        )


def _draw_reference(info: DatasetInfo, view: View) -> None:
    """A reference that was chosen under another grouping still holds, and so stays in the list."""
    names = list(dict.fromkeys(["", *Grouping.by(info, view.group_by).names, view.reference or ""]))
    widgets.bound(
        st.selectbox,
        REFERENCE.parameter,
        view.reference or "",
        REFERENCE.label,
        names,
        format_func=lambda name: name or "The most favoured group",
        to_choice=lambda name: name or None,
        help=REFERENCE.help,
    )


@st.dialog("Retrain on this computer", width="medium")
def _retrain_dialog(page: PageContext) -> None:
    workspace, preset = page.workspace, page.request.preset
    st.write(
        f"Runs the search chosen below, then trains the {preset.noun} at every slider position. Old results "
        "stay until it finishes."
    )
    if controls.offer_deeper_study(page, "retrain"):
        st.rerun()
    scopes = {False: "This dataset", True: "All available"}
    every_dataset = st.radio("Datasets", scopes, format_func=scopes.__getitem__, horizontal=True)
    depth = st.radio(SEARCH_DEPTH.label, preset.depths, captions=list(preset.depths.values()))
    force = st.checkbox(
        "Ignore the cache",
        help="Also retrain models already trained on this computer. Those shipped with dpfair are always retrained.",
    )

    listed = workspace.list_datasets().values()
    wanted = [each for each in listed if every_dataset or each.name == page.request.data]
    if absent := [each for each in wanted if not each.is_available]:
        st.caption("These datasets are skipped until you download them:")
        with st.container(horizontal=True):
            pressed = [controls.offer_download(workspace, each, "retrain") for each in absent]
        if any(pressed):
            st.rerun()  # closes the dialog, which would hide the download's progress
    try:
        available = [workspace.load(each.name).info for each in wanted if each.is_available]
        infos = [info for info in available if info.is_trainable]
        job = StudyJob(tuple(info.about.name for info in infos), depth, full=True, force=force, preset=preset.name)
        with st.spinner("Estimating the time…"):
            estimate = workspace.worker.estimate(job)
            reason_not_to = _reason_not_to_start(workspace, job, estimate)
    except DpfairError as error:
        st.error(for_markdown(message_for(error, on_page=True)))
        return

    if infos:
        with st.container(horizontal=True):
            st.metric("Already trained", f"{estimate.cached:,}")
            st.metric("Models to train", f"{estimate.remaining:,}")
            st.metric("Time on this computer", f"about {duration(estimate.seconds)}")
    _warn_of_shallower_search(workspace, infos, depth, preset.name)
    if st.button("Start retraining", type="primary", disabled=bool(reason_not_to)):
        attempt(workspace.worker.start, job)
        st.rerun()
    if reason_not_to:
        st.caption(for_markdown(reason_not_to))


def _reason_not_to_start(workspace: Workspace, job: StudyJob, estimate: Estimate) -> str:
    if not job.datasets:
        return "There is no data to train on."
    if not estimate.remaining and job.would_change_nothing(workspace):
        return "Every model is already trained. Tick “Ignore the cache” to train them again."
    return controls.reason_to_refuse(workspace, estimate)


def _warn_of_shallower_search(workspace: Workspace, infos: list[DatasetInfo], depth: str, preset: str) -> None:
    if depth == "reuse":
        return
    for info in infos:
        study = workspace.store.study(info, preset)
        if study and is_deeper(study.depth, depth):
            warning = (
                f"{info.about.title}: the {depth} search will replace the {study.depth} search, and may choose worse "
                "networks. You can switch back here or on the Study page."
            )
            st.warning(for_markdown(warning))
