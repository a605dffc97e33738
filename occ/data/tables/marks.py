"""Decimal marks. Once a table has passed here, its numbers have a decimal point and no comma; no digit changes."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from occ.data.tables import cells
from occ.data.tables.table import Table
from occ.errors import OccError


def _only(marks: set[str]) -> str | None:
    return min(marks) if len(marks) == 1 else None


def with_decimal_points(table: Table, given: str | None = None, usual: str | None = None) -> Table:
    """A cell like 1,234 goes by its column, else the `given` mark, else the other columns, else the `usual` mark."""
    texts = {name: column for name, column in table.columns.items() if column.type == pa.large_string()}
    by_programs = table.form.separator in (None, ",", " ", "")
    with_commas = {name for name, column in texts.items() if b"," in bytes(column.buffers()[2] or b"")}
    if by_programs and not with_commas and given != ",":
        return table
    readings, shown = {}, {}
    for name, column in texts.items():
        point, comma = (cells.matches(pc.utf8_trim_whitespace(column), cells.NUMBER[mark]) for mark in ".,")
        if (point | comma).sum() >= (len(column) - cells.without_blanks(column).null_count) / 2:
            readings[name] = point, comma
            shown[name] = {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}
    mark = given or _only(set().union(*shown.values())) or usual
    columns = dict(table.columns)
    for name, (point, comma) in readings.items():
        column, own = columns[name], _only(shown[name]) or mark
        if not own and (doubtful := point & comma & cells.matches(column, "," if by_programs else "[.,]")).any():
            raise OccError(
                f"{table.place(name, int(doubtful.argmax()))} could mean a fraction or thousands. "
                "Say which mark is the decimal one, with --decimal point or --decimal comma."
            )
        if name in with_commas or own == ",":
            swapped = pc.replace_substring(pc.replace_substring_regex(column, r"\.([0-9])", r"\1"), ",", ".")
            column = pc.if_else(point, pc.replace_substring(column, ",", ""), column)
            columns[name] = pc.if_else(comma & (~point | (own == ",")), swapped, column)
    return replace(table, columns=columns, form=replace(table.form, decimal=mark))
