"""The fast code against slow versions of the definitions, and against other libraries."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.ensemble import IsolationForest
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import OneClassSVM

from occ import make_detector
from occ.detectors.density.mixture import _seed_distances, component_distances, fit_mixture
from tests import slow

seeds = st.integers(0, 2**31)


def rows_and_queries(seed, on_grid):
    rng = np.random.default_rng(seed)
    columns = rng.integers(3, 8)
    drawn = rng.integers(0, 3, (40, columns)).astype(float) if on_grid else rng.normal(size=(30, columns))
    rows = rng.permutation(np.unique(drawn[6:], axis=0))
    return rows, np.r_[drawn[:6], drawn[:2] * 4, rows[:1]]


@pytest.mark.parametrize("name", ["knn", "knn_local", "lof", "sod", "glosh", "abod", "parzen", "loci"])
@given(seed=seeds, on_grid=st.booleans(), k=st.integers(2, 7), alpha=st.sampled_from([0.1, 0.25, 0.5, 0.75, 1.0]))
def test_equals_its_definition(name, seed, on_grid, k, alpha):
    X, queries = rows_and_queries(seed, on_grid)
    settings = {"abod": {}, "parzen": {"width": 1 + alpha}, "loci": {"alpha": alpha}}.get(name, {"k": k})
    model = make_detector(name, **settings).fit(X)
    training, expected = slow.scores(getattr(slow, name), X, queries, **settings)
    atol = 0 if name == "abod" else 1e-8
    assert_allclose(model.training_scores_, training, rtol=1e-5, atol=atol)
    assert_allclose(model.outlier_score(queries), expected, rtol=1e-5, atol=atol)


@pytest.mark.parametrize("columns", [2, 30])
def test_abod_beside_a_near_copy(columns):
    X = np.random.default_rng(0).normal(size=(40, columns))
    queries = X[:5] + 1e-4
    expected = [slow.abod(X, z, None) for z in queries]
    assert_allclose(make_detector("abod").fit(X).outlier_score(queries), expected, rtol=1e-3)


@pytest.mark.parametrize("alpha", [0.1, 0.5, 1.0])
def test_approximate_loci_follows_the_exact_form(alpha):
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(size=(250, 4)), rng.normal(5, 0.5, (150, 4))]
    queries = rng.normal(1, 2, (200, 4))
    exact, quick = (make_detector("loci", alpha=alpha, exact_rows=rows).fit(X) for rows in (400, 0))
    assert stats.spearmanr(exact.outlier_score(queries), quick.outlier_score(queries)).statistic > 0.98
    assert (exact.predict(queries) == quick.predict(queries)).mean() > 0.95


def test_lof_equals_scikit_learn():
    X, queries = np.split(np.random.default_rng(0).normal(size=(900, 6)), [800])
    theirs, ours = LocalOutlierFactor(15, novelty=True).fit(X), make_detector("lof", k=15).fit(X)
    assert_allclose(ours.score_samples(queries), theirs.score_samples(queries), rtol=1e-7)
    assert_allclose(ours.training_scores_, -theirs.negative_outlier_factor_, rtol=1e-7)


@pytest.mark.parametrize("count", [300, 2600])  # the whole kernel, and working sets
def test_svdd_equals_the_one_class_svm(count):
    X, queries = np.split(np.random.default_rng(0).normal(size=(count + 50, 5)), [count])
    theirs = OneClassSVM(gamma=1 / 4, nu=0.1, tol=1e-6).fit(X)
    ours = make_detector("svdd", width=2.0, rejection=0.1).fit(X)
    assert_allclose(np.exp(ours.score_samples(queries)), theirs.score_samples(queries) / (0.1 * count), rtol=1e-3)
    assert ours.boundary_ == pytest.approx(theirs.offset_[0] / (0.1 * count), rel=1e-4)


@pytest.mark.parametrize("columns", [3, 80])  # full covariances, and those held in the members' span
def test_mixture_equals_scikit_learn(columns):
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(-9, 1, (40, columns)), rng.normal(9, 2, (25, columns))]
    queries = rng.normal(0, 6, (20, columns))
    theirs = GaussianMixture(2, reg_covar=0.01, random_state=0).fit(X)
    whitened = [(queries - mean) @ root for mean, root in zip(theirs.means_, theirs.precisions_cholesky_, strict=True)]
    expected = np.min([np.vecdot(rows, rows) for rows in whitened], axis=0)
    assert_allclose(make_detector("gmm", components=2).fit(X).outlier_score(queries), expected, rtol=1e-6)
    mixture = fit_mixture(X, 2, 0.01, 100, 0)
    log_densities = mixture.log_heights[:, None] - component_distances(queries, mixture) / 2
    assert_allclose(np.logaddexp.reduce(log_densities), theirs.score_samples(queries), rtol=1e-6)


@pytest.mark.parametrize("columns", [3, 80])
def test_mixture_training_scores_equal_refitting_without_the_row(columns):
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(-9, 1, (40, columns)), rng.normal(9, 2, (40, columns))]
    model = make_detector("gmm", components=2)
    expected = [model.fit(np.delete(X, row, axis=0)).outlier_score(X[row, None])[0] for row in range(80)]
    assert_allclose(model.fit(X).training_scores_, expected, rtol=0.03)  # the ridge grows by 40 / 39


def test_overlapping_mixture_ends_at_a_fixed_point_of_em():
    rng = np.random.default_rng(1)
    X = np.r_[rng.normal(-1, 1, (300, 2)), rng.normal(1.5, 0.6, (200, 2))]
    means = fit_mixture(X, 2, 0.01, 1000, 0).means
    assert_allclose(means, GaussianMixture(2, reg_covar=0.01, tol=1e-7, means_init=means).fit(X).means_, atol=0.01)


@pytest.mark.parametrize("shape", [(50, 1), (301, 5), (400, 33), (90, 70), (200, 70)])
@pytest.mark.parametrize("steps", [1, 2, 8, 1000])
def test_mixture_takes_the_steps_of_plain_em(shape, steps):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape) * rng.uniform(0.1, 1, shape[1]) + rng.integers(2, size=(shape[0], 1))
    seeded = -_seed_distances(X.T.copy(), 0.5, np.random.default_rng(0).random(3)) / 2
    log_densities = slow.em(X, seeded, 0.5, steps)
    mixture = fit_mixture(X, 3, 0.5, steps, 0)
    assert_allclose(mixture.log_heights[:, None] - component_distances(X, mixture) / 2, log_densities, rtol=2e-3)


def test_forest_follows_scikit_learn():
    X, queries = np.split(np.random.default_rng(0).normal(size=(700, 4)) * [1, 5, 0.1, 2], [500])
    theirs = IsolationForest(n_estimators=300, random_state=0).fit(X).score_samples(queries)
    lengths = make_detector("iforest", trees=1000).fit(X).score_samples(queries)
    assert_allclose(-(2 ** (-lengths / (2 * (np.log(255) + np.euler_gamma) - 2 * 255 / 256))), theirs, atol=0.03)


def test_forest_never_draws_a_constant_column():
    X = np.c_[np.random.default_rng(0).normal(size=50), np.ones((50, 5))]
    for rows in (X, sparse.csr_array(X)):
        assert not make_detector("iforest").fit(rows).forest_.columns.any()
