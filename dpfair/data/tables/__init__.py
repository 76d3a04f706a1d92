"""Users' own tables: read a file as it was saved, then make a dataset of it with a recipe."""

from dpfair.data.tables.bands import typed_cuts
from dpfair.data.tables.column import ColumnType
from dpfair.data.tables.formats import read_table, sheet_names, table_from_frame
from dpfair.data.tables.preparing import Prepared, prepare
from dpfair.data.tables.recipe import Recipe
from dpfair.data.tables.table import Table
from dpfair.data.tables.target import guess_positive

__all__ = [
    "ColumnType",
    "Prepared",
    "Recipe",
    "Table",
    "guess_positive",
    "prepare",
    "read_table",
    "sheet_names",
    "table_from_frame",
    "typed_cuts",
]
