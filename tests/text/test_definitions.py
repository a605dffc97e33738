"""Each method against a slow, obvious version, or against PyOD or scikit-learn where the definition is theirs."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from occ import OccError, make_detector
from occ.detectors.trees.kurtosis_iforest import most_kurtotic
from occ.geometry.columns import Standardiser
from tests.text.corpus import documents

TRAIN, TEST = documents(80)[:60], documents(80)[60:]
DENSE, DENSE_TEST = TRAIN.toarray(), TEST.toarray()
both_forms = pytest.mark.parametrize("rows", [TRAIN, DENSE], ids=["sparse", "dense"])


@st.composite
def tables(draw):
    """Signed values, with any share of zeros, so that columns may be empty or constant."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    shape = draw(st.integers(8, 30)), draw(st.integers(1, 40))
    rows = rng.normal(1, 2, shape) * (rng.random(shape) < draw(st.floats(0.05, 1)))
    return np.c_[rows, np.full(len(rows), draw(st.sampled_from([0.0, 0.1])))]


@both_forms
def test_knn_and_lof_equal_scikit_learn(rows):
    distances = NearestNeighbors(n_neighbors=5).fit(DENSE).kneighbors()[0]
    assert_allclose(make_detector("knn").fit(rows).training_scores_, distances[:, -1], rtol=1e-7)
    peer, model = LocalOutlierFactor(20, novelty=True).fit(DENSE), make_detector("lof").fit(rows)
    assert_allclose(model.training_scores_, -peer.negative_outlier_factor_, rtol=1e-7)
    assert_allclose(model.score_samples(TEST), peer.score_samples(DENSE_TEST), rtol=1e-7)


@both_forms
def test_fast_abod_equals_pyod_but_for_the_degrees_of_freedom(rows):
    from pyod.models.abod import ABOD

    peer, model = ABOD(n_neighbors=10).fit(DENSE), make_detector("fast_abod").fit(rows)
    assert_allclose(model.training_scores_ * 44 / 45, peer.decision_scores_, rtol=1e-6)
    assert_allclose(model.outlier_score(TEST) * 44 / 45, peer.decision_function(DENSE_TEST), rtol=1e-6)


@both_forms
def test_fast_abod_over_all_rows_is_abod_and_skips_a_copy_of_the_query(rows):
    model = make_detector("fast_abod", k=59).fit(rows)
    assert_allclose(model.training_scores_, make_detector("abod").fit(rows).training_scores_, rtol=1e-5)
    assert_allclose(model.outlier_score(rows), model.training_scores_, rtol=1e-7)


@given(st.integers(0, 1000), st.integers(3, 8))
def test_fast_abod_equals_equation_1(seed, k):
    *train, query = np.random.default_rng(seed).normal(size=(13, 4))
    near = sorted((row - query for row in train), key=np.linalg.norm)[:k]
    expected = -np.var([a @ b / (a @ a) / (b @ b) for a, b in combinations(near, 2)], ddof=1)
    model = make_detector("fast_abod", k=k).fit(sparse.csr_array(np.array(train)))
    assert_allclose(model.outlier_score([query]), [expected], rtol=1e-5)


def slow_hbos(train, queries, bins, leave_out):
    scores = np.zeros(len(queries))
    for column, values in zip(train.T, queries.T, strict=True):
        span = (column.min(), column.max())
        counts = np.histogram(column, bins, span)[0] + 1 - leave_out
        for row, value in enumerate(values):
            inside = span[0] <= value <= span[1]
            scores[row] += np.log(counts.max() / (counts @ np.histogram([value], bins, span)[0] if inside else 1))
    return scores


@given(tables(), st.integers(2, 12), st.sampled_from([np.array, sparse.csr_array]))
def test_hbos_equals_numpy_histograms(table, bins, form):
    train, queries = table[3:, -6:], table[:3, -6:]
    model = make_detector("hbos", bins=bins).fit(form(train))
    assert_allclose(model.outlier_score(form(queries)), slow_hbos(train, queries, bins, False), atol=1e-9)
    assert_allclose(model.training_scores_, slow_hbos(train, train, bins, True), atol=1e-9)


@both_forms
@pytest.mark.parametrize(("width", "nu"), [(None, 0.5), (1.5, 0.5), (3.0, 0.2)])
def test_ocsvm_equals_scikit_learn(rows, width, nu):
    peer = OneClassSVM(gamma=width**-2 if width else "auto", nu=nu, tol=1e-9).fit(DENSE)
    expected = -np.log(peer.score_samples(DENSE_TEST) / (nu * len(DENSE)))
    scores = make_detector("ocsvm", width=width, nu=nu).fit(rows).outlier_score(TEST)
    assert_allclose(scores, expected, atol=0.01 * expected.std())


def slow_pca(train, queries, components):
    scaler = StandardScaler().fit(train)
    variances, axes = np.linalg.eigh(np.cov(scaler.transform(train), rowvar=False))
    floor = variances[variances > 1e-9][-components:][0]
    return ((scaler.transform(queries) @ axes) ** 2 / np.maximum(variances, floor)).sum(axis=1)


@given(tables(), st.integers(1, 45), st.sampled_from([np.array, sparse.csr_array]))
def test_pca_equals_equation_5_with_raised_variances(table, components, form):
    train = np.c_[table, np.arange(len(table))][2:]
    queries = np.c_[table, np.arange(len(table))][:4]
    model = make_detector("pca", components=components).fit(form(train))
    assert_allclose(model.outlier_score(form(queries)), slow_pca(train, queries, components), rtol=1e-5)


@pytest.mark.parametrize("shape", [(60, 300), (200, 50)])
def test_pca_by_iteration_equals_the_whole_decomposition(shape, monkeypatch):
    monkeypatch.setattr("occ.detectors.density.pca.WHOLE_MATRIX_SIDE", 0)
    rows = documents(*shape)
    scores = make_detector("pca", components=5).fit(rows).training_scores_
    assert_allclose(scores, slow_pca(rows.toarray(), rows.toarray(), 5), rtol=1e-6)


def test_pca_with_every_component_is_the_mahalanobis_distance():
    rng = np.random.default_rng(0)
    train, queries = np.split(rng.normal(size=(110, 5)) @ rng.normal(size=(5, 5)) + 1e6, [100])
    expected = cdist(queries, train.mean(axis=0)[None], "mahalanobis", VI=np.linalg.inv(np.cov(train.T)))[:, 0] ** 2
    assert_allclose(make_detector("pca").fit(train).outlier_score(queries), expected, rtol=1e-6)


def test_pca_with_every_component_cannot_tell_training_documents_apart():
    assert_allclose(make_detector("pca", components=60).fit(TRAIN).training_scores_, 59**2 / 60)


@both_forms
@pytest.mark.parametrize("member", ["knn", "lof"])
def test_bagging_is_the_mean_of_scikit_learn_over_subspaces(rows, member):
    model, own, new = make_detector(f"bagged_{member}", members=4).fit(rows), [], []
    for columns in model.subspaces_:
        assert 150 <= len(set(columns)) == len(columns) <= 300
        if member == "lof":
            peer = LocalOutlierFactor(20, novelty=True).fit(DENSE[:, columns])
            own.append(-peer.negative_outlier_factor_)
            new.append(-peer.score_samples(DENSE_TEST[:, columns]))
        else:
            peer = NearestNeighbors(n_neighbors=5).fit(DENSE[:, columns])
            own.append(peer.kneighbors()[0][:, -1])
            new.append(peer.kneighbors(DENSE_TEST[:, columns])[0][:, -1])
    assert len({len(columns) for columns in model.subspaces_}) == 4
    assert_allclose(model.training_scores_, np.mean(own, axis=0), rtol=1e-7)
    assert_allclose(model.outlier_score(TEST), np.mean(new, axis=0), rtol=1e-7)


def test_bagged_lof_avoids_subspaces_where_nothing_varies():
    model = make_detector("bagged_lof", members=20).fit(np.c_[np.arange(30.0) ** 2, np.zeros((30, 3))])
    assert all(0 in columns for columns in model.subspaces_)


@given(tables(), st.sampled_from([np.array, sparse.csr_array]))
def test_columns_are_standardised_as_in_scikit_learn(table, form):
    centred, expected = Standardiser.of(form(table))(form(table)), StandardScaler().fit_transform(table)
    assert_allclose(centred.times(np.eye(table.shape[1])), expected, atol=1e-9)
    assert_allclose(centred.transposed_times(np.eye(len(table))), expected.T, atol=1e-9)
    assert_allclose(centred.squared_lengths(), (expected**2).sum(axis=1), atol=1e-9)


@both_forms
def test_the_columns_kept_are_those_of_highest_kurtosis(rows):
    varies = np.ptp(DENSE, axis=0) > 0
    kurtosis = np.zeros(DENSE.shape[1])
    kurtosis[varies] = stats.kurtosis(DENSE[:, varies], fisher=False)
    chosen = most_kurtotic(rows, Standardiser.of(rows), 120)
    assert_allclose(np.sort(kurtosis[chosen]), np.sort(kurtosis)[-120:])


@pytest.mark.parametrize(("name", "setting"), [("ocsvm", "nu"), ("kurtosis_iforest", "share")])
def test_a_share_above_1_is_refused(name, setting):
    with pytest.raises(OccError, match=f"{setting} must be above 0 and at most 1"):
        make_detector(name, **{setting: 1.5}).fit(TRAIN)
