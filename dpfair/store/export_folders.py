"""Where exports are kept: writing a folder whole, finding those in the cache, and the record of each export."""

import io
import json
import re
import tempfile
import uuid
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from dpfair.data.dataset import DatasetInfo
from dpfair.data.schema import Schema
from dpfair.errors import SettingError
from dpfair.privacy.receipt import Receipt
from dpfair.settings.setting import RunSpec, Setting
from dpfair.store import files
from dpfair.store.cache import Cache
from dpfair.store.stored_form import ANY_KEY, content_key, run_key

CARD = "MODEL_CARD.md"
_SUMMARY = "summary.json"


@dataclass(frozen=True)
class Export:
    """One exported model."""

    folder: Path
    setting: str
    """In words."""
    made: datetime
    has_schema: bool
    warnings: Sequence[str] = ()
    """Those on its card, and one if it scores below its setting's stored runs."""
    has_private_encoding: bool = False
    decisions: str = ""
    """Its decision rule, in words. Version 0.1 exported none."""
    min_count: int = 0
    """It says nothing of a group with fewer rows. Up to version 0.2, a card listed every group."""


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
        return {"decision.json": json.dumps(asdict(self), indent=1, ensure_ascii=False).encode()}


@dataclass(frozen=True)
class ExportRecord:
    """What the cache remembers of an export, wherever its files went, so that a report can name it."""

    made: str
    weights_sha256: str
    epsilon: float | None
    auc: float
    """This and the favourable rate are the exported model's own, on its own test rows."""
    favourable_rate: float
    cut_off: CutOff
    misses_its_share: bool
    sha256: Mapping[str, str] = field(default_factory=dict)
    """By name, that of each file that decides a person's result. Version 0.2 recorded nothing from here on."""
    warnings: Sequence[str] = ()
    not_covered: Sequence[str] = ()
    """The choices that were made from the rows, outside ε."""


@dataclass(frozen=True)
class ExportHistory:
    """What the cache remembers of one setting's exports."""

    records: Sequence[ExportRecord] = ()
    """The oldest first."""
    is_damaged: bool = False
    """Some of it cannot be read, so there may be more."""


def records(cache: Cache, info: DatasetInfo, setting: Setting) -> ExportHistory:
    file = _records_file(cache, info, setting)
    found = _read_records(file)
    return ExportHistory(found or (), is_damaged=found is None or any(file.parent.glob(f"{file.stem}.*.damaged")))


def _read_records(file: Path) -> list[ExportRecord] | None:
    """Return None if the file is damaged."""
    if not file.exists():
        return []
    try:
        stored, _ = files.read_entry(file)
        return [ExportRecord(**{**each, "cut_off": CutOff(**each["cut_off"])}) for each in stored["exports"]]
    except (OSError, files.DamagedError, KeyError, TypeError):
        return None


def add_record(cache: Cache, info: DatasetInfo, setting: Setting, record: ExportRecord) -> None:
    """A damaged file is set aside and not replaced, since it is the only sign that ε was spent."""
    file = _records_file(cache, info, setting)
    earlier = _read_records(file)
    if earlier is None:
        with files.explain_write_errors(file.parent):
            file.rename(file.with_suffix(f".{uuid.uuid4().hex}.damaged"))
    files.write_entry(file, {"exports": [asdict(each) for each in (*(earlier or ()), record)]})


def _records_file(cache: Cache, info: DatasetInfo, setting: Setting) -> Path:
    """It lies beside the exports and not among the results, so that clearing the cache keeps it."""
    return cache.cache_dir / "exports" / info.about.name / f"{run_key(info, RunSpec(setting))}.npz"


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


def new_folder(cache: Cache, info: DatasetInfo, setting: Setting, schema: Schema | None) -> Path:
    """Return an unused place in the cache for an export of this setting and schema."""
    key = content_key(run_key(info, RunSpec(setting)), schema)
    return cache.cache_dir / "exports" / info.about.name / key / uuid.uuid4().hex


def summary_file(
    setting: Setting, receipt: Receipt | None, has_schema: bool, warnings: Sequence[str], decisions: str, min_count: int
) -> dict[str, bytes]:
    """Return the file, by its name, from which ``read_export`` learns what an export is."""
    made = datetime.now(UTC).isoformat(timespec="seconds")
    summary = {"setting": setting.describe(), "made": made, "has_schema": has_schema, "warnings": list(warnings)}
    summary |= {"decisions": decisions, "min_count": min_count}
    summary["has_private_encoding"] = bool(receipt and receipt.covers_encoding)
    return {_SUMMARY: json.dumps(summary, indent=1, ensure_ascii=False).encode()}


def read_export(folder: Path) -> Export:
    """Describe the export in a folder."""
    try:
        summary = json.loads((folder / _SUMMARY).read_bytes())
        return Export(folder, **{**summary, "made": datetime.fromisoformat(summary["made"])})
    except (OSError, ValueError, KeyError, TypeError):
        return _read_card(folder)


def _read_card(folder: Path) -> Export:
    """Describe an export of version 0.1, which has no summary, from its model card."""
    card = (folder / CARD).read_text(encoding="utf-8", errors="replace")
    setting = re.search(r"^Setting: (.*)\.$", card, re.MULTILINE)
    made = datetime.fromtimestamp((folder / CARD).stat().st_mtime, UTC)
    return Export(folder, setting[1] if setting else "Unknown setting", made, "comes from a schema" in card)


def in_cache(cache: Cache, dataset: str) -> list[Export]:
    """Return every finished export of a dataset that the cache holds, the newest first."""
    cards = (cache.cache_dir / "exports" / dataset).glob(f"{ANY_KEY}/[!.]*/{CARD}")
    return sorted((read_export(card.parent) for card in cards), key=lambda export: export.made, reverse=True)


def zipped(folder: Path) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.iterdir()):
            archive.write(file, file.name)
    return content.getvalue()
