"""Self-adaptive data shifting (Wang et al. 2018; Marques et al. 2023, section 4.1.2)."""

import numpy as np
from scipy import sparse

from occ.errors import NotApplicable
from occ.geometry import Geometry, Rows
from occ.geometry.distances import squared_lengths

EDGE_SHARE = 0.9
# Rounding must not decide the sign of a right angle, and grid data is full of them.
TOLERANCE = 1e-7


def _scaled(rows: Rows, factors: np.ndarray) -> Rows:
    return sparse.diags_array(factors) @ rows if sparse.issparse(rows) else rows * factors[:, None]


def _row_dots(first: Rows, second: Rows) -> np.ndarray:
    return (first * second).sum(axis=1) if sparse.issparse(first) else np.vecdot(first, second)


def shifted_points(geometry: Geometry) -> tuple[Rows, Rows]:
    """Pseudo-inliers and pseudo-outliers. Each combines a row and its neighbours, so sparse stays sparse."""
    geometry = geometry.distinct
    count = geometry.count
    if count < 2:
        raise NotApplicable(f"SDS needs at least 2 distinct rows, but n_samples={count}.")
    k = min(int(np.ceil(5 * np.log10(count))), count - 1)
    near, apart = geometry.itself.neighbours(k).first(k)
    apart = np.maximum(apart, 1e-12 * geometry.spread)
    centre = 0.0 if geometry.is_sparse else geometry.rows.mean(axis=0)
    rows = geometry.rows if geometry.is_sparse else geometry.rows - centre

    pulls = sparse.csr_array(((1 / apart).ravel(), near.ravel(), k * np.arange(count + 1)), (count, count))
    outward = _scaled(rows, (1 / apart).sum(axis=1)) - pulls @ rows
    lengths = np.sqrt(squared_lengths(outward))
    directed = lengths > TOLERANCE
    outward = _scaled(outward, 1 / np.where(directed, lengths, np.inf))
    heights = _row_dots(rows, outward)
    depths = np.stack([heights - _row_dots(rows[column], outward) for column in near.T], axis=1)

    edges = np.flatnonzero(directed & ((depths >= -TOLERANCE * apart).sum(axis=1) >= EDGE_SHARE * k - 1e-9))
    inward = depths.min(axis=1, where=depths > TOLERANCE * apart, initial=np.inf)
    movable = np.flatnonzero(inward < np.inf)
    if not len(edges):
        raise NotApplicable("SDS found no row on the edge of the data. Use the criterion 'perturbation'.")
    inliers = geometry.rows[movable] - _scaled(outward[movable], inward[movable])
    return inliers, geometry.rows[edges] + apart[edges].mean() * outward[edges]
