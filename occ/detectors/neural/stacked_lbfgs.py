"""L-BFGS with early stopping for many independent problems, a row of weights each, evaluated in lockstep."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from occ.geometry.jit import jit

MEMORY = 5
PATIENCE = 6
GOAL = 1e-5

Evaluation = tuple[np.ndarray, np.ndarray, np.ndarray]  # losses, their gradients, held-out losses


class _State(NamedTuple):
    """The first axis of each array is the problem."""

    weights: np.ndarray
    gradients: np.ndarray
    losses: np.ndarray
    best_weights: np.ndarray
    best_held_out: np.ndarray
    failures: np.ndarray
    lengths: np.ndarray  # the share of the full step to try next
    scales: np.ndarray
    steps: np.ndarray  # the last few, with their changes of gradient and 1 / the product of the two
    changes: np.ndarray
    inverses: np.ndarray


@jit
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = np.float32(0.0)
    for j in range(len(first)):
        total += first[j] * second[j]
    return float(total)


@jit
def _add(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    single = np.float32(factor)
    for j in range(len(target)):
        target[j] += single * source[j]


@jit
def _propose(state: _State, active: np.ndarray, turn: int) -> np.ndarray:
    """The two-loop recursion. The step waits in the spare slot until it is judged."""
    trials, shares = state.weights[active], np.empty(MEMORY + 1)
    for place, p in enumerate(active):
        steps, changes, inverses = state.steps[p], state.changes[p], state.inverses[p]
        direction = steps[turn % (MEMORY + 1)]
        direction[:] = 0
        _add(direction, -1.0, state.gradients[p])
        slots = [earlier % (MEMORY + 1) for earlier in range(max(0, turn - MEMORY), turn)]
        for slot in slots[::-1]:
            shares[slot] = inverses[slot] * _dot(steps[slot], direction)
            _add(direction, -shares[slot], changes[slot])
        direction *= np.float32(state.scales[p])
        for slot in slots:
            _add(direction, shares[slot] - inverses[slot] * _dot(changes[slot], direction), steps[slot])
        direction *= np.float32(state.lengths[p])
        _add(trials[place], 1.0, direction)
    return trials


@jit
def _judge(state: _State, active: np.ndarray, turn: int, evaluation: Evaluation) -> np.ndarray:
    """Takes the steps that descend, shortens the others, and returns the problems that go on."""
    losses, gradients, held_out = evaluation
    slot, going = turn % (MEMORY + 1), np.empty(len(active), np.bool_)
    for place, p in enumerate(active):
        step, change, gradient = state.steps[p, slot], state.changes[p, slot], state.gradients[p]
        state.inverses[p, slot] = 0.0
        if losses[place] < state.losses[p] + min(1e-4 * _dot(gradient, step), 0.0):
            for j in range(len(change)):
                change[j], gradient[j] = gradients[place, j] - gradient[j], gradients[place, j]
            curvature = _dot(step, change)
            if curvature > 1e-20:
                state.inverses[p, slot], state.scales[p] = 1 / curvature, curvature / _dot(change, change)
            _add(state.weights[p], 1.0, step)
            state.losses[p], state.lengths[p] = losses[place], 1.0
            state.failures[p] += 1
            if held_out[place] < state.best_held_out[p]:
                state.best_weights[p] = 0
                _add(state.best_weights[p], 1.0, state.weights[p])
                state.best_held_out[p], state.failures[p] = held_out[place], 0
        else:
            step[:] = 0
            state.lengths[p] /= 4
        going[place] = state.failures[p] < PATIENCE and state.losses[p] > GOAL and state.lengths[p] > 1e-6
    return active[going]


def minimise_stacked(
    evaluate: Callable[[np.ndarray], Evaluation], weights: np.ndarray, max_steps: int
) -> tuple[np.ndarray, list[list[float]]]:
    """Each problem's float32 weights at its lowest held-out loss, and its training losses step by step."""
    losses, gradients, held_out = evaluate(weights)
    count, size = weights.shape
    state = _State(
        weights=weights.copy(),
        gradients=gradients,
        losses=losses.copy(),
        best_weights=weights.copy(),
        best_held_out=held_out.copy(),
        failures=np.zeros(count, int),
        lengths=np.ones(count),
        scales=np.ones(count),
        steps=np.zeros((count, MEMORY + 1, size), np.float32),
        changes=np.zeros((count, MEMORY + 1, size), np.float32),
        inverses=np.zeros((count, MEMORY + 1)),
    )
    curves, active = [[value] for value in losses.tolist()], np.arange(count)
    for turn in range(max_steps):
        going = _judge(state, active, turn, evaluate(_propose(state, active, turn)))
        for problem, value in zip(active.tolist(), state.losses[active].tolist(), strict=True):
            curves[problem].append(value)
        if not len(active := going):
            break
    return state.best_weights, curves
