"""How to read a user's file where the file itself leaves that open."""

from dataclasses import dataclass

from dpfair.settings.option import HasOptions, option_field


@dataclass(frozen=True)
class ReadingOptions(HasOptions):
    """What is None is detected from the file."""

    header: bool | None = option_field(
        None,
        "First row",
        "Whether the first row holds the columns' names.",
        choices={True: "Column names", False: "Data"},
    )
    decimal: str | None = option_field(
        None,
        "Decimal mark",
        "The mark between a number's whole part and its fraction.",
        choices={".": "Point", ",": "Comma"},
    )
    day_first: bool | None = option_field(
        None,
        "Dates",
        "Whether a date such as 01/02/2024 starts with its day.",
        choices={True: "Day first", False: "Month first"},
        flag="--day-first/--month-first",
    )
    sheet: str | None = option_field(None, "Excel sheet", "The name of the Excel sheet to read.")
