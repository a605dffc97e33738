"""Tests that compare methods over datasets (Demsar 2006; Marques et al. 2023, sections 5.4.5 and 5.4.6).

Higher scores are better, and rank 1 is the best.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats

ALPHA = 0.05
FRIEDMAN_DATASETS = 5  # with fewer, the chi-squared approximation is too rough to report
WILCOXON_DATASETS = 6  # with fewer, even a method that wins everywhere cannot reach ALPHA
DIGITS = 12  # means that differ only by the order of their sums are ties


@dataclass(frozen=True)
class PairTest:
    """The first method against the second. `p_value` is None with too few datasets."""

    wins: int
    ties: int
    losses: int
    mean_difference: float
    signed_rank_sum: float  # the test's direction, which can differ from the mean's
    p_value: float | None

    @property
    def significant(self) -> bool:
        return self.p_value is not None and self.p_value < ALPHA


def wilcoxon(first: pd.Series, second: pd.Series) -> PairTest:
    """The two-sided signed-rank test. Datasets on which the two tie are set aside."""
    differences = np.round(np.asarray(first, float) - np.asarray(second, float), DIGITS)
    unequal = differences[differences != 0]
    p_value = None
    if len(differences) >= WILCOXON_DATASETS:
        p_value = float(stats.wilcoxon(unequal).pvalue) if len(unequal) else 1.0
    wins, signed_ranks = int((unequal > 0).sum()), np.sign(unequal) * stats.rankdata(np.abs(unequal))
    ties = len(differences) - len(unequal)
    return PairTest(wins, ties, len(unequal) - wins, float(differences.mean()), float(signed_ranks.sum()), p_value)


@cache
def critical_difference(methods: int, datasets: int) -> float:
    """The least gap between two mean ranks that Nemenyi's test calls significant."""
    quantile = stats.studentized_range.isf(ALPHA, methods, np.inf) / np.sqrt(2)
    return float(quantile * np.sqrt(methods * (methods + 1) / (6 * datasets)))


@dataclass(frozen=True)
class Ranking:
    """`mean_ranks` is sorted, best first and then by name.

    `p_value` is Friedman's and `pairwise` holds Nemenyi's. Both are None with too few datasets, and with fewer
    than three methods, where `wilcoxon` is the test to use.
    """

    mean_ranks: pd.Series
    datasets: int
    p_value: float | None = None
    pairwise: pd.DataFrame | None = None

    @property
    def significant(self) -> bool:
        return self.p_value is not None and self.p_value < ALPHA

    @property
    def critical_difference(self) -> float:
        return critical_difference(len(self.mean_ranks), self.datasets)

    @property
    def leaders(self) -> list[str]:
        return self.mean_ranks.index[self.mean_ranks == self.mean_ranks.iloc[0]].tolist()

    @property
    def differs(self) -> pd.DataFrame:
        """Which pairs differ significantly. None does unless Friedman's test finds a difference first."""
        if self.pairwise is None or not self.significant:
            return pd.DataFrame(False, self.mean_ranks.index, self.mean_ranks.index)
        return self.pairwise < ALPHA

    @property
    def cliques(self) -> list[list[str]]:
        """The longest runs of two or more methods among which no pair differs. There are none without a test."""
        if self.p_value is None:
            return []
        names, cliques, reached = self.mean_ranks.index.tolist(), [], 0
        for start, row in enumerate(self.differs.to_numpy()):
            end = start + int((~row[start:]).sum())
            if end > max(reached, start + 1):
                cliques.append(names[start:end])
            reached = max(reached, end)
        return cliques


def rank_methods(scores: pd.DataFrame) -> Ranking:
    """`scores` has a row for each dataset, a column for each method, and no gaps."""
    if scores.empty or scores.isna().any(axis=None):
        raise ValueError("Ranking needs a score for every method on every dataset.")
    ranks = scores.sort_index(axis=1).round(DIGITS).rank(axis=1, ascending=False)
    mean_ranks = ranks.mean().sort_values(kind="stable")
    if len(ranks) < FRIEDMAN_DATASETS or len(mean_ranks) < 3:
        return Ranking(mean_ranks, len(ranks))

    from scikit_posthocs import posthoc_nemenyi_friedman  # it loads seaborn and pyplot, which are slow

    ordered, names = ranks[mean_ranks.index].to_numpy(), mean_ranks.index
    # Where every dataset ties all methods, the correction for ties divides by zero.
    p_value = float(stats.friedmanchisquare(*ordered.T).pvalue) if np.ptp(ordered) else 1.0
    pairwise = pd.DataFrame(posthoc_nemenyi_friedman(ordered).to_numpy(), names, names)
    return Ranking(mean_ranks, len(ranks), p_value, pairwise)
