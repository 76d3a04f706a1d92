"""Documents that leave dpfair: the report, CSV tables, and an exported model with its card."""

from pathlib import Path

TEMPLATES = Path(__file__).parent / "templates"
