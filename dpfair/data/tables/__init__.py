"""Users' own tables: read a file as it was saved, then make a dataset of it with a recipe."""

from dpfair.data.tables.bands import default_bands, typed_cuts
from dpfair.data.tables.formats import read_table, table_from_frame
from dpfair.data.tables.guessing import ColumnType
from dpfair.data.tables.recipe import Prepared, Recipe, prepare
from dpfair.data.tables.table import Table
from dpfair.data.tables.target import guess_positive

__all__ = [
    "ColumnType",
    "Prepared",
    "Recipe",
    "Table",
    "default_bands",
    "guess_positive",
    "prepare",
    "read_table",
    "table_from_frame",
    "typed_cuts",
]
