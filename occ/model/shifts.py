"""Which columns of a batch differ from training as a whole, and which could not be tested."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln

from occ.features import Features
from occ.features.wording import level_text, number_text
from occ.model.chance import SHIFT_CHANCE
from occ.model.kept_rows import Sample
from occ.model.pipeline import Habits, Model

_SMALLEST_SHIFT = 0.15
_PLAIN_SHIFT = 0.5  # a test that could miss a gap this wide does not count as one
_MOST_TEXTS = 500

Finding = tuple[float, str]  # the gap and its words, or 0 and why there was no test
_MOVES = (0, "they are expected to move with time")


# These two stand in for scipy.stats, which takes longer to import than a small batch takes to score.
def distribution_gaps(now: np.ndarray, then: np.ndarray) -> np.ndarray:
    """At each value, the share of `now` above it less that of `then`. The widest is Kolmogorov's statistic."""
    below = [np.searchsorted(np.sort(each), np.r_[now, then], "right") / len(each) for each in (now, then)]
    return np.asarray(below[1] - below[0])


def fisher_p_value(table: np.ndarray) -> float:
    """Two-sided: the chance of a 2 by 2 table with these margins that is no likelier than this one."""
    moves = np.arange(-table.diagonal().min(), min(table[0, 1], table[1, 0]) + 1)
    logs = -gammaln(1 + table.ravel() + np.outer(moves, [1, -1, -1, 1])).sum(axis=1)
    odds = np.exp(logs - logs.max())
    return float(odds[logs <= logs[moves == 0] + 1e-7].sum() / odds.sum())


@dataclass(frozen=True)
class _Evidence:
    """For one column: how many rows count as one in the batch and in training, and the p-value to reach."""

    as_one: tuple[float, float]
    level: float

    def sizes(self, now: int, then: int) -> tuple[float, float]:
        return max(now / self.as_one[0], 1), max(then / self.as_one[1], 1)

    def least_gap(self, now: int, then: int) -> float:
        """Between two distributions, by Smirnov's bound on the Kolmogorov statistic."""
        return max(_SMALLEST_SHIFT, np.sqrt(np.log(2 / self.level) / 2 * sum(1 / n for n in self.sizes(now, then))))

    def shares_differ(self, now: float, then: float, counts: tuple[int, int], tries: int = 1) -> bool:
        table = [[share * n, (1 - share) * n] for share, n in zip((now, then), self.sizes(*counts), strict=True)]
        return abs(now - then) >= _SMALLEST_SHIFT and fisher_p_value(np.round(table)) < self.level / tries

    def without_shift(self, now: int, then: int) -> Finding | None:
        if self.least_gap(now, then) <= _PLAIN_SHIFT:
            return None
        if replace(self, as_one=(1, 1)).least_gap(now, then) > _PLAIN_SHIFT:
            return 0, "there are too few values"
        return 0, "their values come in runs or groups, and there are too few of those"


def _moved(now: np.ndarray, then: np.ndarray, scale: float) -> str:
    def middle(values: np.ndarray) -> str:
        low, median, high = (
            number_text(value, min(scale, values.std() or scale)) for value in np.quantile(values, [0.1, 0.5, 0.9])
        )
        return f"{median} (mostly {low} to {high})"

    text = f"has shifted: its median is {middle(now)}, against {middle(then)} in training"
    if np.median(now) * np.median(then) > 0 and abs(np.median(then)) > scale:
        power = np.log10(np.median(now) / np.median(then))
        if round(power) and abs(power - round(power)) < 0.1:
            factor = f"{10 ** abs(round(power)):,} times {'larger' if power > 0 else 'smaller'}"
            return f"{text}. That is about {factor}, so check its unit"
    return text


def _number_shift(model: Model, at: int, values: np.ndarray, evidence: _Evidence) -> Finding | None:
    profile, timeline = model.profile, model.timeline
    now, then = (v[~np.isnan(v)].clip(-1e150, 1e150) for v in (values, profile.reference.numbers[:, at]))
    blank_now, blank_then = 1 - len(now) / len(values), 1 - len(then) / len(profile.reference)
    if blank_now > blank_then and evidence.shares_differ(blank_now, blank_then, (len(values), len(profile.reference))):
        return blank_now, f"is blank in {blank_now:.0%} of rows, against {blank_then:.0%} in training"
    if timeline and ((timeline.totals | timeline.wandering)[at] or any(at in r.columns for r in timeline.rhythms)):
        return _MOVES
    least = evidence.least_gap(len(now), len(then))
    if least <= 1 and (gap := np.abs(distribution_gaps(now, then)).max()) >= least:
        return gap, _moved(now, then, profile.scale[at])
    return evidence.without_shift(len(now), len(then))


def _level_shift(model: Model, at: int, values: np.ndarray, new_share: float, evidence: _Evidence) -> Finding | None:
    counts, levels, seen = model.profile.level_counts[at], model.schema.levels[at], Counter(values)
    if at == model.group or new_share > _PLAIN_SHIFT:
        return 0, "new levels are usual in them"
    now, then = np.array([seen[level] for level in levels[: len(counts)]]) / len(values), counts / counts.sum()
    # The share of new levels to expect is Good and Turing's, or that at the end of the training rows.
    new_now, new_then = max(1 - now.sum(), 0), max((counts == 1).sum() / counts.sum(), new_share)
    now, then = np.append(now, max(new_now, new_then)), np.append(then, new_then)
    code, sizes = int(np.argmax(np.abs(now - then) + 1e-9 * (now > then))), (len(values), int(counts.sum()))
    if not evidence.shares_differ(now[code], then[code], sizes, tries=len(now)):
        return evidence.without_shift(*sizes)
    level = level_text(levels[code]) if code < len(counts) else "a new level"
    words = f"has shifted: it is {level} in {now[code]:.0%} of rows, against {then[code]:.0%} in training"
    return abs(now[code] - then[code]), words


def _text_shift(model: Model, values: np.ndarray, evidence: _Evidence) -> Finding | None:
    """Compares the first text member's scores with those that it gave to held-out training texts."""
    ensemble, values = model.judges[-1].ensembles[0], values[:_MOST_TEXTS]
    if (at := next((at for at, member in enumerate(ensemble.members) if member.texts), None)) is None:
        return 0, "the model has no detector that compares whole texts"
    texts = model.schema.with_terms(Features(*np.empty((2, len(values), 0)), texts=values))
    count, then = int(texts.has_terms().sum()), ensemble.fusion.references[at]
    if (least := evidence.least_gap(count, len(then))) <= 1:
        now = replace(ensemble, members=ensemble.members[at : at + 1]).member_scores(texts)[0][texts.has_terms()]
        if (gap := distribution_gaps(now, then).max()) >= least:
            far = (now > np.quantile(then, 0.9)).mean()
            return gap, f"has shifted: {far:.0%} of its texts lie as far from the training texts as 10% of those do"
    return evidence.without_shift(count, len(then))


def find_shifts(
    model: Model, habits: Habits, sample: Sample, as_one: np.ndarray
) -> tuple[dict[str, str], dict[str, str]]:
    """A sentence for each shifted column, the largest shift first, and for each untested column the cause.

    `as_one` is the design effect within the sample, in the order of `habits.runs`.
    """
    schema, first = model.schema, len(model.schema.number_names)
    in_training = np.maximum(habits.runs, 1 + (habits.group_size - 1) * habits.alike)
    # The numbers are compared with a sample of the training rows, and the levels with all of them.
    shares = np.r_[[len(model.profile.reference)] * first, [model.summary.rows] * len(schema.levels), habits.rows]
    in_training = 1 + (in_training - 1) * shares / habits.rows
    level = SHIFT_CHANCE / (len(as_one) + first)
    evidence = [_Evidence(pair, level) for pair in zip(as_one, in_training, strict=True)]
    found = {
        name: _number_shift(model, at, sample.numbers[:, at], evidence[at])
        for at, name in enumerate(schema.number_names)
    }
    for at, name in enumerate(schema.level_names):
        found[name] = _level_shift(model, at, sample.levels[:, at], habits.new_levels[at], evidence[first + at])
    if texts := schema.of_role("text"):
        found[" + ".join(column.name for column in texts)] = _text_shift(model, sample.texts, evidence[-1])
    ranked = sorted((-finding[0], name, finding[1]) for name, finding in found.items() if finding)
    shifts = {name: f"Column {name!r} {words}." for gap, name, words in ranked if gap}
    return shifts, {name: words for gap, name, words in ranked if not gap}
