"""The rank ensemble as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from occ.detectors.base import OneClassMixin, check_rows, fixed_seed, rejection_thresholds, score_together
from occ.ensemble.fusion import above_average, fuse_against
from occ.errors import OccError
from occ.geometry import Queries
from occ.selection import Effort, Problem, Search
from occ.selection.estimator import as_prototype, split_by_label
from occ.selection.fits import Fits

REFERENCE_FOLDS = 5


class RankEnsemble(OneClassMixin, BaseEstimator):
    """Tunes each detector, keeps those that the criterion rates above average, and fuses their ranks.

    A row is ranked against held-out scores of the normal rows, never against its batch, and about
    `rejection` of fresh normal rows are flagged. After `fit`: `members_` and `leaderboard_`.
    """

    def __init__(
        self,
        detectors: Sequence[Any] = ("gmm", "svdd", "lof"),
        criterion: str = "sds",
        select: bool = True,
        rejection: float = 0.05,
        effort: Effort | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.detectors = detectors
        self.criterion = criterion
        self.select = select
        self.rejection = rejection
        self.effort = effort
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """X holds normal rows only, unless the criterion is `cv`, where `y` marks outliers with -1."""
        if isinstance(self.detectors, str) or not len(self.detectors):
            raise OccError(f"detectors must be a list such as ['gmm', 'lof'], not {self.detectors!r}.")
        if not 0 <= self.rejection < 1:
            raise OccError(f"rejection must be at least 0 and below 1, not {self.rejection!r}.")
        inliers, outliers = split_by_label(check_rows(self, X, reset=True), y, self.criterion)
        problem = Problem(inliers, fixed_seed(self.random_state), self.effort)
        prototypes = [as_prototype(detector, problem.seed) for detector in self.detectors]
        choices = [Search(problem, prototype).choose(self.criterion, outliers) for prototype in prototypes]
        problem.release()
        losses = np.array([choice.loss for choice in choices])
        kept = above_average(losses) if self.select else np.ones(len(choices), bool)
        self.leaderboard_ = [
            {"detector": str(name), "params": choice.params, "loss": choice.loss, "selected": bool(selected)}
            for name, choice, selected in zip(self.detectors, choices, kept, strict=True)
        ]
        self.members_ = [choices[member].model for member in np.flatnonzero(kept)]

        # Training scores flatter a network or a forest, so the references come from held-out rows.
        folded = Problem(
            inliers[np.random.default_rng(problem.seed).permutation(inliers.shape[0])],
            0,
            Effort(REFERENCE_FOLDS),
        )
        held_out = []
        for member in np.flatnonzero(kept):
            point = tuple((name, value) for name, value in choices[member].params.items() if name != "rejection")
            fits = Fits(folded, prototypes[member], [choices[member].model.rejection])
            held_out.append(np.concatenate([scores[0] for _, _, scores in fits.on_folds((point,))]))
        folded.release()
        self.references_ = [np.sort(scores) for scores in held_out]
        # Its own entry counts half in a row's rank; a fresh row's rank has no such entry.
        fused = fuse_against(self.references_, np.nextafter(held_out, np.inf))
        self.threshold_ = float(rejection_thresholds(fused, [self.rejection])[0])
        return self

    def outlier_score(self, X: Any) -> np.ndarray:
        """Higher is more outlying."""
        check_is_fitted(self, "members_")
        queries = Queries(self.members_[0].geometry_, check_rows(self, X, reset=False))
        return fuse_against(self.references_, np.array([score_together([m], queries)[0] for m in self.members_]))
