"""The pictures of a batch: its scores, a column against training, and what the rows of one cause have in common."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from occ.model.batch import Batch
from occ.model.causes import Cause
from occ.model.kept_rows import Sample
from occ.report.drawing import shortened
from occ.report.pictures import axes_of, log_above, picture

TRAINING, BATCH, FLAGGED = "#b4bdc7", "#1f6fb2", "#c9304a"
_SIZE, _MOST_LEVELS, _FARTHEST = (4.4, 2.7), 6, 1e300
_ALONG_TIME = ("jump", "hour", "lasting", "unrest", "wandered")
_DAY = 86_400
_DATE_FORMATS = ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%S.%f"]
_SHOWN_SECONDS = (-6e10, 2.4e11)  # the years that a date can have, with room for a margin


def is_along_time(batch: Batch) -> bool:
    (first, last), clock = batch.span, batch.model.schema.clock
    is_drawable = clock and (not clock.is_calendar or (_SHOWN_SECONDS[0] < first < last < _SHOWN_SECONDS[1] / 2))
    return bool(is_drawable and first < last and np.isfinite(batch.sample.times).mean() > 0.5)


def _dots(axes: Axes, x: Any, y: Any, colour: str, label: str) -> None:
    size = 14 if colour == FLAGGED else 6
    axes.scatter(x, y, s=size + 14 * (len(x) < 100), c=colour, linewidths=0, label=label, rasterized=len(x) > 300)


def _finished(axes: Axes) -> str:
    spacing = {"handlelength": 1, "handletextpad": 0.3, "columnspacing": 1, "borderaxespad": 0}
    axes.get_figure(root=True).legend(loc="outside upper left", ncols=3, frameon=False, **spacing)  # type: ignore[union-attr]
    return picture(axes)


def _times(batch: Batch, rows: Sample) -> np.ndarray:
    """A row with no time stands between its neighbours in the file."""
    timed = batch.sample.take(np.flatnonzero(np.isfinite(batch.sample.times)))
    timed = timed.take(np.argsort(timed.positions))
    return np.where(np.isfinite(rows.times), rows.times, np.interp(rows.positions, timed.positions, timed.times))


def along(batch: Batch, marked: Sample, label: str, at: int | None, width: float) -> Axes:
    """The scores, or the number `at`, against time or else against the position."""
    axes, clock, is_timed = axes_of(width, 2.9), batch.model.schema.clock, is_along_time(batch)
    is_dated = is_timed and clock and clock.is_calendar
    for rows, colour, name in ((batch.sample, BATCH, "this batch"), (marked, FLAGGED, label)):
        across = _times(batch, rows) / (_DAY if is_dated else 1) if is_timed else rows.positions + 1
        _dots(axes, across, rows.scores if at is None else _numbers(rows, at), colour, name)
    if is_dated:
        in_days = 5 * _DAY < batch.span[1] - batch.span[0] < 60 * _DAY  # where the 31st would run into the 1st
        locator = dates.AutoDateLocator(minticks=2, maxticks=int(1 + width), interval_multiples=not in_days)
        axes.xaxis.set(
            major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator, formats=_DATE_FORMATS)
        )
    else:
        axes.locator_params("x", nbins=int(width), integer=not is_timed)
    axes.set_xlabel(shortened(" ".join(clock.columns)) if is_timed and clock else "position in the batch")
    axes.set_ylabel("outlier score" if at is None else shortened(batch.model.schema.number_names[at]))
    if at is None:
        axes.axhline(threshold := batch.model.threshold, color="black", linewidth=0.8, ls="--", label="threshold")
        if marked.scores.max(initial=0) > 20 * max(threshold, 1):
            log_above(axes, "y", threshold)
    return axes


def scores_picture(batch: Batch, width: float) -> str:
    return _finished(along(batch, batch.flagged.sample, "flagged", None, width))


def _numbers(rows: Any, at: int) -> np.ndarray:
    return np.asarray(np.clip(rows.numbers[:, at], -_FARTHEST, _FARTHEST))


def _name_across(axes: Axes, batch: Batch, at: int) -> None:
    axes.set_xlabel(shortened(batch.model.schema.number_names[at]))
    axes.locator_params(axis="x", nbins=3)
    axes.xaxis.get_major_formatter().set_useOffset(False)  # type: ignore[attr-defined]


def _histogram(batch: Batch, at: int, marked: Sample | None) -> Axes:
    """Each is scaled to its own peak, since a few rows must show beside thousands."""
    axes, shown = (
        axes_of(*_SIZE),
        [(batch.model.profile.reference, TRAINING, "training"), (batch.sample, BATCH, "this batch")],
    )
    shown += [(marked, FLAGGED, "these rows")] if marked else []
    known = [values[~np.isnan(values)] for values in (_numbers(rows, at) for rows, _, _ in shown)]
    low, high = (every.min(), every.max()) if len(every := np.concatenate(known)) else (0, 0)
    margin = 0 if high - low > 1e-9 * abs(high) else max(abs(high) / 10, 0.5)
    edges = np.linspace(low - margin, high + margin, 41)
    for values, (_, colour, label) in zip(known, shown, strict=True):
        counts = np.histogram(values, edges)[0]
        heights = counts / max(counts.max(), 1) * (0.5 if colour == FLAGGED else 1)
        axes.stairs(heights, edges, color=colour, fill=colour != BATCH, linewidth=1.5 * (colour == BATCH), label=label)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    _name_across(axes, batch, at)
    return axes


def _bars(names: list[str], now: list[float], then: list[float]) -> Axes:
    axes, places = axes_of(*_SIZE), np.arange(len(names))
    for lift, shares, colour, label in ((-0.2, then, TRAINING, "training"), (0.2, now, BATCH, "this batch")):
        bars = axes.barh(places + lift, shares, 0.4, color=colour, label=label)
        axes.bar_label(bars, [f"{share:.{int(0 < share < 0.1)}%}" for share in shares], padding=3, fontsize=10)
    axes.set(yticks=places, yticklabels=names, xticks=[], xlim=(0, 1.25 * max(*now, *then)))
    axes.spines["bottom"].set_visible(False)
    axes.invert_yaxis()
    return axes


def _level_name(level: str) -> str:
    return shortened(level if len(level) <= 18 else f"{level[:9]}…{level[-8:]}") or "(blank)"


def _level_shares(batch: Batch, at: int, marked: Sample | None) -> Axes:
    """The levels of the marked rows, then those whose share has changed most. Many new levels make one bar."""
    counts, levels = batch.model.profile.level_counts[at], batch.model.schema.levels[at]
    then = defaultdict(float, zip(levels, (counts / counts.sum()).tolist(), strict=False))
    seen, own = Counter(batch.sample.levels[:, at]), Counter(marked.levels[:, at] if marked else ())
    if len(new := {*seen, *own} - {*then}) > _MOST_LEVELS // 2:
        for each in (seen, own):
            each["(new levels)"] = sum(each.pop(level, 0) for level in new)
    # The sample can miss a rare level.
    now = {level: max(seen[level] / len(batch.sample), own[level] / batch.rows) for level in {*then, *seen, *own}}
    ranked = sorted(now, key=lambda level: (-own[level], -abs(now[level] - then[level]), level))
    shown, rest = ranked[: _MOST_LEVELS - 1], ranked[_MOST_LEVELS - 1 :]
    shares = ([each[level] for level in shown] + [sum(each[x] for x in rest)] * bool(rest) for each in (now, then))
    axes = _bars([*map(_level_name, shown), *[f"({len(rest):,} more)"] * bool(rest)], *shares)
    for label, level in zip(axes.get_yticklabels(), shown, strict=False):
        label.set(**{"color": FLAGGED, "weight": 700} if own[level] else {})
    return axes


def _blank_shares(batch: Batch, at: int) -> Axes:
    now, then = (np.isnan(rows.numbers[:, at]).mean() for rows in (batch.sample, batch.model.profile.reference))
    return _bars(["no number", "a number"], [now, 1 - now], [then, 1 - then])


def _two_numbers(batch: Batch, first: int, second: int, marked: Sample) -> Axes:
    axes = axes_of(*_SIZE)
    for rows, colour, label in ((batch.model.profile.reference, TRAINING, "training"), (marked, FLAGGED, "these rows")):
        _dots(axes, _numbers(rows, first), _numbers(rows, second), colour, label)
    axes.set_ylabel(shortened(batch.model.schema.number_names[second]))
    _name_across(axes, batch, first)
    return axes


def _number_by_level(batch: Batch, at: int, category: int, marked: Sample) -> Axes:
    axes, reference, levels = axes_of(*_SIZE), batch.model.profile.reference, batch.model.schema.levels[category]
    own = [level for level, _ in Counter(marked.levels[:, category]).most_common(_MOST_LEVELS)]
    lanes = {level: lane for lane, level in enumerate(list(dict.fromkeys([*own, *levels]))[:_MOST_LEVELS])}
    for rows, names, colour, label in (
        (reference, [levels[code] for code in reference.codes[:, category]], TRAINING, "training"),
        (marked, marked.levels[:, category], FLAGGED, "these rows"),
    ):
        heights = np.array([lanes.get(name, np.nan) for name in names])
        _dots(
            axes, _numbers(rows, at), heights + np.random.default_rng(0).uniform(-0.3, 0.3, len(names)), colour, label
        )
    axes.set(yticks=range(len(lanes)), yticklabels=list(map(_level_name, lanes)), ylim=(len(lanes) - 0.5, -0.5))
    axes.set_ylabel(shortened(batch.model.schema.level_names[category]))
    _name_across(axes, batch, at)
    return axes


def column_picture(batch: Batch, name: str) -> str | None:
    """None for a column of texts."""
    schema = batch.model.schema
    if name in schema.level_names:
        return _finished(_level_shares(batch, schema.level_names.index(name), None))
    if name not in schema.number_names:
        return None
    at = schema.number_names.index(name)
    now, then = (np.isnan(rows.numbers[:, at]).mean() for rows in (batch.sample, batch.model.profile.reference))
    return _finished(_blank_shares(batch, at) if now > then + 0.1 else _histogram(batch, at, None))


def cause_picture(batch: Batch, cause: Cause) -> str:
    schema, flagged = batch.model.schema, batch.flagged
    marked = flagged.sample.take(np.array([row.cause == cause for row in flagged.rows]))
    numbers = [schema.number_names.index(name) for name in cause.columns if name in schema.number_names]
    categories = [schema.level_names.index(name) for name in cause.columns if name in schema.level_names]
    if numbers and cause.kind in _ALONG_TIME:
        axes = along(batch, marked, "these rows", numbers[0], _SIZE[0])
    elif numbers and categories:
        axes = _number_by_level(batch, numbers[0], categories[0], marked)
    elif len(numbers) == 2:
        axes = _two_numbers(batch, numbers[0], numbers[1], marked)
    elif numbers and cause.kind not in ("blank", "unreadable"):
        axes = _histogram(batch, numbers[0], marked)
    elif len(categories) == 1:
        axes = _level_shares(batch, categories[0], marked)
    else:
        axes = along(batch, marked, "these rows", None, _SIZE[0])
    return _finished(axes)
