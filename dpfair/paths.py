"""Where dpfair's own files are, in a checkout and in an installed wheel."""

from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent
_INSTALLED = (_PACKAGE / "_dashboard").is_dir()

DASHBOARD = _PACKAGE / "_dashboard" if _INSTALLED else _PACKAGE.parent
"""The folder that holds app.py, pages/, .streamlit/ and cache/reference/."""
REFERENCE = DASHBOARD / "cache" / "reference"
"""The results that ship with dpfair."""


def default_cache_dir() -> Path:
    """Return the checkout's cache/ or, when dpfair is installed, the user's cache folder."""
    return platformdirs.user_cache_path("dpfair") if _INSTALLED else DASHBOARD / "cache"
