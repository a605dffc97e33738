"""Amounts that are products or ratios of others, as a total is of a quantity and a price."""

from dataclasses import dataclass

import numpy as np

from occ.features.arrays import Features
from occ.features.views.base import View
from occ.features.wording import number_cell, number_text
from occ.geometry import Rows
from occ.steps import step

_MOST_COLUMNS = 100


def _precision(values: np.ndarray) -> np.ndarray:
    """The inverse of the correlations. Its diagonal is one over the share of each column that the others leave."""
    return np.asarray(np.linalg.inv(np.corrcoef(values.T) + 1e-9 * np.eye(values.shape[1])))


@step("products", learnt="columns_ ruled_ centre_ weights_")
@dataclass
class Products(View):
    """The log of each amount less what the logs of the others expect, where they tell it far better than sums do."""

    def fit(self, features: Features, rows: Rows) -> bool:
        low, high = (extreme.reduce(features.numbers, initial=np.nan) for extreme in (np.fmin, np.fmax))
        is_amount = ((features.numbers > 0).mean(axis=0) > 0.9) & (high > low) & (low >= 0)
        self.columns_ = np.flatnonzero(is_amount)[:_MOST_COLUMNS]
        amounts = features.numbers[:, self.columns_]
        amounts = amounts[(amounts > 0).all(axis=1)]
        if len(self.columns_) < 2 or len(amounts) < 20 * len(self.columns_):
            return False
        logs, scaled = np.log(amounts), amounts / amounts.max(axis=0)
        if not (logs.std(axis=0) > 1e-9).all():
            return False
        self.centre_, deviation, left, found = logs.mean(axis=0), logs.std(axis=0), np.arange(len(self.columns_)), {}
        while len(left) > 1:  # each rule is blamed on its best-told column, which then leaves
            precision = _precision(logs[:, left])
            told = precision.diagonal()
            told = told * (told > np.maximum(100, 10 * _precision(scaled[:, left]).diagonal()))
            if not told.any():
                break
            own, weights = left[best := told.argmax()], np.zeros(len(self.columns_))
            weights[left] = precision[best] / told[best] * deviation[own] / deviation[left]
            left = np.delete(left, best)
            if (abs((logs - self.centre_) @ weights) > 0.1).mean() <= 0.001:  # else good rows break it too
                found[own] = weights
        self.ruled_, self.weights_ = np.array(list(found)), np.transpose(list(found.values()))
        return bool(found)

    def covers(self, features: Features) -> np.ndarray:
        return np.asarray((features.numbers[:, self.columns_] > 0).all(axis=1))

    def __call__(self, features: Features, rows: Rows) -> Rows:
        logs = np.log(np.fmax(features.numbers[:, self.columns_], 1e-300))
        return ((logs - self.centre_) @ self.weights_).round(6)  # what is only rounding must not make a tail

    def reason(self, features: Features, row: int, column: int) -> str:
        if any(features.treatments):
            return ""
        own, gap = self.ruled_[column], self(features.take(np.array([row])), None)[0, column]
        pulls = np.where(np.arange(len(self.columns_)) == own, 0, abs(self.weights_[:, column]))
        others = [at for at in np.argsort(-pulls)[:3] if pulls[at] >= pulls.max() / 4]
        values = features.numbers[row, self.columns_]
        cell, *given = (number_cell(features, row, self.columns_[at], values[at] / 20) for at in (own, *others))
        expected = values[own] * np.exp(-np.clip(gap, -100, 100))
        return (
            f"{cell} is {'high' if gap > 0 else 'low'} for {' and '.join(given)} "
            f"(about {number_text(expected, expected / 20)} expected)"
        )
