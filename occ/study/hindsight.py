"""What each trial of a search would have scored on the test rows. It is worked out after all choices are made."""

from typing import Any

import numpy as np

from occ.geometry import Queries, Rows
from occ.metrics import roc_auc
from occ.selection import Choice, Search


class ReviewedSearch(Search):
    """A search whose candidates can be looked at afterwards, without fitting them again."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._choices: dict[str, Choice] = {}
        self._areas: dict[tuple, list[float]] = {}

    def choose(self, criterion: str, outliers: Rows | None = None) -> Choice:
        self._choices[criterion] = super().choose(criterion, outliers)
        return self._choices[criterion]

    def test_areas(self, criterion: str, test: Queries | None, is_outlier: np.ndarray) -> list[float]:
        """Each trial's ROC AUC. Call it after the last `choose`, so that nothing that it leaves behind has a say."""
        _, fits = self._resolved
        settings = (trial["params"] for trial in self._choices[criterion].trials[:: len(fits.rejections)])
        points = tuple(tuple(item for item in each.items() if item[0] != "rejection") for each in settings)
        if points not in self._areas:  # criteria share a grid
            candidates = fits.on_all_rows(points)
            scores = (
                [model.training_scores_ for model in candidates.models] if test is None else candidates.scores(test)
            )
            areas = np.array([roc_auc(row, is_outlier) if np.isfinite(row).all() else np.nan for row in scores])
            self._areas[points] = areas[candidates.model_of].ravel().tolist()
        return self._areas[points]
