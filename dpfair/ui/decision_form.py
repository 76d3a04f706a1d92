"""The questions about a dataset's two decisions, asked when it is added and when it is edited."""

from dataclasses import replace

import streamlit as st

from dpfair.data.dataset import About
from dpfair.report.escaping import for_markdown
from dpfair.settings.decisions import NEGATIVE, POSITIVE
from dpfair.settings.view import LONGEST_DECISION_NAME
from dpfair.ui.selection import NAMING


def ask(about: About, has_outcome: bool, key: str) -> About:
    """Return the description with the favourable decision and the two names that the user gives."""
    sides = {POSITIVE: "Yes, or a high score", NEGATIVE: "No, or a low score"}
    if has_outcome:
        sides = {POSITIVE: f"Predicted: {about.outcome}", NEGATIVE: f"Predicted not: {about.outcome}"}
    favourable = st.radio(
        "Which is good for the person?",
        sides,
        list(sides).index(about.favourable or POSITIVE),
        format_func=lambda side: for_markdown(sides[side]),
        horizontal=True,
        key=f"favourable-{key}",
        persist_state="page",
    )
    favourable_name, unfavourable_name = (
        place.text_input(
            f"{option.label} (optional)",
            getattr(about, option.name) or "",
            LONGEST_DECISION_NAME,
            key=f"{option.name}-{key}",
            placeholder=f"Such as {example}",
            help=option.help,
            persist_state="page",
        ).strip()
        or None
        for place, option, example in zip(st.columns(2), NAMING[1:], ("approved", "declined"), strict=True)
    )
    return replace(about, favourable=favourable, favourable_name=favourable_name, unfavourable_name=unfavourable_name)
