"""Neighbour keys from a k-d tree, for many rows in few dimensions."""

from typing import Any

import numpy as np

from occ.geometry.distances import SPARE_MASK, round_in_place
from occ.geometry.neighbours import MAX_TIES

NO_KEY = np.iinfo(np.int64).max


def build_tree(rows: np.ndarray) -> Any:
    from scipy.spatial import cKDTree

    return cKDTree(rows, leafsize=24, balanced_tree=False)


def keys_from_tree(tree: Any, queries: np.ndarray, own: np.ndarray | None, k: int, spare: int = 1) -> np.ndarray:
    """What `nearest_keys` gives. Queries whose ties reach past the `spare` further rows are asked again."""
    asked = min(k + spare + (own is not None), tree.n)
    apart, near = tree.query(queries, asked)
    squared = np.square(apart).reshape(len(queries), asked)
    round_in_place(squared.reshape(-1))
    keys = squared.view(np.int64) | near.reshape(squared.shape)
    if own is not None:
        keys[near == own[:, None]] = NO_KEY
    keys.sort(axis=1)
    keys = keys[:, : k + spare]
    tied = np.flatnonzero(keys[:, -1] <= keys[:, k - 1] | SPARE_MASK)
    if len(tied) and spare < MAX_TIES and asked < tree.n:
        wider = keys_from_tree(tree, queries[tied], None if own is None else own[tied], k, min(8 * spare, MAX_TIES))
        keys = np.pad(keys, ((0, 0), (0, wider.shape[1] - keys.shape[1])), constant_values=NO_KEY)
        keys[tied] = wider
    return np.ascontiguousarray(keys)
