"""The folders of exported models: writing one whole, and finding those that the dashboard keeps in the cache."""

import io
import tempfile
import uuid
import zipfile
from collections.abc import Mapping
from pathlib import Path

from dpfair.data.dataset import DatasetInfo
from dpfair.data.schema import Schema
from dpfair.errors import SettingError
from dpfair.settings.training import RunSpec, Setting
from dpfair.store import files
from dpfair.store.keys import content_key, run_key
from dpfair.store.workspace import Workspace


def check_folder(folder: Path) -> None:
    """Raise an error unless this is a new or an empty folder that can be written to."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SettingError(f"{folder} already holds something. Choose a new or empty folder.")
    with files.explain_write_errors(folder, in_cache=False):
        nearest = next(place for place in (folder, *folder.resolve().parents) if place.exists())
        tempfile.TemporaryFile(dir=nearest).close()


def write_folder(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Write files by name into a new or an empty folder. None of them appears until all are written."""
    already_exists = folder.is_dir()
    scratch_parent = folder if already_exists else folder.parent
    with files.explain_write_errors(folder, in_cache=False):
        files.make_private_folder(scratch_parent)
        with tempfile.TemporaryDirectory(dir=scratch_parent, prefix=".export-") as scratch:
            written = Path(scratch, "model")
            files.make_private_folder(written)
            for name, content in contents.items():
                (written / name).write_bytes(content)
            if already_exists:  # it may be a mount, or someone's working folder, so it is not replaced
                for name in contents:
                    (written / name).replace(folder / name)
            else:
                written.replace(folder)


def new_folder(workspace: Workspace, info: DatasetInfo, setting: Setting, schema: Schema | None) -> Path:
    """Return an unused place in the cache for an export of this setting and schema."""
    return _parent(workspace, info, setting, schema) / uuid.uuid4().hex


def latest_folder(workspace: Workspace, info: DatasetInfo, setting: Setting, schema: Schema | None) -> Path | None:
    """Return the newest export of this setting and schema in the cache, if there is one."""
    finished = _parent(workspace, info, setting, schema).glob("[!.]*")
    return max(finished, key=lambda folder: folder.stat().st_mtime, default=None)


def zipped(folder: Path) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.iterdir()):
            archive.write(file, file.name)
    return content.getvalue()


def _parent(workspace: Workspace, info: DatasetInfo, setting: Setting, schema: Schema | None) -> Path:
    return workspace.cache_dir / "exports" / info.about.name / content_key(run_key(info, RunSpec(setting)), schema)
