"""What each trial of a search would have scored on the test rows. It is worked out after all choices are made."""

from typing import Any

import numpy as np

from occ.geometry import Queries
from occ.metrics import roc_auc
from occ.selection import Search


class ReviewedSearch(Search):
    """A search whose candidates can be looked at afterwards, without fitting them again."""

    def test_areas(self, trials: list[dict[str, Any]], test: Queries | None, is_outlier: np.ndarray) -> list[float]:
        """Each trial's ROC AUC. Call it after the last `choose`, so that nothing that it leaves behind has a say."""
        _, fits = self._resolved
        settings = (trial["params"] for trial in trials[:: len(fits.rejections)])
        candidates = fits.on_all_rows(
            tuple(tuple(item for item in each.items() if item[0] != "rejection") for each in settings)
        )
        scores = [model.training_scores_ for model in candidates.models] if test is None else candidates.scores(test)
        areas = np.array([roc_auc(row, is_outlier) if np.isfinite(row).all() else np.nan for row in scores])
        return areas[candidates.model_of].ravel().tolist()
