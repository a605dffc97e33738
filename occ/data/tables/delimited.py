"""CSV and TSV, read a block of lines at a time."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.csv

from occ.data.tables import cells
from occ.data.tables.layout import HEAD_ROWS, find_layout, sheet_tables
from occ.data.tables.table import ReadOptions, Table
from occ.errors import OccError

BLOCK_CHARACTERS = 8_000_000
MAX_CELL_CHARACTERS = 20_000_000


def decode_with(first_bytes: bytes, encoding: str | None) -> str:
    """Unicode announces itself. Code pages do not, and a wrong guess would change levels in silence."""
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise OccError(f"Unknown encoding {encoding!r}. Use a name such as cp1252 or shift_jis.") from None
    return encoding or json.detect_encoding(first_bytes)


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    with path.open("rb") as raw:
        codec = decode_with(raw.read(4), encoding)
    try:
        with path.open(encoding=codec) as stream:
            yield stream
    except UnicodeError:
        raise OccError(
            f"{path} is not {codec} text. Name its encoding, such as --encoding cp1252 for a Western "
            "European Windows file, or save it as 'CSV UTF-8'."
        ) from None


def _separator(lines: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells."""
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0]) if lines else None
    if declared:
        return declared[1]

    def agreement(separator: str) -> float:
        rows = [row for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row]
        width, count = max(Counter(map(len, rows)).items(), key=lambda pair: pair[::-1], default=(1, 0))
        # One column of decimal commas splits evenly too, except for its name.
        numbers_only = all(re.match(cells.NUMBER[","], line.strip()) for line in lines[1:] if line.strip())
        return 0 if width == 1 or (numbers_only and len(rows[0]) == 1) else count / len(rows)

    # Commas come last, and must do clearly better, because they also appear inside numbers.
    shares = {separator: agreement(separator) for separator in "\t;|,"}
    shares[","] *= 0.9
    best = max(shares, key=lambda separator: shares[separator])
    return best if shares[best] > 0.3 else "\t"


def _regular_block(lines: list[str], separator: str, width: int) -> list[pa.Array] | None:
    """Arrow's fast reading, if every line is one whole row."""
    text = "".join(lines)
    if '"' in text and (text.count('"') % 2 or f'{separator} "' in text):
        return None
    names = [str(at) for at in range(width)]
    data = text.encode()
    try:
        block = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in block.columns] if len(block) == len(lines) else None


def _blocks(stream: TextIO, separator: str, width: int, named: int, row: int, source: str) -> Iterator[list[pa.Array]]:
    while lines := stream.readlines(BLOCK_CHARACTERS):
        block = _regular_block(lines, separator, width)
        if block is None:
            # A quoted cell may run on past the block, so the reader can draw more lines.
            reader = csv.reader(chain(lines, stream), delimiter=separator, skipinitialspace=True, strict=True)
            rows: list[list[str]] = []
            while reader.line_num < len(lines):
                where = f"{source}, row {row + len(rows)}"
                try:
                    rows.append(_padded(next(reader), width, named, where))
                except csv.Error as error:
                    raise OccError(f"{where}: a quotation mark is unpaired ({error}). Correct it.") from None
            block = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
        row += len(block[0])
        yield block


def _padded(row: list[str], width: int, named: int, where: str) -> list[str]:
    if not "".join(row).strip() or row[0].strip() == "```":
        return [""] * width
    if len(row) < named or "".join(row[width:]).strip():
        raise OccError(
            f"{where} has {len(row)} cells where the table has {named} columns. "
            "Correct or remove the row; a cell that holds the separator needs quotation marks."
        )
    return (row + [""] * width)[:width]


def read_delimited(path: Path, options: ReadOptions) -> Iterator[Table]:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    source = str(path)
    with open_text(path, options.encoding) as stream:
        try:
            separator = _separator(list(islice(stream, HEAD_ROWS)))
            stream.seek(0)
            rows = csv.reader(stream, delimiter=separator, skipinitialspace=True)
            head = list(islice(rows, HEAD_ROWS))
        except csv.Error as error:
            raise OccError(f"{path} cannot be read as CSV ({error}). Export the table again.") from None
        layout = find_layout([[] if row[:1] == ["sep="] else row for row in head], source)
        # Cells beyond the usual width mean a separator inside a value, which would shift the columns.
        widths = Counter(len(row) for row in head[layout.skipped :] if "".join(row).strip())
        usual = max(widths, key=lambda width: widths[width], default=0)
        named = max((at for at, name in enumerate(layout.header, 1) if name), default=usual)
        header_width = max(map(len, head[: layout.skipped]), default=usual) if any(layout.header) else usual
        width = max(named, min(usual, header_width))
        layout = replace(layout, header=layout.header[:width])
        stream.seek(0)
        for _ in islice(csv.reader(stream, delimiter=separator, skipinitialspace=True), layout.skipped):
            pass
        blocks = _blocks(stream, separator, width, named, layout.skipped + 1, source)
        for table in sheet_tables(layout, blocks, source):
            # An unquoted 1.234 between commas is a program's decimal point; anything else needs evidence.
            plain = (separator == "," or width == 1) and not any(map(_has_comma_number, table.columns.values()))
            yield table if plain else replace(table, decimal=None)


def _has_comma_number(column: pa.Array) -> bool:
    return bool(cells.matches(column, r"^\s*-?[0-9]{1,3},[0-9]{3}\s*$").any())
