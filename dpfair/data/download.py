"""Downloading a built-in dataset's file, which is verified in a scratch folder and only then moved into place."""

import hashlib
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from dpfair.errors import DataError

TIMEOUT_SECONDS = 30
_SCRATCH = ".download-"


@dataclass(frozen=True)
class Download:
    """A file checked by its ``sha256``, or a zip whose CSV is checked by its ``rows`` and ``columns``."""

    url: str
    path: Path
    megabytes: int
    sha256: str | None = None
    rows: int | None = None
    columns: tuple[str, ...] = ()

    def address(self, mirror: str | None) -> str:
        """Return the URL or, given a mirror, the same file name under it."""
        return f"{mirror.rstrip('/')}/{self.url.rsplit('/', 1)[1]}" if mirror else self.url


def fetch(
    download: Download, data_dir: Path, mirror: str | None, on_progress: Callable[[float], None] = lambda share: None
) -> Path:
    """Download a file into the data folder and return its path, or raise ``DataError`` and leave nothing."""
    address = download.address(mirror)
    target = data_dir / download.path
    try:
        data_dir.mkdir(parents=True, exist_ok=True)
        discard_partial(data_dir)
        with tempfile.TemporaryDirectory(dir=data_dir, prefix=_SCRATCH) as scratch:
            received = Path(scratch, "received")
            _receive(download, address, received, on_progress)
            verified = _check_hash(download, received) if download.sha256 else _unpack(download, received)
            target.parent.mkdir(parents=True, exist_ok=True)
            verified.replace(target)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        unzip = "" if download.sha256 else ", unzip it"
        raise DataError(
            f"Could not get {address}: {error}. Try again, or download it yourself{unzip} and put the file at {target}."
        ) from error
    return target


def discard_partial(data_dir: Path) -> None:
    """Remove what a download that was killed left behind."""
    for scratch in data_dir.glob(f"{_SCRATCH}*"):
        shutil.rmtree(scratch, ignore_errors=True)


def _receive(download: Download, address: str, file: Path, on_progress: Callable[[float], None]) -> None:
    import requests  # kept out of the dashboard's start-up

    try:
        with requests.get(address, stream=True, timeout=TIMEOUT_SECONDS) as reply:
            if not reply.ok:
                raise ValueError(f"the server answered {reply.status_code}")
            expected = int(reply.headers.get("Content-Length") or 0) or download.megabytes * 10**6
            with file.open("wb") as output:
                for chunk in reply.iter_content(2**18):
                    if not output.tell() and chunk.lstrip().startswith(b"<"):
                        raise ValueError("the server sent a web page instead of the file")
                    if output.tell() > 4 * download.megabytes * 10**6:
                        raise ValueError("the reply is far larger than the file")
                    output.write(chunk)
                    on_progress(min(1.0, output.tell() / expected))
    except requests.exceptions.ChunkedEncodingError as error:
        raise ValueError("the reply was cut off") from error
    except requests.exceptions.SSLError as error:  # which is a ConnectionError too
        raise ValueError(
            "the secure connection failed, most likely because the server's certificate is not trusted. Behind a proxy "
            "with its own certificate, point REQUESTS_CA_BUNDLE at that"
        ) from error
    except requests.exceptions.ProxyError as error:
        raise ValueError("the proxy could not be reached, or refused the connection") from error
    except (requests.Timeout, requests.ConnectionError) as error:
        raise ValueError("the server could not be reached or stopped answering") from error


def _check_hash(download: Download, file: Path) -> Path:
    if hashlib.sha256(file.read_bytes()).hexdigest() != download.sha256:
        raise ValueError("its checksum is not the expected one")
    return file


def _unpack(download: Download, archive: Path) -> Path:
    with zipfile.ZipFile(archive) as zipped:
        if download.path.name not in zipped.namelist():
            raise ValueError(f"the zip holds no {download.path.name}")
        table = Path(zipped.extract(download.path.name, archive.parent))
    rows = len(pd.read_csv(table, usecols=list(download.columns)))
    if rows != download.rows:
        raise ValueError(f"it has {rows:,} rows instead of {download.rows:,}")
    return table
