"""Three small charts: labelled points, lines, and dots in rows."""

import itertools
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from occ.report import svg

LEFT, TOP = 52, 30


@dataclass(frozen=True)
class Scale:
    """Maps values to positions. On a log scale, `low` and `high` are powers of ten."""

    low: float
    high: float
    start: float
    stop: float
    log: bool

    @classmethod
    def around(cls, values: ArrayLike, start: float, stop: float, log: bool = False) -> Self:
        plain = np.asarray(values, float)
        spread = np.log10(np.maximum(plain, 1e-6)) if log else plain
        low, high = np.nanmin(spread), np.nanmax(spread)
        room = max((high - low) * 0.07, 0.25 if log else 0.005)
        return cls(low - room, high + room, start, stop, log)

    def __call__(self, value: float) -> float:
        value = math.log10(max(value, 1e-6)) if self.log else value
        return self.start + (value - self.low) / (self.high - self.low) * (self.stop - self.start)

    def ticks(self) -> dict[float, str]:
        if self.log:
            multiples = (1,) if self.high - self.low > 2.5 else (1, 2, 5)
            values = [m * 10.0**power for power in range(math.floor(self.low), math.ceil(self.high)) for m in multiples]
            return {value: f"{value:g}" for value in values if self.low <= math.log10(value) <= self.high}
        power = math.floor(math.log10((self.high - self.low) / 7))
        step = next(m * 10.0**power for m in (1, 2, 5, 10) if (self.high - self.low) / (m * 10.0**power) <= 7)
        decimals = max(0, -math.floor(math.log10(step) + 1e-9))
        steps = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return {count * step: f"{count * step:.{decimals}f}" for count in steps}


def _x_axis(x: Scale, bottom: float, label: str, ticks: Mapping[float, str], top: float = TOP) -> list[str]:
    shapes = [svg.text((x.start + x.stop) / 2, bottom + 32, label, "middle", svg.MUTED)]
    for value, words in ticks.items():
        shapes.append(svg.line([(x(value), top), (x(value), bottom)], svg.RULE))
        shapes.append(svg.text(x(value), bottom + 12, words, "middle", svg.MUTED))
    return shapes


def _y_axis(y: Scale, x: Scale, label: str) -> list[str]:
    shapes = [svg.text(4, 10, label, colour=svg.MUTED)]
    for value, words in y.ticks().items():
        shapes.append(svg.line([(x.start, y(value)), (x.stop, y(value))], svg.RULE))
        shapes.append(svg.text(x.start - 6, y(value), words, "end", svg.MUTED))
    return shapes


def _free_place(x: float, y: float, width: float, taken: list[tuple[float, float, float]]) -> tuple[float, float]:
    """The left end and the height of a label near (x, y) that covers no dot or label, if there is such a place."""
    lifts = (sign * 7 * step for step in range(12) for sign in (-1, 1))
    for lift, left in itertools.product(lifts, (x + 8, x - 8 - width)):
        inside = left >= LEFT and left + width <= svg.WIDTH and y + lift >= TOP - 8
        if inside and not any(left < b and a < left + width and abs(y + lift - level) < 13 for a, b, level in taken):
            return left, y + lift
    return min(x + 8, svg.WIDTH - width), y


def point_chart(costs: pd.Series, scores: pd.Series, labels: tuple[str, str], marked: Collection[str]) -> str:
    """Scores over a log scale of costs. The `marked` points stand out."""
    bottom = 270 + 3 * len(costs)
    x, y = Scale.around(costs, LEFT, svg.WIDTH - 12, log=True), Scale.around(scores, bottom, TOP)
    shapes = _x_axis(x, bottom, labels[0], x.ticks()) + _y_axis(y, x, labels[1])
    points = {str(name): (x(costs[name]), y(score)) for name, score in scores.sort_values(ascending=False).items()}
    taken = [(across - 5, across + 5, level) for across, level in points.values()]
    for name, (across, level) in points.items():
        words, colour = svg.shortened(name), svg.ACCENT if name in marked else svg.MUTED
        width = svg.LETTER * 0.92 * len(words)
        left, height = _free_place(across, level, width, taken)
        taken.append((left, left + width, height))
        near, anchor = (left, "start") if left > across else (left + width, "end")
        if abs(height - level) > 7:
            shapes.append(svg.line([(across, level), (near, height)], "#9aa5b1", 0.7))
        shapes.append(svg.dot(across, level, colour, f"{name}: {scores[name]:.3f} in {costs[name]:.3g} s"))
        shapes.append(svg.text(near, height, words, anchor, colour, bold=name in marked))
    return svg.drawing(f"{labels[1]} against {labels[0]}", bottom + 44, shapes)


def line_chart(values: pd.DataFrame, labels: tuple[str, str], ticks: Mapping[float, str] | None = None) -> str:
    """A line for each column over a numeric index, named at its right end. A gap breaks the line."""
    values = values.dropna(axis=1, how="all")
    names = {name: svg.shortened(name) for name in values.columns}
    bottom = max(260, TOP + svg.LINE * len(names))
    x = Scale.around(values.index, LEFT, svg.WIDTH - 22 - svg.LETTER * max(map(len, names.values())))
    y = Scale.around(values, bottom, TOP)
    shapes = _x_axis(x, bottom, labels[0], ticks or x.ticks()) + _y_axis(y, x, labels[1])
    ends = values.ffill().iloc[-1].sort_values(ascending=False, kind="stable")
    level = -math.inf
    for place, (name, colour) in enumerate(zip(ends.index, itertools.cycle(svg.COLOURS))):
        column = values[name]
        for _, run in column.dropna().groupby(column.isna().cumsum()):
            shapes.append(svg.line([(x(at), y(value)) for at, value in run.items()], colour, 1.8))
            dots = run if len(values) <= 40 else run.tail(1)
            shapes += [svg.dot(x(at), y(value), colour, f"{name}: {value:.3f}", 2.8) for at, value in dots.items()]
        level = min(max(y(ends[name]), level + svg.LINE), bottom - svg.LINE * (len(ends) - 1 - place))
        shapes.append(svg.text(x.stop + 10, level, names[name], colour=colour))
    return svg.drawing(f"{labels[1]} against {labels[0]}", bottom + 44, shapes)


def dot_chart(values: pd.DataFrame, label: str, log: bool = False) -> str:
    """A row for each index label, and a coloured dot in it for each column."""
    colours = dict(zip(values.columns, itertools.cycle(svg.COLOURS)))
    shapes, across, level = [], 10.0, 10
    for name, colour in colours.items():
        words = svg.shortened(name)
        if across + svg.LETTER * len(words) > svg.WIDTH - 10:
            across, level = 10.0, level + 18
        shapes += [svg.dot(across, level, colour, name), svg.text(across + 9, level, words)]
        across += 24 + svg.LETTER * len(words)
    names = [svg.shortened(str(name)) for name in values.index]
    top, row_height = level + 18, 24
    bottom = top + row_height * len(names)
    x = Scale.around(values, 16 + svg.LETTER * max(map(len, names)), svg.WIDTH - 20, log)
    shapes += _x_axis(x, bottom, label, x.ticks(), top)
    for place, (name, (_, row)) in enumerate(zip(names, values.iterrows(), strict=True)):
        y = top + row_height * (place + 0.5)
        shapes += [svg.text(x.start - 8, y, name, "end"), svg.line([(x.start, y), (x.stop, y)], svg.RULE)]
        for column, value in row.dropna().items():
            # Each colour has its own height, so that equal values do not hide each other.
            lift = (list(colours).index(column) / max(len(colours) - 1, 1) - 0.5) * min(12, 3 * len(colours) - 3)
            shapes.append(svg.dot(x(value), y + lift, colours[column], f"{column}: {value:.4g}"))
    return svg.drawing(label, bottom + 44, shapes)
