"""An export's folder: its decision rule, writing it whole, and reading it back unchanged."""

import hashlib
import io
import json
import tempfile
import uuid
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from dpfair.data.dataset import DatasetInfo
from dpfair.errors import DataError, SettingError
from dpfair.settings.setting import RunSpec, Setting
from dpfair.store import files
from dpfair.store.cache import Cache
from dpfair.store.stored_form import run_key

WEIGHTS, ENCODING, DECISION = "model.safetensors", "encoding.json", "decision.json"
CARD, SUMMARY, SUMS = "MODEL_CARD.md", "summary.json", "SHA256SUMS"


@dataclass(frozen=True)
class CutOff:
    """An exported model's decision rule, as decision.json holds it. A score above ``cut_off`` predicts yes."""

    cut_off: float
    favourable: str
    """Which prediction, "positive" or "negative", is the favourable decision."""
    favourable_name: str
    unfavourable_name: str
    approve: float | None
    """The share that the cut-off was found for. None where the user stated the cut-off."""
    within_epsilon: bool
    """Whether it was found from noisy counts that the receipt charges for."""

    def file(self) -> dict[str, bytes]:
        return {DECISION: as_file(asdict(self))}


def as_file(document: object) -> bytes:
    return json.dumps(document, indent=1, ensure_ascii=False).encode()


def hashes(contents: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}


def with_sums(contents: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return the files with one more, which lists their hashes as ``sha256sum`` does."""
    return {**contents, SUMS: "".join(f"{digest}  {name}\n" for name, digest in hashes(contents).items()).encode()}


def read_folder(folder: Path) -> dict[str, bytes]:
    """Return an export's files by name, or raise ``DataError`` if one is missing or is not as it was exported.

    Up to version 0.2, an export listed no hashes.
    """
    if not folder.is_dir():
        raise DataError(
            f"There is no folder {folder}. Name one that `dpfair export` wrote, and unpack it if it is zipped."
        )
    present = {file.name for file in folder.iterdir() if file.is_file()}
    lines = (folder / SUMS).read_text("utf-8", "replace").splitlines() if SUMS in present else []
    listed = {name: digest for digest, _, name in (line.partition("  ") for line in lines if line.strip())}
    contents = {
        name: (folder / name).read_bytes() for name in present & {WEIGHTS, ENCODING, DECISION, SUMMARY, *listed}
    }
    is_recent = SUMS in present or b'"learned_blanks"' in contents.get(ENCODING, b"")
    needed = [WEIGHTS, ENCODING, *([DECISION, SUMMARY, CARD, "load_model.py", SUMS] if is_recent else []), *listed]
    restore = "Restore the folder as it was exported."
    if SUMMARY in present:
        needed.append(DECISION)
    if absent := [name for name in dict.fromkeys(needed) if name not in present]:
        raise DataError(f"The model's folder {folder} lacks {', '.join(absent)}. {restore}")
    found = hashes(contents)
    if changed := [
        name for name in dict.fromkeys(needed) if is_recent and name != SUMS and found.get(name, "") != listed.get(name)
    ]:
        raise DataError(
            f"In {folder}, the hash of {', '.join(changed)} is not the one in {SUMS}, so one has changed. {restore}"
        )
    return contents


def check_folder(folder: Path) -> None:
    """Raise an error unless this is a new or an empty folder that can be written to."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SettingError(f"{folder} already holds something. Choose a new or empty folder.")
    with files.explain_write_errors(folder, in_cache=False):
        nearest = next(place for place in (folder, *folder.resolve().parents) if place.exists())
        tempfile.TemporaryFile(dir=nearest).close()


def write_folder(folder: Path, contents: Mapping[str, bytes], record: Callable[[], None] = lambda: None) -> None:
    """Write files by name into a new or an empty folder. None appears until all are written and ``record`` has run."""
    already_exists = folder.is_dir()
    scratch_parent = folder if already_exists else folder.parent
    with files.explain_write_errors(folder, in_cache=False):
        files.make_private_folder(scratch_parent)
        with tempfile.TemporaryDirectory(dir=scratch_parent, prefix=".export-") as scratch:
            written = Path(scratch, "model")
            files.make_private_folder(written)
            for name, content in contents.items():
                (written / name).write_bytes(content)
            record()
            if already_exists:  # it may be a mount, or someone's working folder, so it is not replaced
                for name in contents:
                    (written / name).replace(folder / name)
            else:
                written.replace(folder)


def key_of(info: DatasetInfo, setting: Setting) -> str:
    """Return the name of a setting's exports in the cache: of their folder, and of the ledger's record."""
    return run_key(info, RunSpec(setting))


def new_folder(cache: Cache, info: DatasetInfo, setting: Setting) -> Path:
    """Return an unused place in the cache for an export of this setting."""
    return cache.cache_dir / "exports" / info.about.name / key_of(info, setting) / uuid.uuid4().hex


def zipped(folder: Path) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.iterdir()):
            archive.write(file, file.name)
    return content.getvalue()
