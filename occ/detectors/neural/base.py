"""The common part of the small networks.

On the CPU they train in compiled loops, since torch spends longer on starting their small steps than on the steps.
Any other `device` gets a plain torch network, which is also what the tests hold the loops to. Scoring is NumPy in
double precision, so a row's score does not depend on its batch.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from occ.detectors.base import Detector, Grid, fixed_seed, positions_by
from occ.errors import OccError, import_extra
from occ.geometry import Geometry


def torch_device(name: str) -> Any:
    torch = import_extra("torch", "deep")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise OccError(f"The device {name!r} is not available to torch. Use device='cpu'.") from error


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
        """Trains on rows mapped to [0, 1], by torch if there is a `device`. The models differ in `hidden` alone."""
        raise NotImplementedError

    @classmethod
    def _learn_together(cls, models: Sequence[Self], geometry: Geometry) -> None:
        low, span = geometry.dense.min(axis=0), np.ptp(geometry.dense, axis=0)
        span[span == 0] = 1.0
        rows = (geometry.dense - low) / span
        for model in models:
            model.low_, model.span_ = low, span
        kinds = [(model.epochs, model.device, model.random_state) for model in models]
        for (_, device, seed), positions in positions_by(kinds).items():
            alike = [models[position] for position in positions]
            cls._train(alike, rows, fixed_seed(seed), None if device == "cpu" else torch_device(device))
