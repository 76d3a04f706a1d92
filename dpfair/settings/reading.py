"""How to read a user's file where the file itself leaves that open."""

from dataclasses import dataclass

from dpfair.settings.option import HasOptions, option_field

SEPARATORS = {
    "tab": "Tabs",
    ";": "Semicolons",
    "|": "Vertical bars",
    ",": "Commas",
    "space": "Spaces",
    "spaces": "Runs of spaces",
}
"""In order of preference: a comma or a space is likelier than a tab to be part of a value."""


@dataclass(frozen=True)
class ReadingOptions(HasOptions):
    """What is None is detected from the file. What is stated wins, and a row that contradicts it is refused."""

    header: bool | None = option_field(
        None,
        "First row",
        "Whether the first row holds the columns' names.",
        choices={True: "Column names", False: "Data"},
    )
    decimal: str | None = option_field(
        None,
        "Decimal mark",
        "Whether numbers are written as 1.5 or as 1,5.",
        choices={".": "Point", ",": "Comma"},
    )
    day_first: bool | None = option_field(
        None,
        "Dates",
        "Whether a date such as 01/02/2024 starts with its day.",
        choices={True: "Day first", False: "Month first"},
        flag="--day-first/--month-first",
    )
    sheet: str | None = option_field(None, "Sheet", "The name of the workbook's sheet to read.")
    encoding: str | None = option_field(None, "Text encoding", "A text file's encoding, such as utf-8 or cp1251.")
    separator: str | None = option_field(
        None, "Separator", "The character between a text file's cells.", choices=SEPARATORS
    )
    skip_lines: int | None = option_field(
        None,
        "Lines above the table",
        "How many title lines to skip. If you set this, remove any totals or notes below the table.",
        limits=(0, 10_000),
        noun="The number of lines to skip",
    )
    missing: tuple[str, ...] = ()
    """Words or numbers that stand for a missing value besides the usual ones: in any column, or as COL:VALUE in one."""
