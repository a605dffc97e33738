"""How many rows fit in a time budget. A cost model decides, not the clock, so the same file gives the same model."""

from dataclasses import dataclass
from functools import partial

from occ.calibration.splits import FOLDS
from occ.ensemble.tuning import Method
from occ.selection import Effort
from occ.selection.cost import estimated_seconds

# Rows are cheap to give up until they are few; then the costly members go first.
_CUTS = [(rows, True) for rows in (8000, 5000, 3000, 2000, 1000, 500)] + [(rows, False) for rows in (500, 300, 150)]

_MOST_CELLS = 6_000_000
_EMBEDDED_CHARACTERS = 20_000  # a second


@dataclass(frozen=True)
class Plan:
    detector_rows: int  # the most that one detector learns from
    sampled_rows: int
    whiten: bool  # False if `auto` drops the members that cost most on wide rows
    folds: int


def _seconds(method: Method | None, rows: int, width: int, whiten: bool, has_text: bool) -> float:
    if method is None:  # tables are searched by cells, and texts against all others
        growth = 2 + rows / 2000 if has_text else 1
        return (1 + FOLDS) * (0.01 + rows * (1e-5 + (1e-6 if whiten else 4e-7) * width) * growth)
    folds = (method.effort or Effort()).folds
    return sum(
        estimated_seconds(each.name, rows, width, [each.criterion], folds)
        + FOLDS * estimated_seconds(each.name, rows, width, ["fixed"], folds)
        for each in method.candidates
    )


def make_plan(
    method: Method | None, rows: int, width: int, rate: float, seconds: float, text_length: float | None = None
) -> Plan:
    """It plans for half of the `seconds`. Embedding texts of that mean length, if any, may take as long."""
    cost = partial(_seconds, method, width=width, has_text=text_length is not None)
    most, whiten = next((cut for cut in _CUTS if 2 * cost(min(rows, cut[0]), whiten=cut[1]) <= seconds), _CUTS[-1])
    calibration_rows = max(min(20_000, 400 * seconds, _MOST_CELLS // width), 2000, 20 / rate)
    if method is None and text_length is None:  # two members learn from all the sampled rows
        calibration_rows = max(calibration_rows, min(seconds / 2 / (2e-5 + 3e-6 * width), _MOST_CELLS / width, 990_000))
    folds = 3 * FOLDS if method is None and rows < 1500 and 6 * cost(rows, whiten=whiten) <= seconds else FOLDS
    embedded = max(1000, _EMBEDDED_CHARACTERS * seconds / (text_length or 1e-9))
    most = min(most, max(500, _MOST_CELLS // 4 // width))  # each view holds a copy
    return Plan(int(min(most, embedded)), int(min(rows, most + calibration_rows, embedded)), whiten, folds)
