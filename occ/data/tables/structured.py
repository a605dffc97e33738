"""Formats whose cells carry their own types: workbooks, Parquet and JSON Lines."""

import json
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from occ.data.tables import cells
from occ.data.tables.delimited import BLOCK_CHARACTERS, open_text
from occ.data.tables.layout import HEAD_ROWS, find_layout, sheet_tables
from occ.data.tables.table import ReadOptions, Table, listed, table_from_columns
from occ.errors import OccError, unknown_name

BLOCK_CELLS = 400_000
MAX_UNPACKED_BYTES = 2_000_000_000


def check_unpacked_size(path: Path) -> None:
    """zipfile never yields more than an entry declares, so the declared sizes are a true bound."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
    if size > MAX_UNPACKED_BYTES:
        raise OccError(
            f"{path} unpacks to {size:,} bytes; the limit is {MAX_UNPACKED_BYTES:,}. Split it, or keep less."
        )


def _data_sheet(book: Any, wanted: str | None, path: Path) -> Any:
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    if wanted is not None:
        if wanted not in book.sheet_names:
            raise unknown_name("sheet", wanted, book.sheet_names)
        return load(wanted)
    sheets = sorted(map(load, book.sheet_names), key=lambda s: -s.height * s.width)
    tables = sheets[:1] + [sheet for sheet in sheets[1:] if sheet.height >= 10 and sheet.width > 1]
    if len(tables) > 1:
        names = listed([sheet.name for sheet in tables])
        raise OccError(f"{path} has tables on the sheets {names}. Choose one with --sheet.")
    return sheets[0]


def read_workbook(path: Path, options: ReadOptions) -> Iterator[Table]:
    import python_calamine as calamine

    def value(cell: Any) -> Any:
        if isinstance(cell, calamine.CellError):
            return cell.value
        return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell

    try:
        check_unpacked_size(path)
        with path.open("rb") as raw:
            book = calamine.CalamineWorkbook.from_filelike(raw)
        sheet = _data_sheet(book, options.sheet, path)
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise OccError(f"{path} cannot be read as a workbook ({error}). Save it again.") from None

    def rows() -> Iterator[list[Any]]:
        found = sheet.iter_rows(preserve_errors=True, empty_as_none=True) if sheet.height else []
        return ([value(cell) for cell in row] for row in found)

    head = [["" if cell is None else str(cell) for cell in row] for row in islice(rows(), HEAD_ROWS)]
    layout = find_layout(head, str(path))
    if len(book.sheet_names) > 1 and options.sheet is None:
        layout = replace(layout, notes=(f"Read the sheet {sheet.name!r}.", *layout.notes))
    body = islice(rows(), layout.skipped, None)
    batches = iter(lambda: list(islice(body, 1 + BLOCK_CELLS // sheet.width)), [])
    blocks = ([cells.column_of(column) for column in zip(*batch, strict=True)] for batch in batches)
    for table in sheet_tables(layout, blocks, str(path)):
        yield replace(table, decimal=None)


def read_parquet(path: Path, options: ReadOptions) -> Iterator[Table]:
    import pyarrow.parquet

    row = 1
    try:
        with path.open("rb") as raw:
            file = pyarrow.parquet.ParquetFile(raw, buffer_size=1 << 16, pre_buffer=False)
            # pandas stores a filtered frame's row labels under this name.
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            for batch in file.iter_batches(1 + BLOCK_CELLS // max(len(names), 1), columns=names):
                yield table_from_columns(batch.schema.names, batch.columns, str(path), row)
                row += len(batch)
    except pa.ArrowException as error:
        cause = str(error).splitlines()[0]
        raise OccError(f"{path} cannot be read as Parquet ({cause}). Export it again.") from None


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat.update(_flat(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


def _record(line: str, number: int, path: Path) -> dict[str, Any]:
    try:
        record = json.loads(line)
        if isinstance(record, dict):
            return _flat(record) if line.count("{") > 1 else record
    except (ValueError, RecursionError):
        pass
    raise OccError(
        f"{path}, line {number}: {line.strip()[:40]!r} is not one JSON object. "
        "JSON Lines has one {...} on each line, with no commas or brackets between them."
    )


def _record_blocks(path: Path, options: ReadOptions) -> Iterator[dict[int, dict[str, Any]]]:
    first = 1
    with open_text(path, options.encoding) as stream:
        while lines := stream.readlines(BLOCK_CHARACTERS):
            yield {at: _record(line, at, path) for at, line in enumerate(lines, first) if line.strip()}
            first += len(lines)


def read_json_lines(path: Path, options: ReadOptions) -> Iterator[Table]:
    # A key may first appear on any line, and every chunk must have the same columns.
    blocks = _record_blocks(path, options)
    keys = list({key: None for block in blocks for record in block.values() for key in record})
    for block in _record_blocks(path, options):
        if block and keys:
            columns = [cells.column_of([record.get(key) for record in block.values()]) for key in keys]
            yield replace(table_from_columns(keys, columns, str(path)), row_numbers=np.array(list(block)))
