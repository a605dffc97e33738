"""L-BFGS in single precision, with early stopping on a held-out loss."""

from collections.abc import Callable

import numpy as np

from occ.geometry.jit import jit

MEMORY = 5
SLOTS = MEMORY + 1  # a step waits in the spare one until it is judged
PATIENCE = 6
GOAL = 1e-5

Evaluate = Callable[[np.ndarray], tuple[float, np.ndarray, float]]  # the loss, its gradient, the held-out loss


@jit
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = np.float32(0.0)
    for j in range(len(first)):
        total += first[j] * second[j]
    return float(total)


@jit
def _add(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for j in range(len(target)):
        target[j] += np.float32(factor) * source[j]


@jit
def _propose(
    gradient: np.ndarray, steps: np.ndarray, changes: np.ndarray, inverses: np.ndarray, turn: int, scale: float
) -> np.ndarray:
    """The two-loop recursion over the last steps, their changes of gradient and 1 / the product of the two."""
    direction, shares, remembered = -gradient, np.empty(SLOTS), min(turn, MEMORY)
    for age in range(1, remembered + 1):
        slot = (turn - age) % SLOTS
        shares[slot] = inverses[slot] * _dot(steps[slot], direction)
        _add(direction, -shares[slot], changes[slot])
    direction *= np.float32(scale)
    for age in range(remembered, 0, -1):
        slot = (turn - age) % SLOTS
        _add(direction, shares[slot] - inverses[slot] * _dot(changes[slot], direction), steps[slot])
    return direction


def minimise(evaluate: Evaluate, weights: np.ndarray, max_steps: int) -> tuple[np.ndarray, list[float]]:
    """The weights at the lowest held-out loss, and the training loss step by step."""
    loss, gradient, least_held_out = evaluate(weights)
    (steps, changes), inverses = np.zeros((2, SLOTS, len(weights)), np.float32), np.zeros(SLOTS)
    best, curve, failures, length, scale = weights, [loss], 0, 1.0, 1.0
    for turn in range(max_steps):
        slot = turn % SLOTS
        step = np.multiply(_propose(gradient, steps, changes, inverses, turn, scale), length, out=steps[slot])
        trial_loss, trial_gradient, held_out = evaluate(trial := weights + step)
        inverses[slot] = 0.0
        if trial_loss < loss + min(1e-4 * _dot(gradient, step), 0.0):
            change = np.subtract(trial_gradient, gradient, out=changes[slot])
            if (curvature := _dot(step, change)) > 1e-20:
                inverses[slot], scale = 1 / curvature, curvature / _dot(change, change)
            weights, loss, gradient, length, failures = trial, trial_loss, trial_gradient, 1.0, failures + 1
            if held_out < least_held_out:
                best, least_held_out, failures = weights, held_out, 0
        else:
            step[:], length = 0, length / 4
        curve.append(loss)
        if failures >= PATIENCE or loss <= GOAL or length <= 1e-6:
            break
    return best, curve
