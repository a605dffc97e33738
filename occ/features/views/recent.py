"""Views of the last few rows of a series."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from occ.features.arrays import Features
from occ.features.views.base import View
from occ.features.wording import number_cell, number_text
from occ.geometry import Rows
from occ.steps import step


class _Recent(View):
    """One of the timeline's matrices, standardised. It covers the rows that have enough history."""

    matrix: ClassVar[str]

    def _values(self, features: Features) -> np.ndarray:
        return getattr(features, self.matrix)

    def fit(self, features: Features, rows: Rows) -> bool:
        if getattr(features, self.matrix) is None:
            return False
        values = np.ma.masked_invalid(self._values(features))
        deviation = values.std(axis=0).filled(0)
        self.columns_ = np.flatnonzero(deviation > 1e-12 * abs(values).max(axis=0).filled(0))
        self.centre_, self.deviation_ = values.mean(axis=0).filled(0)[self.columns_], deviation[self.columns_]
        return len(self.columns_) > 0

    def __call__(self, features: Features, rows: Rows) -> Rows:
        values = self._values(features)[:, self.columns_]
        return np.nan_to_num((values - self.centre_) / self.deviation_).clip(-1e15, 1e15)

    def covers(self, features: Features) -> np.ndarray:
        return ~np.isnan(getattr(features, self.matrix)[:, self.columns_]).all(axis=1)


@step("changes", learnt="columns_ centre_ deviation_")
@dataclass
class Changes(_Recent):
    """The change from the row before, in the columns that move smoothly."""

    matrix = "changes"

    def reason(self, features: Features, row: int, column: int) -> str:
        at, usual = self.columns_[column], self.deviation_[column]
        size = number_text(features.changes[row, at], usual)
        return f"{number_cell(features, row, at, usual)} is a jump of {size} from the row before"


@step("window", learnt="columns_ centre_ deviation_")
@dataclass
class Window(_Recent):
    """The mean of the last few rows, which shows a small shift that lasts."""

    part = "time"
    matrix = "window"

    def reason(self, features: Features, row: int, column: int) -> str:
        at = self.columns_[column]
        side = "high" if features.window[row, at] > self.centre_[column] else "low"
        return (
            f"{number_cell(features, row, at, self.deviation_[column])} is part of a sustained shift: it has "
            f"stayed {side} for the last rows"
        )


@step("unrest", learnt="columns_ centre_ deviation_")
@dataclass
class Unrest(_Recent):
    """How much a column has moved over the last few rows, which shows a sensor that rattles or has stuck."""

    part = "time"
    matrix = "unrest"

    def _values(self, features: Features) -> np.ndarray:
        return features.unrest**0.25  # which makes the sizes of changes about bell-shaped

    def reason(self, features: Features, row: int, column: int) -> str:
        at = self.columns_[column]
        side = "more" if self._values(features)[row, at] > self.centre_[column] else "less"
        cell = number_cell(features, row, at, self.centre_[column] ** 4)
        return f"{cell} has moved far {side} than usual in the last rows"
