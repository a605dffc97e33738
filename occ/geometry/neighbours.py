"""Neighbour tables. One table at the largest k serves every smaller k."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from occ.geometry.distances import SPARE_MASK
from occ.geometry.jit import jit

# Rows that tie with the k-th neighbour are kept, up to this many.
MAX_TIES = 256


@dataclass(frozen=True)
class Neighbours:
    """Query i's neighbours are `rows[starts[i]:starts[i + 1]]`, by distance and then by row number."""

    k: int
    starts: np.ndarray
    rows: np.ndarray
    distances: np.ndarray

    @property
    def parts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.starts, self.rows, self.distances

    def kth_distance(self, k: int) -> np.ndarray:
        return self.distances[self.starts[:-1] + (k - 1)]

    def first(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Exactly k rows and distances for each query; ties go by row number."""
        places = self.starts[:-1, None] + np.arange(k)
        return self.rows[places], self.distances[places]


@jit
def end_of_ties(starts: np.ndarray, distances: np.ndarray, query: int, k: int) -> int:
    """One past the last place in the table that is as near as the query's k-th neighbour."""
    end = starts[query] + k
    limit = min(starts[query + 1], end + MAX_TIES)
    while end < limit and distances[end] == distances[end - 1]:
        end += 1
    return end


@jit
def _group_minima(squared: np.ndarray, groups: int) -> np.ndarray:
    minima = np.full((len(squared), groups), np.inf)
    for i in range(len(squared)):
        lowest = minima[i]
        for start in range(0, squared.shape[1], groups):
            part = squared[i, start : start + groups]
            for group in range(len(part)):
                lowest[group] = part[group] if part[group] < lowest[group] else lowest[group]
    return minima


@jit
def _candidate_keys(squared: np.ndarray, minima: np.ndarray, cuts: np.ndarray, k: int) -> np.ndarray:
    """Entries at or under each cut. A key is the distance's bits, with the row number in the spare ones."""
    count, groups = squared.shape[1], minima.shape[1]
    keys = np.full((len(squared), k + 8 + k // 3), np.iinfo(np.int64).max)
    found, open_groups = np.empty(count + 1, np.int64), np.empty(groups + 1, np.int64)
    for i in range(len(squared)):
        row, bits, cut = squared[i], squared[i].view(np.int64), cuts[i]
        opened = size = 0
        for group in range(groups):
            open_groups[opened] = group
            opened += minima[i, group] <= cut
        for start in range(0, count, groups):
            for group in open_groups[:opened]:
                j = start + group
                if j >= count:
                    break
                found[size] = bits[j] | j
                size += row[j] <= cut
        if size > k + MAX_TIES:
            found[:size] = np.partition(found[:size], k + MAX_TIES)
            size = k + MAX_TIES
        if size > keys.shape[1]:
            wider = np.full((len(keys), min(2 * size, k + MAX_TIES)), np.iinfo(np.int64).max)
            for done in range(i):
                for place in range(keys.shape[1]):
                    wider[done, place] = keys[done, place]
            keys = wider
        for place in range(size):
            keys[i, place] = found[place]
    return keys


def nearest_keys(squared: np.ndarray, k: int) -> np.ndarray:
    """Sorted keys that hold each row's k smallest entries and their ties.

    The k-th smallest of many groups' minima bounds the k-th distance, so few entries are ever sorted.
    """
    count = squared.shape[1]
    groups = min(count, 16 * int(max(4 * k, np.sqrt(count * k)) // 16 + 1))
    minima = _group_minima(squared, groups)
    cuts = np.ascontiguousarray(np.partition(minima, k - 1, axis=1)[:, k - 1])
    keys = _candidate_keys(squared, minima, cuts, k)
    keys.sort(axis=1)
    return keys


@jit
def _trimmed(keys: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    sizes, kept = np.empty(len(keys), np.int64), np.empty(keys.size, np.int64)
    used = 0
    for i in range(len(keys)):
        bound, size = keys[i, k - 1] | SPARE_MASK, 0
        while size < keys.shape[1] and keys[i, size] <= bound:
            kept[used + size] = keys[i, size]
            size += 1
        sizes[i] = size
        used += size
    return sizes, kept[:used]


def neighbour_table(key_blocks: Iterable[np.ndarray], k: int) -> Neighbours:
    sizes, kept = zip(*(_trimmed(keys, k) for keys in key_blocks), strict=True)
    keys = np.concatenate(kept)
    starts = np.concatenate([[0], *sizes]).cumsum()
    rows = (keys & SPARE_MASK).astype(np.uint32)
    keys &= ~SPARE_MASK
    return Neighbours(k, starts, rows, np.sqrt(keys.view(np.float64)))
