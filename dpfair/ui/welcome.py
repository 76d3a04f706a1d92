"""The two lines that greet a first visit. A cookie remembers that they were dismissed."""

import streamlit as st

from dpfair.ui.context import PageContext

_COOKIE = "dpfair_welcomed"
_DISMISSED = "welcome dismissed"
_A_YEAR = 365 * 24 * 3600
_LINES = (
    "**Differential privacy hides each person in a model's training data. dpfair shows what that costs, and who pays.**"
    "  \nStart with the slider **Budget ε** in the sidebar: move it left for more privacy, and watch the orange marks."
)


def draw(page: PageContext) -> None:
    if _COOKIE in st.context.cookies or page.viewer.presenting or not page.selection.trainable:
        return
    if st.session_state.get(_DISMISSED):
        cookie = f"{_COOKIE}=1; max-age={_A_YEAR}; path=/; SameSite=Strict"
        st.html(f"<script>document.cookie = '{cookie}'</script>", unsafe_allow_javascript=True)
        return
    with st.container(horizontal=True, vertical_alignment="center", key="welcome"):
        st.markdown(_LINES, width="stretch")
        st.button("Got it", on_click=st.session_state.update, args=({_DISMISSED: True},))
