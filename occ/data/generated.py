"""Small made-up tables, each with one trait that sets detectors apart. They need no download, and measure nothing real.

A recipe returns normal rows and outliers.
"""

from collections.abc import Callable

import numpy as np

from occ.data.dataset import Dataset
from occ.seeds import derive_seed

NORMAL, OUTLIERS = 200, 100
Sides = tuple[np.ndarray, np.ndarray]


def _ring(rng: np.random.Generator) -> Sides:
    """Outliers fill the hole and the surroundings."""
    angles = rng.uniform(0, 2 * np.pi, NORMAL)
    ring = np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.08, (NORMAL, 2))
    return ring, rng.uniform(-1.4, 1.4, (OUTLIERS, 2))


def _spiral(rng: np.random.Generator) -> Sides:
    """Outliers lie between the turns."""
    turns = rng.uniform(2, 11, NORMAL + OUTLIERS)
    radii = turns + rng.normal(0, 0.4, len(turns)) + np.r_[np.zeros(NORMAL), rng.uniform(0.5, 3, OUTLIERS)]
    rows = radii[:, None] * np.c_[np.cos(turns), np.sin(turns)]
    return rows[:NORMAL], rows[NORMAL:]


def _densities(rng: np.random.Generator) -> Sides:
    """A tight and a loose cluster. Outliers surround the tight one, closer than the loose one's rows are."""
    tight, loose = rng.normal(0, 0.15, (NORMAL // 2, 3)), rng.normal(5, 1.5, (NORMAL // 2, 3))
    return np.r_[tight, loose], rng.normal(0, 0.5, (OUTLIERS, 3))


def _clusters(rng: np.random.Generator) -> Sides:
    """Five clusters. Outliers share their centres, and spread twice as far."""
    rows = rng.normal(0, 4, (5, 6))[rng.integers(5, size=NORMAL + OUTLIERS)]
    return rows[:NORMAL] + rng.normal(0, 1, (NORMAL, 6)), rows[NORMAL:] + rng.normal(0, 2, (OUTLIERS, 6))


def _correlated(rng: np.random.Generator) -> Sides:
    """Eight columns follow three factors. In outliers, one column follows another row's."""
    rows = rng.normal(size=(NORMAL + OUTLIERS, 3)) @ rng.normal(size=(3, 8)) + rng.normal(
        0, 0.2, (NORMAL + OUTLIERS, 8)
    )
    broken = rng.integers(8, size=OUTLIERS)
    rows[np.arange(NORMAL, len(rows)), broken] = rows[np.arange(OUTLIERS), broken]
    return rows[:NORMAL], rows[NORMAL:]


def _noisy(rng: np.random.Generator) -> Sides:
    """Outliers are shifted in three columns of twenty."""
    return rng.normal(size=(NORMAL, 20)), rng.normal(size=(OUTLIERS, 20)) + 2 * (np.arange(20) < 3)


def _skewed(rng: np.random.Generator) -> Sides:
    """Log-normal columns. Outliers are too small in all of them, where distances are shortest."""
    return rng.lognormal(0, 0.5, (NORMAL, 4)), rng.lognormal(-1, 0.5, (OUTLIERS, 4))


RECIPES: dict[str, Callable[[np.random.Generator], Sides]] = {
    f"generated{recipe.__name__.replace('_', '-')}": recipe
    for recipe in (_ring, _spiral, _densities, _clusters, _correlated, _noisy, _skewed)
}


def generated(name: str) -> Dataset:
    normal, outliers = RECIPES[name](np.random.default_rng(derive_seed(name)))
    labels = np.repeat([0, 1], [len(normal), len(outliers)])
    # Rounding hides the last digits, in which one machine's sine differs from another's.
    return Dataset(name, np.r_[normal, outliers].round(6), labels, ("normal", "outlier"), "normal", "generated", name)
