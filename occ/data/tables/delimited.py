"""CSV and its kin, a block of lines at a time. Arrow reads regular blocks, and the csv module the rest.

The separator is chosen here because DuckDB's and the csv module's guesses misread decimal commas and blank lines.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, tee
from statistics import mode
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.csv

from occ.data.tables import cells
from occ.data.tables.layout import HEAD_ROWS, find_header, sheet_tables
from occ.data.tables.sources import File
from occ.data.tables.table import FileForm, ReadOptions, Table, name_key
from occ.errors import OccError

BLOCK_CHARACTERS = 8_000_000
MAX_CELL_CHARACTERS = 20_000_000
NO_SEPARATOR = ""


def _reader(lines: Iterable[str], separator: str, **dialect: Any) -> Any:
    if separator == " ":  # any run of white space; numpy.savetxt puts "# " before the names
        lines = (" ".join(line.removeprefix("# ").split()) for line in lines)
    return csv.reader(lines, delimiter=separator or "\x1f", skipinitialspace=True, **dialect)


def _separator(lines: list[str], usual: FileForm) -> str:
    """The one that splits the most lines into the same number of cells."""
    if declared := re.match(r'"?sep=(.)"?\s*$', "".join(lines[:1])):
        return declared[1]
    lines = [line for line in lines if line.strip()]

    def agreement(separator: str) -> float:
        rows = list(_reader(lines, separator))
        body = rows[len(rows) // 3 :] or [[]]
        width, count = max(Counter(map(len, body)).items(), key=lambda pair: pair[::-1])
        share, is_named = count / len(body), not any(map(cells.is_value, rows[0])) and len(rows[0]) == width
        if width < 2 or (len(rows[0]) == 1 and all(cells.is_value(line.strip()) for line in lines[1:])):
            return 0  # one column of decimal commas splits evenly too, except for its name
        if len(usual.names) == 1 and name_key(usual.names[0]) not in map(name_key, chain(*rows[:20])):
            return 0
        if separator == " ":  # so do sentences of one length, but few of their words are numbers
            values = sum(map(cells.is_value, body[-1])) / width
            return 0.5 * (share > 0.9 and (values >= 0.5 or (is_named and values > 0)))
        # Commas must do clearly better, because they also appear inside numbers.
        return share * (0.9 if separator == "," else 1) * (share >= (0.5 if len(rows[0]) == width else 0.75))

    shares = {separator: agreement(separator) for separator in "\t;|, "} if lines else {}
    return max(shares, key=shares.__getitem__) if any(shares.values()) else NO_SEPARATOR


def _rows(lines: list[str], stream: Iterable[str], separator: str, where: str, row: int) -> list[list[str]]:
    """A quoted cell may run on past the lines, into the stream."""
    (source, drawn), rows = tee(chain(lines, stream)), []
    reader = _reader(source, separator, strict=True)
    try:
        while reader.line_num < len(lines):
            rows.append(next(reader))
    except csv.Error as error:
        if separator in ("\t", NO_SEPARATOR):  # such files often quote nothing, and then the marks are text
            return list(_reader(islice(drawn, max(reader.line_num, len(lines))), separator, quoting=csv.QUOTE_NONE))
        raise OccError(f"{where}, row {row + len(rows)}: a quotation mark is unpaired ({error}). Correct it.") from None
    return rows


def _blocks(stream: TextIO, separator: str, width: int, needed: int, row: int, source: str) -> Iterator[Sequence]:
    names = list(map(str, range(width)))
    while lines := stream.readlines(BLOCK_CHARACTERS):
        text, block = "".join(lines).encode(), []
        if separator.strip(" ") and text.count(b'"') % 2 == 0 and f'{separator} "'.encode() not in text:
            with suppress(pa.ArrowInvalid):
                block = pyarrow.csv.read_csv(
                    pa.py_buffer(text),
                    pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
                    pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                    pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
                ).columns
        if not block or len(block[0]) != len(lines):
            rows = [
                found if "".join(found).strip("` ") else [] for found in _rows(lines, stream, separator, source, row)
            ]
            for at, found in enumerate(rows, row):
                if 0 < len(found) < needed or "".join(found[width:]).strip():
                    raise OccError(
                        f"{source}, row {at} has {len(found)} cells where the table has {needed} columns. "
                        "Correct or remove the row; a cell that holds the separator needs quotation marks."
                    )
            block = list(zip(*((found + [""] * width)[:width] for found in rows), strict=True))
        row += len(block[0])
        yield block


def read_delimited(file: File, options: ReadOptions) -> Iterator[Table]:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    with file.open_text(options) as stream:
        lines = list(islice(stream, HEAD_ROWS))
        separator = _separator(lines, options.usual)
        head = _rows(lines, stream, separator, file.name, 1)
    header, skipped, notes = find_header(head, file.name, options.usual)
    # Cells beyond the header's width mean a separator inside a value, which would shift the columns.
    usual = mode([len(row) for row in head[skipped:] if any(row)] or [len(header)])
    needed = max((at for at, name in enumerate(header, 1) if name), default=usual)
    width = max(needed, min(usual, max(map(len, head[:skipped]), default=usual)))
    with file.open_text(options) as stream:
        list(islice(_reader(stream, separator), skipped))
        blocks = _blocks(stream, separator, width, needed, skipped + 1, file.name)
        for table in sheet_tables(header[:width], skipped, blocks, file.name):
            yield replace(
                table,
                form=FileForm(separator=separator, is_lines=file.suffix in (".txt", ".log", "")),
                notes=(*notes, *table.notes),
            )
            notes = []
