"""One way in for every kind of file: in chunks of bounded size, or whole."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from occ.data.tables import cells
from occ.data.tables.delimited import read_delimited
from occ.data.tables.documents import is_document, read_documents
from occ.data.tables.structured import read_json_lines, read_parquet, read_workbook
from occ.data.tables.table import ReadOptions, Table
from occ.errors import OccError

Reader = Callable[[Path, ReadOptions], Iterator[Table]]
_READERS: dict[str, Reader] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ""], read_delimited),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json_lines),
}
_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}


def _reader(path: Path, expect_documents: bool) -> Reader:
    if not path.exists():
        raise OccError(f"{path} does not exist. Check the path.")
    if not path.is_dir() and not path.is_file():
        raise OccError(f"{path} is not a file or a folder. Save the rows to a file first.")
    if path.is_dir() or (expect_documents and is_document(path)):
        return read_documents
    if path.stat().st_size == 0:
        raise OccError(f"{path} is empty. Export the table again.")
    if path.suffix.lower() not in _READERS:
        raise OccError(
            f"{path} is of a kind that cannot be read. "
            "Give a .csv, .tsv, .xlsx, .parquet or .jsonl file, or a folder of text files."
        )
    return _READERS[path.suffix.lower()]


def read_chunks(
    path: Path | str, options: ReadOptions | None = None, *, expect_documents: bool = False
) -> Iterator[Table]:
    """The file's rows, in order. With `expect_documents`, a .txt file is one document instead of a table."""
    path, options = Path(path), options or ReadOptions()
    if options.decimal is not None and options.decimal not in _MARKS:
        raise OccError(f"The decimal mark must be 'point' or 'comma', not {options.decimal!r}.")
    mark = _MARKS[options.decimal] if options.decimal else None
    rows = 0
    for table in _reader(path, expect_documents)(path, options):
        if mark is None and (table.decimal is None or not rows):
            shown = set().union(*map(cells.marks_seen, table.columns.values()))
            mark = shown.pop() if len(shown) == 1 else None
        if len(table):
            rows += len(table)
            yield replace(table, decimal=mark or table.decimal)
    if not rows:
        raise OccError(f"{path} has no rows of data. Export the table again, with its rows.")


def _joined(pieces: list[pa.Array]) -> pa.Array:
    types = {piece.type for piece in pieces} - {pa.null()}
    if types == {pa.int64(), pa.float64()}:
        common = pa.float64()
    elif len(types) == 1 and not any(map(cells.is_text, pieces)):
        common = types.pop()
    else:
        pieces, common = [cells.as_text(piece) for piece in pieces], pa.large_string()
    return pa.concat_arrays([piece.cast(common, safe=False) for piece in pieces])


def read_table(
    path: Path | str, options: ReadOptions | None = None, *, max_bytes: int | None = None, seed: int = 0
) -> Table:
    """The whole file or, past `max_bytes` of cells, a uniform sample of its rows that a note describes."""
    random = np.random.default_rng(seed)
    chunks: list[Table] = []
    share, total, size = 1.0, 0, 0

    def thinned(chunk: Table, kept: float) -> Table:
        return chunk if kept == 1 else chunk.take(np.flatnonzero(random.random(len(chunk)) < kept))

    def weight(chunk: Table) -> int:
        return sum(column.nbytes for column in chunk.columns.values())

    for chunk in read_chunks(path, options):
        total += len(chunk)
        chunks.append(thinned(chunk, share))
        size += weight(chunks[-1])
        while max_bytes is not None and size > max_bytes:
            share *= 0.7
            for at, earlier in enumerate(chunks):
                chunks[at] = thinned(earlier, 0.7)
            size = sum(map(weight, chunks))
    # Each column's pieces are let go as it is joined, so the table is never held twice.
    columns = {name: _joined([c.columns.pop(name) for c in chunks]) for name in list(chunks[0].columns)}
    marks = {chunk.decimal for chunk in chunks}
    table = replace(
        chunks[0],
        columns=columns,
        row_numbers=np.concatenate([chunk.row_numbers for chunk in chunks]),
        decimal=marks.pop() if len(marks) == 1 else chunks[-1].decimal,
        notes=tuple(note for chunk in chunks for note in chunk.notes),
    )
    if share < 1:
        return table.noting(f"Kept a random {len(table):,} of the file's {total:,} rows, to bound memory.")
    return table
