"""Altair charts of tables of numbers. The tables have fixed column names, so no user's text enters a chart's spec."""
