"""Two small models fitted to each query's own neighbours, so cost grows with the rows as a search does."""

from collections.abc import Callable

import numpy as np

from occ.geometry import Geometry, Queries
from occ.geometry.distances import csr_parts
from occ.geometry.jit import jit

BLOCK = 192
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
    gathered = np.empty((k, 4, count + 4))  # rows a power of two apart would share cache sets
    for start in range(0, rows.shape[1], 4):
        width = min(4, rows.shape[1] - start)
        gathered[:, width:] = 0
        for i in range(count):
            for a in range(k):
                row = rows[near[i, a], start:]
                for c in range(width):
                    gathered[a, c, i] = row[c]
        for a in range(k):
            w, x, y, z = gathered[a, 0], gathered[a, 1], gathered[a, 2], gathered[a, 3]
            for b in range(a):
                p, q, r, s = gathered[b, 0], gathered[b, 1], gathered[b, 2], gathered[b, 3]
                out = among[a * (a + 1) // 2 + b]
                if manhattan:
                    for i in range(count):
                        out[i] += abs(w[i] - p[i]) + abs(x[i] - q[i]) + abs(y[i] - r[i]) + abs(z[i] - s[i])
                else:
                    for i in range(count):
                        out[i] += (w[i] - p[i]) ** 2 + (x[i] - q[i]) ** 2 + (y[i] - r[i]) ** 2 + (z[i] - s[i]) ** 2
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
            for c in range(0, b - 3, 4):
                w, x, y, z = lower[row + c], lower[row + c + 1], lower[row + c + 2], lower[row + c + 3]
                p, q, r, s = lower[other + c], lower[other + c + 1], lower[other + c + 2], lower[other + c + 3]
                for i in range(count):
                    entry[i] -= w[i] * p[i] + x[i] * q[i] + y[i] * r[i] + z[i] * s[i]
            for c in range(b // 4 * 4, b):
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
    kernel = np.exp(np.negative(np.minimum(among, 100.0, out=among), out=among), out=among)
    kernel[np.arange(1, len(squared) + 1).cumsum() - 1] += noise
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
            among = _among_dense(geometry.rows, near[part], geometry.manhattan)
        among *= 1 / width
        scores[part] = model(among, np.ascontiguousarray(apart[part].T ** 2 / width), setting)
    return scores
