"""Perturbed copies and uniform objects for wide sparse rows, with the same functions as `noise`.

Noise in every column would make each point as large as the vocabulary. Here it falls on as many random columns
as a mean row stores, so the points are as sparse as documents, and every detector can score them.
"""

import numpy as np
from scipy import sparse

from occ.geometry import Geometry, Rows
from occ.geometry.columns import column_range
from occ.geometry.distances import squared_lengths
from occ.selection.noise import UNIFORM_MARGIN, Ball, least_level


def _mean_stored(geometry: Geometry) -> int:
    return max(1, round(geometry.rows.nnz / geometry.count))


def _scattered(geometry: Geometry, count: int, columns: np.ndarray, rng: np.random.Generator) -> Rows:
    """Standard normal values, each row's in random ones of the given columns."""
    each = _mean_stored(geometry)
    parts = rng.standard_normal(count * each), rng.choice(columns, count * each), each * np.arange(count + 1)
    rows = sparse.csr_array(parts, (count, geometry.columns))
    rows.sum_duplicates()
    return rows


def perturbation_noise(geometry: Geometry, seed: int, copy: int) -> Rows:
    ranges = geometry.memo("ranges", lambda: np.ptp(column_range(geometry.rows), axis=0))
    noise = _scattered(geometry, geometry.count, np.flatnonzero(ranges), np.random.default_rng([seed, 1, copy]))
    noise.data *= ranges[noise.indices]
    return noise


def choose_perturbation(geometry: Geometry, ball: Ball, copies: int, seed: int) -> tuple[float, list[int]]:
    rows, (centre, radius) = geometry.rows, ball
    noises = (perturbation_noise(geometry, seed, copy) for copy in range(2 * copies))
    products = [((rows * noise).sum(axis=1) - noise @ centre, squared_lengths(noise)) for noise in noises]
    cross, square = np.stack(products, axis=1)
    return least_level(cross, square, radius**2 - geometry.distances.to(centre[None])[0], copies)


def perturbed_copy(geometry: Geometry, level: float, seed: int, copy: int) -> Rows:
    return geometry.rows + level * perturbation_noise(geometry, seed, copy)


def uniform_objects(geometry: Geometry, ball: Ball, count: int, seed: int, block: int) -> Rows:
    """Radii are those of a uniform ball, and no direction is favoured. The centre keeps its largest values only."""
    rng = np.random.default_rng([seed, 2, block])
    points = _scattered(geometry, count, np.arange(geometry.columns), rng)
    radii = UNIFORM_MARGIN * ball[1] * rng.random(count) ** (1 / geometry.columns)
    points.data *= np.repeat(radii / np.sqrt(squared_lengths(points)), np.diff(points.indptr))
    centre = ball[0].copy()
    centre[np.argsort(-np.abs(centre))[_mean_stored(geometry) :]] = 0.0
    return points + sparse.csr_array(centre[None])[np.zeros(count, int)]
