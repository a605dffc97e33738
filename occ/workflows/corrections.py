"""Rows that a user has checked or corrected, put in the place of the rows that they correct."""

from dataclasses import replace
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from occ.data.roles import RESULT_COLUMNS, Column, assign_roles
from occ.data.tables import Table, cells
from occ.errors import OccError
from occ.features.clock import Clock
from occ.features.schema import Schema
from occ.model.kept_rows import naming_columns


def _with_columns_of(table: Table, corrected: Table, label: str | None) -> dict[str, tuple[pa.Array, pa.Array]]:
    """Each of the table's columns with that of the corrected rows. Only one of them need have the label."""
    is_scored = set(RESULT_COLUMNS) <= set(corrected.columns)
    names = dict.fromkeys([*table.columns, *([table.find(label) or corrected.require(label)] if label else [])])

    def column(own: Table, name: str) -> pa.Array:
        if label and not own.find(name) and name == (table.find(label) or corrected.find(label)):
            return pa.nulls(len(own), pa.large_string())
        is_renamed = own is corrected and is_scored and name in RESULT_COLUMNS and f"input_{name}" in own.columns
        return cells.as_text(own.columns[own.require(f"input_{name}" if is_renamed else name)])

    return {name: (column(table, name), column(corrected, name)) for name in names}


def _spelt(seconds: np.ndarray, otherwise: pa.Array, unit: float = 1e-3) -> pa.Array:
    """As ISO dates, cut to whole `unit`s of seconds. A spreadsheet's serial is only good to the millisecond."""
    moments = np.round(1000 * seconds) // round(1000 * unit) * round(1000 * unit)
    spelt = np.datetime_as_string(moments.astype("datetime64[ms]"))
    return pc.if_else(np.isnan(seconds), otherwise, pa.array(np.strings.replace(spelt, ".000", ""), otherwise.type))


def _dates_alike(table: Table, time: Column, old: pa.Array, new: pa.Array) -> tuple[pa.Array, pa.Array]:
    """A spreadsheet saves dates in its own way, and often without the seconds.

    Returns all the dates in one spelling, to match rows by, and the corrected ones in full.
    """
    clock = Clock.of(table, [time])
    if not (clock and clock.is_calendar and np.isinf(cells.parse_numbers(old)).any()):
        return pa.concat_arrays([old, new]), new
    lacks_seconds = cells.matches(new, ":").any() and not cells.matches(new, r":\d\d:").any()
    unit, rows = 60 if lacks_seconds else 1e-3, Table({time.name: new}, np.arange(len(new)), "")
    known = _spelt(cast(np.ndarray, clock.read(table)), old, unit)
    # Of the readings of 01/02, the one that finds the most rows. A tie goes to the one that scoring takes.
    readings = (cast(np.ndarray, replace(clock, day_first=each).read(rows)) for each in (clock.day_first, True, False))
    seconds = max(readings, key=lambda each: pc.is_in(_spelt(each, new, unit), known).true_count)
    return pa.concat_arrays([known, _spelt(seconds, new, unit)]), _spelt(seconds, new)


def with_corrections(table: Table, corrected: Table, label: str | None, roles: dict[str, str]) -> Table:
    """A corrected row replaces the row with its id and time, and is added if there is none."""
    pairs = _with_columns_of(table, corrected, label)
    files = [table.source] * len(table) if table.row_files is None else table.row_files
    joined = replace(
        table,
        columns={name: pa.concat_arrays(pair) for name, pair in pairs.items()},
        source=f"{table.source} with {corrected.source}",
        row_numbers=np.append(table.row_numbers, corrected.row_numbers),
        row_files=np.array([*files, *[corrected.source] * len(corrected)], object),
    )
    # A word among numbers would stop the search for roles, and may be just what is being corrected.
    strays = {name: np.isinf(cells.parse_numbers(column)).mean() for name, column in table.columns.items()}
    roles = {name: "number" for name, share in strays.items() if 0 < share < 0.5} | roles
    ids, times = naming_columns(table, schema := Schema(assign_roles(table, roles)))
    if not (naming := [*ids, *times]):
        note = f"Added the {len(corrected):,} corrected rows. None replaces a row, since no column is an id or a time."
        return joined.noting(note)
    # A spreadsheet also drops the zeros in front of an id.
    names = {name: pc.replace_substring_regex(joined.columns[name], r"^0+(\d+)$", r"\1") for name in ids}
    for name in times:
        names[name], dates = _dates_alike(table, schema.of_role("time")[0], *pairs[name])
        joined.columns[name] = pa.concat_arrays([pairs[name][0], dates])
    levels, codes = zip(*map(replace(joined, columns=names).levels, naming), strict=True)
    is_named = np.any(
        [code != (own.index("") if "" in own else -1) for own, code in zip(levels, codes, strict=True)], 0
    )
    keys = np.unique(np.c_[codes], axis=0, return_inverse=True)[1].ravel()
    keys = np.where(is_named, keys, keys.max() + 1 + np.arange(len(keys)))
    old, new = keys[: len(table)], keys[len(table) :]
    if len(twice := np.flatnonzero(np.bincount(old, minlength=keys.max() + 1)[new] > 1)):
        raise OccError(
            f"{corrected.source}, row {corrected.row_numbers[twice[0]]} has the {' and '.join(naming)} of several "
            "rows, so it is not clear which it corrects. Give each row an id of its own, or correct the first file."
        )
    latest = np.full(keys.max() + 1, -1)
    latest[new] = len(table) + np.arange(len(new))
    rows = np.where(latest[old] >= 0, latest[old], np.arange(len(table)))
    added = len(table) + np.flatnonzero(~np.isin(new, old))
    own_names = {name: joined.columns[name].take(np.append(np.arange(len(table)), added)) for name in naming}
    joined = joined.take(np.append(rows, added))
    return replace(joined, columns=joined.columns | own_names).noting(
        f"Of the corrected rows, {(rows >= len(table)).sum():,} replaced the row with their {' and '.join(naming)}, "
        f"and {len(added):,} were added."
    )
