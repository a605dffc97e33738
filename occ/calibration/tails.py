"""How far out in the upper tail of a sample a value lies."""

import numpy as np

from occ.geometry.jit import jit


@jit
def counts_below(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`searchsorted` for each row. All values take each step together and none branches, which is six times as fast."""
    counts = np.zeros(values.shape, np.uint64)
    for row in range(len(values)):
        sample, own, below, span = ordered[row], values[row], counts[row], ordered.shape[1]
        while span > 1:
            half = np.uint64(span // 2)
            for i in range(len(own)):
                below[i] += half * np.uint64(sample[below[i] + half] < own[i])
            span -= span // 2
        for i in range(len(own)):
            below[i] += np.uint64(sample[below[i]] < own[i])
    return counts.view(np.int64)


@jit
def _joined(ordered: np.ndarray, heights: np.ndarray, values: np.ndarray) -> np.ndarray:
    found, below, last = np.empty(values.shape), counts_below(ordered, values), ordered.shape[1] - 1
    for row in range(len(values)):
        sample, height = ordered[row], heights[row]
        for i in range(values.shape[1]):
            lower, upper = max(below[row, i] - 1, 0), min(below[row, i], last)
            share = (sample[upper] - values[row, i]) / (sample[upper] - sample[lower]) if lower < upper else 0.0
            found[row, i] = height[upper] + share * (height[lower] - height[upper])
    return found


def tie_starts(ordered: np.ndarray) -> np.ndarray:
    """For each place in the sorted rows, the first place that holds its value."""
    is_new = np.diff(ordered, axis=1, prepend=ordered[:, :1]) > 0
    return np.maximum.accumulate(is_new * np.arange(ordered.shape[1]), axis=1)


class UpperTails:
    """Minus the log of the share of a sorted sample that is as high, joined by straight lines. Each row is a sample.

    Beyond the highest it goes on as a generalised Pareto tail, of shape `heaviness`, scaled to the top `tail` share.
    Ties can make that share look narrow, so the scale is at least a third of a deviation, a little under a bell's.
    """

    def __init__(self, ordered: np.ndarray, tail: float, heaviness: float = 0) -> None:
        count = ordered.shape[1]
        self.ordered, self.heaviness = np.ascontiguousarray(ordered), heaviness
        self.heights = np.log((count + 1) / (count - np.arange(count)))[tie_starts(ordered)]
        top = ordered[:, -1 - min(count - 1, max(3, int(tail * count))) :]
        excess = (top - top[:, :1]).sum(axis=1) / max(top.shape[1] - 1, 1)
        self.scales = np.max([excess, ordered.std(axis=1) / 3, 1e-9 * abs(top[:, -1]) + 1e-30], axis=0)[:, None]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        values = np.ascontiguousarray(values)
        beyond = np.maximum(values - self.ordered[:, -1:], 0) / self.scales
        if self.heaviness:
            beyond = np.log1p(self.heaviness * beyond) / self.heaviness
        return _joined(self.ordered, self.heights, values) + beyond
