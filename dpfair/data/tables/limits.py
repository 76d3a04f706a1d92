"""How large a table may be."""

from dpfair.errors import DataError

MAX_BYTES = 200 * 2**20
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_GROUPS = 200


def check_bytes(size: int, what: str = "The file") -> None:
    if size > MAX_BYTES:
        raise DataError(
            f"{what} is larger than the limit of {MAX_BYTES // 2**20} MB. Use a sample of its rows, or fewer columns."
        )


def check_shape(rows: int = 0, columns: int = 0) -> None:
    if rows > MAX_ROWS:
        raise DataError(f"The table has more than the limit of {MAX_ROWS:,} rows. Use a sample of them.")
    if columns > MAX_COLUMNS:
        raise DataError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Remove those you do not need."
        )
    # Sparse and compressed formats can declare far more cells than a CSV file within the limit could hold.
    check_bytes(rows * columns, "Unpacked, the table")
