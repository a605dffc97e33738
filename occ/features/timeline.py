"""Rows in time order. A row is judged with the rows before it in its own series, and never with later ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from occ.features.arrays import Features
from occ.features.rhythms import Rhythm
from occ.features.wording import number_cell, number_text
from occ.steps import step

_MOST_REMEMBERED = 200_000


@dataclass
class History:
    """The last rows of each series, which the next block of rows continues."""

    numbers: np.ndarray | None = None
    times: np.ndarray | None = None
    series: np.ndarray | None = None


def predecessors(series: np.ndarray) -> np.ndarray:
    """Each row's place of the last row of its series before it, or -1."""
    order, before = np.argsort(series, kind="stable"), np.full(len(series), -1)
    same = series[order[1:]] == series[order[:-1]]
    before[order[1:][same]] = order[:-1][same]
    return before


@step("timeline", learnt="totals wandering smooth rhythms low high")
@dataclass(frozen=True)
class Timeline:
    """What time does to each number. `totals`, `wandering` and `smooth` mark columns.

    A total is judged by its rise, and a wandering column by its change and by a wide margin around its range. A
    smooth column is judged by both its level and its change. `series_by` is the category whose levels each run on
    by themselves. `interval` is the usual time between rows of a series, or 0 where only their order is known.
    """

    series_by: int | None
    interval: float
    start: float
    end: float
    totals: np.ndarray
    wandering: np.ndarray
    smooth: np.ndarray
    rhythms: tuple[Rhythm, ...]
    low: np.ndarray
    high: np.ndarray
    window: int = 5
    longest_gap: float = 10.0  # in intervals; after a longer one, a row has no history
    margin: float = 1.5  # in ranges

    def _continued(self, features: Features, history: History) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The history's rows and then these: their numbers, times and predecessors. It moves the history on."""
        at = self.series_by
        series = np.zeros(len(features), str) if at is None else np.array(features.levels[at])[features.codes[:, at]]
        times = np.full(len(features), np.nan) if features.times is None else features.times
        numbers, times, series = (
            new if old is None else np.concatenate([old, new])
            for old, new in ((history.numbers, features.numbers), (history.times, times), (history.series, series))
        )
        before = predecessors(series)
        kept = [np.setdiff1d(np.arange(len(before)), before)]
        for _ in range(self.window):
            kept.append(before[kept[-1]][before[kept[-1]] >= 0])
        last = np.sort(np.concatenate(kept))[-_MOST_REMEMBERED:]
        history.numbers, history.times, history.series = numbers[last], times[last], series[last]
        if self.interval:
            gaps = times - times[before]
            before = np.where((gaps >= 0) & (gaps <= self.longest_gap * self.interval), before, -1)
        return numbers, times, before

    def levels(self, numbers: np.ndarray, times: np.ndarray, before: np.ndarray) -> np.ndarray:
        """The numbers, with each total replaced by its rise in one interval."""
        steps = np.maximum((times - times[before]) / self.interval, 1e-3)[:, None] if self.interval else 1.0
        rises = (numbers[:, self.totals] - numbers[before][:, self.totals]) / np.where(steps > 0.01, steps, 1)
        levels = numbers.copy()
        levels[:, self.totals] = np.where((before >= 0)[:, None], rises, np.nan)
        return levels

    def _far_off(self, features: Features, levels: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The margin grows with the time since training, as a wander or a trend does."""
        since = (
            np.maximum(times - self.end, self.start - times).clip(0) / (self.end - self.start)
            if self.interval
            else 0 * levels[:, 0]
        )
        reach = (
            self.margin
            * (self.high - self.low)
            * (1 + np.nan_to_num(since, nan=np.inf if self.interval else 0))[:, None]
        )
        strays = features.strays.copy()
        for row, column in zip(*np.nonzero((levels < self.low - reach) | (levels > self.high + reach)), strict=True):
            span = self.high[column] - self.low[column]
            limits = " to ".join(number_text(limit[column], span / 5) for limit in (self.low, self.high))
            far = f"{number_cell(features, row, column, span / 5)} is far from where it wandered in training ({limits})"
            strays[row] = strays[row] or far
        return strays

    def contexts(
        self, features: Features, history: History, offsets: np.ndarray | None = None
    ) -> dict[str, tuple[Features, np.ndarray]]:
        """The rows as judged with their "history", by the "hour" and "alone", and which rows each is open to.

        What a context cannot judge is 0 in it. Training rows bring `offsets` that their own day did not shape.
        """
        numbers, times, before = self._continued(features, history)
        own, levels = slice(len(numbers) - len(features), None), self.levels(numbers, times, before)
        in_rhythm = np.zeros(len(self.totals), bool)
        for rhythm in self.rhythms:
            in_rhythm[rhythm.columns] = True
            levels[:, rhythm.columns] -= (
                rhythm.offsets[rhythm.slots(times)] if offsets is None else offsets[:, rhythm.columns]
            )
        changes = np.where((before >= 0)[:, None], levels - levels[before], np.nan)
        earlier, total, unrest = np.arange(len(levels)), levels.copy(), np.abs(changes)
        for _ in range(self.window - 1):
            earlier = np.where(earlier >= 0, before[earlier], -1)
            total += np.where((earlier >= 0)[:, None], levels[earlier], np.nan)
            unrest += np.where((earlier >= 0)[:, None], np.abs(changes[earlier]), np.nan)
        strays = self._far_off(features, levels[own], times[own])

        def seen(values: np.ndarray, treatments: np.ndarray, **more: Any) -> Features:
            # A blank in the row before is not this row's fault.
            values = np.where(np.isnan(features.numbers), np.nan, values[own])
            return replace(
                features,
                numbers=values,
                given=features.numbers,
                treatments=tuple(treatments.tolist()),
                strays=strays,
                **more,
            )

        moves, hourly = self.totals | self.wandering, np.where(in_rhythm, "rhythm", "")
        has_history = (before[own] >= 0) & ~(
            np.isnan(np.where(self.wandering, changes, levels)[own]) & ~np.isnan(features.numbers)
        ).any(axis=1)
        found = {}
        if (moves | self.smooth).any():
            recent = {
                "changes": np.where(self.smooth, changes, 0)[own],
                "unrest": (unrest / self.window)[own],
                "window": np.where(self.wandering, 0, total / self.window)[own],
            }
            found["history"] = (
                seen(np.where(self.wandering, changes, levels), np.where(moves, "change", hourly), **recent),
                has_history,
            )
        if self.rhythms:
            found["hour"] = seen(np.where(moves, 0, levels), np.where(moves, "unused", hourly)), ~np.isnan(times[own])
        return found | {
            "alone": (seen(np.where(moves, 0, numbers), np.where(moves, "unused", "")), np.ones(len(features), bool))
        }
