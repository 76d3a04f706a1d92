"""The store of results: runs, search fits, studies and budgets, read from several folders and written to one."""

import logging
import os
import shutil
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from dpfair import paths
from dpfair.data.dataset import DatasetInfo
from dpfair.errors import ReadOnlyError
from dpfair.privacy.receipt import Budget, BudgetQuery
from dpfair.settings.setting import DEFAULT_PRESET, DEPTHS, RunSpec, Setting, is_deeper
from dpfair.store import files, run_index, stored_form
from dpfair.store.stored_form import ANY_FINGERPRINT, Arrays, Json, Run, Study, budget_key, run_key

T = TypeVar("T")
log = logging.getLogger("dpfair")

_INFO_FILE = "sheet.npz"  # the cache format calls a DatasetInfo a (data) sheet
_STUDY = "study"
_KEPT_STUDIES = "studies"


@dataclass(frozen=True)
class Damage:
    """The entries that were found damaged, and set aside, a moment ago."""

    entries: int = 0
    includes_study: bool = False


@dataclass(frozen=True)
class Store:
    """Writes to ``root``. Reads from ``root`` and then from each of ``fallbacks``; what is in none of them is None."""

    root: Path
    fallbacks: tuple[Path, ...] = ()
    read_only: bool = False

    def infos(self, name: str = "*") -> list[DatasetInfo]:
        """Return the info of every set of rows that has results under this name, the last fallback's first."""
        found = [
            path.relative_to(root)
            for root in reversed(self._folders)
            for path in sorted(root.glob(f"results/{name}/*/{_INFO_FILE}"))
        ]
        return [info for path in dict.fromkeys(found) if (info := self._read(path, _unpack_info))]

    def fingerprints(self, name: str) -> set[str]:
        """Return the fingerprints that have results in ``root`` under this name, even if their info is damaged."""
        return {folder.name for folder in self.root.glob(f"results/{name}/{ANY_FINGERPRINT}")}

    def save_info(self, info: DatasetInfo) -> None:
        self._write(_folder(info) / _INFO_FILE, info.to_dict())

    def run(self, info: DatasetInfo, spec: RunSpec) -> Run | None:
        run = self._read(_run_path(info, spec), Run.unpack)
        return run if run and run.test_digest == info.test_digest else None

    def save_run(self, info: DatasetInfo, run: Run, weights: np.ndarray | None = None) -> None:
        """Store a run. dpfair never reads its weights again; they are kept for users who want to inspect them."""
        meta, arrays = run.pack()
        if weights is not None:
            arrays["weights"] = weights
        self._write(_run_path(info, run.spec), meta, arrays)

    def run_files(self, info: DatasetInfo) -> frozenset[str]:
        """Return the names of the stored runs' files."""
        return frozenset(file.name for root in self._folders for file in _entries_in(root / _folder(info) / "runs"))

    def runs_version(self, info: DatasetInfo) -> Hashable:
        """Return a value that changes when a run is added, replaced or removed, which all change its folder's time."""
        times = []
        for root in self._folders:
            with suppress(OSError):
                times.append((root / _folder(info) / "runs").stat().st_mtime_ns)
        return self.run_files(info), *times

    def runs(self, info: DatasetInfo) -> Mapping[RunSpec, Run]:
        """Return every stored run of these rows that this version can read."""
        return {run.spec: run for root in reversed(self._folders) for run in self._runs_in(root, info)}

    def specs(self, info: DatasetInfo) -> list[RunSpec]:
        return list(self.runs(info))

    def settings(self, info: DatasetInfo) -> list[Setting]:
        """Return each setting that has a stored run."""
        return _settings(self, info, self.run_files(info))

    def fit(self, info: DatasetInfo, spec: RunSpec) -> dict[str, float] | None:
        """Return the metrics of one fit of a search, which are all NaN if it diverged."""
        return self._read(_run_path(info, spec), _unpack_json)

    def save_fit(self, info: DatasetInfo, spec: RunSpec, metrics: dict[str, float]) -> None:
        self._write(_run_path(info, spec), metrics)

    def has(self, info: DatasetInfo, spec: RunSpec) -> bool:
        """Say whether this run, or this fit of a search, is stored."""
        stored = self.run(info, spec) if spec.fold is None else self.fit(info, spec)
        return stored is not None

    def study(self, info: DatasetInfo, preset: str = DEFAULT_PRESET) -> Study | None:
        return self._read(_study_path(info, preset, _STUDY), Study.unpack)

    def save_study(self, info: DatasetInfo, study: Study) -> None:
        self._write(_study_path(info, study.preset, _STUDY), *study.pack())

    def keep_study(self, info: DatasetInfo, preset: str = DEFAULT_PRESET) -> None:
        """Copy the study in use, if there is one, to where ``deeper_study`` finds it once it is replaced."""
        if study := self.study(info, preset):
            self._write(_study_path(info, preset, f"{_KEPT_STUDIES}/{study.depth}"), *study.pack())

    def study_for_defaults(self, info: DatasetInfo, preset: str = DEFAULT_PRESET) -> Study | None:
        """Return the study whose winners are the default settings: that of these rows, or else of another version."""
        versions = (info, *self.infos(info.about.name))
        return next(filter(None, (self.study(version, preset) for version in versions)), None)

    def deeper_study(self, info: DatasetInfo, preset: str = DEFAULT_PRESET) -> Study | None:
        """Return the deepest study that a shallower one has replaced, or None if the one in use is the deepest."""
        kept = [self._read(_study_path(info, preset, f"{_KEPT_STUDIES}/{depth}"), Study.unpack) for depth in DEPTHS]
        beneath = [Store(folder, read_only=True).study(info, preset) for folder in self.fallbacks]
        deepest = in_use = self.study(info, preset)
        for study in (*kept, *beneath):
            if study and deepest and is_deeper(study.depth, deepest.depth):
                deepest = study
        return None if deepest is in_use else deepest

    def setting_result(self, info: DatasetInfo, topic: str, setting: Setting) -> Json | None:
        """Return a small result about one setting, on a topic such as "audits" or "remedies"."""
        return self._read(_setting_result_path(info, topic, setting), _unpack_json)

    def save_setting_result(self, info: DatasetInfo, topic: str, setting: Setting, result: Json) -> None:
        self._write(_setting_result_path(info, topic, setting), result)

    def budget(self, query: BudgetQuery) -> Budget | None:
        return self._read(_budget_path(query), _unpack_budget)

    def save_budget(self, query: BudgetQuery, budget: Budget) -> None:
        self._write(_budget_path(query), stored_form.budget_to_json(budget))

    def recent_damage(self, within_seconds: float = 60) -> Damage:
        since = time.time() - within_seconds
        try:
            recent = [path for path in (self.root / "damaged").rglob("*.damaged") if path.stat().st_mtime > since]
        except OSError:  # unreadable, or being cleared
            return Damage()
        return Damage(len(recent), any(path.name.startswith(_STUDY) for path in recent))

    def move_into(self, target: "Store") -> None:
        """Move every entry of ``root`` into another store. Studies go last, so that none is seen without its runs."""
        entries = sorted(self.root.rglob("*.npz"), key=lambda path: path.name.startswith(_STUDY))
        moves = {path: target.root / path.relative_to(self.root) for path in entries}
        for destination in moves.values():
            files.refuse_if_newer(destination)
        with files.explain_write_errors(target.root):
            for path, destination in moves.items():
                files.make_private_folder(destination.parent)
                files.retry(partial(path.replace, destination))
        shutil.rmtree(self.root, ignore_errors=True)

    @property
    def _folders(self) -> tuple[Path, ...]:
        return self.root, *self.fallbacks

    def _runs_in(self, root: Path, info: DatasetInfo) -> list[Run]:
        """Read one folder's runs through its index, and add to the index of ``self.root`` those that it lacks.

        The index has no place for each row's person, so such runs are never in it.
        """
        folder, index = _folder(info) / "runs", root / _folder(info) / "index"
        stamps, indexed, found = _stamps(root / folder), run_index.read(index), {}
        for stamp in stamps:
            with suppress(files.NewerError):
                run = indexed.get(stamp) or self._read(folder / stamp[0], Run.unpack, [root])
                if run and run.test_digest == info.test_digest:
                    found[stamp] = run
        if root == self.root != paths.REFERENCE and not self.read_only and not info.about.person:
            unindexed = {stamp: run for stamp, run in found.items() if stamp not in indexed}
            run_index.extend(index, info, unindexed, set(stamps))
        return list(found.values())

    def _write(self, path: Path, meta: Json, arrays: Arrays | None = None) -> None:
        if self.read_only:
            raise ReadOnlyError("training")
        files.write_entry(self.root / path, meta, arrays)

    def _read(self, path: Path, unpack: Callable[[Json, Arrays], T], roots: Sequence[Path] = ()) -> T | None:
        for root in roots or self._folders:
            try:
                status = (file := _joined(root, path)).stat()
                return _load(file, status.st_mtime_ns, status.st_size, unpack)
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                continue
            except files.DamagedError as error:
                self._set_aside(root, path, error)
        return None

    def _set_aside(self, root: Path, path: Path, error: Exception) -> None:
        log.warning("%s is damaged (%s). It is set aside, and will be trained again when needed.", root / path, error)
        if root != paths.REFERENCE and not self.read_only:
            with suppress(OSError):  # where it cannot be moved, it is passed over
                files.make_private_folder(root / "damaged" / path.parent)
                (root / path).replace(root / "damaged" / path.with_suffix(".damaged")).touch()


@lru_cache(maxsize=16)
def _settings(store: Store, info: DatasetInfo, _files: frozenset[str]) -> list[Setting]:
    """``_files`` only keys the cache."""
    return list(dict.fromkeys(spec.setting for spec in store.specs(info)))


@lru_cache(maxsize=2**14)
def _load(path: Path, _modified: int, _size: int, unpack: Callable[[Json, Arrays], Any]) -> Any:
    """Read and unpack an entry. The file's time and size are passed so that a changed file is read again."""
    meta, arrays = files.read_entry(path)
    try:
        return unpack(meta, arrays)
    except KeyError as error:
        raise files.DamagedError(f"it lacks {error}") from error
    except (TypeError, ValueError) as error:  # the checksums hold, so this is no damage
        raise files.NewerError(path, "it uses a setting unknown to this version") from error


def _entries_in(folder: Path) -> list[os.DirEntry[str]]:
    """List the entries of a folder that may not exist. ``Path.glob`` would be too slow for thousands."""
    with suppress(OSError), os.scandir(folder) as found:
        return [file for file in found if file.name.endswith(".npz")]
    return []


def _stamps(folder: Path) -> list[run_index.Stamp]:
    stamps = []
    for file in _entries_in(folder):
        with suppress(OSError):  # it has just been removed
            stamps.append((file.name, file.stat().st_size, file.stat().st_mtime_ns))
    return sorted(stamps)


_joined = lru_cache(maxsize=2**13)(Path)
"""One answer looks for hundreds of runs, and joining their paths would take longer than the looking."""


def _folder(info: DatasetInfo) -> Path:
    return Path("results", info.about.name, info.fingerprint)


def _study_path(info: DatasetInfo, preset: str, stem: str) -> Path:
    return _folder(info) / (f"{stem}.npz" if preset == DEFAULT_PRESET else f"{stem}-{preset}.npz")


def _run_path(info: DatasetInfo, spec: RunSpec) -> Path:
    kind = "runs" if spec.fold is None else "fits"
    return _joined("results", info.about.name, info.fingerprint, kind, f"{run_key(info, spec)}.npz")


def _setting_result_path(info: DatasetInfo, topic: str, setting: Setting) -> Path:
    return _folder(info) / topic / f"{run_key(info, RunSpec(setting))}.npz"


def _budget_path(query: BudgetQuery) -> Path:
    return Path("budgets", f"{budget_key(query)}.npz")


def _unpack_json(meta: Json, _: Arrays) -> Json:
    return meta


def _unpack_info(meta: Json, _: Arrays) -> DatasetInfo:
    return DatasetInfo.from_dict(meta)


def _unpack_budget(meta: Json, _: Arrays) -> Budget:
    return stored_form.budget_from_json(meta, Budget)
