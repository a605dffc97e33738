"""How normal rows behave in bulk, which tells what chance can do to a whole batch.

Rows that come in runs or in groups carry less evidence than their number. The measure of it is the design effect
(Kish 1965): how many rows count as one.
"""

from collections import Counter
from typing import cast

import numpy as np
from scipy.special import chdtri

from occ.features import Features
from occ.features.rhythms import sums_by
from occ.model.causes import Reason
from occ.model.pipeline import Habits, Judge, Model

_FEWEST_BLOCKS = 8
_SURE = 0.002
_EXPLAINED_ROWS = 100
_MOST_ROWS = 30_000


def _runs(marks: np.ndarray) -> np.ndarray:
    """The variance of sums over blocks of each length, over that of independent rows. 1 if chance explains it."""
    variance, largest, is_sure = marks.var(axis=0) + 1e-12, np.ones(marks.shape[1]), np.zeros(marks.shape[1], bool)
    sums, length = marks, 1
    while (count := len(sums) // 2) >= _FEWEST_BLOCKS:
        sums, length = sums[: 2 * count : 2] + sums[1 : 2 * count : 2], 2 * length
        effect = sums.var(axis=0, ddof=1) / (length * variance)
        largest, is_sure = np.maximum(largest, effect), is_sure | (effect > chdtri(count - 1, _SURE) / (count - 1))
    return np.where(is_sure, largest, 1)


def _alike(marks: np.ndarray, groups: np.ndarray) -> np.ndarray:
    centred = marks - marks.mean(axis=0)
    pairs, squares = (np.bincount(groups) ** 2).sum() - len(groups), (centred**2).sum(axis=0)
    products = (sums_by(groups, centred) ** 2).sum(axis=0) - squares
    return np.asarray(np.clip(products / max(pairs, 1) / (squares / len(groups) + 1e-12), 0, 1))


def _new_share(codes: np.ndarray) -> float:
    cut = 4 * len(codes) // 5
    return float(1 - np.isin(codes[cut:], codes[:cut]).mean())


def learn_habits(
    judge: Judge, features: Features, scores: np.ndarray, groups: np.ndarray | None, is_series: bool
) -> Habits:
    """From training rows in their order, and their held-out scores."""
    order = np.sort(np.random.default_rng(0).permutation(len(features))[:_MOST_ROWS])
    order = order if features.times is None else order[np.argsort(features.times[order], kind="stable")]
    numbers, codes = (features.numbers if features.given is None else features.given)[order], features.codes[order]
    lower, middle, upper = np.quantile(np.nan_to_num(numbers[:: 1 + len(numbers) // 500]), [0.25, 0.5, 0.75], axis=0)
    is_high = (scores > np.quantile(scores, 0.95))[order, None]
    # What a test of the batch looks at: a number's level, spread and blanks, and the shares of the common levels.
    signs = (numbers > middle, (numbers < lower) | (numbers > upper), np.isnan(numbers))
    marks = [np.hstack([sign, codes == level, is_high], dtype=np.float32) for level, sign in enumerate(signs)]
    runs = np.max(list(map(_runs, marks)), axis=0)
    if features.times is None and not is_series:
        runs[-1] = 1  # a file that is sorted by a measurement has its high scores at the ends
    alike, size = np.zeros(len(runs)), 1.0
    if groups is not None:
        alike = np.max([_alike(each, groups[order]) for each in marks], axis=0)
        size = float((np.bincount(groups[order]) ** 2).sum() / len(order))
    top = np.argsort(-scores, kind="stable")[: min(_EXPLAINED_ROWS, 1 + len(scores) // 10)]
    causes = Counter(cast(Reason, reason).cause for reason in judge.reasons(features.take(top)))
    counted = tuple((cause.kind, cause.columns, count) for cause, count in causes.items())
    return Habits(len(order), size, runs, alike, np.array(list(map(_new_share, codes.T))), counted)


def habits_of(model: Model) -> Habits:
    """The most cautious of its judges'. A model that stored none takes its rows as independent."""
    found = [judge.habits for judge in model.judges if judge.habits]
    if not found:
        width = len(model.profile.low) + len(model.schema.levels) + 1
        return Habits(model.summary.rows, 1, np.ones(width), np.zeros(width), np.zeros(len(model.schema.levels)), ())
    size, runs, alike, new_levels = (
        np.max([getattr(each, name) for each in found], axis=0)
        for name in ("group_size", "runs", "alike", "new_levels")
    )
    return Habits(found[0].rows, size, runs, alike, new_levels, found[0].causes)


def design_effect(model: Model, habits: Habits, share: float, group_size: float) -> np.ndarray:
    """For a random `share` of the rows of a file, within which a row's group has `group_size` rows."""
    thinning = share * max(model.summary.rows / habits.rows, 1)  # the habits may come from a sample themselves
    return np.maximum(1 + (habits.runs - 1) * thinning, 1 + (group_size - 1) * habits.alike)
