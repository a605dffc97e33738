"""How many rows fit in a time budget. A cost model decides, not the clock, so the same file gives the same model."""

from dataclasses import dataclass

from occ.calibration.splits import FOLDS
from occ.ensemble.tuning import Method
from occ.selection import Effort
from occ.selection.cost import estimated_seconds

# Rows are cheap to give up until they are few; then the costly members go first.
_CUTS = [(rows, True) for rows in (8000, 5000, 3000, 2000, 1000, 500)] + [(rows, False) for rows in (500, 300, 150)]

_MOST_CELLS = 12_000_000
_EMBEDDED_CHARACTERS = 20_000  # a second


@dataclass(frozen=True)
class Plan:
    detector_rows: int  # the most that one detector learns from
    sampled_rows: int
    whiten: bool  # False if `auto` drops the members that cost most on wide rows
    folds: int


def _seconds(method: Method | None, rows: int, width: int, whiten: bool) -> float:
    if method is None:
        return (1 + FOLDS) * (0.01 + rows * (2e-5 + (3e-6 if whiten else 1.5e-6) * width) * (1 + rows / 4000))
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
    most, whiten = next(
        (cut for cut in _CUTS if 2 * _seconds(method, min(rows, cut[0]), width, cut[1]) <= seconds), _CUTS[-1]
    )
    calibration_rows = max(min(20_000, 400 * seconds, 20_000_000 // width), 4000, 50 / rate)
    if method is None and text_length is None:  # two members learn from all the sampled rows
        calibration_rows = max(calibration_rows, min(seconds / 2 / (2e-5 + 3e-6 * width), _MOST_CELLS / width, 990_000))
    folds = (
        3 * FOLDS if method is None and rows < 1500 and 6 * _seconds(None, rows, width, whiten) <= seconds else FOLDS
    )
    embedded = max(1000, _EMBEDDED_CHARACTERS * seconds / (text_length or 1e-9))
    return Plan(int(min(most, embedded)), int(min(rows, most + calibration_rows, embedded)), whiten, folds)
