"""EM for Gaussian mixtures with full covariances.

A component with fewer members than columns is held in their span (the Woodbury identity), so wide data
costs N D per member and never D^3.
"""

from typing import NamedTuple

import numpy as np

from occ.geometry.jit import jit
from occ.geometry.lanes import (
    LANE_BYTES,
    add_row_products,
    exp,
    four_from,
    load,
    multiply,
    padded,
    plus_product,
    spread,
    store,
    tile,
    transposed_blocks,
)
from occ.steps import step

TOLERANCE = 1e-6
# A responsibility under exp(-14), or 1e-6, of the row's largest is taken as zero.
NEGLIGIBLE_LOG = -14.0
# A component is fitted again once its responsibilities have changed by this share of their sum.
SETTLED = 1e-5
LANES = LANE_BYTES // 8


@step("gaussian_mixture", learnt="means maps bounds log_heights")
class Mixture(NamedTuple):
    means: np.ndarray
    maps: np.ndarray  # every component's whitening or span map, stacked
    bounds: np.ndarray  # component c owns maps[bounds[c]:bounds[c + 1]]
    log_heights: np.ndarray  # the log of weight times peak density
    ridge: float


@jit
def _inverse_cholesky(matrix: np.ndarray, ridge: float) -> tuple[np.ndarray, float]:
    """The inverse of the Cholesky factor of matrix + ridge I, and half the log determinant.

    Gaussian elimination with the identity alongside. It reads the lower triangle of the padded matrix.
    """
    size, half = matrix.shape
    work, pivots, inverse = padded(size, 2 * half, matrix), np.empty(size), np.zeros((size, size))
    for i in range(size):
        for j in range(i, size):
            work[i, j] = matrix[j, i]
        work[i, i] += ridge + 1e-13 * matrix[i, i]  # a ridge can vanish beside a huge variance
        work[i, half + i] = 1.0
        for start in range(i // LANES * LANES, half + i + 1, LANES):
            row = load(work, i, start)
            for j in range(max(0, start - half), i):
                row = plus_product(row, spread(-work[j, i] / pivots[j]), load(work, j, start))
            store(work, i, start, row)
        pivots[i] = max(work[i, i], ridge + 1e-13 * matrix[i, i])
        scale = 1 / np.sqrt(pivots[i])
        for j in range(i + 1):
            inverse[i, j] = scale * work[i, half + j]
    return inverse, np.log(pivots).sum() / 2


@jit
def _centred_members(rows: np.ndarray, shares: np.ndarray, room: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the members' differences from it, scaled so that their products sum to the covariance."""
    members, count = np.empty(len(rows), np.uint32), 0
    for i in range(len(rows)):
        members[count] = i
        count += shares[i] > 0
    weights, mean = shares[members[:count]] * (1 / shares.sum()), np.empty((1, rows.shape[1]))
    scales = np.sqrt(weights)
    for start in range(0, rows.shape[1], LANES):
        centre = spread(0.0)
        for place in range(count):
            centre = plus_product(centre, spread(weights[place]), load(rows, members[place], start))
        store(mean, 0, start, centre)
        for place in range(count):
            difference = plus_product(load(rows, members[place], start), spread(-1.0), centre)
            store(room, place, start, plus_product(spread(0.0), spread(scales[place]), difference))
    return mean[0], room[:count]


@jit
def _component(
    rows: np.ndarray, width: int, shares: np.ndarray, ridge: float, room: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """`rows` are padded, and `room` is as large."""
    mean, centred = _centred_members(rows, shares, room)
    count = len(centred)
    if not count:
        return mean[:width], np.zeros((0, width)), -np.inf
    products = padded(min(count, width), min(count, width), rows)
    if count >= width:
        multiply(centred.T[:width], centred, products, width, lower=True)
        mapping, log_volume = _inverse_cholesky(products, ridge)
    else:
        add_row_products(centred, centred, products[:, :count], centred.shape[1])
        inverse, log_volume = _inverse_cholesky(products, ridge)
        mapped = padded(count, width, rows)
        multiply(inverse, centred, mapped, width)
        mapping = mapped[:, :width].copy()
        log_volume += (width - count) * np.log(ridge) / 2
    return mean[:width], mapping, np.log(shares.sum() / len(rows)) - log_volume - width * np.log(2 * np.pi) / 2


@jit
def _mahalanobis(blocks: np.ndarray, mean: np.ndarray, mapping: np.ndarray, ridge: float, out: np.ndarray) -> None:
    """Squared distances of the rows in the transposed blocks, with a row of `out` for each block."""
    axes, width = mapping.shape
    offsets, minus = (mapping * mean).sum(axis=1), spread(-1.0)
    for block in range(len(blocks)):
        columns, total = blocks[block], spread(0.0)
        for first in range(0, axes, 4):
            depth = min(first + 4, width) if axes == width else width  # a whitening map is triangular
            for axis, mapped in enumerate(tile(mapping, four_from(first, axes), columns, 0, depth), first):
                if axis < axes:
                    mapped = plus_product(mapped, minus, spread(offsets[axis]))
                    total = plus_product(total, mapped, mapped)
        if axes < width:
            squares = spread(0.0)
            for column in range(width):
                centred = plus_product(load(columns, column, 0), minus, spread(mean[column]))
                squares = plus_product(squares, centred, centred)
            total = plus_product(squares, minus, total)
        store(out, block, 0, total)
    if axes < width:
        np.maximum(out / ridge, 0.0, out)


@jit
def _distances(blocks: np.ndarray, mixture: Mixture) -> np.ndarray:
    means, maps, bounds, _, ridge = mixture
    distances = np.empty((len(means), len(blocks), LANES))
    for c in range(len(means)):
        _mahalanobis(blocks, means[c], maps[bounds[c] : bounds[c + 1]], ridge, distances[c])
    return distances.reshape(len(means), -1)


def component_distances(rows: np.ndarray, mixture: Mixture) -> np.ndarray:
    """Squared Mahalanobis distances, a row for each component."""
    return _distances(transposed_blocks(rows, LANES), mixture)[:, : len(rows)]


@jit
def _responsibilities(distances: np.ndarray, log_heights: np.ndarray, shares: np.ndarray) -> float:
    """Fills in the shares, and returns the log likelihood."""
    count = shares.shape[1]
    top, total = np.full(count, -np.inf), np.zeros(count)
    for c, height in enumerate(log_heights):
        for i in range(count):
            top[i] = height - distances[c, i] / 2 if height - distances[c, i] / 2 > top[i] else top[i]
    for c, height in enumerate(log_heights):
        for i in range(count):
            gap = height - distances[c, i] / 2 - top[i]
            shares[c, i] = exp(min(gap, 0.0)) * (gap > NEGLIGIBLE_LOG)
            total[i] += shares[c, i]
    likelihood = 0.0
    for i in range(count):
        likelihood += top[i] + np.log(total[i])
        total[i] = 1 / total[i]
    for c in range(len(shares)):
        for i in range(count):
            shares[c, i] *= total[i]
    return likelihood


def left_out_distances(rows: np.ndarray, mixture: Mixture) -> np.ndarray:
    """Every training row's distances, with its own share taken out of each component (Sherman-Morrison)."""
    distances = np.ascontiguousarray(component_distances(rows, mixture))
    shares = np.empty_like(distances)
    _responsibilities(distances, mixture.log_heights, shares)
    masses = shares.sum(axis=1, keepdims=True)
    others = masses - shares
    left_out = masses * distances / np.maximum(others - shares * distances, 1e-12)
    return np.where(others > 1e-6, left_out, np.inf)  # a component of that row alone would not exist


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
def _expect_and_maximise(rows: np.ndarray, seeded: np.ndarray, ridge: float, max_iterations: int) -> list[tuple]:
    blocks, log_heights = transposed_blocks(rows, LANES), np.zeros(len(seeded))
    distances, shares = np.empty((len(seeded), len(blocks), LANES)), np.empty_like(seeded)
    previous = _responsibilities(seeded, log_heights, shares)
    (count, width), fitted = rows.shape, shares.copy()
    wide, room = padded(count, width, rows), padded(count, width, rows)
    for i in range(count):
        for column in range(width):
            wide[i, column] = rows[i, column]
    parts = [_component(wide, width, share, ridge, room) for share in shares]
    has_moved = np.ones(len(parts), np.bool_)
    for _ in range(max_iterations - 1 if len(parts) > 1 else 0):
        for c in np.flatnonzero(has_moved):
            mean, mapping, log_heights[c] = parts[c]
            _mahalanobis(blocks, mean, mapping, ridge, distances[c])
        likelihood = _responsibilities(distances.reshape(len(parts), -1), log_heights, shares)
        if abs(likelihood - previous) < TOLERANCE * abs(likelihood):
            break
        previous = likelihood
        for c in np.arange(len(parts)):
            change = mass = 0.0
            for i in range(len(rows)):
                change += abs(shares[c, i] - fitted[c, i])
                mass += shares[c, i]
            has_moved[c] = change > SETTLED * mass
            if has_moved[c]:
                parts[c] = _component(wide, width, shares[c], ridge, room)
                for i in range(len(rows)):
                    fitted[c, i] = shares[c, i]
    return parts


def fit_mixture(rows: np.ndarray, components: int, ridge: float, max_iterations: int, seed: int) -> Mixture:
    """`rows` should be centred. Components that lose all their members are dropped."""
    draws = np.random.default_rng(seed).random(min(components, len(rows)))
    seeded = _seed_distances(np.ascontiguousarray(rows.T), float(ridge), draws)
    parts = _expect_and_maximise(rows, seeded, float(ridge), int(max_iterations))
    means, maps, log_heights = zip(*(part for part in parts if len(part[1])), strict=True)
    bounds = np.cumsum([0, *map(len, maps)])
    return Mixture(np.array(means), np.concatenate(maps), bounds, np.array(log_heights), float(ridge))
