"""The last rows of one file, kept for the next one where rows are in time order."""

from typing import Any

import numpy as np

from occ.features.timeline import History
from occ.model.pipeline import Model

_MOST_CELLS = 200_000


def _columns(model: Model) -> list[str | None]:
    series_by = model.timeline.series_by if model.timeline else None
    return [*model.schema.number_names, None if series_by is None else model.schema.level_names[series_by]]


def restored(model: Model, stored: dict[str, Any] | None) -> History:
    """A new version of the model goes on from it, if it reads the same columns."""
    if not (model.timeline and stored and stored["columns"] == _columns(model)):
        return History()
    return History(np.array(stored["numbers"], float), np.array(stored["times"], float), np.array(stored["series"]))


def stored_form(model: Model, before: History, after: History) -> dict[str, Any] | None:
    """A file that came late does not turn the history back: the rows that are later than its own stay."""
    if after.numbers is None or after.times is None or after.series is None:
        return None
    rows = list(zip(after.numbers.tolist(), after.times.tolist(), after.series.tolist(), strict=True))
    if before.numbers is not None and before.times is not None and before.series is not None:
        last = {series: time for _, time, series in rows}
        earlier = zip(before.numbers.tolist(), before.times.tolist(), before.series.tolist(), strict=True)
        rows += [row for row in earlier if row[1] > last.get(row[2], np.inf)]
    parts = zip(*rows[-max(_MOST_CELLS // after.numbers.shape[1], 100) :], strict=True)
    return {"columns": _columns(model), **dict(zip(("numbers", "times", "series"), parts, strict=True))}
