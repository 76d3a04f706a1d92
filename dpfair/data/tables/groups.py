"""From sensitive columns to groups: bands, labels and their order. A stored dataset is regrouped here too."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from dpfair.data.dataset import Dataset, GroupNames, Labels
from dpfair.data.matching import MISSING, Matcher, key
from dpfair.data.origin import GroupRule
from dpfair.data.tables import bands, limits, words
from dpfair.data.tables.column import Column
from dpfair.errors import DataError

MIN_TEST_ROWS = 20


def categories(column: Column) -> pd.Categorical:
    """Return a column of labels in the order of their numbers or of the alphabet, with the missing ones last."""
    values = column.values.to_pylist()
    numeric = all(re.fullmatch(r"-?\d+(\.\d+)?", value) for value in values)
    order = sorted(range(len(values)), key=lambda at: (float(values[at]) if numeric else 0, key(values[at])))
    return _categorical(column.per_row(np.argsort(order), -1), [values[at] for at in order])


def _categorical(codes: np.ndarray, names: list[str]) -> pd.Categorical:
    if (codes < 0).any():
        names = names if MISSING in names else [*names, MISSING]
        codes = np.where(codes < 0, names.index(MISSING), codes)
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype="str"))


def divided(values: pd.Series, rule: GroupRule) -> pd.Categorical:
    """Return each row's code or band. A band that no row falls in is still one of the categories."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return pd.Categorical(values)
    return _categorical(*bands.banded(values.to_numpy(), rule.cuts))


def label_of(value: str, labels: Mapping[str, str]) -> str:
    """A band is known by its start, since one fraction among the rows turns "25 to 39" into "25 to under 40"."""
    start, *codes = (re.sub(r"^(-?[\d.]+) to (under )?-?[\d.]+$", r"\1 to", text) for text in (value, *labels))
    found = Matcher(codes).find(start)
    return value if found is None else list(labels.values())[found]


def grouped(ungrouped: pd.DataFrame, rules: Mapping[str, GroupRule], labels: Labels) -> tuple[pd.DataFrame, GroupNames]:
    """Return each row's value in each sensitive column, and the names and order in which the values are shown.

    Labels change no row, and so no fingerprint, unless two codes share one and become one group.
    """
    columns, names = {}, []
    for name, rule in rules.items():
        column = divided(ungrouped[name], rule).remove_unused_categories()
        _check_count(len(column.categories), [name])
        declared = Matcher(rule.order)
        by_name: dict[str, list[str]] = {}  # the values that are shown under one name
        for value in column.categories:
            by_name.setdefault(key(label_of(value, labels.get(name, {}))), []).append(value)
        joined = {value: " + ".join(values) for values in by_name.values() for value in values}
        merged = list(dict.fromkeys(joined.values()))
        codes = np.array([merged.index(joined[value]) for value in column.categories])[column.codes]
        columns[name] = _categorical(codes, merged)
        firsts = [values[0] for values in by_name.values()]
        firsts.sort(key=lambda value: len(rule.order) if (at := declared.find(value)) is None else at)
        names.append(tuple((joined[value], label_of(value, labels.get(name, {}))) for value in firsts))
    sensitive = pd.DataFrame(columns)
    _check_count(len(sensitive.drop_duplicates()), list(rules))
    return sensitive, tuple(names)


def _check_count(groups: int, columns: list[str]) -> None:
    if groups > limits.MAX_GROUPS:
        raise DataError(
            f"The values of {words.listed(columns)} make {groups:,} groups, and the limit is "
            f"{limits.MAX_GROUPS}. Use fewer sensitive columns, or cut numbers into wider bands."
        )


def band_sizes(values: pd.Series, rule: GroupRule) -> str:
    sizes = divided(values, rule).value_counts()
    listed = "; ".join(f"{band} ({words.counted(size, 'row')})" for band, size in sizes.items())
    return f"Column {words.quoted(str(values.name))} is cut into bands: {listed}."


def doubts(ungrouped: pd.DataFrame, rules: Mapping[str, GroupRule], labels: Labels) -> Iterator[str]:
    """Say what was guessed about the groups, and where a user's bands or labels do not fit the values."""
    for name, rule in rules.items():
        values, column = ungrouped[name], words.quoted(name)
        sizes = divided(values, rule).value_counts()
        if rule.cuts and rule.is_grouping_guessed:
            yield f"{band_sizes(values, rule)} Give other cut points, or none if its numbers are codes."
        elif rule.is_grouping_guessed and values.dtype == float and len(sizes) > bands.MOST_VALUES_UNCUT:
            yield (
                f"The {len(sizes):,} numbers of column {column} are taken for codes, and each is a group. "
                "If they are a quantity, give it bands."
            )
        if empty := [str(band) for band, size in sizes.items() if rule.cuts and not size]:
            span = f"from {words.spelled(values.min())} to {words.spelled(values.max())}"
            yield f"No row is in the band {words.listed(empty)} of column {column}, whose values run {span}."
        present = Matcher([str(value) for value in sizes.index])
        absent = [code for code in labels.get(name, ()) if present.find(code) is None]
        if absent:
            yield f"Column {column} has a label for {words.listed(absent)}, which is not among its groups."


def small_groups(dataset: Dataset) -> Iterator[str]:
    info = dataset.info
    small = [
        ", ".join(group)
        for group, cells in zip(info.shown_groups, info.test_cells, strict=True)
        if sum(cells) < MIN_TEST_ROWS
    ]
    if small:
        rows = "test rows (a fifth of the data)" if dataset.kind == "training" else "rows"
        yield (
            f"Too small to judge, with under {MIN_TEST_ROWS} {rows}: {words.listed(small)}. "
            "Use fewer sensitive columns, wider bands or more rows."
        )
    if len(info.groups) == 1:
        yield "Every row is in the same group, so there is no gap to measure."


def about_groups(dataset: Dataset) -> list[str]:
    """Return those of a dataset's caveats that change when it is regrouped."""
    return [*doubts(*sources(dataset), dataset.labels_of_codes), *small_groups(dataset)]


def sources(dataset: Dataset) -> tuple[pd.DataFrame, Mapping[str, GroupRule]]:
    """Return a dataset's sensitive columns as they were before bands and labels, and the rules that group them.

    Version 0.1 stored neither. There, a banded column can be cut again if its numbers are also an input.
    """
    if dataset.ungrouped is not None:
        return dataset.ungrouped, dataset.origin.groups
    columns, rules = {}, {}
    for name in dataset.sensitive.columns:
        columns[name], rules[name] = dataset.sensitive[name], GroupRule()
        if dataset.kind == "training" and name in dataset.features and dataset.features[name].dtype == float:
            lows = [re.match(r"-?[\d.]+(e[-+]\d+)?", band) for band in columns[name].cat.categories]
            for rule in (GroupRule(), GroupRule(tuple(float(low[0]) for low in lows if low))):
                if divided(dataset.features[name], rule).astype("str").tolist() == columns[name].tolist():
                    columns[name], rules[name] = dataset.features[name], rule
                    break
    return pd.DataFrame(columns), rules


def regrouped(dataset: Dataset, cuts: Mapping[str, tuple[float, ...]], labels: Labels) -> Dataset:
    """Return a dataset with other bands or labels for some of its sensitive columns."""
    ungrouped, rules = sources(dataset)
    rules = dict(rules)
    for name, points in cuts.items():
        if (checked := bands.checked(name, points)) != rules[name].cuts:
            rules[name] = replace(rules[name], cuts=checked, is_grouping_guessed=False)
    labels = {name: each for name, each in {**dataset.labels_of_codes, **labels}.items() if each}
    sensitive, names = grouped(ungrouped, rules, labels)
    origin = replace(dataset.origin, groups=rules)
    about = replace(dataset.about, group_names=names)
    new = replace(dataset, about=about, sensitive=sensitive, ungrouped=ungrouped, origin=origin, labels_of_codes=labels)
    outdated = about_groups(dataset)
    kept = [caveat for caveat in about.caveats if caveat not in outdated]
    return replace(new, about=replace(about, caveats=(*kept, *about_groups(new))))
