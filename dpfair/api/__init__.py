"""The Python API, for notebooks and scripts. It shares the dashboard's cache."""
