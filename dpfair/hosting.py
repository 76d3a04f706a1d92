"""Whether this dpfair may change anything: a host can make it read-only, and a public address does."""

import ipaddress
import os

from dpfair.errors import StoreError


def read_only() -> bool:
    return os.environ.get("DPFAIR_READ_ONLY", "").strip().lower() not in ("", "0", "false", "no")


def refuse_if_read_only(action: str) -> None:
    if read_only():
        raise StoreError(f"This dpfair is read-only, so {action} is switched off.")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def protect_if_public(host: str | None) -> None:
    """Beyond loopback dpfair is read-only, unless its host has said otherwise."""
    if not is_loopback(host) and not os.environ.get("DPFAIR_READ_ONLY"):
        os.environ["DPFAIR_READ_ONLY"] = "1"
