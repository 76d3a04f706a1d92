"""From sensitive columns to groups: bands for numbers, labels for codes, and their order."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from dpfair.data.dataset import Dataset, GroupNames, GroupRule, Labels, gives_no_answer
from dpfair.data.matching import MISSING, Matcher, canonical, key
from dpfair.data.schema import Schema
from dpfair.data.tables import column
from dpfair.data.tables.advice import Advice, Doubt
from dpfair.data.tables.column import Column, ColumnType
from dpfair.errors import DataError
from dpfair.text import capitalised, counted, listed, name_parts, quoted, spelled

MOST_VALUES_UNCUT = 12
_QUANTITY_WORDS = re.compile(
    r"age[pd]?|alter|edad|years?|yrs?|born|birth\w*|dob|yob|months?|weeks?|days?|hours?|tenure|experience|duration"
    r"|income|salary|wages?|pay|earnings|amount|balance|wealth|price|score|weight|height|bmi|count|percent|pct"
)
_CODE_WORDS = re.compile(
    r"\w*code\d*|cd|id|race\d*|rac\d\w?|ethnic\w*|sex|gender|religion|language|nationality|citizenship|country"
    r"|state|county|region|district|tract|zip|fips|occupation|industry|type|category|place"
)

MIN_TEST_ROWS = 20


def default_cuts(name: str, kind: ColumnType, numbers: np.ndarray) -> tuple[float, ...]:
    """Round cut points near the quartiles of what is evidently a quantity. With none, each value is a group."""
    numbers = numbers[~np.isnan(numbers)]
    distinct, counts = np.unique(numbers, return_counts=True)
    if len(distinct) <= MOST_VALUES_UNCUT or not (kind == "date" or _is_quantity(name, distinct, counts)):
        return ()
    return _round_cuts(numbers, distinct)


def _is_quantity(name: str, distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Whole numbers may be codes, and cutting codes would put unlike people in one group."""
    parts = name_parts(name)
    if any(map(_CODE_WORDS.fullmatch, parts)):
        return False
    if any(map(_QUANTITY_WORDS.fullmatch, parts)) or (distinct % 1 != 0).any() or len(distinct) > 200:
        return True
    # Codes are few, start at 0 or 1, or come in blocks with gaps between, and one of them is usually common.
    steps = np.ptp(distinct) / np.diff(distinct).min()
    fills_its_range = len(distinct) > steps / 2 or len(distinct) > counts.sum() / 2
    return bool(
        len(distinct) > 30 and distinct[0] not in (0, 1) and fills_its_range and counts.max() < counts.sum() / 5
    )


def typed_cuts(column: str, text: str) -> tuple[float, ...]:
    """Cut points as a user lists them: "30,50", "30,000, 60,000" or "0,5; 1,5". With none, each value is a group."""
    pieces = re.split(r";|,\s", text)
    if len(pieces) == 1 and not re.search(r",0\d", text):
        pieces = text.split(",")
    cuts = []
    for piece in map(str.strip, pieces):
        if re.fullmatch(r"-?[1-9]\d{0,2}([, ]\d{3})+(\.\d+)?", piece):
            cuts.append(re.sub("[, ]", "", piece))
        elif ";" in text and re.fullmatch(r"-?\d+,\d+", piece):
            cuts.append(piece.replace(",", "."))
        else:  # a piece such as 1,000,2,000 stays whole, and is refused
            cuts += re.split(r",(?!0\d)", piece)
    if ";" not in text and re.fullmatch(r"(\s*-?[1-9]\d*\s*,)+\s*-?[1-9]\d*\s*", text):
        at_every_comma = [int(piece) for piece in text.split(",")]
        if len(at_every_comma) > len(cuts) and at_every_comma == sorted(set(at_every_comma)):
            raise DataError(
                f'The cut points {quoted(text)} for {quoted(column)} can be read in two ways. Write them like "30, '
                '50, 1000".'
            )
    try:
        return tuple(float(cut) for cut in cuts if cut.strip())
    except ValueError as error:
        raise DataError(
            f'The bands of {quoted(column)} must be numbers such as "30, 50" or "30,000, 60,000"; got {quoted(text)}.'
        ) from error


def checked_cuts(column: str, cuts: Sequence[float]) -> tuple[float, ...]:
    if not np.isfinite(cuts).all():
        raise DataError(f"The bands of {quoted(column)} are cut at {tuple(cuts)}. Use finite numbers.")
    return tuple(sorted(set(map(float, cuts))))


def _round_cuts(numbers: np.ndarray, distinct: np.ndarray) -> tuple[float, ...]:
    quartiles = np.quantile(numbers, [0.25, 0.5, 0.75])
    if quartiles[0] == quartiles[2]:  # Most rows share one value.
        quartiles = np.quantile(distinct, [0.25, 0.5, 0.75])
    widest = (quartiles[2] - quartiles[0]) / 1.5
    power = 10.0 ** np.floor(np.log10(widest))
    step = power * (5 if 5 * power <= widest else 2 if 2 * power <= widest else 1)
    if (distinct % 1 == 0).all():
        step = max(step, 1)
    cuts = {float(f"{round(quartile / step) * step:.12g}") for quartile in quartiles}
    inside = sorted(cut for cut in cuts if distinct[0] < cut <= distinct[-1])
    return tuple(inside) or (float(distinct[1]),)


def banded(numbers: np.ndarray, cuts: Sequence[float]) -> tuple[np.ndarray, list[str]]:
    """Each row's band (-1 where missing) and the bands' names. A cut point opens the band above it."""
    present = ~np.isnan(numbers)
    if not len(cuts):
        distinct = np.unique(numbers[present])
        return np.where(present, np.searchsorted(distinct, numbers), -1), list(map(spelled, distinct))
    whole = (numbers[present] % 1 == 0).all() and all(cut % 1 == 0 for cut in cuts)
    names = [
        f"under {spelled(cuts[0])}",
        *(_between(low, high, bool(whole)) for low, high in pairwise(cuts)),
        f"{spelled(cuts[-1])} and over",
    ]
    return np.where(present, np.searchsorted(cuts, numbers, side="right"), -1), names


def _between(low: float, high: float, whole: bool) -> str:
    if not whole:
        return f"{spelled(low)} to under {spelled(high)}"
    return spelled(low) if high == low + 1 else f"{spelled(low)} to {spelled(high - 1)}"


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
    return _categorical(*banded(values.to_numpy(), rule.cuts))


def label_of(value: str, labels: Mapping[str, str]) -> str:
    """A band is known by its start, since one fraction among the rows turns "25 to 39" into "25 to under 40"."""

    def start_of(text: str) -> str:
        if not (band := re.fullmatch(r"(-?\d+(?:\.\d+)?) to (under )?(-?\d+(?:\.\d+)?)", text)):
            return text
        return band[1] if band[2] and float(band[3]) == float(band[1]) + 1 else f"{band[1]} to"

    start, *codes = map(start_of, (value, *labels))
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


def public_names(dataset: Dataset, group_by: str | None, schema: Schema | None) -> list[str]:
    """Return the name that a model card gives each of the dataset's groups. With a schema, no other row changes it.

    Elsewhere a group has its commonest spelling, and one fraction among the ages would rename every band.
    """
    rules, entries = ungrouped_columns(dataset)[1], {key(name): entry for name, entry in (schema or {}).items()}

    def public(name: str, shown: str) -> str:
        if cuts := rules[name].cuts:
            whole, general = (banded(np.array([number]), cuts)[1] for number in (0.0, 0.5))
            return dict(zip(whole, general, strict=True)).get(shown, shown)
        if schema is None or shown == MISSING:
            return shown
        entry = entries.get(key(name))
        known = [*dataset.labels_of_codes.get(name, {}).values(), *map(str, entry if isinstance(entry, list) else ())]
        return capitalised(canonical(shown)) if (at := Matcher(known).find(shown)) is None else known[at]

    names = dataset.info.sensitive
    wanted = [at for at, name in enumerate(names) if key(group_by or name) == key(name)]
    return [" · ".join(public(names[at], group[at]) for at in wanted) for group in dataset.info.shown_groups]


def _check_count(groups: int, columns: list[str]) -> None:
    if groups > column.MAX_GROUPS:
        raise DataError(
            f"The values of {listed(columns)} make {groups:,} groups, and the limit is "
            f"{column.MAX_GROUPS}. Use fewer sensitive columns, or cut numbers into wider bands."
        )


def band_sizes(values: pd.Series, rule: GroupRule) -> str:
    sizes = divided(values, rule).value_counts()
    listed = "; ".join(f"{band} ({counted(size, 'row')})" for band, size in sizes.items())
    return f"Column {quoted(str(values.name))} is cut into bands: {listed}."


def doubts(ungrouped: pd.DataFrame, rules: Mapping[str, GroupRule], labels: Labels) -> Iterator[str]:
    """Say what was guessed about the groups, and where a user's bands do not fit the values."""
    for name, rule in rules.items():
        values, column = ungrouped[name], quoted(name)
        sizes = divided(values, rule).value_counts()
        if rule.cuts and rule.is_grouping_guessed:
            yield f"{band_sizes(values, rule)} Give other cut points, or none if its numbers are codes."
        elif rule.is_grouping_guessed and values.dtype == float and len(sizes) > MOST_VALUES_UNCUT:
            numbers = values.dropna().to_numpy()
            yield Doubt(
                f"The {len(sizes):,} numbers of column {column} are taken for codes, and each is a group.",
                Advice(
                    "If they are a quantity, use ", {"bands": {name: [*_round_cuts(numbers, np.unique(numbers))]}}, "."
                ),
            )
        if empty := [str(band) for band, size in sizes.items() if rule.cuts and not size]:
            span = f"from {spelled(values.min())} to {spelled(values.max())}"
            yield f"No row is in the band {listed(empty)} of column {column}, whose values run {span}."
        for value in map(str, sizes.index):
            if value != MISSING and gives_no_answer(label_of(value, labels.get(name, {}))):
                yield Doubt(
                    f"In column {column}, {quoted(label_of(value, labels.get(name, {})))} is a group, but is never the "
                    "reference unless you name it.",
                    Advice("To count those people as unknown, use ", {"missing": {name: [value]}}, "."),
                )


def small_groups(dataset: Dataset) -> Iterator[str]:
    info = dataset.info
    measured = dataset.split()[1]
    by_group = np.split(measured, np.sum(info.test_cells, axis=1).cumsum()[:-1])
    small = [
        ", ".join(group)
        for group, rows in zip(info.shown_groups, by_group, strict=True)
        if dataset.units_among(rows) < MIN_TEST_ROWS
    ]
    if small:
        units = "test rows (a fifth of the data)" if info.can_measure_every_row else "rows"
        if dataset.people or info.about.test_set:
            units = "people in the test rows" if info.is_trainable else "people"
        yield (
            f"Too small to judge, with under {MIN_TEST_ROWS} {units}: {listed(small)}. "
            "Use fewer sensitive columns, wider bands or more rows."
        )
    if len(info.groups) == 1:
        yield "Every row is in the same group, so there is no gap to measure."


def about_groups(dataset: Dataset) -> list[str]:
    """Return those of a dataset's caveats that change when it is regrouped."""
    return [*doubts(*ungrouped_columns(dataset), dataset.labels_of_codes), *small_groups(dataset)]


def ungrouped_columns(dataset: Dataset) -> tuple[pd.DataFrame, Mapping[str, GroupRule]]:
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
    ungrouped, rules = ungrouped_columns(dataset)
    rules, recipe = dict(rules), dict(dataset.origin.recipe)
    for name, points in cuts.items():
        if (checked := checked_cuts(name, points)) != rules[name].cuts:
            rules[name] = replace(rules[name], cuts=checked, is_grouping_guessed=False)
            recipe["bands"] = {**recipe.get("bands", {}), name: checked}
    for name, named in labels.items():
        if named != dataset.labels_of_codes.get(name, {}):
            recipe["labels"] = {**recipe.get("labels", {}), name: dict(named)}
    labels = {name: each for name, each in {**dataset.labels_of_codes, **labels}.items() if each}
    sensitive, names = grouped(ungrouped, rules, labels)
    origin = replace(dataset.origin, groups=rules, recipe=recipe)
    about = replace(dataset.about, group_names=names)
    new = replace(dataset, about=about, sensitive=sensitive, ungrouped=ungrouped, origin=origin, labels_of_codes=labels)
    outdated = about_groups(dataset)
    kept = [caveat for caveat in about.caveats if caveat not in outdated]
    return replace(new, about=replace(about, caveats=(*kept, *map(str, about_groups(new)))))
