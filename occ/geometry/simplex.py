"""Minimises a'Ka over the capped simplex: the programme behind SVDD and the smallest enclosing ball."""

from collections.abc import Callable, Sequence

import numpy as np

from occ.geometry.jit import jit
from occ.geometry.space import Geometry

WHOLE_KERNEL_ROWS = 2048
WORKING_SET = 320
MAX_STEPS = 2_000_000

Kernel = Callable[[np.ndarray], np.ndarray]  # from squared distances, which it may overwrite


@jit
def _pair_steps(
    kernel: np.ndarray, weights: np.ndarray, sums: np.ndarray, cap: float, tolerance: float, peak: float
) -> None:
    """Sequential minimal optimisation with second-order pair choice (Fan, Chen and Lin 2005).

    `sums` is Ka and `peak` the kernel's constant diagonal. It ends at a gap under `tolerance`.
    """
    count = len(weights)
    values = np.empty(count)
    bits = values.view(np.int64)
    for _ in range(MAX_STEPS):
        # Non-negative floats order as their bits do, and an integer maximum vectorises.
        best = 0
        for j in range(count):
            values[j] = peak + 1.0 - sums[j] if weights[j] < cap else 0.0
        for j in range(count):
            best = max(best, (bits[j] & ~0xFFF) | j)
        taker = best & 0xFFF
        if weights[taker] >= cap:
            return
        row, low = kernel[taker], sums[taker]
        best = 0
        for j in range(count):
            gap = sums[j] - low
            gain = gap * gap / (peak - row[j] + 1e-14)
            values[j] = gain if (weights[j] > 0.0) & (gap > tolerance) else 0.0
        for j in range(count):
            best = max(best, (bits[j] & ~0xFFF) | j)
        giver = best & 0xFFF
        if values[giver] == 0.0:
            return
        room = cap - weights[taker]
        step = min((sums[giver] - low) / (2.0 * (peak - row[giver]) + 1e-14), room, weights[giver])
        weights[taker] = cap if step == room else weights[taker] + step
        weights[giver] -= step
        other = kernel[giver]
        for j in range(count):
            sums[j] += step * (row[j] - other[j])


def _sums(geometry: Geometry, kernel: Kernel, chosen: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total = np.zeros(geometry.count)
    size = max(16, (1 << 19) // geometry.count)
    for start in range(0, len(chosen), size):
        total += weights[start : start + size] @ kernel(geometry.between(chosen[start : start + size]))
    return total


def _solve_in_parts(
    geometry: Geometry, kernel: Kernel, weights: np.ndarray, sums: np.ndarray, cap: float, tolerance: float
) -> None:
    """Solves for the worst rows at a time, so that only a few rows of the kernel exist at once."""
    while True:
        order = np.argsort(sums)
        takers = order[weights[order] < cap][: WORKING_SET // 2]
        givers = order[weights[order] > 0][-WORKING_SET // 2 :]
        gap = sums[givers[-1]] - sums[takers[0]] if len(takers) else 0.0
        if gap <= 1.01 * tolerance:
            return
        chosen = np.union1d(takers, givers)
        part = kernel(geometry.subset(chosen).distances.pairwise())
        updated = weights[chosen]
        _pair_steps(part, updated, sums[chosen], cap, max(tolerance, gap / 20), part[0, 0])
        change = updated - weights[chosen]
        if not change.any():
            return
        sums += _sums(geometry, kernel, chosen[change != 0], change[change != 0])
        weights[chosen] = updated


def minimise_on_simplex(
    geometry: Geometry, kernel: Kernel, caps: Sequence[float], precision: float
) -> list[tuple[np.ndarray, np.ndarray, float]]:
    """The weights a, Ka, and the gap left, for each of the rising caps. Kernel values lie within [-1, 1].

    `precision` is the gap allowed, as a share of the distance from a'Ka to the nearer of 0 and the peak.
    """
    count = geometry.count
    # The whole kernel pays when several caps share it; one cap seldom touches most of its rows.
    whole = kernel(geometry.matrix()) if count <= min(WHOLE_KERNEL_ROWS, 2 * WORKING_SET * len(caps)) else None
    peak = float(kernel(np.zeros(1))[0])
    weights = np.clip(1.0 - caps[0] * np.arange(count), 0.0, caps[0])
    held = np.flatnonzero(weights)
    sums = _sums(geometry, kernel, held, weights[held]) if whole is None else weights[held] @ whole[held]
    solutions = []
    for cap in caps:
        # The scale of the answer is known only roughly until the first pass has run.
        for share in (0.1, precision):
            value = float(weights @ sums)
            tolerance = max(share * min(abs(value), peak - value), 1e-11)
            if whole is None:
                _solve_in_parts(geometry, kernel, weights, sums, cap, tolerance)
            else:
                _pair_steps(whole, weights, sums, cap, tolerance, peak)
        solutions.append((weights.copy(), sums.copy(), tolerance))
    return solutions


def enclosing_ball(geometry: Geometry) -> tuple[np.ndarray, float]:
    """The centre and radius of the smallest ball that holds every row."""
    diameter = geometry.extent[1]
    [(weights, _, _)] = minimise_on_simplex(geometry, lambda squared: squared / -(diameter**2), [1.0], 1e-8)
    centre = weights @ geometry.rows
    return centre, float(np.sqrt(geometry.distances.to(centre[None]).max()))
