"""Tests that compare methods over datasets (Demsar 2006; Marques et al. 2023, sections 5.4.5 and 5.4.6).

Higher scores are better, and rank 1 is the best.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

ALPHA = 0.05
FRIEDMAN_DATASETS = 5  # with fewer, the chi-squared approximation is too rough to report
EXACT_DATASETS = 50  # with more, Wilcoxon's p-value is SciPy's normal approximation
DIGITS = 12  # means that differ only by the order of their sums are ties

PostHoc = Literal["nemenyi", "holm"]


def wilcoxon_datasets(alpha: float) -> int:
    """With fewer, even a method that wins everywhere cannot reach the level."""
    return math.floor(math.log2(2 / alpha)) + 1


def _signed_rank_p(differences: np.ndarray) -> float:
    """Two-sided, with zeros set aside. SciPy counts all signs one by one where there are ties, and that is slow."""
    unequal = differences[differences != 0]
    if len(unequal) > EXACT_DATASETS:
        return float(stats.wilcoxon(unequal).pvalue)
    sizes = np.abs(unequal)
    ordered = np.sort(sizes)
    doubled_ranks = ordered.searchsorted(sizes, "left") + ordered.searchsorted(sizes, "right") + 1
    ways = np.r_[1.0, np.zeros(doubled_ranks.sum())]  # to reach each sum of ranks
    for rank in doubled_ranks:
        ways[rank:] += ways[:-rank].copy()
    smaller = min(doubled_ranks[unequal > 0].sum(), doubled_ranks[unequal < 0].sum())
    return min(1.0, float(2 * ways[: smaller + 1].sum() / ways.sum()))


@dataclass(frozen=True)
class PairTest:
    """The first method against the second.

    Attributes
    ----------
    wins, ties, losses : int
        Counts of datasets.
    mean_difference : float
        The first less the second.
    signed_rank_sum : float
        The test's direction, which can differ from the mean's.
    p_value : float or None
        None with too few datasets.
    significant : bool
        Whether it is below `alpha`.
    """

    wins: int
    ties: int
    losses: int
    mean_difference: float
    signed_rank_sum: float
    p_value: float | None
    alpha: float = ALPHA

    @property
    def significant(self) -> bool:
        return self.p_value is not None and self.p_value < self.alpha


def wilcoxon(first: pd.Series, second: pd.Series, alpha: float = ALPHA) -> PairTest:
    """The two-sided signed-rank test. Datasets on which the two tie are set aside.

    Parameters
    ----------
    first, second : Series
        Two methods' scores on the same datasets, in the same order.
    alpha : float
        The significance level.

    Returns
    -------
    PairTest
        Of `first` against `second`.
    """
    differences = np.round(np.asarray(first, float) - np.asarray(second, float), DIGITS)
    unequal = differences[differences != 0]
    p_value = _signed_rank_p(differences) if len(differences) >= wilcoxon_datasets(alpha) else None
    wins, signed_ranks = int((unequal > 0).sum()), np.sign(unequal) * stats.rankdata(np.abs(unequal))
    ties, mean = len(differences) - len(unequal), float(differences.mean())
    return PairTest(wins, ties, len(unequal) - wins, mean, float(signed_ranks.sum()), p_value, alpha)


def holm(p_values: ArrayLike) -> np.ndarray:
    """The p-values corrected for their number (Holm 1979)."""
    values = np.asarray(p_values, float)
    order = np.argsort(values, kind="stable")
    corrected = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return np.minimum(corrected, 1)[np.argsort(order)]


@cache
def critical_difference(methods: int, datasets: int, alpha: float = ALPHA) -> float:
    """The least gap between two mean ranks that Nemenyi's test calls significant."""
    quantile = stats.studentized_range.isf(alpha, methods, np.inf) / np.sqrt(2)
    return float(quantile * np.sqrt(methods * (methods + 1) / (6 * datasets)))


@dataclass(frozen=True)
class Ranking:
    """Methods in order, and which of them differ.

    Attributes
    ----------
    mean_ranks : Series
        Sorted, best first. Among equals the higher mean score comes first.
    p_value : float or None
        Friedman's. None with too few datasets, and with fewer than three methods, where `wilcoxon` is the test to use.
    pairwise : DataFrame or None
        The p-values of `post_hoc`.
    """

    mean_ranks: pd.Series
    datasets: int
    p_value: float | None = None
    pairwise: pd.DataFrame | None = None
    alpha: float = ALPHA
    post_hoc: PostHoc = "nemenyi"

    @property
    def significant(self) -> bool:
        return self.p_value is not None and self.p_value < self.alpha

    @property
    def critical_difference(self) -> float:
        return critical_difference(len(self.mean_ranks), self.datasets, self.alpha)

    @property
    def holm_datasets(self) -> int:
        """With fewer datasets, no pair can pass Holm's correction."""
        return wilcoxon_datasets(self.alpha / math.comb(len(self.mean_ranks), 2))

    @property
    def leaders(self) -> list[str]:
        """The methods of best mean rank."""
        return self.mean_ranks.index[self.mean_ranks == self.mean_ranks.iloc[0]].tolist()

    @property
    def differs(self) -> pd.DataFrame:
        """Which pairs differ significantly. None does unless Friedman's test finds a difference first."""
        if self.pairwise is None or not self.significant:
            return pd.DataFrame(False, self.mean_ranks.index, self.mean_ranks.index)
        return self.pairwise < self.alpha

    @property
    def cliques(self) -> list[list[str]]:
        """The longest runs of two or more methods among which no pair differs. There are none without a test."""
        if self.p_value is None:
            return []
        names, differs, cliques, end = self.mean_ranks.index.tolist(), self.differs.to_numpy(), [], 0
        for start in range(len(names)):
            reached = end = max(end, start + 1)
            while end < len(names) and not differs[end, start:end].any():
                end += 1
            if end > reached:
                cliques.append(names[start:end])
        return cliques


def _holm_table(scores: np.ndarray) -> np.ndarray:
    p_values = [_signed_rank_p(np.round(one - other, DIGITS)) for one, other in itertools.combinations(scores.T, 2)]
    table = np.ones((scores.shape[1],) * 2)
    table[np.triu_indices(len(table), 1)] = holm(p_values)
    return np.minimum(table, table.T)


def _nemenyi_table(mean_ranks: np.ndarray, datasets: int) -> np.ndarray:
    methods = len(mean_ranks)
    gaps, places = np.unique(np.abs(mean_ranks[:, None] - mean_ranks).round(DIGITS), return_inverse=True)
    return stats.studentized_range.sf(gaps / np.sqrt(methods * (methods + 1) / (12 * datasets)), methods, np.inf)[
        places
    ]


def rank_methods(scores: pd.DataFrame, alpha: float = ALPHA, post_hoc: PostHoc = "nemenyi") -> Ranking:
    """Mean ranks and Friedman's test, with a test for each pair.

    Parameters
    ----------
    scores : DataFrame
        A row for each dataset, a column for each method, and no gaps. Higher is better.
    alpha : float
        The significance level.
    post_hoc : "nemenyi" or "holm"
        The latter is Wilcoxon's test with Holm's correction (Benavoli, Corani and Mangili 2016).

    Returns
    -------
    Ranking
        Of the columns.

    Examples
    --------
    >>> import pandas as pd
    >>> ranking = rank_methods(pd.DataFrame({"a": [0.9] * 8, "b": [0.8] * 8, "c": [0.7] * 8}))
    >>> ranking.leaders, ranking.cliques
    (['a'], [['a', 'b'], ['b', 'c']])
    """
    if scores.empty or scores.isna().any(axis=None):
        raise ValueError("Ranking needs a score for every method on every dataset.")
    by_mean = scores.sort_index(axis=1).mean().round(DIGITS).sort_values(ascending=False, kind="stable").index
    ranks = scores[by_mean].round(DIGITS).rank(axis=1, ascending=False)
    mean_ranks = ranks.mean().sort_values(kind="stable")
    if len(ranks) < FRIEDMAN_DATASETS or len(mean_ranks) < 3:
        return Ranking(mean_ranks, len(ranks), alpha=alpha, post_hoc=post_hoc)
    ordered, names = ranks[mean_ranks.index].to_numpy(), mean_ranks.index
    # Where every dataset ties all methods, the correction for ties divides by zero.
    p_value = float(stats.friedmanchisquare(*ordered.T).pvalue) if np.ptp(ordered) else 1.0
    table = (
        _holm_table(scores[names].to_numpy())
        if post_hoc == "holm"
        else _nemenyi_table(mean_ranks.to_numpy(), len(ranks))
    )
    return Ranking(mean_ranks, len(ranks), p_value, pd.DataFrame(table, names, names), alpha, post_hoc)
