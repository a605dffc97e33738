"""Maximises the sum of masses u, subject to Ku <= 1 and 0 <= u <= cap, for a dense symmetric K with a unit diagonal.

This is the dual simplex with steepest edges and bound flips. General solvers factorise a sparse basis, and are several
times slower on a dense one. Here the basis is the inverse of K[tight, free]: the constraints that hold with equality,
by the masses that lie between their bounds.
"""

from typing import NamedTuple

import numpy as np

from occ.geometry.jit import jit
from occ.geometry.lanes import LANE_BYTES, load, padded, plus_product, spread, store

TOLERANCE = 1e-9
PLACE_BITS = 0xFFFF  # enough for twice the most rows


class Basis(NamedTuple):
    """Of the first four arrays, only as much is in use as there are tight constraints."""

    inverse: np.ndarray
    tight: np.ndarray
    free: np.ndarray
    weights: np.ndarray  # the multipliers of the tight constraints
    sides: np.ndarray  # of each mass: 1 at zero, -1 at the cap, 0 if free
    capped_sums: np.ndarray  # K times the indicator of the masses at the cap
    edges: np.ndarray  # each constraint's squared edge length; infinite if it is tight


@jit
def _combine(matrix: np.ndarray, rows: np.ndarray, factors: np.ndarray, out: np.ndarray, count: int) -> None:
    """out = factors @ matrix[rows] in the first `count` columns, for three rows of factors."""
    for start in range(0, count, LANE_BYTES // 8):
        for part in range(3):
            store(out, part, start, spread(0.0))
    for first in range(0, len(rows), 8):
        for start in range(0, count, LANE_BYTES // 8):
            a, b, c = load(out, 0, start), load(out, 1, start), load(out, 2, start)
            for k in range(first, min(first + 8, len(rows))):
                lanes = load(matrix, rows[k], start)
                a = plus_product(a, spread(factors[0, k]), lanes)
                b = plus_product(b, spread(factors[1, k]), lanes)
                c = plus_product(c, spread(factors[2, k]), lanes)
            store(out, 0, start, a)
            store(out, 1, start, b)
            store(out, 2, start, c)


@jit
def _highest(values: np.ndarray) -> int:
    """Of values that are not negative, to 9 digits. They order as their bits do, and an integer maximum vectorises."""
    bits, best = values.view(np.int64), 0
    for j in range(len(bits)):
        best = max(best, (bits[j] & ~PLACE_BITS) | j)
    return best & PLACE_BITS


@jit
def _set_side(kernel: np.ndarray, basis: Basis, j: int, side: float) -> None:
    change, sums = 1.0 * (side < 0) - (basis.sides[j] < 0), basis.capped_sums
    basis.sides[j] = side
    for i in range(len(sums) if change else 0):
        sums[i] += change * kernel[j, i]


@jit
def _merit(slope: float, cost: float) -> float:
    """The inverse of the step to a cost of zero. The tolerance gives ties to the larger pivot."""
    return slope / (max(cost, 0.0) + TOLERANCE / 10) if slope > TOLERANCE else 0.0


@jit
def _pivot(kernel: np.ndarray, basis: Basis, size: int, cap: float, steps: int) -> tuple[int, bool]:
    """The basis's size after at most `steps` pivots, and whether it is optimal."""
    inverse, tight, free, weights, sides, capped_sums, edges = basis
    count, room, numbers = len(sides), len(tight), np.arange(len(tight))
    factors, sums = np.zeros((3, room)), padded(3, room, kernel)
    row, column, bounds = np.zeros(room), np.zeros(room), np.zeros(room)
    masses, lengths, merits = np.zeros(room), np.zeros(room), np.empty(count + room)
    for k in range(size):
        bounds[k] = 1 - cap * capped_sums[tight[k]]
    for i in range(size):
        for k in range(size):
            masses[i] += inverse[i, k] * bounds[k]
            lengths[i] += inverse[i, k] ** 2
        factors[0, i] = masses[i]
    _combine(kernel, free[:size], factors, sums, count)
    for _ in range(steps):
        # Which leaves: a constraint's slack or, from `count` on, a free mass.
        for p in range(count):
            excess = cap * capped_sums[p] + sums[0, p] - 1
            merits[p] = excess * excess / edges[p] if excess > TOLERANCE else 0.0
        for i in range(size):
            excess = max(-masses[i], masses[i] - cap)
            merits[count + i] = excess * excess / lengths[i] if excess > TOLERANCE else 0.0
        leaving = _highest(merits[: count + size])
        if merits[leaving] == 0.0:
            return size, True
        is_slack, place = leaving < count, size if leaving < count else leaving - count
        if is_slack:
            sign, excess = -1.0, cap * capped_sums[leaving] + sums[0, leaving] - 1
            for i in range(size):
                factors[0, i] = -kernel[leaving, free[i]]
            _combine(inverse, numbers[:size], factors, sums, size)
            tight[size], weights[size] = leaving, 0.0
        else:
            sign, excess = np.sign(masses[place]), max(-masses[place], masses[place] - cap)
        used, length = size + is_slack, 0.0
        for k in range(used):
            row[k] = 1.0 if k == size else sums[0, k] if is_slack else inverse[place, k]
            factors[0, k], factors[1, k] = row[k], weights[k]
            length += row[k] ** 2
        _combine(kernel, tight[:used], factors, sums, count)

        # Which enters: a mass or, from `count` on, a slack. Masses that come sooner flip while that leaves an excess.
        for j in range(count):
            merits[j] = _merit(sign * sides[j] * sums[0, j], sides[j] * (sums[1, j] - 1))
        for k in range(size):
            merits[count + k] = _merit(sign * row[k], weights[k])
        entering = _highest(merits[: count + size])
        while merits[entering] and entering < count and excess - cap * abs(sums[0, entering]) > TOLERANCE:
            excess, merits[entering] = excess - cap * abs(sums[0, entering]), 0.0
            _set_side(kernel, basis, entering, -sides[entering])
            entering = _highest(merits[: count + size])
        if merits[entering] == 0.0:
            break
        is_mass, slot = entering < count, entering - count
        element = sums[0, entering] if is_mass else row[slot]
        price = (sums[1, entering] - 1 if is_mass else weights[slot]) / element
        if is_mass:
            _set_side(kernel, basis, entering, 0.0)
        if not is_slack:
            _set_side(kernel, basis, free[place], -sign)
        for k in range(used):
            column[k] = kernel[entering, tight[k]] if is_mass else k == slot
            weights[k] -= price * row[k]
            bounds[k] = 1 - cap * capped_sums[tight[k]]

        # One pass over the inverse updates it, and gives the masses and what the edges need.
        for k in range(used if is_slack else 0):
            inverse[size, k] = inverse[k, size] = 0.0
        for i in range(used):
            along = across = mass = squares = 0.0
            for k in range(used):
                along += inverse[i, k] * column[k]
                across += inverse[i, k] * row[k]
            keep, share = (0.0, -1 / element) if i == place else (1.0, along / element)
            for k in range(used):
                inverse[i, k] = keep * inverse[i, k] - share * row[k]
                mass += inverse[i, k] * bounds[k]
                squares += inverse[i, k] ** 2
            masses[i], lengths[i] = mass, squares
            factors[0, i], factors[1, i], factors[2, i] = keep * mass, along, across
        free[size], factors[0, size], factors[1, size], factors[2, size] = entering, masses[place], -1.0, 0.0
        _combine(kernel, free[: size + is_mass], factors, sums, count)
        for p in range(count):
            share = -sums[1, p] / element
            edges[p] = max(edges[p] + share * (2 * sums[2, p] + share * length), 1.0)
        if is_slack:
            edges[leaving] = np.inf
        size = used
        if is_mass:
            free[place] = entering
        else:  # the entering slack's row and column go, and the last take their places
            size -= 1
            edges[tight[slot]] = max(length / element**2, 1.0)
            tight[slot], weights[slot] = tight[size], weights[size]
            free[place], masses[place], lengths[place] = free[size], masses[size], lengths[size]
            for k in range(used):
                inverse[place, k] = inverse[size, k]
            for i in range(size):
                inverse[i, slot] = inverse[i, size]
    return size, False


class DualSimplex:
    """`kernel` is padded, and `crowding` holds its rows' sums. Each solution starts from the last."""

    def __init__(self, kernel: np.ndarray, crowding: np.ndarray) -> None:
        count, self.kernel, self.size = len(kernel), kernel, 0
        (tight, free), ones = np.zeros((2, count + 1), int), np.ones(count)
        self.basis = Basis(np.zeros((0, 0)), tight, free, np.zeros(count + 1), -ones, crowding.copy(), ones)

    def _gap(self, cap: float) -> float:
        """By what share the bounds on the optimum from the masses and from the multipliers differ."""
        inverse, tight, free, weights, sides, capped_sums, _ = self.basis
        size, count, factors = self.size, len(sides), np.zeros((3, self.size))
        factors[0] = (inverse[:size, :size] @ (1 - cap * capped_sums[tight[:size]])).clip(0, cap)
        factors[1], sums = weights[:size].clip(0), padded(3, count, self.kernel)
        _combine(self.kernel, free[:size], factors, sums, count)
        lower = (factors[0].sum() + cap * (sides < 0).sum()) / max(1, (sums[0, :count] + cap * capped_sums).max())
        _combine(self.kernel, tight[:size], factors, sums, count)
        return 1 - lower / (factors[1].sum() + cap * (1 - sums[1, :count]).clip(0).sum())

    def solve(self, cap: float) -> tuple[np.ndarray, float] | None:
        """Each constraint's multiplier, and the slope of the greatest sum in `cap`.

        None if rounding has led it astray, as it can among near copies or on a regular lattice.
        """
        is_optimal, left = False, 500 + 4 * len(self.kernel)
        while not is_optimal and left > 0:
            size, steps = self.size, max(64, self.size // 4)
            if size + steps > len(self.basis.inverse):
                inverse = padded(size + steps, size + steps, self.kernel)
                inverse[:size, :size] = self.basis.inverse[:size, :size]
                self.basis = self.basis._replace(inverse=inverse)
            (self.size, is_optimal), left = _pivot(self.kernel, self.basis, size, cap, steps), left - steps
        weights = np.zeros(len(self.kernel))
        weights[self.basis.tight[: self.size]] = self.basis.weights[: self.size]
        slope = (self.basis.sides < 0).sum() - weights @ self.basis.capped_sums
        return (weights, slope) if self._gap(cap) < 100 * TOLERANCE else None
