"""Search spaces: for each setting a list of values, or a range for TPE."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from occ.detectors.base import REJECTIONS, Detector
from occ.errors import NotApplicable, OccError
from occ.geometry import Geometry

MAX_GRID_POINTS = 5000

Space = dict[str, Any]  # a list, or {"low": ..., "high": ..., "log": ...}


def check_space(space: Mapping[str, Any], prototype: Detector, trials: int | None) -> None:
    if trials is not None and not (isinstance(trials, int | np.integer) and trials >= 1):
        raise OccError(f"trials must be a whole number from 1 up, not {trials!r}.")
    known = {name.removeprefix("estimator__") for name in prototype.get_params()}
    for name, values in space.items():
        if name not in known:
            raise OccError(f"The space names {name!r}, which is no setting. Choose from: {', '.join(sorted(known))}.")
        if isinstance(values, Mapping):
            if not {"low", "high"} <= values.keys() <= {"low", "high", "log"} or values["low"] > values["high"]:
                raise OccError(f"The range of {name!r} needs 'low' and a larger 'high', and may have 'log'.")
            if trials is None or name == "rejection":
                raise OccError(f"Give {name!r} a list of values; a range needs `trials`, and is not for rejection.")
        elif isinstance(values, str) or not isinstance(values, Sequence | np.ndarray) or not len(values):
            raise OccError(f"Give {name!r} a list of values, not {values!r}.")
    sizes = [len(values) for name, values in space.items() if name != "rejection"]
    if trials is None and np.prod(sizes, dtype=float) > MAX_GRID_POINTS:
        raise OccError(f"The grid has over {MAX_GRID_POINTS:,} points. Shrink it, or set `trials` to use TPE.")


def resolve_space(
    prototype: Detector, geometry: Geometry, given: Mapping[str, Any] | None, most_values: int | None = None
) -> tuple[Space, list[float]]:
    """The space without `rejection`, cut to what the rows allow, and the rejections to try.

    The detector's own grid fills in settings that are not given. `most_values` thins it evenly.
    """
    count = prototype.basis(geometry).count
    space: Space = prototype.grid(geometry)
    for name, values in space.items():
        if most_values and len(values) > most_values:
            space[name] = [values[round(place)] for place in np.linspace(0, len(values) - 1, most_values)]
    for name, values in (given or {}).items():
        space[name] = values
        if not isinstance(values, Mapping):
            plain = [value.item() if isinstance(value, np.generic) else value for value in values]
            options = [prototype.with_settings({name: value}) for value in plain]
            for option in options:
                option.check_settings()
            space[name] = [value for value, option in zip(plain, options, strict=True) if option.rows_needed() <= count]
            if not space[name]:
                least = min(option.rows_needed() for option in options)
                raise NotApplicable(f"With this {name}, at least {least} training rows are needed; there are {count}.")
    return space, list(space.pop("rejection", REJECTIONS))
