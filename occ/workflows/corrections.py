"""Rows that a user has checked or corrected, put in the place of the rows that they correct."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from occ.data.roles import RESULT_COLUMNS, assign_roles
from occ.data.tables import Table, cells
from occ.errors import OccError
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


def with_corrections(table: Table, corrected: Table, label: str | None, roles: dict[str, str]) -> Table:
    """A corrected row replaces the row with its id and time, and is added if there is none."""
    pairs = _with_columns_of(table, corrected, label)
    files = [table.source] * len(table) if table.row_files is None else table.row_files
    joined = replace(
        table,
        columns={name: pa.concat_arrays(pair) for name, pair in pairs.items()},
        row_numbers=np.append(table.row_numbers, corrected.row_numbers),
        row_files=np.array([*files, *[corrected.source] * len(corrected)], object),
    )
    # A word among numbers would stop the search for roles, and may be just what is being corrected.
    strays = {name: np.isinf(cells.parse_numbers(column)).mean() for name, column in table.columns.items()}
    roles = {name: "number" for name, share in strays.items() if 0 < share < 0.5} | roles
    ids, times = naming_columns(table, Schema(assign_roles(table, roles)))
    if not (naming := [*ids, *times]):
        note = f"Added the {len(corrected):,} corrected rows. None replaces a row, since no column is an id or a time."
        return joined.noting(note)
    levels, codes = zip(*map(joined.levels, naming), strict=True)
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
    return joined.take(np.append(rows, added)).noting(
        f"Of the corrected rows, {(rows >= len(table)).sum():,} replaced the row with their {' and '.join(naming)}, "
        f"and {len(added):,} were added."
    )
