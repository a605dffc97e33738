"""Random pseudo-outliers: perturbed copies and uniform objects (Marques et al. 2023, section 4.1)."""

import numpy as np

from occ.geometry import Geometry

UNIFORM_MARGIN = 1.1

Ball = tuple[np.ndarray, float]


def perturbation_noise(geometry: Geometry, seed: int, copy: int) -> np.ndarray:
    rows = geometry.dense
    return np.random.default_rng([seed, 1, copy]).standard_normal(rows.shape) * np.ptp(rows, axis=0)


def choose_perturbation(geometry: Geometry, ball: Ball, copies: int, seed: int) -> tuple[float, list[int]]:
    """The least noise level at which the best `copies` of twice as many are half outside the ball, and those.

    Each copy's noise is drawn once and scaled, where the authors draw it again at every level.
    """
    offsets = geometry.dense - ball[0]
    noises = (perturbation_noise(geometry, seed, copy) for copy in range(2 * copies))
    cross, square = np.stack([(np.vecdot(offsets, noise), np.vecdot(noise, noise)) for noise in noises], axis=1)
    return least_level(cross, square, ball[1] ** 2 - np.vecdot(offsets, offsets), copies)


def least_level(cross: np.ndarray, square: np.ndarray, room: np.ndarray, copies: int) -> tuple[float, list[int]]:
    """A row of a copy is inside the ball while 2 level cross + level^2 square is within its room."""
    level = 0.1
    while True:
        inside = (2 * level * cross + level**2 * square <= room).mean(axis=1)
        best = np.argsort(inside, kind="stable")[:copies]
        if inside[best].mean() <= 0.5:
            return level, best.tolist()
        level += 0.05


def perturbed_copy(geometry: Geometry, level: float, seed: int, copy: int) -> np.ndarray:
    return geometry.dense + level * perturbation_noise(geometry, seed, copy)


def uniform_objects(geometry: Geometry, ball: Ball, count: int, seed: int, block: int) -> np.ndarray:
    columns = geometry.dense.shape[1]
    rng = np.random.default_rng([seed, 2, block])
    points = rng.standard_normal((count, columns))
    radii = UNIFORM_MARGIN * ball[1] * rng.random(count) ** (1 / columns)
    points *= (radii / np.linalg.norm(points, axis=1))[:, None]
    return np.add(points, ball[0], out=points)
