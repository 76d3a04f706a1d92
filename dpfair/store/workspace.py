"""The workspace: which folders dpfair works in, and whether it may change them."""

import ipaddress
import os
from dataclasses import dataclass
from pathlib import Path

from dpfair import paths
from dpfair.errors import ReadOnlyError
from dpfair.store.results import Store

READ_ONLY_VARIABLE = "DPFAIR_READ_ONLY"


@dataclass(frozen=True)
class Workspace:
    """The cache folder, the data folder and the read-only flag, which are read once and then passed down."""

    cache_dir: Path
    data_dir: Path
    """Where the built-in datasets' files are, and are downloaded to."""
    read_only: bool = False
    mirror: str | None = None
    """A folder URL to download from, in place of the datasets' own sources."""

    @classmethod
    def from_environment(cls, read_only: bool | None = None, host: str | None = "127.0.0.1") -> "Workspace":
        """Return the workspace that the ``DPFAIR_`` variables describe.

        ``read_only`` overrules its variable. If neither is set, a server whose ``host`` is not loopback is read-only.
        """
        if read_only is None:
            stated = os.environ.get(READ_ONLY_VARIABLE, "").strip().lower()
            read_only = stated not in ("0", "false", "no") if stated else not is_loopback(host)
        cache_dir = _folder_from("DPFAIR_CACHE_DIR") or paths.default_cache_dir()
        data_dir = _folder_from("DPFAIR_DATA_DIR") or cache_dir / "data"
        return cls(cache_dir, data_dir, read_only, os.environ.get("DPFAIR_DATA_MIRROR") or None)

    @property
    def store(self) -> Store:
        """The local results, read over the shipped ones."""
        return Store(self.cache_dir, (paths.REFERENCE,), self.read_only)

    @property
    def local_store(self) -> Store:
        """The local results alone."""
        return Store(self.cache_dir, read_only=self.read_only)

    def require_writable(self, action: str) -> None:
        """Raise an error that names the action, such as "training", if this workspace is read-only."""
        if self.read_only:
            raise ReadOnlyError(action)


def is_loopback(host: str | None) -> bool:
    """Say whether a server on this address can be reached from this computer only. None is every address."""
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _folder_from(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().resolve() if value else None
