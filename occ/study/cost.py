"""Rough core-seconds for a unit: enough to balance shards, size a study and show the time left."""

from collections.abc import Sequence

# Seconds for a whole grid under sds: a constant, and terms in N, N D and N^2 (N in thousands).
GRID_SECONDS = {
    "gmm": (0.02, 1.0, 0.01, 0.0),
}
OTHER_SECONDS = (0.02, 0.2, 0.002, 0.1)
FOLD_FITS = 0.55  # a fold's fit and scores, as a share of a search under sds
SCORING = {"sds": 0.4, "perturbation": 2.0, "uniform": 4.0, "cv": 0.3}
ONE_FIT = 0.1


def estimated_seconds(detector: str, rows: int, columns: float, criteria: Sequence[str], folds: int) -> float:
    """`columns` is the number of stored values in a row."""
    constant, linear, wide, square = GRID_SECONDS.get(detector, OTHER_SECONDS)
    thousands = rows / 1000
    grid = constant + thousands * (linear + wide * columns + square * thousands)
    searched = [criterion for criterion in criteria if criterion != "fixed"]
    share = ONE_FIT * ("fixed" in criteria) + sum(SCORING[criterion] for criterion in searched)
    share += 0.6 * bool(searched) + FOLD_FITS * folds * any(criterion != "sds" for criterion in searched)
    return grid * share
