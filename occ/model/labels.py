"""Which rows a user has marked as bad."""

from dataclasses import replace
from typing import Any

import numpy as np

from occ.data.roles import RESULT_COLUMNS
from occ.data.tables import Table
from occ.data.tables.cells import level_key
from occ.errors import OccError, listed

_GOOD = {"good", "normal", "inlier", "ok", "pass", "none", "ham", "-"}
_BAD = {"bad", "outlier", "anomaly", "abnormal", "fault", "faulty", "fail", "nok", "defect"}


def marked_bad(y: Any, count: int) -> np.ndarray:
    labels = np.asarray(y).ravel()
    if len(labels) != count or labels.dtype == bool or not set(labels.tolist()) <= {1, -1}:
        raise OccError(
            "y must hold +1 for each good row and -1 for each bad one, as predict gives them. "
            "Where 1 or True marks a bad row, pass np.where(y, -1, 1)."
        )
    return np.asarray(labels == -1)


def split_off_labels(table: Table, label: str) -> tuple[Table, np.ndarray]:
    """The table without that column or an earlier run's results, and which rows it marks as bad. A blank is good."""
    name = table.require(label)
    levels, codes = table.levels(name, literal=True)
    keys = [level_key(level.strip(" .!,;")) for level in levels]
    marks = set(keys) - {""}
    if "-1" in marks and marks <= {"-1", "0", "1"}:
        bad = {"-1"}
    elif marks <= {"0", "1"} | _GOOD | _BAD:
        is_praise = bool(_GOOD & {name.lower().removeprefix("is_").removesuffix("ed")})  # such as is_ok or passed
        bad = _BAD | {"0" if is_praise else "1"}
    elif marks & _GOOD:
        bad = marks - _GOOD
    else:
        raise OccError(
            f"{table.source}: {name!r} holds {listed(levels, 6)}, which do not say which rows are bad. "
            "Use true or 1 for a bad row and false or 0 for a good one, or call the good ones 'normal'."
        )
    dropped = {name, *(RESULT_COLUMNS if set(RESULT_COLUMNS) <= set(table.columns) else ())}
    kept, is_bad = {key: column for key, column in table.columns.items() if key not in dropped}, np.isin(keys, [*bad])
    taken = [f"Rows are taken as bad where {name!r} is {listed(np.array(levels)[is_bad].tolist(), 10)}."] * bool(
        is_bad.any()
    )
    return replace(table, columns=kept, notes=(*table.notes, *taken)), is_bad[codes]
