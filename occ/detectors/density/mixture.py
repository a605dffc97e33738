"""EM for Gaussian mixtures with full covariances.

A component with fewer members than columns is held in their span (the Woodbury identity), so wide data
costs N D per member and never D^3.
"""

from typing import NamedTuple

import numpy as np

from occ.geometry.jit import jit
from occ.steps import step

TOLERANCE = 1e-6
# A responsibility under exp(-23), or 1e-10, of the row's largest is taken as zero.
NEGLIGIBLE_LOG = -23.0


@step("gaussian_mixture", learnt="means maps bounds log_heights")
class Mixture(NamedTuple):
    means: np.ndarray
    maps: np.ndarray  # every component's whitening or span map, stacked
    bounds: np.ndarray  # component c owns maps[bounds[c]:bounds[c + 1]]
    log_heights: np.ndarray  # the log of weight times peak density
    ridge: float


@jit
def _inverse_cholesky(matrix: np.ndarray, ridge: float) -> tuple[np.ndarray, float]:
    """The inverse of the Cholesky factor of matrix + ridge I, and half the log determinant."""
    size = len(matrix)
    for i in range(size):
        matrix[i, i] += ridge + 1e-13 * matrix[i, i]  # a ridge can vanish beside a huge variance
    factor = np.ascontiguousarray(np.linalg.cholesky(matrix))
    inverse = np.zeros((size, size))
    half_log_determinant = 0.0
    for i in range(size):
        row = inverse[i]
        row[i] = 1.0
        for j in range(i):
            multiple, earlier = factor[i, j], inverse[j]
            for column in range(j + 1):
                row[column] -= multiple * earlier[column]
        for column in range(i + 1):
            row[column] /= factor[i, i]
        half_log_determinant += np.log(factor[i, i])
    return inverse, half_log_determinant


@jit
def _component(rows: np.ndarray, shares: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray, float]:
    members = np.flatnonzero(shares)
    mass, width = shares.sum(), rows.shape[1]
    mean = np.zeros(width)
    for member in members:
        row, share = rows[member], shares[member] / mass
        for column in range(width):
            mean[column] += share * row[column]
    spread = np.empty((len(members), width))
    for place in range(len(members)):
        row, target, scale = rows[members[place]], spread[place], np.sqrt(shares[members[place]] / mass)
        for column in range(width):
            target[column] = scale * (row[column] - mean[column])
    if len(members) >= width:
        mapping, log_volume = _inverse_cholesky(spread.T @ spread, ridge)
    else:
        inverse, log_volume = _inverse_cholesky(spread @ spread.T, ridge)
        mapping = inverse @ spread
        log_volume += (width - len(members)) * np.log(ridge) / 2
    return mean, mapping, np.log(mass / len(rows)) - log_volume - width * np.log(2 * np.pi) / 2


@jit
def _mahalanobis(columns: np.ndarray, mean: np.ndarray, mapping: np.ndarray, ridge: float, out: np.ndarray) -> None:
    """Squared distances of the rows, which come transposed so that every loop runs along them."""
    mapped, offsets = mapping @ columns, mapping @ mean
    out[:] = 0.0
    for axis in range(len(mapped)):
        values, offset = mapped[axis], offsets[axis]
        for i in range(len(out)):
            out[i] += (values[i] - offset) ** 2
    if len(mapping) < len(mean):
        for axis in range(len(mean)):
            values, offset = columns[axis], mean[axis]
            for i in range(len(out)):
                out[i] -= (values[i] - offset) ** 2
        for i in range(len(out)):
            out[i] = max(-out[i], 0.0) / ridge


@jit
def component_distances(columns: np.ndarray, mixture: Mixture) -> np.ndarray:
    means, maps, bounds, _, ridge = mixture
    distances = np.empty((len(means), columns.shape[1]))
    for c in range(len(means)):
        _mahalanobis(columns, means[c], maps[bounds[c] : bounds[c + 1]], ridge, distances[c])
    return distances


@jit
def _responsibilities(distances: np.ndarray, log_heights: np.ndarray) -> float:
    """Overwrites the distances with responsibilities, and returns the log likelihood."""
    count = distances.shape[1]
    top, total = np.full(count, -np.inf), np.zeros(count)
    for c in range(len(distances)):
        row = distances[c]
        for i in range(count):
            row[i] = log_heights[c] - row[i] / 2
            top[i] = row[i] if row[i] > top[i] else top[i]
    for row in distances:
        for i in range(count):
            gap = row[i] - top[i]
            row[i] = np.exp(gap) if gap > NEGLIGIBLE_LOG else 0.0
            total[i] += row[i]
    for row in distances:
        for i in range(count):
            row[i] /= total[i]
    likelihood = 0.0
    for i in range(count):
        likelihood += top[i] + np.log(total[i])
    return likelihood


def left_out_distances(columns: np.ndarray, mixture: Mixture) -> np.ndarray:
    """Every training row's distances, with its own share taken out of each component (Sherman-Morrison)."""
    distances = component_distances(columns, mixture)
    shares = distances.copy()
    _responsibilities(shares, mixture.log_heights)
    masses = shares.sum(axis=1, keepdims=True)
    others = masses - shares
    left_out = masses * distances / np.maximum(others - shares * distances, 1e-12)
    return np.where(others > 1e-6, left_out, np.inf)  # a component of that row alone would not exist


@jit
def _maximise(rows: np.ndarray, shares: np.ndarray, ridge: float) -> Mixture:
    parts = [_component(rows, share, ridge) for share in shares if share.sum() > 0.0]
    bounds = np.zeros(len(parts) + 1, np.int64)
    for c in range(len(parts)):
        bounds[c + 1] = bounds[c] + len(parts[c][1])
    means, maps = np.empty((len(parts), rows.shape[1])), np.empty((bounds[-1], rows.shape[1]))
    log_heights = np.empty(len(parts))
    for c in range(len(parts)):
        mean, mapping, log_heights[c] = parts[c]
        for column in range(len(mean)):
            means[c, column] = mean[column]
        for axis in range(len(mapping)):
            for column in range(len(mean)):
                maps[bounds[c] + axis, column] = mapping[axis, column]
    return Mixture(means, maps, bounds, log_heights, ridge)


@jit
def _seed_distances(columns: np.ndarray, ridge: float, draws: np.ndarray) -> np.ndarray:
    """Standardised squared distances to k-means++ seeds, one for each uniform draw."""
    count = columns.shape[1]
    precisions = np.array([1.0 / (column.var() + ridge) for column in columns])
    distances, chances = np.zeros((len(draws), count)), np.ones(count)
    for c in range(len(draws)):
        running = np.cumsum(chances)
        seed, row = min(np.searchsorted(running, draws[c] * running[-1]), count - 1), distances[c]
        for axis in range(len(columns)):
            values, origin, precision = columns[axis], columns[axis, seed], precisions[axis]
            for i in range(count):
                row[i] += precision * (values[i] - origin) ** 2
        for i in range(count):
            chances[i] = min(chances[i], row[i]) if c else row[i]
    return distances


@jit
def _expect_and_maximise(
    rows: np.ndarray, columns: np.ndarray, shares: np.ndarray, ridge: float, max_iterations: int
) -> Mixture:
    previous = _responsibilities(shares, np.zeros(len(shares)))
    mixture = _maximise(rows, shares, ridge)
    for _ in range(max_iterations - 1 if len(shares) > 1 else 0):
        shares = component_distances(columns, mixture)
        likelihood = _responsibilities(shares, mixture.log_heights)
        if abs(likelihood - previous) < TOLERANCE * abs(likelihood):
            break
        previous = likelihood
        mixture = _maximise(rows, shares, ridge)
    return mixture


def fit_mixture(rows: np.ndarray, components: int, ridge: float, max_iterations: int, seed: int) -> Mixture:
    """`rows` should be centred. Components that lose all their members are dropped."""
    columns = np.ascontiguousarray(rows.T)
    draws = np.random.default_rng(seed).random(min(components, len(rows)))
    distances = _seed_distances(columns, float(ridge), draws)
    return _expect_and_maximise(rows, columns, distances, float(ridge), int(max_iterations))
