"""Reading and writing files whole or not at all. An entry of the cache is a zip of ``meta.json`` and NumPy arrays."""

import errno
import io
import json
import os
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from dpfair.errors import StoreError

FORMAT = 1
_PARTIAL = ".dpfair-partial"
T = TypeVar("T")


class DamagedError(Exception):
    """An entry is truncated, garbled, or not what its name says."""


class NewerError(StoreError):
    """An entry is intact, but holds what this version does not know."""

    def __init__(self, path: Path, sign: str) -> None:
        super().__init__(
            f"{path} was written by a newer dpfair ({sign}), and is left as it is. "
            "Upgrade dpfair, or point DPFAIR_CACHE_DIR at another folder."
        )


@contextmanager
def explain_write_errors(place: Path, in_cache: bool = True) -> Iterator[None]:
    """Turn an ``OSError`` from writing to this place into a ``StoreError`` that says what to do."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        remedy = "Free some disk space" if full else "Make that folder writable"
        otherwise = "choose another place, then try again."
        if in_cache:
            otherwise = "point DPFAIR_CACHE_DIR at another folder, then try again. Finished results are kept."
        raise StoreError(f"Cannot write to {place}: {error.strerror or error}. {remedy}, or {otherwise}") from error


def make_private_folder(folder: Path) -> None:
    """Make a folder and any missing parents, each for its owner alone."""
    for missing in reversed([path for path in (folder, *folder.parents) if not path.is_dir()]):
        missing.mkdir(mode=0o700, exist_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file that only its owner may read. Readers see the old file or the new one, never a part."""
    with explain_write_errors(path.parent):
        make_private_folder(path.parent)
        descriptor, name = tempfile.mkstemp(dir=path.parent, suffix=_PARTIAL)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(descriptor)
            retry(lambda: Path(name).replace(path))
        finally:
            Path(name).unlink(missing_ok=True)


def discard_partial(folder: Path) -> None:
    """Remove the temporary files that killed writers left under this folder."""
    for partial in folder.rglob(f"*{_PARTIAL}"):
        partial.unlink(missing_ok=True)


def retry(action: Callable[[], T]) -> T:
    """Repeat an action for a moment while it is refused.

    Windows refuses to replace a file that is being read, and to read one that is being replaced.
    """
    for _ in range(20):
        with suppress(PermissionError):
            return action()
        time.sleep(0.02)
    return action()


def refuse_if_newer(path: Path) -> None:
    """Raise ``NewerError`` if a newer dpfair wrote the entry at this path, which must then not be replaced."""
    with suppress(OSError, DamagedError):
        if path.is_file():
            read_entry(path)


def write_entry(path: Path, meta: dict[str, Any], arrays: dict[str, np.ndarray] | None = None) -> None:
    refuse_if_newer(path)
    # A bare ZipInfo has a fixed date, so equal results are equal bytes.
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        header = json.dumps({"format": FORMAT, "name": path.stem, **meta})
        archive.writestr(zipfile.ZipInfo("meta.json"), header, zipfile.ZIP_DEFLATED)
        for name, array in (arrays or {}).items():
            np.save(member := io.BytesIO(), array, allow_pickle=False)
            # Weights and the index's logits hardly shrink, and inflating them would slow every reading.
            method = zipfile.ZIP_STORED if array.dtype in (np.float16, np.float32) else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), member.getvalue(), method)
    write_atomically(path, content.getvalue())


def read_entry(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return an entry's metadata and arrays, all checked against the zip's checksums. No pickle is loaded."""
    try:
        content = retry(path.read_bytes)
    except PermissionError as error:
        raise StoreError(f"Cannot read {path}: {error.strerror}. Check that folder's owner.") from error
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        meta = json.loads(members.pop("meta.json"))
        version = meta.pop("format")
        if version <= FORMAT:
            if meta.pop("name") != path.stem:
                raise ValueError("it belongs under another name")
            if len(members) + 1 != int.from_bytes(content[-12:-10], "little"):  # the count in the zip's last record
                raise ValueError("its list of members is garbled")
            return meta, {name.removesuffix(".npy"): np.load(io.BytesIO(data)) for name, data in members.items()}
    except Exception as error:  # garbled bytes make zipfile, zlib and NumPy raise nearly anything
        raise DamagedError(str(error)) from error
    raise NewerError(path, f"cache format {version}; this one reads up to {FORMAT}")


def replace_users_file(file: Path, content: bytes) -> None:
    """Write a file outside the cache, whole or not at all, so that a full disk leaves an earlier one as it was."""
    with explain_write_errors(file, in_cache=False):
        if file.exists() and not file.is_file():  # such as /dev/stdout
            file.write_bytes(content)
            return
        with tempfile.TemporaryDirectory(dir=file.resolve().parent, prefix=".dpfair-") as scratch:
            written = Path(scratch, file.name)
            written.write_bytes(content)
            written.replace(file.resolve())
