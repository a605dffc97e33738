"""Daily and weekly rhythms: a column's usual value in each part of the day or week."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from occ.steps import step

DAY, WEEK = 86_400, 604_800
_MONDAY = 4 * DAY  # the first one after 1970 began
_FEWEST_CYCLES = 3
_LEAST_SHARE = 0.2


def sums_by(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each code, the sum of its rows."""
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ values


@step("rhythm", learnt="columns offsets")
@dataclass(frozen=True)
class Rhythm:
    """The day has `parts`. Days are all alike if `days` is 1, workdays or weekend if it is 2, or else all 7 differ."""

    parts: int
    days: int
    columns: np.ndarray
    offsets: np.ndarray

    def slots(self, times: np.ndarray) -> np.ndarray:
        day, seconds = np.divmod((np.nan_to_num(times) - _MONDAY) % WEEK, DAY)
        kind = {1: 0 * day, 2: day >= 5, 7: day}[self.days]
        return (kind * self.parts + seconds * self.parts // DAY).astype(np.int64)


def _less_trend(values: np.ndarray, times: np.ndarray, period: int) -> np.ndarray:
    """Less the mean over one period around each row, so that a trend or a wander is not taken for a rhythm."""
    starts = np.clip(times - period / 2, times[0], times[-1] - period)
    first, last = times.searchsorted(starts), times.searchsorted(starts + period)
    totals = np.r_[np.zeros((1, values.shape[1])), values.cumsum(axis=0)]
    return values - (totals[last] - totals[first]) / np.maximum(last - first, 1)[:, None]


def learn_rhythms(values: np.ndarray, times: np.ndarray) -> tuple[tuple[Rhythm, ...], np.ndarray]:
    """The rhythms that predict other days or weeks, and each row's offsets as those alone would give them.

    `values` are finite and `times` are sorted. A finer rhythm must predict clearly better than a coarser one.
    """
    count, width = values.shape
    left_out, errors, winners = np.zeros(values.shape), np.full(width, np.inf), np.full(width, -1)
    found: list[tuple[int, int, np.ndarray]] = []
    if np.ptp(times) < _FEWEST_CYCLES * DAY:
        return (), left_out
    is_weekly = np.ptp(times) >= _FEWEST_CYCLES * WEEK - DAY
    level = _less_trend(values, times, WEEK if is_weekly else DAY)
    for parts, days in [(1, 7), (24, 1), (24, 2), (96, 1), (24, 7), (96, 2), (288, 1), (96, 7)]:
        if days > 1 and not is_weekly:
            continue
        slots = Rhythm(parts, days, winners, left_out).slots(times)
        cycles = (times - _MONDAY) // (WEEK if days == 7 else DAY)
        own = np.unique(cycles * parts * days + slots, return_inverse=True)[1]
        sums, sizes = sums_by(slots, level), np.bincount(slots)
        predicted = (sums[slots] - sums_by(own, level)[own]) / np.maximum(sizes[slots] - np.bincount(own)[own], 1)[
            :, None
        ]
        error = ((level - predicted) ** 2).sum(axis=0)
        better = error < np.minimum(0.9 * errors, (1 - _LEAST_SHARE - 1 / np.sqrt(count)) * (level**2).sum(axis=0))
        errors[better], winners[better], left_out[:, better] = error[better], len(found), predicted[:, better]
        found.append(
            (parts, days, np.pad(sums / np.maximum(sizes, 1)[:, None], ((0, parts * days - len(sums)), (0, 0))))
        )
    rhythms = (
        Rhythm(p, d, np.flatnonzero(winners == at), means[:, winners == at]) for at, (p, d, means) in enumerate(found)
    )
    return tuple(rhythm for rhythm in rhythms if len(rhythm.columns)), left_out
