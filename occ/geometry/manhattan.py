"""Manhattan distances. They are the squared distances of a Euclidean embedding, and take that place here."""

from functools import cached_property
from typing import Any

import numpy as np

from occ.geometry.distances import as_dense, round_in_place
from occ.geometry.jit import jit
from occ.geometry.space import Geometry
from occ.steps import step

TILE = 256


@jit
def _manhattan(queries: np.ndarray, tiles: np.ndarray, count: int) -> np.ndarray:
    totals = np.zeros((len(queries), count))
    for number in range(len(tiles)):
        tile = tiles[number]
        for i in range(len(queries)):
            query, out = queries[i], totals[i, number * TILE : (number + 1) * TILE]
            for c in range(0, len(query) - 3, 4):
                w, x, y, z = tile[c], tile[c + 1], tile[c + 2], tile[c + 3]
                p, q, r, s = query[c], query[c + 1], query[c + 2], query[c + 3]
                for j in range(len(out)):
                    out[j] += abs(w[j] - p) + abs(x[j] - q) + abs(y[j] - r) + abs(z[j] - s)
            for c in range(len(query) // 4 * 4, len(query)):
                w, p = tile[c], query[c]
                for j in range(len(out)):
                    out[j] += abs(w[j] - p)
    round_in_place(totals.reshape(-1))
    return totals


class ManhattanDistances:
    def __init__(self, rows: np.ndarray) -> None:
        self.rows = rows
        # Tiles of transposed rows stay in cache while a block of queries passes over them.
        padded = np.pad(rows, ((0, -len(rows) % TILE), (0, 0)))
        self.tiles = np.ascontiguousarray(padded.reshape(-1, TILE, rows.shape[1]).transpose(0, 2, 1))

    def to(self, queries: np.ndarray) -> np.ndarray:
        return _manhattan(np.ascontiguousarray(as_dense(queries)), self.tiles, len(self.rows))

    def pairwise(self) -> np.ndarray:
        return self.to(self.rows)


@step("manhattan_rows", learnt="rows")
class ManhattanGeometry(Geometry):
    """Dense rows only. Its neighbour tables hold the square roots of Manhattan distances."""

    manhattan = True

    @cached_property
    def distances(self) -> Any:
        return ManhattanDistances(self.rows)

    def tree_pays(self, k: int) -> bool:
        return False
