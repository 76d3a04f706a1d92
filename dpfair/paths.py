"""Where dpfair's own files are, in a checkout and in an installed wheel, and who may change its cache."""

import ipaddress
import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent
_INSTALLED = (_PACKAGE / "_dashboard").is_dir()

DASHBOARD = _PACKAGE / "_dashboard" if _INSTALLED else _PACKAGE.parent
"""The folder that holds app.py, pages/, .streamlit/ and cache/reference/."""
REFERENCE = DASHBOARD / "cache" / "reference"
"""The results that ship with dpfair."""
READ_ONLY_VARIABLE = "DPFAIR_READ_ONLY"


def cache_dir() -> Path:
    """Return the folder that the environment names, or else the checkout's cache/ or the user's cache folder."""
    usual = platformdirs.user_cache_path("dpfair") if _INSTALLED else DASHBOARD / "cache"
    return folder_from("DPFAIR_CACHE_DIR") or usual


def is_loopback(host: str | None) -> bool:
    """Say whether a server on this address can be reached from this computer only. None is every address."""
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def folder_from(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().resolve() if value else None


def environment_for_children() -> dict[str, str]:
    """Return the environment in which another Python process imports this copy of dpfair."""
    import_path = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(import_path)}
