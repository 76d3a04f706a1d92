"""The ledger: the cache's record of every export, which of them have the same rows, and the ε that they spend together.

The records lie beside the exports and not among the results, so that clearing the cache keeps them.
"""

import hashlib
import math
import re
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from dpfair.data.dataset import Dataset, frozen
from dpfair.data.marks import Marks, are_same, marks_of
from dpfair.data.people import ROW
from dpfair.errors import DpfairError, SettingError
from dpfair.privacy.card_counts import SHARE_OF_DELTA
from dpfair.privacy.receipt import Budget, BudgetQuery, Receipt, Release
from dpfair.settings.setting import DEFAULT_DELTA, NOISE_LIMITS
from dpfair.store import files
from dpfair.store.cache import Cache
from dpfair.store.export_folders import CARD, WEIGHTS, CutOff
from dpfair.store.stored_form import ANY_KEY

AskAccountant = Callable[[BudgetQuery], Budget | None]


@dataclass(frozen=True)
class ExportRecord:
    """What the cache remembers of an export, wherever its files went. It holds exact figures, and is not published."""

    made: str
    weights_sha256: str
    epsilon: float | None
    """None without privacy."""
    auc: float = math.nan
    """This and the favourable rate are the exported model's own, on its own test rows."""
    favourable_rate: float = math.nan
    cut_off: CutOff | None = None
    """Version 0.1 exported none."""
    misses_its_share: bool = False
    sha256: Mapping[str, str] = field(default_factory=dict)
    """By name, that of each file that decides a person's result. Version 0.2 recorded nothing from here on."""
    warnings: Sequence[str] = ()
    not_covered: Sequence[str] = ()
    """The choices that were made from the rows, outside ε."""
    time: str = ""
    setting: str = ""
    folder: str = ""
    delta: float = DEFAULT_DELTA
    unit: str = ROW
    releases: Sequence[Release] = ()
    marks: Marks = ()
    key: str = ""
    """That of its setting on its dataset."""

    @classmethod
    def of(cls, receipt: Receipt | None, weights_sha256: str = "", **details: Any) -> "ExportRecord":
        """Return the record of an export that is made now."""
        now = datetime.now()
        details |= {"delta": receipt.delta, "unit": receipt.unit, "releases": receipt.releases} if receipt else {}
        epsilon, time = receipt.epsilon if receipt else None, now.time().isoformat()
        return cls(now.date().isoformat(), weights_sha256, epsilon, time=time, **details)


@dataclass(frozen=True)
class Ledger:
    """Every export of some rows, the oldest first, and what they spend together."""

    records: Sequence[ExportRecord] = ()
    epsilon: float = 0.0
    """Infinite if one of them had no privacy."""
    delta: float = 0.0
    added_in_full: int = 0
    """How many could not be composed, so that the total is only an upper bound."""
    is_damaged: bool = False
    """Some record cannot be read, so there may be more."""

    @classmethod
    def of(cls, records: Sequence[ExportRecord], is_damaged: bool, ask: AskAccountant) -> "Ledger":
        if any(each.epsilon is None for each in records):
            return cls(records, math.inf, 0.0, 0, is_damaged)
        known = [each for each in records if each.releases]
        budget = ask(_query(known)) if len(known) > 1 else None
        epsilon, delta, rest = 0.0, 0.0, list(records)
        if budget:
            epsilon, delta = budget.epsilon, budget.delta + SHARE_OF_DELTA * sum(each.delta for each in known)
            rest = [each for each in records if not each.releases]
        epsilon, delta = epsilon + sum(each.epsilon or 0 for each in rest), delta + sum(each.delta for each in rest)
        added_in_full = len(rest) - (len(known) == 1) if len(records) > 1 else 0
        return cls(records, epsilon, float(f"{delta:.6g}"), added_in_full, is_damaged)

    def after(self, record: ExportRecord, cap: float | None, ask: AskAccountant) -> "Ledger":
        """Return the ledger with one more export, or raise ``SettingError`` if its total could pass the cap."""
        new = Ledger.of([*self.records, record], self.is_damaged, ask)
        if cap is None or (new.epsilon <= cap and not new.is_damaged):
            return new
        if new.is_damaged:
            why = "a record of exports is damaged, so the total is not known"
        elif math.isinf(new.epsilon):
            why = "a model without privacy has no bound on ε" + ", and one was exported" * math.isinf(self.epsilon)
        else:
            why = f"it would take the total of these rows' exports from ε {self.epsilon:.3g} to {new.epsilon:.3g}"
        raise SettingError(f"The export is refused, because {why}. Your cap is ε {cap:g}.")


def _query(records: Sequence[ExportRecord]) -> BudgetQuery:
    """Ask for ε at the smallest δ, less its part for thresholds. The releases over all rows make one Gaussian one."""
    releases = [release for record in records for release in record.releases]
    parts = [each for each in releases if each.sample_rate < 1]
    if squares := sum(each.count / each.noise_multiplier**2 for each in releases if each.sample_rate == 1):
        parts.append(Release("counts", min(squares**-0.5, NOISE_LIMITS[1])))
    delta, (first, *others) = (1 - SHARE_OF_DELTA) * min(each.delta for each in records), parts
    return BudgetQuery(first.sample_rate, first.count, None, first.noise_multiplier, delta, tuple(others))


def read(cache: Cache, name: str, rows: Dataset | None, ask: AskAccountant) -> Ledger:
    """Return the ledger of a dataset's rows, under any name. ``rows`` is needed if they are not in the cache."""
    found, is_damaged = [], False

    def is_these_rows(other: str, marks: Marks) -> bool:
        return other == name or are_same(
            marks_of(rows) if rows else _stored_marks(cache, name), marks or _stored_marks(cache, other)
        )

    for folder in (cache.cache_dir / "exports").glob("*/"):
        records, has_damage = under_name(cache, folder.name)
        found += [each for each in records if is_these_rows(folder.name, each.marks)]
        if has_damage:  # it counts unless its rows are known to be others
            marks = next((each.marks for each in records if each.marks), ()) or _stored_marks(cache, folder.name)
            is_damaged |= not marks or is_these_rows(folder.name, marks)
    return Ledger.of(sorted(found, key=lambda each: (each.made, each.time)), is_damaged, ask)


def under_name(cache: Cache, name: str) -> tuple[list[ExportRecord], bool]:
    """Return the exports that were made under one dataset's name, and whether any record there is damaged."""
    folder = cache.cache_dir / "exports" / name
    by_file = [_read_records(file) for file in folder.glob(f"{ANY_KEY}.npz")]
    records = [record for each in by_file for record in each or ()]
    for kept in _kept_in(folder):
        at = next((at for at, each in enumerate(records) if each.weights_sha256 == kept.weights_sha256), None)
        if at is None:
            records.append(kept)
        else:
            earlier = {} if records[at].time else {"setting": kept.setting, "delta": kept.delta}
            records[at] = replace(records[at], folder=kept.folder, **earlier)  # type: ignore[arg-type]
    return records, None in by_file or any(folder.glob("*.damaged"))


def _kept_in(folder: Path) -> Iterator[ExportRecord]:
    """Describe the dashboard's exports from their cards, which is all that version 0.1 kept."""
    for file in folder.glob(f"{ANY_KEY}/[!.]*/{CARD}"):
        card, weights = file.read_text("utf-8", "replace"), file.with_name(WEIGHTS)
        facts = dict(re.findall(r"(?m)^\| (ε|δ)(?: spent)? \| ([-\d.e]+) \|$", card))
        setting = re.search(r"(?m)^Setting: (.*)\.$", card)
        yield ExportRecord(
            datetime.fromtimestamp(file.stat().st_mtime).date().isoformat(),
            hashlib.sha256(weights.read_bytes() if weights.exists() else b"").hexdigest(),
            1.0005 * float(facts["ε"]) if "ε" in facts else None,  # the card rounds it to four digits
            setting=setting[1] if setting else "",
            folder=str(file.parent),
            delta=float(facts.get("δ", DEFAULT_DELTA)),
        )


def _read_records(file: Path) -> list[ExportRecord] | None:
    """Return None if the file is damaged."""

    def record(stored: dict[str, Any]) -> ExportRecord:
        releases = tuple(Release(**each) for each in stored.get("releases", ()))
        return ExportRecord(
            **frozen(stored) | {"cut_off": CutOff(**stored["cut_off"]), "releases": releases, "key": file.stem}
        )

    try:
        return list(map(record, files.read_entry(file)[0]["exports"])) if file.exists() else []
    except (OSError, files.DamagedError, KeyError, TypeError):
        return None


def add(cache: Cache, rows: Dataset, record: ExportRecord, cap: float | None, ask: AskAccountant) -> None:
    """Record an export unless that would pass the cap. A lock keeps two from passing it together.

    A damaged file is set aside and not replaced, since it is the only sign that ε was spent.
    """
    file = cache.cache_dir / "exports" / rows.about.name / f"{record.key}.npz"
    with files.explain_write_errors(file.parent):
        files.make_private_folder(cache.cache_dir / "job")
        with FileLock(cache.cache_dir / "job" / "ledger-lock"):
            read(cache, rows.about.name, rows, ask).after(record, cap, ask)
            if (earlier := _read_records(file)) is None:
                file.rename(file.with_suffix(f".{uuid.uuid4().hex}.damaged"))
            files.write_entry(file, {"exports": [asdict(each) for each in (*(earlier or ()), record)]})


def _stored_marks(cache: Cache, name: str) -> Marks:
    try:
        return _loaded_marks(cache, name) if cache.is_available(name) else ()
    except DpfairError:
        return ()


@lru_cache(maxsize=64)
def _loaded_marks(cache: Cache, name: str) -> Marks:
    return marks_of(cache.load(name))
