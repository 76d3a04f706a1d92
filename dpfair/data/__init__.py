"""Datasets: the catalog, downloads, users' tables, splits and encoding."""
