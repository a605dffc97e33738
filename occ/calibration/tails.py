"""How far out in the upper tail of a sample a value lies."""

import numpy as np


def tail_surprise(ordered: np.ndarray, values: np.ndarray, tail: float, heaviness: float) -> np.ndarray:
    """Minus the log of the share of the sorted sample that is as high, joined by straight lines between its values.

    Beyond the highest it goes on as a generalised Pareto tail, of shape `heaviness`, scaled to the top `tail` share.
    Ties can make that share look narrow, so the scale is at least a third of a deviation, a little under a bell's.
    """
    count, first = len(ordered), np.flatnonzero(np.r_[True, ordered[1:] > ordered[:-1]])
    top = ordered[-1 - min(count - 1, max(3, int(tail * count))) :]
    scale = max((top - top[0]).sum() / max(len(top) - 1, 1), ordered.std() / 3, 1e-9 * abs(ordered[-1]), 1e-30)
    beyond = np.maximum(values - ordered[-1], 0) / scale
    inside = np.interp(values, ordered[first], np.log((count + 1) / (count - first)))
    return inside + (np.log1p(heaviness * beyond) / heaviness if heaviness else beyond)
