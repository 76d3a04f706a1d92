"""What an export's ε covers of the way from a user's file to the network's inputs.

ε bounds what one row of inputs can do to a model. It says the same of one row of the file only if that row cannot
change how any other is read. So whatever was chosen by looking at the whole file is refused here, or named.
"""

from collections.abc import Iterable, Sequence

from dpfair.data.dataset import Dataset
from dpfair.data.encoding import Category, input_features, with_aliases
from dpfair.data.matching import MISSING, as_number, key
from dpfair.data.schema import DRAFT_KEY, Schema, encoding_from
from dpfair.errors import DataError

READING_CHOICES = {
    "encoding": "the text encoding",
    "separator": "the separator",
    "sheet": "the sheet",
    "skip_lines": "which lines above and below the table are titles, totals or notes",
    "header": "whether the first row holds the columns' names",
    "decimal": "the decimal mark",
    "day_first": "whether dates start with the day or the month",
    "value_labels": "the file's own codes and their labels, which its maker may have drawn from the rows",
}
"""What each reading option settles, and what a file brings that no option can."""
_MOST_EXAMPLES = 5


def check_export(dataset: Dataset, with_sensitive: bool, schema: Schema | None) -> None:
    """Raise ``DataError`` if the card of an export would make a false claim, or the schema does not fit."""
    origin, features = dataset.origin, input_features(dataset, with_sensitive)
    if origin.overruled:
        raise DataError(f"{origin.overruled} An export follows what you state: correct that, or drop the column.")
    if schema is None:
        return
    if named := [name for name in origin.left_out if key(name) in map(key, schema)]:
        raise DataError(
            f"The schema names columns that were left out on a guess from the rows: {', '.join(named)}.",
            remedy="Take them out of the schema, or state their types with --type.",
            remedy_on_page='Take them out of the schema, or add the file again with other "Column types".',
        )
    if origin.keys and (absent := [name for name in schema if key(name) not in map(key, (*origin.keys, DRAFT_KEY))]):
        raise DataError(f"No row has these keys, which the schema names: {', '.join(absent)}. Take them out of it.")
    if origin.depends_on_others:
        raise DataError(
            f"{origin.depends_on_others} So one row could change how others are read, and ε could not cover the "
            "encoding. Give such a word as a missing value, write each number plainly and in one way, and keep each "
            "row on one line."
        )
    for name, labels in dataset.labels_of_codes.items():
        _check_numerals(name, list(labels))
    for column in encoding_from(schema, features):
        if isinstance(column, Category) and _are_numerals(features[column.name].cat.categories):
            _check_numerals(column.name, column.values)


def _are_numerals(values: Iterable[str]) -> bool:
    return all(value == MISSING or as_number(value) is not None for value in values)


def _check_numerals(name: str, codes: Sequence[str]) -> None:
    """A column of numerals has lost the difference between 01 and 1, which one added word would bring back."""
    numbers = [number for number in map(as_number, codes) if number is not None]
    if len(set(numbers)) < len(numbers):
        raise DataError(f"One number is listed in two ways for column {name!r}, such as 01 and 1. Keep one.")


def guesses(dataset: Dataset, with_sensitive: bool, schema: Schema | None) -> list[str]:
    """Return the choices that were made from the rows, and so lie outside ε."""
    origin, has_schema = dataset.origin, schema is not None
    found = ["the schema itself, which is a draft that was read from the data"] if DRAFT_KEY in (schema or ()) else []
    if not origin.is_known:
        return [*found, "how the file was read, and how its groups were formed"]
    found += [READING_CHOICES[option] for option in origin.guessed]
    confirmed = set(input_features(dataset, with_sensitive).columns) if has_schema else set()
    for name, rule in origin.groups.items():
        if rule.is_grouping_guessed or (rule.is_type_guessed and name not in confirmed):
            found.append(f'how the values of "{name}" form groups')
    if not has_schema and origin.groups:
        found.append("which columns are inputs, and their types")
        found.append(
            "how cells that are not plain were read, such as a dash or $5 among numbers, or a stray quotation mark"
        )
    return found


def unlisted_values(dataset: Dataset, with_sensitive: bool, schema: Schema) -> list[str]:
    """Return a sentence for each column that has values which a schema lacks. They are for the operator alone."""
    sentences = []
    for column in with_aliases(encoding_from(schema, input_features(dataset, with_sensitive)), dataset.labels_of_codes):
        if isinstance(column, Category):
            cells = dataset.features[column.name]
            unlisted = cells[column.positions(cells) < 0]
            if len(unlisted):
                examples = ", ".join(f'"{value}"' for value in unlisted.unique()[:_MOST_EXAMPLES])
                sentences.append(
                    f'The schema does not list the value of "{column.name}" in {len(unlisted):,} of {len(cells):,} '
                    f"rows, such as {examples}. The model cannot tell such values apart."
                )
    return sentences
