"""Finds the table on a sheet: below titles and group names, above a total, between empty rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median_low

import numpy as np
import pyarrow as pa

from occ.data.tables import cells
from occ.data.tables.table import FileForm, Table, name_key, table_from_columns
from occ.errors import OccError

HEAD_ROWS = 200
_TOTAL = r"(?i)^\s*(?:grand total|totals?|totaa?le?|sum|summe|gesamt(?:summe)?|suma|somme|итого|合計|合计|总计|합계):?$"
Row = Sequence[str]


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _word_share(row: Row) -> float:
    known = [cell for cell in row if not cells.is_blank(cell)]
    return 1 - sum(map(cells.is_value, known)) / len(known) if known else np.nan


def _counts_up(row: Row) -> bool:
    """Years, wavelengths and 0, 1, 2 name columns although they are numbers."""
    numbers = [float(cell) for cell in row if re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell)]
    steps = [after - before for before, after in pairwise(numbers)]
    return bool(steps) and min(steps) > 0 and (len(steps) >= 7 or (set(steps) == {1} and not 0 < numbers[0] < 1900))


def _header_place(rows: list[Row], gaps: list[int], measured: list[int], usual: FileForm) -> int | None:
    fill, keys = median_low(map(_filled, rows[len(rows) // 2 :])), set(map(name_key, usual.names))
    for at, row in enumerate(rows[:50]):
        if keys and len(keys & set(map(name_key, row))) > 0.9 * len(keys):
            return at
    start = next(
        (
            at
            for at, row in enumerate(rows)
            if _filled(row) > fill * 2 / 3 and _word_share([row[c] for c in measured]) < 0.5
        ),
        None,
    )
    first = next(at for at, row in enumerate(rows) if _filled(row) >= fill) if start is None else start
    words = [(c, cell) for c, cell in enumerate(rows[first]) if _word_share([cell]) == 1]
    recurs = any(row[c] == cell for c, cell in words for row in rows[first + 1 :] if row != rows[first])
    if start is None:  # nothing but words: a name neither recurs in its column nor is a sentence
        return None if recurs or (fill == 1 and (len(keys) == 1 or len(" ".join(rows[first]).split()) > 3)) else first
    named = [at for at in range(start) if _filled(rows[at]) >= fill / 2 and _word_share(rows[at]) > 0]
    is_alone = not (recurs or "column1" in keys or any(_filled(rows[at]) >= fill for at in named))
    if is_alone and _counts_up(rows[start]) and not any(map(_counts_up, rows[start + 1 :])):
        return start
    # The fullest row names the columns. Among equals, it is the first one below an empty row.
    return max(
        named, key=lambda at: (len({c.lower() for c in rows[at] if not cells.is_blank(c)}), gaps[at], -at), default=None
    )


def find_header(head: Sequence[Row], source: str, usual: FileForm) -> tuple[Row, int, list[str]]:
    """From a sheet's first rows: the columns' names ("" where there is none), the rows above the data, and notes."""
    width = max(map(len, head), default=0)
    grid = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in head]
    used = [at for at, row in enumerate(grid) if any(row) and not row[0].startswith(("```", "sep="))]
    if not used:
        raise OccError(f"{source} is empty. Export the table again.")
    rows: list[Row] = [grid[at] for at in used]
    measured = [
        c for c, column in enumerate(zip(*rows[len(rows) // 2 :][-20:], strict=True)) if _word_share(column) <= 0.5
    ]
    at = _header_place(rows, [place - at for at, place in enumerate(used)], measured, usual)
    if at is None:
        first = next((at for at, row in enumerate(rows) if measured and _word_share(row) < 1), 0)
        note = f"{source} has no row of column names, so its columns are called column_1, column_2, ..."
        return [""] * width, used[first], [note]
    notes = [f"Column names were taken from row {used[at] + 1}."] if at else []
    below = rows[at + 1] if at + 1 < len(rows) else [""] * width
    units = [below[c] for c in measured if below[c]]
    # A lone word, or one word in every column, could be a stray in the first row of data, which must be reported.
    are_words = _word_share(below) == _word_share(units) == 1
    if are_words and (units[0][0] in "[(" or len(set(units)) > 1 or (len(units) > 1 and len(units[0]) < 6)):
        return rows[at], used[at + 1] + 1, [*notes, f"Row {used[at + 1] + 1} holds units, not data, and was left out."]
    return rows[at], used[at] + 1, notes


def _has_content(column: pa.Array) -> np.ndarray:
    if column.type == pa.large_string():
        return cells.matches(column, r"\S")
    return column.is_valid().to_numpy(zero_copy_only=False)


def sheet_tables(header: Row, skipped: int, blocks: Iterator[Sequence], source: str) -> Iterator[Table]:
    """Names the blocks of columns found below the header, and drops what is not data."""
    held, next_row = None, skipped + 1
    for block in blocks:
        table = table_from_columns(header, block, source, next_row)
        next_row += len(table)
        filled = np.array(list(map(_has_content, table.columns.values())))
        if not filled.any():
            continue
        used = [
            name
            for name, given, any_cell in zip(table.columns, header, map(np.any, filled), strict=True)
            if given or any_cell
        ]
        if held is not None:
            for name in set(used) - set(held.columns):
                raise OccError(f"{source} has values in {name}, which has no name. Name it.")
            yield held
        held = replace(table, columns={name: table.columns[name] for name in (held.columns if held else used)})
        held = held if filled.any(axis=0).all() else held.take(np.flatnonzero(filled.any(axis=0)))
    if held is not None:
        first = next(column for column in held.columns.values() if _has_content(column[-1:])[0])
        if np.flatnonzero(cells.matches(cells.as_text(first), _TOTAL)).tolist() == [len(held) - 1]:
            note = f"Row {held.row_numbers[-1]} holds totals, not data, and was left out."
            held = held.take(np.arange(len(held) - 1)).noting(note)
        yield held
