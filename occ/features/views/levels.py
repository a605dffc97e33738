"""Views of what 0/1 columns and filled blanks hide: a number given a level, a level given a level, and blanks."""

from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from occ.features.arrays import Features
from occ.features.rhythms import sums_by
from occ.features.views.base import View
from occ.features.wording import level_cell, number_cell, number_text
from occ.geometry import Rows
from occ.steps import step

_MOST_PAIRS = 100


def _looked_up(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The last value stands for every place beyond."""
    return values[np.minimum(places, len(values) - 1)]


@step("level_means", learnt="pairs_ means_ spreads_")
@dataclass
class LevelMeans(View):
    """A number against its usual value for the row's level, for the categories of any size that tell much of it."""

    def fit(self, features: Features, rows: Rows) -> bool:
        known, found = ~np.isnan(features.numbers), []
        centre = np.nansum(features.numbers, axis=0) / np.maximum(known.sum(axis=0), 1)
        values = np.nan_to_num(features.numbers - centre)
        for category, codes in enumerate(features.codes.T if values.size else ()):
            sizes = sums_by(codes, 1.0 * known)
            means = sums_by(codes, values) / np.maximum(sizes, 1)
            squares, total = sums_by(codes, known * (values - means[codes]) ** 2), (values**2).mean(axis=0)
            freedom = np.maximum(sizes - 1, 0)
            pooled = squares.sum(axis=0) / np.maximum(freedom.sum(axis=0), 1)
            # A level's own spread counts once it has ten rows or so, and a rare level's mean is itself in doubt.
            spreads = np.sqrt(
                ((squares + 10 * pooled) / (freedom + 10) + 1e-6 * total) * (1 + 1 / np.maximum(sizes, 1))
            )
            for at in np.flatnonzero((pooled < 0.7 * total) & (freedom.sum(axis=0) > len(codes) / 4)):
                usual = np.append(np.where(sizes[:, at] > 0, means[:, at] + centre[at], np.nan), np.nan)
                found.append((pooled[at] / total[at], (category, at), usual, spreads[:, at]))
        best = sorted(found, key=lambda each: each[0])[:_MOST_PAIRS]
        self.pairs_ = np.array([each[1] for each in best])
        self.means_, self.spreads_ = [each[2] for each in best], [each[3] for each in best]
        return bool(best)

    def __call__(self, features: Features, rows: Rows) -> Rows:
        gaps = [
            (features.numbers[:, at] - _looked_up(means, features.codes[:, category]))
            / _looked_up(spreads, features.codes[:, category])
            for (category, at), means, spreads in zip(self.pairs_, self.means_, self.spreads_, strict=True)
        ]
        return np.nan_to_num(np.transpose(gaps)).clip(-1e15, 1e15)

    def reason(self, features: Features, row: int, column: int) -> str:
        category, at = self.pairs_[column]
        usual, spread = (
            float(_looked_up(each[column], features.codes[row, category])) for each in (self.means_, self.spreads_)
        )
        if np.isnan(usual) or any(features.treatments[at : at + 1]):
            return ""
        side = "high" if features.numbers[row, at] > usual else "low"
        expected = f" (about {number_text(usual, 5 * spread)} expected)" * (features.numbers[row, at] not in (0, 1))
        return f"{number_cell(features, row, at, spread)} is {side} for {level_cell(features, row, category)}{expected}"


@step("level_pairs", learnt="pairs_ keys_ counts_ totals_")
@dataclass
class LevelPairs(View):
    """For each two categories, the log of how much rarer the row's levels are together than by chance."""

    is_score = True

    def _keys(self, features: Features, column: int) -> np.ndarray:
        first, second = features.codes[:, self.pairs_[column]].T
        return (first << 32) + second

    def fit(self, features: Features, rows: Rows) -> bool:
        self.pairs_ = np.array(list(islice(combinations(np.flatnonzero(features.codes.any(axis=0)), 2), _MOST_PAIRS)))
        tallies = [np.unique(self._keys(features, column), return_counts=True) for column in range(len(self.pairs_))]
        self.keys_, self.counts_ = [keys for keys, _ in tallies], [counts for _, counts in tallies]
        self.totals_ = [np.append(np.bincount(codes), 0) for codes in features.codes.T]
        return bool(tallies)

    def _together(self, features: Features, column: int) -> np.ndarray:
        keys, known = self._keys(features, column), self.keys_[column]
        places = np.minimum(known.searchsorted(keys), len(known) - 1)
        return np.where(known[places] == keys, self.counts_[column][places], 0)

    def __call__(self, features: Features, rows: Rows) -> Rows:
        totals = [_looked_up(total, codes) for total, codes in zip(self.totals_, features.codes.T, strict=True)]
        expected = np.transpose(
            [totals[first] * totals[second] / self.totals_[0].sum() for first, second in self.pairs_]
        )
        together = np.transpose([self._together(features, column) for column in range(len(self.pairs_))])
        return np.log((expected + 0.1) / (together + 0.1))

    def reason(self, features: Features, row: int, column: int) -> str:
        first, second = (level_cell(features, row, category) for category in self.pairs_[column])
        seen = self._together(features.take(np.array([row])), column)[0]
        return f"{first} was {'seldom' if seen else 'never'} seen with {second} in training"


@step("blanks", learnt="costs_")
@dataclass
class Blanks(View):
    """How unlikely the row's blanks are, were each column blank by its own chance."""

    is_score = True

    def fit(self, features: Features, rows: Rows) -> bool:
        blanks = np.isnan(features.numbers).sum(axis=0)
        self.costs_ = -np.log((blanks + 0.5) / (len(features) + 1))
        return bool(blanks.any())

    def __call__(self, features: Features, rows: Rows) -> Rows:
        return np.isnan(features.numbers) @ self.costs_[:, None]

    def reason(self, features: Features, row: int, column: int) -> str:
        names = [features.names[at] for at in np.flatnonzero(np.isnan(features.numbers[row]))]
        more = f" and {len(names) - 4} more" * (len(names) > 4)
        return f"{', '.join(names[:4])}{more} {'is' if len(names) == 1 else 'are'} blank, which is rare" * bool(names)
