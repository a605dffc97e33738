import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, matthews_corrcoef, roc_auc_score

from occ.metrics import MEASURES, adjusted_precision, mcc, measured, recall_at_1pct, roc_auc


def tied_case(seed, count):
    rng = np.random.default_rng(seed)
    return rng.integers(4, size=count).astype(float), rng.permutation(np.arange(count) < rng.integers(1, count))


@given(seed=st.integers(0, 2**31))
def test_roc_auc_and_mcc_equal_scikit_learn(seed):
    scores, truth = tied_case(seed, 30)
    assert roc_auc(scores, truth) == pytest.approx(roc_auc_score(truth, scores))
    assert mcc(scores > 1, truth) == pytest.approx(matthews_corrcoef(truth, scores > 1))


@given(seed=st.integers(0, 2**31))
def test_adjusted_precision_is_the_mean_over_every_way_to_break_ties(seed):
    scores, truth = tied_case(seed, 5)
    orders = [sorted(order, key=lambda row: -scores[row]) for order in itertools.permutations(range(5))]
    precision = np.mean([truth[order[: truth.sum()]].mean() for order in orders])
    assert adjusted_precision(scores, truth) == pytest.approx((precision - truth.mean()) / (1 - truth.mean()))


def test_one_class_is_undefined_and_no_crash():
    scores, truth = np.arange(4.0), np.zeros(4, bool)
    assert np.isnan([roc_auc(scores, truth), adjusted_precision(scores, truth)]).all()
    assert mcc(scores > 1, truth) == 0


@given(seed=st.integers(0, 2**31))
def test_every_measure_comes_from_scores_and_mcc_needs_a_threshold_too(seed):
    scores, truth = tied_case(seed, 30)
    found = measured(scores, truth, 1.5)
    assert found["average_precision"] == pytest.approx(average_precision_score(truth, scores))
    assert found["mcc"] == mcc(scores > 1, truth) and list(found) == list(MEASURES)
    assert found.keys() - measured(scores, truth).keys() == {"mcc"}


def test_recall_counts_the_outliers_above_all_but_a_hundredth_of_the_normal_rows():
    scores = np.r_[np.arange(101.0), 50, 99, 99.5, 200]
    assert recall_at_1pct(scores, np.arange(105) > 100) == 0.5


@given(seed=st.integers(0, 2**31), count=st.integers(2, 300), has_both=st.booleans())
def test_a_stack_of_results_is_measured_exactly_as_each_alone(seed, count, has_both):
    rng, truth = np.random.default_rng(seed), tied_case(seed, count)[1] & has_both
    stack, thresholds = rng.normal(size=(6, count)).round(rng.integers(3)), rng.normal(size=6)
    stack[0] = 1
    alone = [measured(scores, truth, threshold) for scores, threshold in zip(stack, thresholds, strict=True)]
    for name, together in measured(stack, truth, thresholds).items():
        np.testing.assert_array_equal(together, [found[name] for found in alone])
