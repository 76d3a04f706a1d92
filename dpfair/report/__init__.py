"""Rendering blocks as documents: the HTML report, terminal text and an exported model's card."""

from pathlib import Path

TEMPLATES = Path(__file__).parent / "templates"
