"""The dashboard's frame and parts. Streamlit is used only here and in the pages."""
