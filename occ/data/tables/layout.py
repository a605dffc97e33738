"""Finds the table on a sheet: below titles and group names, above a total, between empty rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median_low

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from occ.data.tables import cells
from occ.data.tables.table import Table, column_names
from occ.errors import OccError

HEAD_ROWS = 200

_VALUE = re.compile(f"(?i){cells.ANY_NUMBER}|{cells.TIME.removeprefix('(?i)')}")
_TOTAL_WORDS = "grand total|totals?|totaa?le?|sum|summe|gesamt(?:summe)?|suma|somme|итого|合計|合计|总计|합계"
_TOTAL = f"(?i)^(?:{_TOTAL_WORDS}):?$"
Grid = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Layout:
    header: list[str]
    """One name for each column, or "" where the file gives none."""
    skipped: int
    """Rows above the first row of data."""
    notes: tuple[str, ...]


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _is_word(cell: str) -> bool:
    return cell.lower() not in cells.BLANKS and not _VALUE.match(cell)


def _value_columns(rows: Grid) -> list[int]:
    """Columns that hold numbers or dates, judged far from any title."""
    columns = []
    for at, column in enumerate(zip(*rows[len(rows) // 2 :][-20:], strict=True)):
        known = [cell for cell in column if cell.lower() not in cells.BLANKS]
        if known and sum(map(_is_word, known)) <= len(known) / 2:
            columns.append(at)
    return columns


def _counts_up(row: Sequence[str]) -> bool:
    """Years, wavelengths and 0, 1, 2 name columns although they are numbers."""
    numbers = [float(cell) for cell in row if re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell)]
    steps = [after - before for before, after in pairwise(numbers)]
    if not steps or min(steps) <= 0:
        return False
    return len(steps) >= 7 or (set(steps) == {1} and (numbers[0] == 0 or numbers[0] > 1900))


def _is_data(row: Sequence[str], value_columns: list[int], usual_fill: int) -> bool:
    known = [row[at] for at in value_columns if row[at].lower() not in cells.BLANKS]
    return _filled(row) > usual_fill * 2 / 3 and sum(map(_is_word, known)) < len(known) / 2


def _is_units(row: Sequence[str], value_columns: list[int]) -> bool:
    units = [row[at] for at in value_columns if row[at]]
    if not any(map(_is_word, units)) or any(_VALUE.match(cell) for cell in row):
        return False
    # A lone word could be a stray in the first row of data, which must be reported.
    return len(units) > 1 or units[0][0] in "[("


def find_layout(head: Grid, source: str) -> Layout:
    """Reads the first rows of a sheet, given as text."""
    width = max(map(len, head), default=0)
    grid = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in head]
    used = [at for at, row in enumerate(grid) if any(row) and not row[0].startswith("```")]
    if not used:
        raise OccError(f"{source} is empty. Export the table again.")
    rows = [grid[at] for at in used]
    fill = median_low(map(_filled, rows[len(rows) // 2 :]))
    values = _value_columns(rows)
    start = next((at for at, row in enumerate(rows) if _is_data(row, values, fill)), None)
    if start is None:
        header_at = next(at for at, row in enumerate(rows) if _filled(row) >= fill)
    elif _counts_up(rows[start]) and not any(map(_counts_up, rows[start + 1 : start + 4])):
        header_at = start
    else:
        named = [at for at in range(start) if _filled(rows[at]) >= fill / 2 and any(map(_is_word, rows[at]))]
        if not named:
            note = "The table has no row of column names, so its columns are called column_1, column_2, ..."
            first = next(at for at, row in enumerate(rows) if any(map(_VALUE.match, row)))
            return Layout([""] * width, used[first], (note,))
        # The fullest row names the columns. Among equals, it is the first one below an empty row.
        breaks = np.cumsum(np.diff(used, prepend=0) > 1)
        header_at = max(named, key=lambda at: (len(set(map(str.lower, rows[at])) - cells.BLANKS), breaks[at], -at))
    notes = [f"Column names were taken from row {used[header_at] + 1}."] if header_at else []
    skipped = used[header_at] + 1
    if header_at + 1 < len(rows) and _is_units(rows[header_at + 1], values):
        skipped = used[header_at + 1] + 1
        notes.append(f"Row {skipped} holds units, not data, and was left out.")
    return Layout(rows[header_at], skipped, tuple(notes))


def _filled_cells(column: pa.Array) -> np.ndarray:
    if cells.is_text(column):
        column = pc.if_else(pc.equal(pc.utf8_trim_whitespace(column), ""), None, column)
    return cells.to_numpy(column.is_valid())


def _without_total(table: Table) -> Table:
    for column in table.columns.values():
        if _filled_cells(column[-1:])[0]:
            labelled = np.flatnonzero(cells.matches(cells.as_text(column), _TOTAL)).tolist()
            if labelled != [len(table) - 1]:
                break
            note = f"Row {table.row_numbers[-1]} holds totals, not data, and was left out."
            return table.take(np.arange(len(table) - 1)).noting(note)
    return table


def sheet_tables(layout: Layout, blocks: Iterator[list[pa.Array]], source: str) -> Iterator[Table]:
    """Names the blocks of columns found below the header, and drops what is not data."""
    names = column_names(layout.header, source)
    next_row = layout.skipped + 1
    padding: set[str] | None = None
    held: Table | None = None
    for block in blocks:
        table = Table(dict(zip(names, block, strict=True)), next_row + np.arange(len(block[0])), source)
        next_row += len(table)
        filled = np.array([_filled_cells(column) for column in block])
        if not filled.any():
            continue
        unused = {names[at] for at in np.flatnonzero(~filled.any(axis=1)) if not layout.header[at]}
        padding = unused if padding is None else padding
        if padding - unused:
            raise OccError(f"{source} has values in {min(padding - unused)}, which has no name. Name it.")
        table = replace(table, columns={n: c for n, c in table.columns.items() if n not in padding})
        if held is not None:
            yield held
        else:
            table = table.noting(*layout.notes)
        rows = np.flatnonzero(filled.any(axis=0))
        held = table if len(rows) == len(table) else table.take(rows)
    if held is not None:
        yield _without_total(held)
