"""Shares the rows between fitting and calibration, within a time budget.

The plan comes from a cost model, not from the clock, so that the same file gives the same model.
"""

from dataclasses import dataclass

FOLDS = 5
# Rows are cheap to give up until they are few; then the costly members go first.
_CUTS = [(rows, True) for rows in (8000, 5000, 3000, 2000, 1000, 500)] + [(rows, False) for rows in (500, 300, 150)]


@dataclass(frozen=True)
class Plan:
    detector_rows: int
    """The most rows that one detector is fitted to."""
    sampled_rows: int
    cross_fitted: bool
    """True if every row is used twice: to fit some scorers, and to calibrate the one that left it out."""
    whiten: bool
    """False if the members that cost most on wide rows are dropped."""


def _fit_seconds(rows: int, width: int, whiten: bool) -> float:
    return 0.02 + rows * (1e-4 + (3e-6 if whiten else 2e-6) * width) * (1 + rows / 16_000)


def make_plan(rows: int, width: int, rate: float, seconds: float) -> Plan:
    for detector_rows, whiten in _CUTS:
        cross_fitted = rows < detector_rows + max(4000, 20 / rate)
        fitted = min(rows, detector_rows)
        # Finding bad rows means fitting once more, and the machine may be busy.
        if 4 * (FOLDS if cross_fitted else 1) * _fit_seconds(fitted, width, whiten) <= seconds:
            break
    calibration_rows = max(min(20_000, 400 * seconds, 20_000_000 // width), 4000, 50 / rate)
    return Plan(detector_rows, min(rows, detector_rows + int(calibration_rows)), cross_fitted, whiten)
