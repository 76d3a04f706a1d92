"""The controls that every page shares."""

import math
from collections.abc import Sequence
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dpfair import specs
from dpfair.clipping import RULES
from dpfair.errors import DpfairError
from dpfair.report.plain_text import for_markdown
from dpfair.specs import LIMITS, NETWORK_FIELDS, Setting
from dpfair.store import datasets
from dpfair.store.budgets import receipt_for
from dpfair.store.results import Store
from dpfair.study import arms
from dpfair.ui import choices
from dpfair.ui.screen import NETWORK_OPTIONS, PRIVACY_MODES, Screen, forget_dataset_choices
from dpfair.ui.writing import GLOSSARY


def dataset(store: Store) -> str:
    titles = datasets.titles(store)
    name: str = choices.pick(st.selectbox, "data", "Dataset", titles, then=forget_dataset_choices)
    return name


def controls(screen: Screen) -> DeltaGenerator | None:
    """Returns the place for the other of ε and σ, which may take seconds to work out."""
    infos = datasets.infos(screen.store, screen.info.about.name)
    if len(infos) > 1:
        sources = {info.fingerprint: f"{info.about.source} ({info.rows:,} rows)" for info in infos}
        choices.pick(st.selectbox, "rows", "Rows", sources, default=screen.info.fingerprint)
    other = _privacy(screen, screen.private) if screen.private else None
    _view(screen)
    return other


def _privacy(screen: Screen, private: Setting) -> DeltaGenerator | None:
    privacy, other = private.privacy, None
    assert privacy
    labels = {key: words.split()[-1] if screen.presenting else words for key, words in PRIVACY_MODES.items()}
    mode = choices.pick(
        st.segmented_control, "privacy", "Privacy", labels, default="epsilon", required=True, width="stretch"
    )
    amounts = {"epsilon": ("target_epsilon", arms.EPSILON_STOPS), "noise": ("noise_multiplier", arms.NOISE_STOPS)}
    if mode != "none":
        _stops(mode, PRIVACY_MODES[mode], getattr(privacy, amounts[mode][0]), amounts[mode][1])
        other = st.empty()
        _stops("clip", "Clip norm", privacy.clip_norm, arms.CLIP_STOPS)
    if screen.presenting:
        return other
    which = "Sex and race" if screen.info.sensitive == ("sex", "race") else "Sensitive columns"
    choices.switch("protected", f"{which} as inputs", True, help="Groups are measured either way.")
    with st.expander("More settings"):
        if mode != "none":
            _typed(mode, f"Exact {PRIVACY_MODES[mode][-1]}", getattr(privacy, amounts[mode][0]), amounts[mode][0])
            _typed("clip", "Exact clip norm", privacy.clip_norm, "clip_norm")
            _typed("delta", "δ", privacy.delta, "delta", help=GLOSSARY["δ"])
            summaries = "\n\n".join(f"**{name}**: {rule.summary}" for name, rule in RULES.items())
            choices.pick(st.selectbox, "clipping", "Clipping rule", {name: name for name in RULES}, help=summaries)
        _typed("runs", "Runs", screen.runs, "runs", help=GLOSSARY["Run"])
        for name in NETWORK_FIELDS:
            label, value = specs.label(name), getattr(private.network, name)
            if name in NETWORK_OPTIONS:
                choices.show(st.selectbox, name, value, label, NETWORK_OPTIONS[name])
            else:
                _typed(name, label, value, name)
        reset = dict.fromkeys(("clip", "delta", "clipping", "runs", *NETWORK_FIELDS))
        st.button("Back to the defaults", on_click=choices.choose, kwargs=reset, width="stretch")
    return other


def _stops(name: str, label: str, value: float, stops: Sequence[float]) -> None:
    options = sorted({*stops, value})
    choices.show(st.select_slider, name, value, label, options, format_func="{:.12g}".format, help=GLOSSARY[label])


def _typed(name: str, label: str, value: Any, field: str, **options: Any) -> None:
    _, low, high = LIMITS[field]
    if isinstance(low, float):
        options |= {"format": "%g", "step": 10.0 ** math.floor(math.log10(abs(value) or 0.1))}
    choices.show(st.number_input, name, value, label, min_value=low, max_value=high, **options)


def _view(screen: Screen) -> None:
    view, sensitive = screen.view, screen.info.sensitive
    st.subheader("View", help="These controls need no training.")
    if screen.private:
        options: dict[str, Any] = {
            "min_value": 0.0,
            "max_value": 1.0,
            "step": 0.01,
            "format": "%g",
            "help": GLOSSARY["Threshold"],
        }
        choices.show(st.slider, "threshold", view.threshold, "Threshold", **options)
    else:
        _typed("threshold", "Threshold", view.threshold, "threshold", help=GLOSSARY["Threshold"])
    choices.switch(
        "match",
        "Same selection rate as the baseline",
        help="Each arm selects as many people as the baseline does, so a gap cannot narrow just by selecting more.",
    )
    if len(sensitive) > 1:
        labels = {"": "both" if len(sensitive) == 2 else "all"} | {name: for_markdown(name) for name in sensitive}
        choices.pick(st.segmented_control, "group_by", "Group by", labels, required=True, width="stretch")
    if not screen.presenting:
        words = "A group enters a gap only when this many rows stand behind its rate."
        _typed("min_count", "Minimum count", view.min_count, "min_count", help=words)


def show_other(place: DeltaGenerator, screen: Screen) -> None:
    """σ for the chosen ε, or ε for the chosen σ. A setting with no stored run needs the accountant."""
    setting, receipt = screen.setting, screen.whole.arm(screen.yours).receipt
    assert setting and setting.privacy
    try:
        if not receipt:
            place.caption("Asking the accountant…")
            receipt = receipt_for(screen.store, setting, screen.info.train_rows)
        assert receipt
        place.caption(f"Noise σ = {receipt.noise_multiplier:.3g} spends ε = {receipt.epsilon:.3g}")
    except DpfairError as error:
        place.error(for_markdown(error))
