"""The common part of the small networks: all widths of a grid train at once, as one stacked model.

Narrower networks are padded with zero weights, which get no gradient and so stay zero. Training needs
torch; scoring is NumPy in double precision, so a row's score does not depend on its batch.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from occ.detectors.base import Detector, Grid, fixed_seed, positions_by
from occ.errors import OccError, import_extra
from occ.geometry import Geometry

# A smaller stack stays in cache, and pads its narrow networks less.
STACK_ENTRIES = 1 << 20


def torch_device(name: str) -> Any:
    torch = import_extra("torch", "deep")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise OccError(f"The device {name!r} is not available to torch. Use device='cpu'.") from error


def stacked(arrays: Sequence[np.ndarray], device: Any) -> Any:
    """One float32 tensor of the arrays, padded with zeros to a common shape."""
    padded = np.zeros((len(arrays), *np.max([array.shape for array in arrays], axis=0)), np.float32)
    for target, array in zip(padded, arrays, strict=True):
        target[tuple(map(slice, array.shape))] = array
    return import_extra("torch", "deep").from_numpy(padded).to(device)


def unstacked(tensor: Any, shapes: Sequence[tuple[int, ...]]) -> list[np.ndarray]:
    padded = tensor.detach().cpu().numpy()
    return [array[tuple(map(slice, shape))].astype(float) for array, shape in zip(padded, shapes, strict=True)]


class NetworkDetector(Detector):
    whole_settings = {"hidden": 1, "epochs": 1}
    hidden: int
    epochs: int
    device: str
    random_state: int | None
    low_: np.ndarray
    span_: np.ndarray

    def grid(self, geometry: Geometry) -> Grid:
        return {"hidden": list(range(2, 51, 2))}

    @classmethod
    def _train(cls, models: Sequence[Self], rows: np.ndarray, seed: int, device: Any) -> None:
        """Trains on rows mapped to [0, 1]. The models differ in `hidden` and `rejection` alone."""
        raise NotImplementedError

    @classmethod
    def _rows_at_once(cls, count: int) -> int:
        return count

    @classmethod
    def _learn_together(cls, models: Sequence[Self], geometry: Geometry) -> None:
        low, span = geometry.dense.min(axis=0), np.ptp(geometry.dense, axis=0)
        span[span == 0] = 1.0
        rows = (geometry.dense - low) / span
        for model in models:
            model.low_, model.span_ = low, span
        size = max(1, STACK_ENTRIES // (cls._rows_at_once(len(rows)) * max(geometry.columns, 200)))
        kinds = [(model.epochs, model.device, model.random_state) for model in models]
        for (_, device, seed), positions in positions_by(kinds).items():
            for start in range(0, len(positions), size):
                stack = [models[position] for position in positions[start : start + size]]
                cls._train(stack, rows, fixed_seed(seed), torch_device(device))
