"""L-BFGS with early stopping for many independent problems, a row of weights each, in lockstep."""

from collections.abc import Callable

import numpy as np
import torch

MEMORY = 5
PATIENCE = 6
GOAL = 1e-5

Tensor = torch.Tensor
History = list[tuple[Tensor, Tensor, Tensor]]  # step, change of gradient, 1 / their product


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(dim=1, keepdim=True)


def _direction(gradient: Tensor, history: History, scale: Tensor) -> Tensor:
    direction, shares = -gradient, []
    for step, change, inverse in reversed(history):
        shares.append(inverse * _dot(step, direction))
        direction.addcmul_(shares[-1], change, value=-1)
    direction *= scale
    for (step, change, inverse), share in zip(history, reversed(shares), strict=True):
        direction.addcmul_(share - inverse * _dot(change, direction), step)
    return direction


def minimise_stacked(
    evaluate: Callable[[Tensor], tuple[Tensor, Tensor, Tensor]], weights: Tensor, max_steps: int
) -> tuple[Tensor, list[list[float]]]:
    """Each problem's weights at its lowest held-out loss, and its training losses.

    `evaluate` gives the losses, their gradients and the held-out losses. A step that fails to descend is
    not taken, and is tried again shorter. Problems leave the stack as they finish.
    """
    loss, gradient, held_out = evaluate(weights)
    best, best_held_out = weights.clone(), held_out.cpu().numpy().copy()
    curves = [[value] for value in loss.tolist()]
    active, failures = np.arange(len(weights)), np.zeros(len(weights), int)
    scale, length = torch.ones_like(weights[:, :1]), torch.ones_like(weights[:, :1])
    history: History = []
    for _ in range(max_steps):
        step = _direction(gradient, history, scale).mul_(length)
        new_loss, new_gradient, held_out = evaluate(weights + step)
        taken = (new_loss[:, None] <= loss[:, None] + 1e-4 * _dot(gradient, step)) & (new_loss < loss)[:, None]
        step, change = torch.where(taken, step, 0.0), torch.where(taken, new_gradient - gradient, 0.0)
        curvature = _dot(step, change)
        convex = curvature > 1e-20
        history = [*history[1 - MEMORY :], (step, change, torch.where(convex, 1 / curvature, 0.0))]
        scale = torch.where(convex, curvature / _dot(change, change), scale)
        length = torch.where(taken, 1.0, length / 4)
        weights, gradient, loss = weights + step, gradient + change, torch.where(taken[:, 0], new_loss, loss)

        moved, losses, checks, lengths = torch.stack([taken[:, 0], loss, held_out, length[:, 0]]).cpu().numpy()
        improved = (moved > 0) & (checks < best_held_out[active])
        best[active[improved]], best_held_out[active[improved]] = weights[improved], checks[improved]
        failures[active] = np.where(improved, 0, failures[active] + (moved > 0))
        for problem, value in zip(active, losses.tolist(), strict=True):
            curves[problem].append(value)
        going = (failures[active] < PATIENCE) & (losses > GOAL) & (lengths > 1e-6)
        if not going.any():
            break
        if not going.all():
            active, keep = active[going], torch.from_numpy(np.flatnonzero(going))
            weights, gradient, loss, scale, length = (part[keep] for part in (weights, gradient, loss, scale, length))
            history = [(step[keep], change[keep], inverse[keep]) for step, change, inverse in history]
    return best, curves
