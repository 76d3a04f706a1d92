"""Results on disk: a folder that is written to, read over the folders beneath it."""

import glob
import logging
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from dpfair import paths
from dpfair.data.dataset import DatasetInfo
from dpfair.hosting import read_only, refuse_if_read_only
from dpfair.privacy.receipt import Budget
from dpfair.specs import RunSpec, Setting
from dpfair.store import files
from dpfair.store.keys import ANY_FINGERPRINT, content_key, run_key
from dpfair.store.records import Arrays, Meta, Run, Study

T = TypeVar("T")
log = logging.getLogger("dpfair")


@dataclass(frozen=True)
class Store:
    root: Path
    beneath: tuple[Path, ...] = ()

    @classmethod
    def default(cls) -> "Store":
        """The local cache over the shipped reference."""
        return cls(paths.cache_dir(), (paths.REFERENCE,))

    def infos(self, name: str = "*") -> list[DatasetInfo]:
        """Every set of rows that has results under this name, the lowest folder's first."""
        found = [
            path.relative_to(root)
            for root in reversed((self.root, *self.beneath))
            for path in sorted(root.glob(f"results/{name}/*/sheet.npz"))
        ]
        return [info for path in dict.fromkeys(found) if (info := self._read(path, _info))]

    def fingerprints(self, name: str) -> set[str]:
        """As ``infos``, but of local results only, and whether or not their datasheet is intact."""
        return {folder.name for folder in self.root.glob(f"results/{name}/{ANY_FINGERPRINT}")}

    def save_info(self, info: DatasetInfo) -> None:
        self._write(_folder(info) / "sheet.npz", asdict(info))

    def run(self, info: DatasetInfo, spec: RunSpec) -> Run | None:
        run = self._read(_run_path(info, spec), Run.unpack)
        return run if run and run.test_digest == info.test_digest else None

    def save_run(self, info: DatasetInfo, run: Run, weights: np.ndarray | None = None) -> None:
        meta, arrays = run.pack()
        self._write(_run_path(info, run.spec), meta, arrays if weights is None else {**arrays, "weights": weights})

    def run_files(self, info: DatasetInfo) -> frozenset[str]:
        """The names of the stored runs' files: a cheap way to see whether any came or went."""
        folders = [root / _folder(info) / "runs" for root in (self.root, *self.beneath)]
        return frozenset(name for folder in folders for name in glob.glob("*.npz", root_dir=folder))  # noqa: PTH207

    def specs(self, info: DatasetInfo) -> list[RunSpec]:
        """The spec of every stored run that this version can read."""
        runs, folder = [], _folder(info) / "runs"
        for name in sorted(self.run_files(info)):
            with suppress(files.NewerError):
                runs.append(self._read(folder / name, Run.unpack))
        return [run.spec for run in runs if run]

    def fit(self, info: DatasetInfo, spec: RunSpec) -> dict[str, float] | None:
        """A search fit's figures, all NaN if it diverged."""
        return self._read(_run_path(info, spec), _meta)

    def save_fit(self, info: DatasetInfo, spec: RunSpec, figures: dict[str, float]) -> None:
        self._write(_run_path(info, spec), figures)

    def has(self, info: DatasetInfo, spec: RunSpec) -> bool:
        return (self.run if spec.fold is None else self.fit)(info, spec) is not None

    def study(self, info: DatasetInfo) -> Study | None:
        return self._read(_folder(info) / "study.npz", Study.unpack)

    def save_study(self, info: DatasetInfo, study: Study) -> None:
        self._write(_folder(info) / "study.npz", *study.pack())

    def note(self, info: DatasetInfo, kind: str, setting: Setting) -> Meta | None:
        """A small result about one setting: its ``remedies`` or its ``audits``."""
        return self._read(_note_path(info, kind, setting), _meta)

    def save_note(self, info: DatasetInfo, kind: str, setting: Setting, note: Meta) -> None:
        self._write(_note_path(info, kind, setting), note)

    def budget(self, *question: Any) -> Budget | None:
        return self._read(Path("budgets", f"{content_key(*question)}.npz"), _budget)

    def save_budget(self, budget: Budget, *question: Any) -> None:
        self._write(Path("budgets", f"{content_key(*question)}.npz"), asdict(budget))

    def damaged(self, within_seconds: float = 60) -> list[str]:
        """The names of the entries that were set aside just now."""
        recent = time.time() - within_seconds
        try:
            return [path.stem for path in (self.root / "damaged").rglob("*.damaged") if path.stat().st_mtime > recent]
        except OSError:  # unreadable, or being cleared
            return []

    def move_into(self, target: "Store") -> None:
        """Hand over every entry. Studies go last, so that none is ever seen without its runs."""
        entries = sorted(self.root.rglob("*.npz"), key=lambda path: path.name == "study.npz")
        moves = {path: target.root / path.relative_to(self.root) for path in entries}
        for destination in moves.values():
            files.refuse_if_newer(destination)
        with files.explain_write_errors(target.root):
            for path, destination in moves.items():
                files.make_private_folder(destination.parent)
                files.retry(partial(path.replace, destination))
        shutil.rmtree(self.root, ignore_errors=True)

    def _write(self, path: Path, meta: Meta, arrays: Arrays | None = None) -> None:
        refuse_if_read_only("training")
        files.write_entry(self.root / path, meta, arrays)

    def _read(self, path: Path, unpack: Callable[[Meta, Arrays], T]) -> T | None:
        for root in (self.root, *self.beneath):
            try:
                status = (root / path).stat()
                return _load(root / path, status.st_mtime_ns, status.st_size, unpack)
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                continue
            except files.DamagedError as error:
                _set_aside(root, path, error)
        return None


@lru_cache(maxsize=2**14)
def _load(path: Path, _modified: int, _size: int, unpack: Callable[[Meta, Arrays], Any]) -> Any:
    meta, arrays = files.read_entry(path)
    try:
        return unpack(meta, arrays)
    except KeyError as error:
        raise files.DamagedError(f"it lacks {error}") from error
    except (TypeError, ValueError) as error:  # the checksums hold, so this is no damage
        raise files.NewerError(path, "it has a setting that this one lacks") from error


def _set_aside(root: Path, path: Path, error: Exception) -> None:
    log.warning("%s is damaged (%s). It is set aside, and will be trained again when needed.", root / path, error)
    if root != paths.REFERENCE and not read_only():
        with suppress(OSError):  # where it cannot be moved, it is passed over
            files.make_private_folder(root / "damaged" / path.parent)
            (root / path).replace(root / "damaged" / path.with_suffix(".damaged")).touch()


def _folder(info: DatasetInfo) -> Path:
    return Path("results", info.about.name, info.fingerprint)


def _run_path(info: DatasetInfo, spec: RunSpec) -> Path:
    return _folder(info) / ("runs" if spec.fold is None else "fits") / f"{run_key(info, spec)}.npz"


def _note_path(info: DatasetInfo, kind: str, setting: Setting) -> Path:
    return _folder(info) / kind / f"{run_key(info, RunSpec(setting))}.npz"


def _meta(meta: Meta, _: Arrays) -> Meta:
    return meta


def _info(meta: Meta, _: Arrays) -> DatasetInfo:
    return DatasetInfo.from_dict(meta)


def _budget(meta: Meta, _: Arrays) -> Budget:
    return Budget.from_dict(meta)
