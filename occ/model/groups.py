"""Finds the column, if there is one, that says which rows belong together."""

from dataclasses import replace

import numpy as np

from occ.data.roles import Column
from occ.data.tables import Table
from occ.errors import OccError
from occ.features.arrangement import group_evidence

_JUDGED_CELLS = 2_000_000


def with_group(table: Table, columns: tuple[Column, ...]) -> tuple[Column, ...]:
    if len(asked := [column.name for column in columns if column.role == "group"]) > 1:
        raise OccError(f"Only one column can have the role group, not {' and '.join(asked)}. Choose the coarser one.")
    measured = [column for column in columns if column.role == "number" and not column.length][:50]
    candidates = [c for c in columns if c.why != "as asked" and (c.role in ("id", "category") or c in measured)][:100]
    if asked or not candidates or table.form.is_documents:
        return columns
    sample = table.take(np.arange(min(len(table), _JUDGED_CELLS // (1 + len(measured)))))
    numbers = np.hstack([np.empty((len(sample), 0)), *(sample.numbers(column.name) for column in measured)])
    found = {}
    for column in candidates:
        if column not in measured:
            found[column] = group_evidence(column, sample.levels(column.name)[1], numbers)
        elif ((values := numbers[:, measured.index(column)]) == values.round()).all():
            others = np.delete(numbers, measured.index(column), axis=1)
            found[column] = group_evidence(column, np.unique(values, return_inverse=True)[1], others)
    best = max(found, key=found.__getitem__, default=None)
    rest = [column for column in columns if column is not best and column.role in ("number", "category", "text")]
    if best is None or found[best] <= 0 or not rest:
        return columns
    why = f"{len(table.levels(best.name)[0]):,} groups of rows that belong together"
    return tuple(replace(column, role="group", why=why) if column is best else column for column in columns)
