"""An approximate search that costs about the same on any number of rows: only the nearest cells of rows are read."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from occ.geometry.distances import SPARE_BITS, SPARE_MASK, DenseDistances, as_dense
from occ.geometry.jit import jit
from occ.geometry.manhattan import ManhattanDistances
from occ.geometry.space import Geometry, Queries
from occ.steps import step

_BLOCK = 128


def _cell_order(rows: np.ndarray, size: int) -> np.ndarray:
    """Rows are halved again and again, between the two means of a sample, and always after a whole number of cells."""
    order, open_spans = np.arange(len(rows)), [(0, len(rows))]
    while open_spans:
        start, end = open_spans.pop()
        if (cells := -(-(end - start) // size)) < 2:
            continue
        own = rows[order[start:end]]
        sample = own[:: 1 + len(own) // 256]
        sample = sample - sample.mean(axis=0)
        direction = sample[np.abs(sample).sum(axis=1).argsort()[len(sample) * 3 // 4]]
        for _ in range(4):
            direction = np.sign(sample @ direction) @ sample
        places = own @ direction
        cut = size * int(np.clip(round((places < places.mean()).sum() / size), 1 + cells // 8, cells - 1 - cells // 8))
        order[start:end] = order[start:end][places.argpartition(cut)]
        open_spans += [(start, start + cut), (start + cut, end)]
    return order


@jit
def _add_gaps(out: np.ndarray, tile: np.ndarray, query: np.ndarray, manhattan: bool) -> None:
    for c in range(0, len(query), 4):
        w, x, y, z = tile[c], tile[c + 1], tile[c + 2], tile[c + 3]
        p, q, r, s = query[c], query[c + 1], query[c + 2], query[c + 3]
        if manhattan:
            for j in range(len(out)):
                out[j] += abs(w[j] - p) + abs(x[j] - q) + abs(y[j] - r) + abs(z[j] - s)
        else:
            for j in range(len(out)):
                out[j] += (w[j] - p) ** 2 + (x[j] - q) ** 2 + (y[j] - r) ** 2 + (z[j] - s) ** 2


@jit
def _keys_within(queries: np.ndarray, cells: np.ndarray, level: tuple, manhattan: bool, mask: int) -> np.ndarray:
    """Single-precision distances to the rows of each query's cells, with their places in the bits under `mask`."""
    centres, tiles, starts, nearer = level
    size, high, query = tiles.shape[2], np.uint32(~mask), np.zeros(tiles.shape[1], np.float32)
    gaps = np.empty((len(queries), cells.shape[1] * size), np.float32)
    for i in range(len(queries)):
        own, bits = gaps[i], gaps[i].view(np.uint32)
        for at in range(cells.shape[1]):
            cell, out = cells[i, at], own[at * size : (at + 1) * size]
            for c in range(queries.shape[1]):
                query[c] = queries[i, c] - centres[cell, c]
            for j in range(size):
                out[j] = starts[cell, j]
            _add_gaps(out, tiles[cell], query, manhattan)
        for j in range(len(nearer)):
            own[j] -= min(nearer[j], own[j] / 2)
        for j in range(len(bits)):
            bits[j] = np.uint32(bits[j] & high) | np.uint32(j)
    return gaps.view(np.uint32)


@jit
def _exact_keys(
    queries: np.ndarray, rows: np.ndarray, near: np.ndarray, own: np.ndarray, manhattan: bool
) -> np.ndarray:
    gaps = np.empty(near.shape)
    keys = gaps.view(np.int64)
    for i in range(len(queries)):
        for at in range(near.shape[1]):
            query, row, total = queries[i], rows[near[i, at]], 0.0
            for c in range(len(query)):
                gap = abs(query[c] - row[c])
                total += gap if manhattan else gap * gap
            gaps[i, at] = np.inf if near[i, at] == own[i] else total
            keys[i, at] = (keys[i, at] + (1 << (SPARE_BITS - 1))) & ~SPARE_MASK | near[i, at]
    return keys


class _Level:
    """Rows in cells, each a tile of single-precision columns about its centre.

    In a level of one cell, a row may count as `nearer` by so much, but by no more than half of its distance.
    """

    def __init__(self, rows: np.ndarray, size: int, manhattan: bool, nearer: ArrayLike = ()) -> None:
        firsts, columns = np.arange(0, len(rows), size), rows.shape[1]
        self.centres = np.add.reduceat(rows, firsts) / np.minimum(len(rows) - firsts, size)[:, None]
        tiles = np.zeros((len(firsts) * size, -(-columns // 4) * 4), np.float32)
        tiles[: len(rows), :columns] = rows - self.centres.repeat(size, axis=0)[: len(rows)]
        self.tiles = np.ascontiguousarray(tiles.reshape(len(firsts), size, -1).transpose(0, 2, 1))
        self.starts = np.full((len(firsts), size), np.nan, np.float32)  # padding stays NaN, which sorts last
        self.starts.flat[: len(rows)] = 0
        self.size, self.manhattan, self.nearer = size, manhattan, np.asarray(nearer, np.float32)

    def radii(self) -> np.ndarray:
        return (
            np.array([(abs(tile) if self.manhattan else tile**2).sum(dtype=float) for tile in self.tiles]) / self.size
        )

    def nearest(self, queries: np.ndarray, cells: np.ndarray, k: int) -> np.ndarray:
        """The places of the k nearest rows of those cells, in no order."""
        mask = (1 << (cells.shape[1] * self.size - 1).bit_length()) - 1
        keys = _keys_within(queries, cells, (self.centres, self.tiles, self.starts, self.nearer), self.manhattan, mask)
        keys.partition(k - 1, axis=1)
        which, within = np.divmod(keys[:, :k] & np.uint32(mask), np.uint32(self.size))
        return np.take_along_axis(cells, which, axis=1) * self.size + within


@step("rows_in_cells", learnt="rows order")
class CellGeometry(Geometry):
    """Dense rows, in cells of `size` by `order`. A query reads the `probes` cells whose centres are nearest.

    One that finds no row within `reach` may only have missed its cell, so it reads `widening` times as many.
    """

    def __init__(
        self,
        rows: np.ndarray,
        manhattan: bool,
        probes: int,
        size: int = 0,
        order: np.ndarray | None = None,
        reach: float | None = None,
        widening: int = 8,
    ) -> None:
        super().__init__(rows)
        self.manhattan, self.probes, self.widening = manhattan, probes, widening
        self.size = size or 64 * max(1, round(len(rows) ** 0.5 / 200))
        self.order = _cell_order(rows, self.size) if order is None else order
        self.reach = self._usual_reach() if reach is None else reach

    def __reduce__(self) -> tuple:
        return type(self), (self.rows, self.manhattan, self.probes, self.size, self.order, self.reach, self.widening)

    def _usual_reach(self) -> float:
        if self.count <= self.probes * self.size:
            return 0.0
        sample = np.linspace(0, self.count - 1, _BLOCK).astype(np.int64)
        nearest = self._keys(self.rows[sample], sample, 2, self.probes)[:, 0].view(float)
        return float(np.quantile(nearest, 0.9) * (1.5 if self.manhattan else 1.5**2))

    @cached_property
    def distances(self) -> Any:
        return (ManhattanDistances if self.manhattan else DenseDistances)(self.rows)

    def _levels(self) -> tuple[_Level, _Level]:
        cells = _Level(self.rows[self.order], self.size, self.manhattan)
        # A wide cell holds neighbours of rows that are far from its centre.
        return _Level(cells.centres, -(-len(cells.centres) // 16) * 16, self.manhattan, cells.radii() / 2), cells

    def _keys(self, rows: np.ndarray, own: np.ndarray, count: int, probes: int) -> np.ndarray:
        centres, cells = self.memo("levels", self._levels)
        chosen = centres.nearest(rows, np.zeros((len(rows), 1), np.int64), min(probes, len(cells.centres)))
        near = self.order[cells.nearest(rows, np.sort(chosen, axis=1), count)]
        keys = _exact_keys(rows, self.rows, near, own, self.manhattan)
        keys.sort(axis=1)
        return keys

    def nearest_keys(self, queries: Queries, k: int) -> Iterator[np.ndarray]:
        asked = k + (queries.own is not None)
        probes = max(self.probes, 2 + asked // self.size)
        for part in queries.parts(_BLOCK):
            rows = np.ascontiguousarray(as_dense(queries.rows[part]))
            own = np.full(len(rows), -1) if queries.own is None else queries.own[part]
            keys = self._keys(rows, own, asked, probes)
            if self.count > probes * self.size and (far := keys[:, 0].view(float) > self.reach).any():
                keys[far] = self._keys(rows[far], own[far], asked, self.widening * probes)
            yield keys
