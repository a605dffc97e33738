import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from occ.stats import ALPHA, critical_difference, holm, rank_methods, wilcoxon


@st.composite
def score_tables(draw):
    """Coarse scores, so that ties are common, with a slope that sometimes separates the methods."""
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    datasets, methods = draw(st.integers(5, 30)), draw(st.integers(3, 8))
    scores = rng.integers(0, 5, (datasets, methods)) + draw(st.sampled_from([0, 0.5, 1, 3])) * np.arange(methods)
    return pd.DataFrame(scores, columns=list("abcdefgh"[:methods]), dtype=float)


def slow_ranks(values):
    return [sum(other > value for other in values) + (list(values).count(value) + 1) / 2 for value in values]


@given(score_tables())
def test_friedman_matches_the_ratio_of_sums_of_squares(scores):
    ranks = np.array([slow_ranks(row) for row in scores.to_numpy().tolist()])
    datasets, methods = ranks.shape
    between = datasets * ((ranks.mean(axis=0) - ranks.mean()) ** 2).sum()
    within = ((ranks - ranks.mean()) ** 2).sum() / (datasets * (methods - 1))
    ranking = rank_methods(scores)
    assert ranking.mean_ranks[scores.columns].tolist() == pytest.approx(ranks.mean(axis=0))
    assert ranking.p_value == pytest.approx(stats.chi2.sf(between / within, methods - 1))


@given(score_tables())
def test_nemenyi_matches_the_range_of_normal_variables(scores):
    ranking, methods = rank_methods(scores), scores.shape[1]
    lowest = np.linspace(-9, 9, 2001)
    for first, second in itertools.combinations(scores.columns[:4], 2):
        gap = abs(ranking.mean_ranks[first] - ranking.mean_ranks[second])
        reach = gap / math.sqrt(methods * (methods + 1) / (12 * len(scores)))
        others_within = (stats.norm.cdf(lowest + reach) - stats.norm.cdf(lowest)) ** (methods - 1)
        expected = 1 - methods * np.trapezoid(stats.norm.pdf(lowest) * others_within, lowest)
        assert ranking.pairwise.loc[first, second] == pytest.approx(expected, abs=1e-7)
        assert (expected < ALPHA) == (gap > ranking.critical_difference)


@pytest.mark.parametrize(("methods", "tabulated"), [(2, 1.960), (3, 2.343), (5, 2.728), (10, 3.164)])
def test_critical_difference_matches_the_tabulated_values(methods, tabulated):
    expected = tabulated * math.sqrt(methods * (methods + 1) / (6 * 14))
    assert critical_difference(methods, 14) == pytest.approx(expected, rel=1e-3)


@given(score_tables())
def test_cliques_are_the_largest_sets_without_a_significant_pair(scores):
    ranking = rank_methods(scores)
    apart = {pair for pair in itertools.product(scores, scores) if ranking.pairwise.loc[pair] < ALPHA}
    alike = [
        frozenset(group)
        for size in range(2, scores.shape[1] + 1)
        for group in itertools.combinations(scores, size)
        if ranking.p_value >= ALPHA or apart.isdisjoint(itertools.combinations(group, 2))
    ]
    largest = [group for group in alike if not any(group < other for other in alike)]
    assert sorted(map(sorted, ranking.cliques)) == sorted(map(sorted, largest))


@given(st.lists(st.integers(-6, 6), min_size=6, max_size=9))
def test_wilcoxon_matches_a_count_over_all_signs(differences):
    unequal = np.array([difference for difference in differences if difference])
    ranks = np.array(slow_ranks([-abs(difference) for difference in unequal]))
    observed = np.sign(unequal) @ ranks
    sums = [abs(np.dot(signs, ranks)) for signs in itertools.product((-1, 1), repeat=len(ranks))]
    test = wilcoxon(pd.Series(differences) / 10 + 0.3, pd.Series([0.3] * len(differences)))
    assert test.p_value == pytest.approx(np.mean(np.array(sums) >= abs(observed)))
    assert (test.wins, test.ties, test.signed_rank_sum) == ((unequal > 0).sum(), differences.count(0), observed)


def test_too_few_datasets_give_no_p_value():
    scores = pd.DataFrame({"a": np.arange(6) + 3.0, "b": np.arange(6) / 2, "c": -1.0})
    assert rank_methods(scores[:4]).p_value is None
    assert rank_methods(scores[:4]).cliques == []
    assert rank_methods(scores[:5]).significant
    assert wilcoxon(scores["a"][:5], scores["b"][:5]).p_value is None
    assert wilcoxon(scores["a"], scores["b"]).significant


def test_rounding_noise_is_a_tie():
    scores = pd.DataFrame({"a": [0.1 + 0.2] * 9, "b": 0.3, "c": 0.3})
    assert rank_methods(scores).leaders == ["a", "b", "c"]
    assert wilcoxon(scores["a"], scores["b"]).ties == 9


def test_a_gap_is_refused():
    with pytest.raises(ValueError, match="every method on every dataset"):
        rank_methods(pd.DataFrame({"a": [1.0, np.nan], "b": 0.5}))


def test_holm_multiplies_by_the_tests_left_and_keeps_the_order():
    assert holm([0.04, 0.005, 0.03, 0.6, 0.7]).tolist() == pytest.approx([0.12, 0.025, 0.12, 1.0, 1.0])


@pytest.mark.parametrize("datasets", [7, 22, 60])
def test_the_holm_table_is_scipys_wilcoxon_corrected_for_all_pairs(datasets):
    scores = pd.DataFrame(np.random.default_rng(datasets).normal(size=(datasets, 4)) + np.arange(4) / 2).rename(
        columns=str
    )
    pairs, table = list(itertools.combinations(scores, 2)), rank_methods(scores, post_hoc="holm").pairwise
    expected = holm([stats.wilcoxon(scores[first], scores[second]).pvalue for first, second in pairs])
    assert [table.loc[pair] for pair in pairs] == [table.loc[pair[::-1]] for pair in pairs] == pytest.approx(expected)


@given(score_tables())
def test_holms_bars_are_the_longest_runs_of_neighbours_without_a_significant_pair(scores):
    ranking = rank_methods(scores, 0.1, "holm")
    names = ranking.mean_ranks.index.tolist()
    runs = [names[start:end] for start, end in itertools.combinations(range(len(names) + 1), 2) if end - start > 1]
    alike = [run for run in runs if not ranking.differs.loc[run, run].any(axis=None)]
    assert ranking.cliques == [run for run in alike if not any(set(run) < set(other) for other in alike)]
