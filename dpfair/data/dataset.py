"""A dataset's rows, how they came from a user's table, and the info that describes them without holding any."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from dpfair.data import splits
from dpfair.data.people import PERSON, ROW, People
from dpfair.settings.setting import DEFAULT_PRESET, Setting
from dpfair.settings.view import EVALUATE_ON, EVERY_ROW, TEST_ROWS

Kind = Literal["training", "predictions", "decisions"]
"""Rows to train on; another model's scores with the true outcome; or its scores with no outcome."""
Labels = Mapping[str, Mapping[str, str]]
"""For some columns, the names of some of their codes."""
GroupNames = tuple[tuple[tuple[str, str], ...], ...]
"""For each sensitive column, its values in the order in which they are shown, each with the name to show."""
PROTECTS_A_ROW = "ε protects a row, so a person with several rows has less protection"
MAY_BE_COUNTS = "Each row is read as one person, so the figures may be wrong, and there is no verdict"
_NO_ANSWER = re.compile(
    r"\b(unknown|undisclosed|unspecified|unreported|unstated|declined?|refused|missing|prefers? not|"
    r"(not|no|did not|do not|don.t|didn.t) (\w+ ){0,2}(know|known|say|stated?|provided?|specif\w+|disclosed?|"
    r"reported|recorded|given|answer\w*|respon\w+|available|applicable|collected|identif\w+|information|data))\b"
)


def gives_no_answer(value: str) -> bool:
    """Say whether a sensitive value is one such as "Unknown" or "Declined to say"."""
    return bool(_NO_ANSWER.search(re.sub(r"[\s_-]+", " ", value.casefold())))


def frozen(value: Any) -> Any:
    """Return a JSON value with every list turned into a tuple."""
    if isinstance(value, dict):
        return {key: frozen(item) for key, item in value.items()}
    return tuple(map(frozen, value)) if isinstance(value, list) else value


@dataclass(frozen=True)
class GroupRule:
    """How one sensitive column's values become groups."""

    cuts: tuple[float, ...] = ()
    """The cut points of its bands. With none, each value is a group."""
    order: tuple[str, ...] = ()
    """The order that the file declares for its categories."""
    is_type_guessed: bool = False
    is_grouping_guessed: bool = False
    """The whole column decided whether and where to cut it."""


@dataclass(frozen=True)
class Origin:
    groups: Mapping[str, GroupRule] = field(default_factory=dict)
    guessed: tuple[str, ...] = ()
    """The reading options that apply and were left unstated, whether or not these rows left any doubt about them."""
    left_out: tuple[str, ...] = ()
    """The columns that are no inputs because of a guess, such as identifiers."""
    missing: tuple[str, ...] = ()
    """The user's own marks for a missing value."""
    overruled: str = ""
    """If a column was read against a convention that the user stated, the sentence that says so."""
    depends_on_others: str = ""
    """If how a row was read depends on other rows, whatever the user states, the sentence that says so."""
    keys: tuple[str, ...] = ()
    """Where each row names its own columns, as in JSON Lines, all the names that occur."""
    is_known: bool = True
    """False for a dataset of version 0.1, which did not record how its file was read."""
    recipe: Mapping[str, Any] = field(default_factory=dict)
    """The file, and all that the user stated about it, as keywords of a saved request. Version 0.2 kept none."""
    dates: tuple[str, ...] = ()
    """The columns that were read as dates."""
    conventions: Mapping[str, str] = field(default_factory=dict)
    """How an input's numbers or dates are written, where that is known, as in "a decimal comma"."""
    marks: tuple[tuple[str, ...], ...] = ()
    """Hashes of every column's first rows, in the file and in any test file, for the ledger."""

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Origin":
        groups = {name: GroupRule(**frozen(rule)) for name, rule in fields["groups"].items()}
        return cls(**{**frozen(fields), "groups": groups})


UNKNOWN = Origin(is_known=False)


def slug(title: str) -> str:
    """Return a title's Latin letters and digits, joined by hyphens."""
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall(r"[a-z0-9]+", letters))[:40].strip("-") or "table"


@dataclass(frozen=True)
class About:
    """A dataset's description. ``name`` is a slug, safe in paths and addresses; the rest is free text."""

    name: str
    title: str
    source: str
    outcome: str
    """What a positive label means."""
    licence: str = "Your own data"
    caveats: tuple[str, ...] = ()
    stand_in: bool = False
    """The rows come from another population than the study's, which every view must say."""
    warnings: tuple[str, ...] = ()
    """Those caveats that could spoil the answer, and so stand beside it."""
    group_names: GroupNames = ()
    """They are no part of the fingerprint, so they can change without any retraining. Without them, values show."""
    preset: str = DEFAULT_PRESET
    """The one that the dashboard opens the dataset with."""
    incumbent: str = ""
    """The name of the column that holds the current model's score, if there is one."""
    in_words_of_favour: tuple[str, ...] = ()
    """The columns of decisions such as Approved and Declined. Their 1 is the favourable decision, whichever that is."""
    favourable: str | None = None
    """This and the two names stand in for those that a view leaves out."""
    favourable_name: str | None = None
    unfavourable_name: str | None = None
    excluded: tuple[str, ...] = ()
    """The file's columns that are no inputs, besides the target and the sensitive ones. Version 0.2 kept no list."""
    person: str = ""
    """The name of the column that says whose row it is. Without one, each row is taken for a person."""
    test_set: str = ""
    """If the user chose the test rows, which they are, as in "from test.csv"."""

    @property
    def has_repeats(self) -> bool:
        """Whether some people seem to have several rows. Stored datasets say that only in a caveat."""
        return any(PROTECTS_A_ROW in caveat for caveat in self.caveats)

    @property
    def may_be_counts(self) -> bool:
        """Whether the rows seem to stand for many people each, and were not declared so."""
        return any(warning.endswith(f"{MAY_BE_COUNTS}.") for warning in self.warnings)


@dataclass(frozen=True)
class DatasetInfo:
    """All that a view needs to know about a dataset. Stored with its results, so they open without it."""

    about: About
    kind: Kind
    fingerprint: str
    """A hash of the rows."""
    test_digest: str
    """A hash of the test rows in their order. Only scores with the same digest are paired."""
    columns: tuple[str, ...]
    sensitive: tuple[str, ...]
    groups: tuple[tuple[str, ...], ...]
    """Each group's values, one for each sensitive column."""
    cells: tuple[tuple[int, int], ...]
    """The number of negative and of positive rows in each group."""
    test_cells: tuple[tuple[int, int], ...]
    """The same counts among the test rows."""
    inputs: int
    """About how many inputs the encoding makes; only time estimates use it."""
    people: tuple[int, int, int] = (0, 0, 0)
    """With a column of persons, how many there are in all, in the training rows and in the test rows."""
    trained_cells: tuple[tuple[int, int], ...] = ()
    """With one, the counts that one random row of each person in the training rows has on average."""
    evaluate_on: str = TEST_ROWS
    """Whether arms are measured on the test rows or on every row. It is a viewer's choice, and is not stored."""

    def measured_on(self, evaluate_on: str) -> "DatasetInfo":
        """Return the same rows, with their arms measured on others. Predictions are always measured on all."""
        chosen = EVALUATE_ON.checked(evaluate_on)
        return replace(self, evaluate_on=chosen) if self.can_measure_every_row else self

    @property
    def can_measure_every_row(self) -> bool:
        return self.is_trainable and not self.about.test_set

    @property
    def unit(self) -> str:
        """What ε protects."""
        return PERSON if self.about.person else ROW

    @property
    def is_out_of_fold(self) -> bool:
        """Whether every row is measured, so that a run is one model for each part of the rows."""
        return self.evaluate_on == EVERY_ROW

    @property
    def parts(self) -> int:
        return splits.PARTS if self.is_out_of_fold else 1

    @property
    def measured_cells(self) -> tuple[tuple[int, int], ...]:
        return self.cells if self.is_out_of_fold else self.test_cells

    @property
    def measured_rows(self) -> int:
        return sum(map(sum, self.measured_cells))

    @property
    def measured_digest(self) -> str:
        """Identifies the measured rows in their order."""
        return f"{self.test_digest}, every row" if self.is_out_of_fold else self.test_digest

    @property
    def is_trainable(self) -> bool:
        """Whether the rows are there to train on. Otherwise they hold another model's predictions."""
        return self.kind == "training"

    @property
    def has_outcome(self) -> bool:
        return self.kind != "decisions"

    @property
    def rows(self) -> int:
        return sum(map(sum, self.cells))

    @property
    def test_rows(self) -> int:
        return sum(map(sum, self.test_cells))

    @property
    def train_rows(self) -> int:
        return self.rows - self.test_rows

    @property
    def shown_groups(self) -> tuple[tuple[str, ...], ...]:
        """``groups``, with each value under the name to show."""
        names = [dict(pairs) for pairs in self.about.group_names] or [{}] * len(self.sensitive)
        return tuple(
            tuple(named.get(value, value) for named, value in zip(names, group, strict=True)) for group in self.groups
        )

    def inputs_under(self, setting: Setting) -> list[str]:
        """Return the columns that a setting's model sees."""
        hidden = (*setting.dropped, *(() if setting.with_sensitive else self.sensitive))
        return [name for name in self.columns if name not in hidden]

    def population(self, private: bool = True, fold: int | None = None) -> int:
        """Return how many units training draws its batches from or, outside a fold, about how many.

        They are the training rows, unless ε is to protect the people behind them.
        """
        units = self.people[1] if private and self.about.person else self.train_rows
        return units if fold is None else units * (splits.FOLDS - 1) // splits.FOLDS

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "evaluate_on"}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "DatasetInfo":
        about = About(**frozen(fields["about"]))
        return cls(**{**frozen(fields), "about": about})


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Rows with a binary target and sensitive columns.

    ``features`` has float64 columns (NaN where missing) and categorical columns of strings (no NaN). A
    sensitive column that may serve as an input stands in it under the same name. With nothing to train,
    it holds a model's scores instead, one float64 column each, and every row is a test row.
    ``labels`` is 0 or 1, as uint8, and all 0 with no outcome. ``sensitive`` has categorical columns of strings
    (no NaN), whose category order is the order in which groups are shown.
    """

    about: About
    features: pd.DataFrame
    labels: np.ndarray
    sensitive: pd.DataFrame
    kind: Kind = "training"
    held_out: np.ndarray | None = None
    """A mask of the test rows, in place of the frozen split."""
    origin: Origin = UNKNOWN
    ungrouped: pd.DataFrame | None = None
    """For a user's table, the sensitive columns before bands and labels, so that those can be changed."""
    labels_of_codes: Labels = field(default_factory=dict)
    """An export takes a code and its name for one category."""
    target: str = "target"
    """The name of the column that the labels came from."""
    index: pd.Index | None = None
    """Each row's label in the data frame that it came from. It is not stored."""
    incumbent: np.ndarray | None = None
    """The current model's score for each row. It is no input and no part of the fingerprint."""
    people: People | None = None
    saved: Mapping[str, Any] = field(default_factory=dict)
    """In Python, the keywords of the saved request that it was loaded from. They are not stored."""

    def __repr__(self) -> str:
        """Describe the dataset without showing anyone's row, since notebooks get shared with their output."""
        return (
            f"<Dataset {self.about.title}: {len(self.labels):,} rows, {self.features.shape[1]} columns, "
            f"groups by {' and '.join(self.sensitive.columns)}; predicts: {self.about.outcome}>"
        )

    @cached_property
    def _grouping(self) -> tuple[np.ndarray, tuple[tuple[str, ...], ...]]:
        """Each row's group, and each group's sensitive values."""
        grouped = self.sensitive.groupby(list(self.sensitive.columns), observed=True, sort=True)
        ids = grouped.ngroup().to_numpy()
        first_rows = np.unique(ids, return_index=True)[1]
        return ids, tuple(self.sensitive.iloc[first_rows].itertuples(index=False, name=None))

    @property
    def group_ids(self) -> np.ndarray:
        """Each row's position in ``info.groups``."""
        return self._grouping[0]

    @cached_property
    def _is_test(self) -> np.ndarray:
        if self.held_out is not None:
            return self.held_out
        if self.kind != "training":
            return np.ones(len(self.labels), bool)
        return splits.by_person(splits.held_out, self.labels, self.people)

    def people_among(self, rows: np.ndarray) -> People | None:
        return self.people and self.people.among(rows)

    def units_among(self, rows: np.ndarray) -> int:
        """Count the people who have these rows."""
        return len(np.unique(self.people.of_row[rows])) if self.people else len(rows)

    def split(self, fold: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the rows to train on, and of the rows to score in (group, label) order.

        The rows to score are the test rows or, given a ``fold``, that fold of the training rows.
        """
        train, scored = np.flatnonzero(~self._is_test), np.flatnonzero(self._is_test)
        if fold is not None:
            in_fold = splits.by_person(splits.folds, self.labels[train], self.people_among(train)) == fold
            train, scored = train[~in_fold], train[in_fold]
        return train, scored[np.argsort(self._cell_ids(scored), kind="stable")]

    def holding_out(self, part: int) -> "Dataset":
        """Return the dataset with one of its five parts as the test rows."""
        return replace(self, held_out=splits.parts(self.labels, self._is_test, self.people) == part) if part else self

    def without(self, columns: tuple[str, ...]) -> "Dataset":
        """Return the same rows and split, with fewer inputs."""
        return replace(self, features=self.features.drop(columns=list(columns))) if columns else self

    def has_the_rows_of(self, other: "Dataset") -> bool:
        """Say whether two datasets differ in nothing but which columns are inputs."""
        shared = [name for name in self.features.columns if name in other.features.columns]
        first, second = (replace(each, features=each.features[shared]).info for each in (self, other))
        return bool(shared) and self.kind == "training" and first.test_digest == second.test_digest

    def scoring_all(self, trained_on: np.ndarray) -> "Dataset":
        """Return a dataset whose test rows are all of these, and whose training rows are copies of those in a mask."""
        rows = np.concatenate([np.arange(len(self.labels)), np.flatnonzero(trained_on)])
        return Dataset(
            self.about,
            self.features.iloc[rows],
            self.labels[rows],
            self.sensitive.iloc[rows],
            held_out=np.arange(len(rows)) < len(self.labels),
            labels_of_codes=self.labels_of_codes,
            people=self.people_among(rows),
        )

    def people_of_scores(self, rows: np.ndarray) -> np.ndarray | None:
        """Return the persons of some measured rows, by the numbers that they have in the whole dataset."""
        return self.people.of_row[rows] if self.people else None

    def measured_positions(self, info: DatasetInfo) -> np.ndarray:
        """Return the positions of the rows that an arm has scores for, in the order of those scores."""
        rows = np.concatenate([self.holding_out(part).split()[1] for part in range(info.parts)])
        return rows[np.argsort(self._cell_ids(rows), kind="stable")]

    def index_of(self, rows: np.ndarray) -> pd.Index:
        """Return these rows' labels in the data frame that they came from, or else their positions."""
        return pd.Index(rows) if self.index is None else self.index[rows]

    def cells(self, rows: np.ndarray) -> np.ndarray:
        """Count the negatives and positives of each group among these rows, shaped (groups, 2)."""
        return np.bincount(self._cell_ids(rows), minlength=2 * len(self._grouping[1])).reshape(-1, 2)

    def _cell_ids(self, rows: np.ndarray) -> np.ndarray:
        return 2 * self.group_ids[rows] + self.labels[rows]

    @cached_property
    def info(self) -> DatasetInfo:
        fingerprint = self._fingerprint()
        train, test = self.split()
        categorical = self.features.select_dtypes("category")
        return DatasetInfo(
            about=self.about,
            kind=self.kind,
            fingerprint=fingerprint,
            test_digest=hashlib.sha256(fingerprint.encode() + test.astype("<i8").tobytes()).hexdigest()[:16],
            columns=tuple(self.features.columns),
            sensitive=tuple(self.sensitive.columns),
            groups=self._grouping[1],
            cells=frozen(self.cells(np.arange(len(self.labels))).tolist()),
            test_cells=frozen(self.cells(test).tolist()),
            inputs=self.features.shape[1] + int(sum(categorical[name].nunique() - 1 for name in categorical)),
            **self._about_people(train, test),
        )

    def _about_people(self, train: np.ndarray, test: np.ndarray) -> dict[str, Any]:
        if not self.people:
            return {}
        trained = self.people.among(train)
        cells = np.bincount(self._cell_ids(train), 1 / trained.sizes[trained.of_row], 2 * len(self._grouping[1]))
        return {
            "people": (self.people.count, trained.count, self.units_among(test)),
            "trained_cells": frozen(cells.round().astype(int).reshape(-1, 2).tolist()),
        }

    def _fingerprint(self) -> str:
        """Hash the rows as they are after the recipe, so the way a file was saved does not enter it."""
        digest = hashlib.sha256(self.kind.encode() + self.labels.astype("u1").tobytes())
        if self.people:
            digest.update(b"people" + self.people.of_row.astype("<i4").tobytes())
        if self.about.test_set:
            digest.update(b"test set" + self._is_test.tobytes())
        for frame in (self.features, self.sensitive):
            digest.update(json.dumps(list(frame.columns)).encode())
            for _, column in frame.items():
                if isinstance(column.dtype, pd.CategoricalDtype):
                    digest.update(json.dumps(list(column.cat.categories)).encode())
                    digest.update(column.cat.codes.to_numpy("<i4").tobytes())
                else:
                    digest.update(np.nan_to_num(column.to_numpy("<f8") + 0.0, nan=np.inf).tobytes())
        return digest.hexdigest()[:16]


def with_unique_name(dataset: Dataset) -> Dataset:
    """Return a user's dataset under a name that no other rows, and no built-in dataset, can have."""
    name = f"{dataset.about.name}-{dataset.info.fingerprint[:8]}"
    return replace(dataset, about=replace(dataset.about, name=name))
