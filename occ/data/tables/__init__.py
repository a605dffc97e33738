"""Users' tables and documents, read as they were saved, and the CSV that goes back to them."""

from occ.data.tables.frames import as_table
from occ.data.tables.reading import read_chunks, read_table
from occ.data.tables.table import FileForm, ReadOptions, Table, table_from_columns
from occ.data.tables.writing import csv_bytes

__all__ = [
    "FileForm",
    "ReadOptions",
    "Table",
    "as_table",
    "csv_bytes",
    "read_chunks",
    "read_table",
    "table_from_columns",
]
