"""Finds out how a file's rows belong together: in groups, and in time order."""

import numpy as np

from occ.data.roles import Column, is_named_like_a_label
from occ.features.arrays import Features
from occ.features.rhythms import Rhythm, learn_rhythms, sums_by
from occ.features.timeline import Timeline, predecessors

FEWEST_ORDERED_ROWS = 40
WANDER_SHARE = 0.3  # of a column's variance, between tenths of the file
_STRETCH = 20


def _standardised(numbers: np.ndarray) -> np.ndarray:
    """With blanks at the middle and wild values pulled in, so that neither decides a test."""
    ordered = np.sort(numbers[:: 1 + len(numbers) // 5000], axis=0)
    places = np.outer([0.01, 0.5, 0.99], (~np.isnan(ordered)).sum(axis=0) - 1).round().astype(int)
    low, middle, high = np.nan_to_num(np.take_along_axis(ordered, places, axis=0))
    span = np.where(high > low, high - low, np.inf)
    scaled = np.nan_to_num(np.clip(numbers, low - span / 4, high + span / 4) - middle) / span
    return scaled - scaled.mean(axis=0)


def _less_means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return values - (sums_by(codes, values) / np.maximum(np.bincount(codes), 1)[:, None])[codes]


def _share_between(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each column's share of variance between the codes, less what chance gives."""
    within = (_less_means(values, codes) ** 2).sum(axis=0) / max(len(codes) - len(np.unique(codes)), 1)
    return 1 - (within + 1e-30) / (values.var(axis=0, ddof=1) + 1e-30)


def is_in_runs(codes: np.ndarray) -> bool:
    return bool(np.count_nonzero(np.diff(codes)) < 1.1 * len(np.unique(codes)))


def group_evidence(column: Column, codes: np.ndarray, numbers: np.ndarray) -> float:
    """Above 0 if the column's values name units that later files will bring new ones of, such as parts or patients.

    `codes` follow the order of the values, and `numbers` are the other columns.
    """
    sizes = np.bincount(codes)
    if len(sizes) < 8 or sizes.mean() < 1.5 or sizes.max() > len(codes) / 3:
        return 0
    values = _standardised(numbers) if numbers.size else numbers
    shares = np.append(_share_between(values, codes), 0)
    is_even, is_named = sizes.var() < sizes.mean() / 3, is_named_like_a_label(column.name)
    if column.role == "number":  # what goes with a measurement changes smoothly with it, and with a label at random
        if not (shares > 0.3).any():
            return 0
        means = sums_by(codes, values)[:, shares[:-1] > 0.3] / sizes[:, None]
        is_label = np.median(np.diff(means, axis=0).var(axis=0) / means.var(axis=0)) > 1.2
        are_enough = len(sizes) >= 15 or (is_even and is_in_runs(codes))
        return shares.max() * (is_label and are_enough and sizes.var() < sizes.mean() ** 2 / 4)
    is_made_so = (is_even and len(sizes) >= 15) or (is_in_runs(codes) and (is_named or len(sizes) >= 15))
    is_many = len(sizes) >= (15 if is_named else 30) and (is_named or shares.max() > 0.2)
    return (0.01 + shares.mean()) * (shares.max() > 0.1 if column.role == "id" else is_made_so or is_many)


def _carry_over(values: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Each column's correlation with the row before, within short stretches of a series, where no step can fake it."""
    order = np.argsort(series, kind="stable")
    stretches = np.unique(series[order] * len(series) + np.arange(len(series)) // _STRETCH, return_inverse=True)[1]
    local, sizes = _less_means(values[order], stretches), np.bincount(stretches)[:, None]
    products = sums_by(stretches, np.r_[local[1:] * local[:-1] * (np.diff(stretches) == 0)[:, None], 0 * local[:1]])
    squares = sums_by(stretches, local**2)
    each = np.where(squares > 1e-12, products / np.maximum(squares, 1e-12) + 1 / sizes, 0)
    return (each * sizes).sum(axis=0) / len(series)


def _series_column(values: np.ndarray, codes: np.ndarray, group: int | None) -> int | None:
    """The category whose levels follow each other in runs, or within which rows carry over best."""
    if group is not None:
        return group
    merits: dict[int | None, float] = {None: _carry_over(values, 0 * np.arange(len(values))).mean() + 0.05}
    for at, column in enumerate(codes.T[:20]):
        if 0 < column.max() < len(column) / 5:
            merits[at] = _carry_over(values, column).mean() + is_in_runs(column) * (column.max() < 12) / 5
    return max(merits, key=merits.__getitem__)


def _drifts(values: np.ndarray) -> bool:
    """Whether most stretches differ from the last by more than noise, as a few steps between kinds of row do not."""
    means = np.array([part.mean(axis=0) for part in np.array_split(values, 12)])
    noise = np.diff(values, axis=0).std(axis=0) / np.sqrt(len(values) / 12)
    return bool((np.median(np.abs(np.diff(means, axis=0)), axis=0) > 2.2 * noise + 1e-9).any())


def _running_totals(features: Features, before: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Columns that only rise or only fall, and those among them that look like the key of a sorted file instead."""
    steps = np.nan_to_num(features.numbers - features.numbers[before])[before >= 0]
    moves = np.count_nonzero(steps, axis=0)
    one_way = (moves >= 2) & (np.maximum((steps > 0).sum(axis=0), (steps < 0).sum(axis=0)) >= 0.98 * moves)
    sorted_by = one_way.copy()
    for at in np.flatnonzero(one_way):
        # Gaps in a sorted sample are at least as uneven as chance arrivals, and no other column tells their size.
        size, others = np.abs(steps[:, at]), values[before >= 0][:, ~one_way]
        ties = np.abs((size - size.mean()) @ others) / (len(size) * size.std() * others.std(axis=0) + 1e-30)
        sorted_by[at] = size.std() > 0.8 * size.mean() and ties.max(initial=0) < 0.6
    return one_way, sorted_by


def learn_timeline(features: Features, group: int | None, is_calendar: bool) -> tuple[Timeline, np.ndarray] | None:
    """For rows sorted by their times, if they have any. None where their order tells nothing."""
    count, width = features.numbers.shape
    if count < FEWEST_ORDERED_ROWS or not width:
        return None
    values = _standardised(features.numbers)
    series_by = _series_column(values[:20_000], features.codes[:20_000], group)
    series = np.zeros(count, np.int64) if series_by is None else features.codes[:, series_by]
    before = predecessors(series)
    times = np.arange(count, dtype=float) if features.times is None else features.times
    gaps = (times - times[before])[before >= 0]
    if (before >= 0).sum() < FEWEST_ORDERED_ROWS / 2:
        return None
    interval = float(np.median(gaps[gaps > 0])) if features.times is not None and (gaps > 0).any() else 0.0
    totals, sorted_by = _running_totals(features, before, values)
    sure = 0.15 + (2.5 + np.sqrt(2 * np.log(width))) / np.sqrt(count)
    carries_over = (_carry_over(values, series)[~(totals | sorted_by)] > sure).any()
    runs_on = not sorted_by.any() and (totals.any() or _drifts(_less_means(values, series)))
    if not (interval or carries_over or runs_on):
        return None
    nothing = np.zeros(width, bool)
    bare = Timeline(series_by, interval, times[0], times[-1], totals, nothing, nothing, (), nothing, nothing)
    levels = bare.levels(features.numbers, times, before)
    rhythms, offsets = tuple[Rhythm, ...](), np.zeros(levels.shape)
    if interval and is_calendar:
        centred = np.nan_to_num(levels - np.nanmedian(np.where(np.isnan(levels).all(axis=0), 0, levels), axis=0))
        rhythms, offsets = learn_rhythms(_less_means(centred, series), times)
    levels -= offsets
    values = _less_means(_standardised(levels), series)
    drift = _share_between(values, 10 * series + np.arange(count) * 10 // count)
    wandering = (drift > WANDER_SHARE) & np.array(
        [len(np.unique(column[:: 1 + count // 5000])) > 3 for column in values.T]
    )
    smooth = ~wandering & (_carry_over(values, series) > sure)
    if not (rhythms or (totals | smooth).any() or drift.max() > 0.02 + (20 + 2 * np.log(width)) / count):
        return None
    # With no clock, nothing tells how far a column has run on by the next file, so only one that comes back is bounded.
    pull = ((values - values[before])[before >= 0] ** 2).sum(axis=0) / (2 * values.var(axis=0) + 1e-30)
    trend = (np.linspace(-1, 1, count) @ values) ** 2 * 3 / count > 0.5 * (values**2).sum(axis=0)
    bounded = wandering & ~totals & (bool(interval) | ((pull > 10) & ~trend))  # Dickey and Fuller's statistic
    low, high = (np.where(bounded, extreme.reduce(levels), np.nan) for extreme in (np.fmin, np.fmax))
    return Timeline(series_by, interval, times[0], times[-1], totals, wandering, smooth, rhythms, low, high), offsets
