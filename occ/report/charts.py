"""Small charts: labelled points, lines, losses along a grid, and dots in rows."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator
from numpy.typing import ArrayLike

from occ.report.drawing import ACCENT, INK, MUTED, WIDTH, Chart, house_style, shortened, text_width

COLOURS = (ACCENT, "#d9822b", "#3f9b6d", "#b8456b", "#7461b8", "#8a6d3b", "#52a7d1", MUTED)
BOTTOM, LINE, LEAST_COST = 44, 16, 1e-6


def _limits(values: ArrayLike, least_room: float = 0.005) -> np.ndarray:
    ends = np.nanquantile(np.asarray(values, float), [0, 1])
    return ends + np.array([-1, 1]) * max(np.ptp(ends) * 0.07, least_room)


def _axes(chart: Chart, left: float, right: float, top: float, x: ArrayLike, label: str, log: bool = False) -> Axes:
    """The margins are given, since a layout engine would draw each of a report's many charts twice."""
    width, height = chart.bbox.width - left - right, chart.bbox.height - BOTTOM - top
    axes = chart.add_axes(np.array([left, BOTTOM, width, height]) / np.tile(chart.bbox.size, 2), frameon=False)
    axes.set(axisbelow=True, xscale="log" if log else "linear")
    axes.tick_params(bottom=False, left=False, length=0, pad=7, gridOn=True, grid_color="#e1e5ea")
    axes.set_xlim(*(10 ** (powers := _limits(np.log10(x), 0.36)) if log else _limits(x)))
    axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    if log:
        multiples = (1, 2, 5) if width / np.ptp(powers) > 180 else (1,)
        axes.xaxis.set(major_locator=LogLocator(subs=multiples, numticks=int(width // 50)), major_formatter="{x:g}")
        axes.minorticks_off()
    else:
        axes.locator_params("x", nbins=width // 90, steps=[1, 2, 5, 10])
    chart.write(left + width / 2, 10, label, "center")
    return axes


def _free_place(axes: Axes, x: float, y: float, width: float, taken: list[list[float]]) -> tuple[float, float]:
    """The left end and the height of the nearest label to (x, y) that covers no dot or label, if there is one."""
    box, levels = axes.bbox, (y + sign * lift for lift in range(0, int(axes.bbox.height), 5) for sign in (1, -1))
    for level, left in itertools.product(levels, (x + 8, x - 8 - width)):
        inside = box.x0 <= left <= box.x1 + 20 - width and box.y0 + 6 <= level <= box.y1
        if inside and not any(left < b and a < left + width and abs(level - other) < 14 for a, b, other in taken):
            return left, level
    return min(x + 8, box.x1 - width), y


@house_style()
def point_chart(costs: pd.Series, scores: pd.Series, labels: tuple[str, str], marked: Collection[str]) -> str:
    """Scores over a log scale of costs. The `marked` points stand out."""
    scores = scores.sort_values(ascending=False, kind="stable")
    chart, points = Chart(max(300, 90 + LINE * len(scores)), 0), np.c_[costs[scores.index].clip(LEAST_COST), scores]
    axes = _axes(chart, 52, 24, 28, points[:, 0], labels[0], log=True)
    axes.set_ylim(*_limits(scores))
    chart.write(4, chart.bbox.height - 10, labels[1])
    colours = [ACCENT if name in marked else MUTED for name in scores.index]
    hints = [f"{name}: {score:.3f} in {costs[name]:.3g} s" for name, score in scores.items()]
    axes.scatter(points[:, 0], scores, 56, colours, lw=0, urls=hints)
    places = axes.transData.transform(points).tolist()
    taken = [[x - 5, x + 5, y] for x, y in places]
    for name, (x, y), colour in zip(scores.index, places, colours, strict=True):
        width = text_width(shortened(name), name in marked)
        left, level = _free_place(axes, x, y, width, taken)
        taken.append([left - 4, left + width + 4, level])
        near, side = (left, "left") if left > x else (left + width, "right")
        if abs(level - y) > 7:
            chart.stroke([x, near], [y, level], width=0.7)
        chart.write(near, level, shortened(name), side, colour, name in marked)
    return chart.svg(f"{labels[1]} against {labels[0]}")


@house_style()
def line_chart(values: pd.DataFrame, labels: tuple[str, str], spell: Callable[[int], str] = str) -> str:
    """A line for each column, named at its right end, over whole numbers that `spell` names. A gap breaks the line."""
    ends = values.ffill().iloc[-1].dropna().sort_values(ascending=False, kind="stable")
    right, level = 24 + max(text_width(shortened(name)) for name in ends.index), np.inf
    chart = Chart(max(300, 72 + LINE * len(ends)), 52 + right)
    axes = _axes(chart, 52, right, 28, values.index, labels[0])
    axes.set_ylim(*_limits(values))
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.xaxis.set_major_formatter(lambda x, _: spell(round(x)))
    chart.write(4, chart.bbox.height - 10, labels[1])
    for (place, name), colour in zip(enumerate(ends.index), itertools.cycle(COLOURS)):
        dots = values[name].dropna().tail(40)
        axes.plot(values[name], color=colour)
        hints = [f"{name}: {value:.3f} at {labels[0]} {spell(x)}" for x, value in dots.items()]
        axes.scatter(dots.index, dots, 24, colour, lw=0, urls=hints)
        lowest = BOTTOM + LINE * (len(ends) - place - 0.5)  # leaves room for the names below
        level = max(lowest, min(axes.transData.transform((0, ends[name]))[1], level - LINE))
        chart.write(axes.bbox.x1 + 10, level, shortened(name), color=colour)
    return chart.svg(f"{labels[1]} against {labels[0]}")


@house_style()
def grid_chart(
    losses: pd.DataFrame, areas: pd.Series, chosen: Mapping[str, int], label: str, ticks: Sequence[str]
) -> str:
    """Each criterion's loss above the test ROC AUC, with a row for each of the `ticks`. A ring marks each choice."""
    chart, places, panel = Chart(2 * 150 + BOTTOM, 0), np.arange(len(ticks)), 122
    below = _axes(chart, 52, 24, chart.bbox.height - BOTTOM - panel, places, label)
    above = chart.add_axes(
        below.get_position().translated(0, 150 / chart.bbox.height).bounds, frameon=False, axisbelow=True
    )
    above.tick_params(bottom=False, left=False, labelbottom=False, length=0, pad=7, gridOn=True, grid_color="#e1e5ea")
    shown = places[:: int(np.ceil(len(ticks) * (max(map(text_width, ticks)) + 16) / below.bbox.width))]
    for axes, values, title in ((above, losses, "mean loss"), (below, areas, "mean test ROC AUC")):
        axes.set(xlim=_limits(places), ylim=_limits(values), xticks=shown, xticklabels=[ticks[at] for at in shown])
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        chart.write(4, axes.bbox.y1 + 14, title)
    below.plot(places, areas, color=INK)
    right = chart.bbox.width - 24
    for size, (name, colour) in enumerate(reversed(list(zip(losses, COLOURS, strict=False)))):
        above.plot(places, losses[name], color=colour)
        for axes, values in ((above, losses[name]), (below, areas)):  # rings of four sizes can share a place
            ring = {"s": (8 + 4 * size) ** 2, "facecolors": "none", "edgecolors": colour, "clip_on": False}
            axes.scatter(chosen[name], values.iloc[chosen[name]], linewidths=1.5, **ring)
        chart.write(right, above.bbox.y1 + 14, name, "right", colour, bold=True)
        right -= text_width(name, bold=True) + 16
    return chart.svg(f"Loss and test ROC AUC against {label}")


@house_style()
def dot_chart(values: pd.DataFrame, label: str, log: bool = False) -> str:
    """A row for each index label, and a coloured dot in it for each column."""
    rows, keys = ([shortened(str(name)) for name in names] for names in values.axes)
    across, shown = int(WIDTH // (max(map(text_width, keys)) + 32)), values.clip(LEAST_COST if log else None)
    top, left = 10 + 19 * np.ceil(len(keys) / across), 20 + max(map(text_width, rows))
    chart = Chart(BOTTOM + 24 * len(rows) + top, left + 24)
    axes = _axes(chart, left, 24, top, shown, label, log)
    axes.set(ylim=(len(rows) - 0.5, -0.5), yticks=range(len(rows)), yticklabels=rows)
    # Each colour has its own height, so that equal values do not hide each other.
    lifts = np.linspace(-1, 1, len(keys)) * min(len(keys) - 1, 4) / 16
    for name, lift, colour in zip(values, lifts, itertools.cycle(COLOURS)):
        hints = [f"{name}: {value:.4g}" for value in values[name]]
        axes.scatter(shown[name], np.arange(len(rows)) + lift, 56, colour, alpha=0.85, lw=0, urls=hints)
    spacing = {"handlelength": 0.7, "handletextpad": 0.4, "columnspacing": 1.2, "borderaxespad": 0}
    chart.legend(axes.collections, keys, loc="upper left", ncols=across, frameon=False, labelcolor=INK, **spacing)
    return chart.svg(label)
