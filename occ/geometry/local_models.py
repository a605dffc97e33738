"""Two small models fitted to each query's own neighbours, so cost grows with the rows as a search does."""

from collections.abc import Callable

import numpy as np

from occ.geometry import Geometry, Queries
from occ.geometry.distances import csr_parts
from occ.geometry.jit import jit
from occ.geometry.manhattan import ManhattanGeometry

BLOCK = 128
SAMPLE_ROWS = 2000


def sampled_neighbours(geometry: Geometry, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Enough of the rows to learn column weights from, and each one's k nearest other rows."""
    sample, k = np.arange(0, geometry.count, 1 + geometry.count // SAMPLE_ROWS), min(k, geometry.count - 1)
    return sample, Queries(geometry, geometry.rows[sample], own=sample).neighbours(k).first(k)[0]


@jit
def _among_dense(rows: np.ndarray, near: np.ndarray, manhattan: bool) -> np.ndarray:
    """Squared distances among each query's neighbours, with the queries along the last axis."""
    count, k = near.shape
    among = np.zeros((k * (k + 1) // 2, count))
    gathered = np.empty((k, count))
    for column in range(rows.shape[1]):
        for a in range(k):
            for i in range(count):
                gathered[a, i] = rows[near[i, a], column]
        for a in range(k):
            for b in range(a):
                first, second, out = gathered[a], gathered[b], among[a * (a + 1) // 2 + b]
                if manhattan:
                    for i in range(count):
                        out[i] += abs(first[i] - second[i])
                else:
                    for i in range(count):
                        out[i] += (first[i] - second[i]) ** 2
    return among


@jit
def _among_sparse(rows: tuple, columns: int, near: np.ndarray) -> np.ndarray:
    """The same, for sparse rows."""
    starts, terms, values = rows
    count, k = near.shape
    among, spread = np.zeros((k * (k + 1) // 2, count)), np.zeros((columns, k))
    dots, lengths = np.empty(k), np.empty(k)
    for i in range(count):
        for a in range(k):
            dots[:] = lengths[a] = 0.0
            for entry in range(starts[near[i, a]], starts[near[i, a] + 1]):
                earlier, value = spread[terms[entry]], values[entry]
                for b in range(a):
                    dots[b] += value * earlier[b]
                earlier[a] = value
                lengths[a] += value * value
            for b in range(a):
                among[a * (a + 1) // 2 + b, i] = max(lengths[a] + lengths[b] - 2.0 * dots[b], 0.0)
        for a in range(k):
            for entry in range(starts[near[i, a]], starts[near[i, a] + 1]):
                spread[terms[entry], a] = 0.0
    return among


@jit
def _inverse_form(lower: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """v' M^-1 v for many small matrices at once, by Cholesky. It overwrites both; the last axis vectorises."""
    k, count = vector.shape
    total, inverse_pivots = np.zeros(count), np.empty((k, count))
    for a in range(k):
        row, solved = a * (a + 1) // 2, vector[a]
        for b in range(a + 1):
            entry, other, pivot = lower[row + b], b * (b + 1) // 2, inverse_pivots[b]
            for c in range(b):
                first, second = lower[row + c], lower[other + c]
                for i in range(count):
                    entry[i] -= first[i] * second[i]
            if b < a:
                earlier = vector[b]
                for i in range(count):
                    entry[i] *= pivot[i]
                    solved[i] -= entry[i] * earlier[i]
            else:
                for i in range(count):
                    pivot[i] = 1.0 / np.sqrt(max(entry[i], 1e-12))
                    solved[i] *= pivot[i]
                    total[i] += solved[i] ** 2
    return total


@jit
def hull_distance(among: np.ndarray, squared: np.ndarray, penalty: float) -> np.ndarray:
    """How far the query is from the best blend of its neighbours, with a penalty on leaning on far ones."""
    k, count = squared.shape
    gram = np.empty_like(among)
    for a in range(k):
        for b in range(a + 1):
            out, between, first, second = (
                gram[a * (a + 1) // 2 + b],
                among[a * (a + 1) // 2 + b],
                squared[a],
                squared[b],
            )
            for i in range(count):
                out[i] = (first[i] + second[i] - between[i]) / 2 if b < a else (1 + penalty) * first[i] + 1e-6
    return 1.0 / np.sqrt(_inverse_form(gram, np.ones((k, count))))


def process_surprise(among: np.ndarray, squared: np.ndarray, noise: float) -> np.ndarray:
    """-log of the variance that a Gaussian process on the neighbours explains. Logs keep far rows in order."""
    kernel, diagonal = np.exp(-np.minimum(among, 100.0)), np.arange(1, len(squared) + 1).cumsum() - 1
    kernel[diagonal] += noise
    explained = _inverse_form(kernel, np.exp(np.maximum(squared[0] - squared, -100.0)))
    return np.maximum(2 * squared[0] - np.log(explained), 0.0)


def local_scores(
    queries: Queries, k: int, width: float, model: Callable[..., np.ndarray], setting: float
) -> np.ndarray:
    """One of the models above for each query, with squared distances in units of `width`."""
    geometry = queries.geometry
    near, apart = queries.neighbours(k).first(k)
    scores = np.empty(queries.count)
    for part in queries.parts(BLOCK):
        if geometry.is_sparse:
            among = _among_sparse(
                geometry.memo("parts", lambda: csr_parts(geometry.rows)), geometry.columns, near[part]
            )
        else:
            among = _among_dense(geometry.rows, near[part], isinstance(geometry, ManhattanGeometry))
        among /= width
        scores[part] = model(among, np.ascontiguousarray(apart[part].T ** 2 / width), setting)
    return scores
