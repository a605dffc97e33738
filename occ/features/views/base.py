"""What a view is."""

from typing import ClassVar

import numpy as np

from occ.features.arrays import Features
from occ.geometry import Rows


class View:
    """Turns features into rows for a detector. With a `source`, it is also handed that view's rows."""

    part: ClassVar[str] = "table"  # the parts of a model get equal shares of the alarms
    is_score: ClassVar[bool] = False  # its highest column is a score as it stands, and needs no detector
    source: str | None = None

    def fit(self, features: Features, rows: Rows) -> bool:
        """Learns from normal rows, and says whether there is anything for this view to see."""
        return True

    def fit_against(self, rows: Rows, bad: Rows) -> None:
        """After `fit`, where there are known bad rows: learns from them, as its source sees them."""

    def __call__(self, features: Features, rows: Rows) -> Rows:
        raise NotImplementedError

    def covers(self, features: Features) -> np.ndarray:
        """The rows that it has something to say on."""
        return np.ones(len(features), bool)

    def reason(self, features: Features, row: int, column: int) -> str:
        """Why its `column` is high in that row, or "" to leave the words to the model."""
        return ""


class TextView(View):
    """Beside other columns an empty comment says nothing. Alone, it is an empty document."""

    part = "text"

    def fit(self, features: Features, rows: Rows) -> bool:
        self.covers_empty_ = not features.numbers.shape[1] + features.codes.shape[1]
        return features.texts is not None and bool(features.has_terms().any())

    def covers(self, features: Features) -> np.ndarray:
        return features.has_terms() | self.covers_empty_
