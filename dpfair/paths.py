"""Where things are, in a checkout and in an installed wheel."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent
_INSTALLED = (_PACKAGE / "_dashboard").is_dir()

DASHBOARD = _PACKAGE / "_dashboard" if _INSTALLED else _PACKAGE.parent
"""Holds app.py, pages/, .streamlit/ and cache/reference/."""
REFERENCE = DASHBOARD / "cache" / "reference"


def _from_environment(name: str) -> Path | None:
    value = os.environ.get(name)
    return Path(value).expanduser().resolve() if value else None


def cache_dir() -> Path:
    default = platformdirs.user_cache_path("dpfair") if _INSTALLED else DASHBOARD / "cache"
    return _from_environment("DPFAIR_CACHE_DIR") or default


def data_dir() -> Path:
    return _from_environment("DPFAIR_DATA_DIR") or cache_dir() / "data"
