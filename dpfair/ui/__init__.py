"""The dashboard's frame, controls and renderer. Streamlit is used only here and in the pages."""
