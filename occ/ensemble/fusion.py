"""Reciprocal rank fusion (Cormack et al. 2009; Marques et al. 2023, sections 5.6 and 6.3)."""

import numpy as np

RANK_OFFSET = 60


def _ranks_among(reference: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """How many of the sorted reference scores are higher, ties counting one half."""
    return len(reference) - (reference.searchsorted(scores, "left") + reference.searchsorted(scores, "right")) / 2


def fuse_batch(member_scores: np.ndarray) -> np.ndarray:
    """The paper's form: each member ranks the batch, 1 being the most outlying. For studies only."""
    ranks = np.array([_ranks_among(np.sort(scores), scores) + 0.5 for scores in member_scores])
    return (1 / (RANK_OFFSET + ranks)).sum(axis=0)


def fuse_against(references: list[np.ndarray], member_scores: np.ndarray) -> np.ndarray:
    """Each row is ranked among a member's sorted normal scores alone, and keeps rising beyond the top one."""
    total = np.zeros(member_scores.shape[1])
    for reference, scores in zip(references, member_scores, strict=True):
        spread = reference[-1] - reference[len(reference) // 2] or abs(reference[-1]) or 1.0
        beyond = np.log1p(np.maximum(scores - reference[-1], 0) / spread)
        total += 1 / (RANK_OFFSET + 1 + _ranks_among(reference, scores)) + beyond / RANK_OFFSET
    return total


def above_average(losses: np.ndarray) -> np.ndarray:
    """The members that the criterion rates better than the mean; all of them where they tie."""
    better = losses < losses.mean() - 1e-12
    return better if better.any() else np.ones(len(losses), bool)
