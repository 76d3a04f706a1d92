"""The command line: a thin front over the same calls as the dashboard."""
