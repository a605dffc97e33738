"""The one splitter. A unit is a set of rows that must stay on one side: copies, a group, or a stretch of time."""

import numpy as np

FOLDS = 5


def fold_numbers(units: np.ndarray, folds: int = FOLDS, seed: int | None = None) -> np.ndarray:
    """Each row's fold. Units count from 0; folds are runs of them, after a shuffle if there is a `seed`."""
    count = units.max() + 1
    places = units if seed is None else np.random.default_rng(seed).permutation(count)[units]
    return places * min(folds, count) // count


def recurring(groups: np.ndarray, folds: np.ndarray, least_folds: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that have equals in so many folds, one example of each kind, and which example each row equals."""
    pairs = np.unique(groups * (folds.max() + 1) + folds)
    rows = np.flatnonzero(np.bincount(pairs // (folds.max() + 1))[groups] >= least_folds)
    _, first, which = np.unique(groups[rows], return_index=True, return_inverse=True)
    return rows, rows[first], which


def copy_units(groups: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
    """Units from groups of equal rows. Copies that will recur in new data are dealt out like any other rows.

    The others stay together, since they only show how the file was made. They are told by their counts, which
    under sampling fall off smoothly, and by having `values` that no other row has.
    """
    _, first, copies = np.unique(groups, return_index=True, return_counts=True)
    if len(first) == len(groups):
        return groups
    tally = np.bincount(copies, minlength=copies.max() + 2)
    is_artefact = tally[copies] > 5 + 4 * tally[copies + 1]
    if values is not None and values.shape[1] > 1:
        private = np.zeros(len(first))
        for column in values[first].T:
            _, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
            private += counts[inverse] == 1
        is_artefact |= private > values.shape[1] / 2
    is_artefact &= copies < max(10, 0.02 * len(groups))
    return np.unique(np.where(is_artefact[groups], first[groups], np.arange(len(groups))), return_inverse=True)[1]
