"""Maximises the sum of masses u, subject to Ku <= 1 and 0 <= u <= cap, by Mehrotra's predictor and corrector.

A step costs N^3 however many constraints are tight, so it beats the simplex where most are. Ties do not trouble it.
A point is [[masses, slacks, rooms under the cap], [surpluses, weights, shortfalls]]: a primal and a dual side, with
each value opposite its complement.
"""

import numpy as np
from scipy.linalg import cho_solve, get_blas_funcs, get_lapack_funcs
from scipy.sparse.linalg import LinearOperator, cg

from occ.errors import NotApplicable

GAP, WORST_GAP = 1e-9, 1e-5  # shares of the optimum: the aim, and the most that is accepted
MOST_STEPS = 60
BLOCK = 512


class _Newton:
    """The normal equations at a point. A Cholesky factor, which may be rough, preconditions conjugate gradients."""

    def __init__(self, kernel: np.ndarray, point: np.ndarray, dtype: type) -> None:
        (masses, slacks, rooms), (surpluses, weights, shortfalls) = self.point = point
        self.kernel, self.freedom, self.give = kernel, 1 / (surpluses / masses + shortfalls / rooms), slacks / weights
        normal = np.diag(self.give.astype(dtype)).T
        for start in range(0, len(kernel), BLOCK):
            scaled = (np.sqrt(self.freedom[start : start + BLOCK, None]) * kernel[start : start + BLOCK]).astype(dtype)
            get_blas_funcs("syrk", [normal])(1.0, scaled.T, 1.0, normal, overwrite_c=True)
        normal[np.diag_indices(len(normal))] *= 1 + 30 * np.finfo(dtype).eps  # copies of a row make it singular
        self.factor, self.has_failed = get_lapack_funcs("potrf", [normal])(normal, overwrite_a=True, clean=False)

    def _times(self, values: np.ndarray) -> np.ndarray:
        return self.kernel @ (self.freedom * (self.kernel @ values)) + self.give * values

    def _divided(self, values: np.ndarray) -> np.ndarray:
        return cho_solve((self.factor, False), values.astype(self.factor.dtype), check_finite=False).astype(float)

    def step(self, wanted: np.ndarray, error: float) -> np.ndarray:
        """Towards feasibility, and a change of `wanted` in the products of the two sides."""
        kernel, ((masses, slacks, rooms), (surpluses, weights, shortfalls)) = self.kernel, self.point
        pull = self.freedom * (1 - kernel @ weights + surpluses - shortfalls + wanted[0] / masses - wanted[2] / rooms)
        normal, inverse = (LinearOperator(kernel.shape, each, dtype=float) for each in (self._times, self._divided))
        excess = kernel @ (pull + masses) + slacks - 1 + wanted[1] / weights
        weight_step, self.has_failed = cg(normal, excess, rtol=0, atol=error, maxiter=10, M=inverse)
        mass_step = pull - self.freedom * (kernel @ weight_step)
        primal = [mass_step, (wanted[1] - slacks * weight_step) / weights, -mass_step]
        dual = [(wanted[0] - surpluses * mass_step) / masses, weight_step, (wanted[2] + shortfalls * mass_step) / rooms]
        return np.array([primal, dual])


def _moved(point: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Each side goes the whole step, or nearly to where a value would turn negative."""
    return point + step / np.maximum((-step / point).max(axis=(1, 2), keepdims=True) / 0.999, 1.0)


def interior_optimum(kernel: np.ndarray, crowding: np.ndarray, cap: float) -> tuple[np.ndarray, np.ndarray, float]:
    """The masses, each constraint's multiplier, and the slope of the greatest sum in `cap`."""
    start, margin = np.minimum(1 / crowding, cap) / 2, np.sqrt(crowding) / 3
    point = np.array([[start, margin, cap - start], [margin, start, margin * start / cap]])
    least_gap, best, precisions = WORST_GAP, None, [np.float32, np.float64]
    for _ in range(MOST_STEPS):
        masses, weights, products = point[0, 0], point[1, 1], point[0] * point[1]
        highest = weights.sum() + cap * (1 - kernel @ weights).clip(0).sum()
        gap = 1 - masses.sum() / max(1, (kernel @ masses).max()) / highest
        if gap < least_gap:
            least_gap, best = gap, (masses, weights, point[1, 2].sum())
        if (left := products.sum() / masses.sum()) < GAP:
            break
        newton = _Newton(kernel, point, precisions[0])
        if not newton.has_failed:
            step = newton.step(-products, left / 10)
            aim = _moved(point, step).prod(axis=0).mean() ** 3 / products.mean() ** 2
            step = newton.step(aim - products - step[0] * step[1], left / 100)
        if not newton.has_failed:
            point = _moved(point, step)
        elif precisions.pop(0) is np.float64:
            break
        del newton  # its factor is as large as the kernel
    if best is None:
        raise NotApplicable("LP found no optimum at this width. Try another width, or svdd.")
    return best
