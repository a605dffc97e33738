"""Formats whose cells carry their own types: workbooks, Parquet and JSON."""

import json
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from occ.data.tables.frames import flat
from occ.data.tables.layout import HEAD_ROWS, find_header, sheet_tables
from occ.data.tables.sources import File, checked_zip
from occ.data.tables.table import FileForm, ReadOptions, Table, table_from_columns
from occ.errors import OccError, listed, unknown_name

BLOCK_CELLS = 400_000


def _data_sheet(book: Any, options: ReadOptions, source: str) -> Any:
    wanted = options.sheet or (options.usual.sheet if options.usual.sheet in book.sheet_names else None)
    if wanted and wanted not in book.sheet_names:
        raise unknown_name("sheet", wanted, book.sheet_names)
    sheets = [
        book.get_sheet_by_name(name, load_merged_cells=False) for name in ([wanted] if wanted else book.sheet_names)
    ]
    largest, *others = sorted(sheets, key=lambda sheet: -sheet.height * sheet.width)
    if rivals := [sheet.name for sheet in others if sheet.height >= 10 and sheet.width > 1]:
        raise OccError(f"{source} has tables on the sheets {listed([largest.name, *rivals])}. Choose one with --sheet.")
    return largest


def read_workbook(file: File, options: ReadOptions) -> Iterator[Table]:
    import python_calamine as calamine

    def value(cell: Any) -> Any:
        if isinstance(cell, float):
            return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
        return (
            cell.value
            if isinstance(cell, calamine.CellError)
            else cell
            if type(cell) is int or cell is None
            else str(cell)
        )

    try:
        with file.open() as raw:
            if zipfile.is_zipfile(raw):
                checked_zip(raw, file.name)
            raw.seek(0)
            book = calamine.CalamineWorkbook.from_filelike(raw)
        sheet = _data_sheet(book, options, file.name)
    except calamine.CalamineError as error:
        raise OccError(f"{file.name} cannot be read as a workbook ({error}). Save it again.") from None
    found = sheet.iter_rows(preserve_errors=True, empty_as_none=True) if sheet.height else []
    rows = [list(map(value, row)) for row in found]
    head = [["" if cell is None else str(cell) for cell in row] for row in rows[:HEAD_ROWS]]
    header, skipped, notes = find_header(head, file.name, options.usual)
    notes += [f"Read the sheet {sheet.name!r}."] if len(book.sheet_names) > 1 and not options.sheet else []
    blocks = [list(zip(*rows[skipped:], strict=True))] if rows[skipped:] else []
    for table in sheet_tables(header, skipped, iter(blocks), file.name):
        yield replace(table, form=FileForm(separator="cells", sheet=options.sheet)).noting(*notes)


def read_parquet(file: File, options: ReadOptions) -> Iterator[Table]:
    import pyarrow.parquet

    row = 1
    try:
        with file.open() as raw:
            parquet = pyarrow.parquet.ParquetFile(raw, buffer_size=1 << 16, pre_buffer=False)
            # pandas stores a filtered frame's row labels under this name.
            names = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")]
            for batch in parquet.iter_batches(1 + BLOCK_CELLS // max(len(names), 1), columns=names):
                block = pa.table(batch).flatten()
                yield table_from_columns(block.column_names, block.columns, file.name, row)
                row += len(batch)
    except pa.ArrowException as error:
        raise OccError(
            f"{file.name} cannot be read as Parquet ({str(error).splitlines()[0]}). Export it again."
        ) from None


def _records(file: File, options: ReadOptions) -> Iterator[tuple[int, dict[str, Any]]]:
    """One object on each line, or an array of objects, which is loaded whole."""
    with file.open_text(options) as stream:
        number = 1
        try:
            for number, line in enumerate(stream, 1):
                is_whole = line.lstrip().startswith("[") or line.strip() == "{"
                found = json.loads(line + stream.read() if is_whole else line) if line.strip() else []
                for at, record in enumerate(found if isinstance(found, list) else [found]):
                    yield number + at, flat(record) if dict in map(type, record.values()) else record
        except (json.JSONDecodeError, AttributeError, RecursionError) as error:
            place = f"{file.name}, line {number - 1 + getattr(error, 'lineno', 1)}"
            raise OccError(f"{place} is not valid here. Give one JSON object a line, or an array of objects.") from None


def read_json(file: File, options: ReadOptions) -> Iterator[Table]:
    # A key may first appear in any record, and every chunk must have the same columns.
    keys = list({key: None for _, record in _records(file, options) for key in record})
    records = _records(file, options)
    while keys and (block := list(islice(records, 1 + BLOCK_CELLS // len(keys)))):
        table = table_from_columns(keys, [[record.get(key) for _, record in block] for key in keys], file.name)
        yield replace(table, row_numbers=np.array([number for number, _ in block]))
