"""Stored JSON as the values that frozen dataclasses hold."""

from typing import Any


def frozen(value: Any) -> Any:
    """Return a JSON value with every list turned into a tuple."""
    if isinstance(value, dict):
        return {key: frozen(item) for key, item in value.items()}
    return tuple(map(frozen, value)) if isinstance(value, list) else value
