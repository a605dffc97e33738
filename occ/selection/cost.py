"""Rough core-seconds for a unit: enough to balance shards, size a study and show the time left."""

from collections.abc import Sequence

# Seconds for a whole grid under sds: a constant, and terms in N, N D and N^2 (N in thousands). Those of
# gmm, parzen, lp and the two small networks are fitted to the times of benchmarks/protocol.py.
GRID_SECONDS = {
    "gmm": (0.005, 0.15, 0.0064, 0.001),
    "parzen": (0.004, 0.028, 0.00001, 0.044),
    "svdd": (0.007, 0.0, 0.0001, 0.12),
    "lp": (0.02, 0.0, 0.0001, 0.74),
    "knn_local": (0.003, 0.003, 0.00006, 0.006),
    "autoencoder": (0.01, 0.1, 0.022, 0.033),
    "deep_svdd": (0.03, 0.2, 0.0036, 0.005),
    "knn": (0.002, 0.006, 0.00006, 0.005),
    "lof": (0.002, 0.01, 0.00006, 0.004),
    "loci": (0.002, 0.06, 0.0002, 0.088),
    "glosh": (0.002, 0.03, 0.00005, 0.013),
    "iforest": (0.003, 0.024, 0.0001, 0.001),
    "abod": (0.001, 0.0, 0.00003, 0.079),
    "sod": (0.002, 0.06, 0.0005, 0.14),
    "bagged_knn": (0.02, 1.0, 0.0, 0.7),
    "bagged_lof": (0.02, 1.0, 0.0, 0.8),
    "deep_autoencoder": (0.5, 30.0, 0.0, 0.0),
    "auto": (0.5, 1.5, 0.1, 0.5),
    "occ_fit": (0.5, 1.5, 0.1, 0.5),
}
OTHER_SECONDS = (0.02, 0.2, 0.0005, 0.05)
# The rest are shares of that time.
FIT = 0.8
FOLD_FIT = 0.7
SCORING = {"sds": 0.2, "perturbation": 0.5, "uniform": 1.3, "cv": 0.2}
ONE_FIT = 0.1


def estimated_seconds(detector: str, rows: int, columns: float, criteria: Sequence[str], folds: int) -> float:
    """`columns` is the number of stored values in a row."""
    constant, linear, wide, square = GRID_SECONDS.get(detector, OTHER_SECONDS)
    thousands = rows / 1000
    grid = constant + thousands * (linear + wide * columns + square * thousands)
    searched = [criterion for criterion in criteria if criterion != "fixed"]
    share = ONE_FIT * ("fixed" in criteria) + sum(SCORING[criterion] for criterion in searched)
    share += FIT * bool(searched) + FOLD_FIT * folds * any(criterion != "sds" for criterion in searched)
    return grid * share
