"""Users' tables and documents, read as they were saved, and the CSV that goes back to them."""

from occ.data.tables.cells import Kind
from occ.data.tables.reading import read_chunks, read_table
from occ.data.tables.table import ReadOptions, Table, table_from_columns, table_from_frame
from occ.data.tables.writing import csv_bytes

__all__ = [
    "Kind",
    "ReadOptions",
    "Table",
    "csv_bytes",
    "read_chunks",
    "read_table",
    "table_from_columns",
    "table_from_frame",
]
