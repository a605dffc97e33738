import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from occ.calibration.tails import UpperTails, counts_below
from occ.ensemble.auto import Auto
from occ.geometry import Geometry, Queries
from occ.geometry.local_models import hull_distance, local_scores, process_surprise
from occ.geometry.manhattan import ManhattanGeometry
from occ.metrics import roc_auc


def documents(rng, topics, count):
    counts = np.array(
        [np.bincount(40 * rng.choice(topics) + rng.integers(60, size=25), minlength=300) for _ in range(count)]
    )
    return counts / np.linalg.norm(counts, axis=1, keepdims=True)


@given(seed=st.integers(0, 2**31), kind=st.sampled_from(["euclid", "manhattan", "sparse"]), k=st.integers(1, 20))
def test_local_models_equal_their_formulas(seed, kind, k):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(310, 7)) * (rng.random((310, 7)) < 0.9) + np.eye(7)[0]
    X, queries = np.split(rows / 2, [300])
    metric = "cityblock" if kind == "manhattan" else "sqeuclidean"
    expected = []
    for apart in cdist(queries, X, metric) / 2:
        near = np.argsort(apart)[:k]
        among, kernel = cdist(X[near], X[near], metric) / 2, np.exp(-apart[near])
        gram = (apart[near, None] + apart[near] - among) / 2 + np.diag(0.1 * apart[near] + 1e-6)
        blend = np.linalg.solve(gram, np.ones(k))
        blend /= blend.sum()
        explained = kernel @ np.linalg.solve(np.exp(-among) + 0.01 * np.eye(k), kernel)
        expected.append([-np.log(explained), np.sqrt(blend @ gram @ blend)])
    geometry = {"euclid": Geometry(X), "manhattan": ManhattanGeometry(X), "sparse": Geometry(sparse.csr_array(X))}[kind]
    found = [
        local_scores(Queries(geometry, queries), k, 2.0, *model)
        for model in ((process_surprise, 0.01), (hull_distance, 0.1))
    ]
    assert_allclose(np.transpose(found), expected, rtol=1e-5)


def test_units_and_offsets_change_nothing():
    X, queries = np.split(np.random.default_rng(0).normal(size=(260, 4)), [200])
    factors = np.array([1e-6, 1, 1e3, 1e9])
    expected = Auto().fit(X).outlier_score(queries)
    assert_allclose(Auto().fit((X + 50) * factors).outlier_score((queries + 50) * factors), expected, atol=1e-3)


def test_it_sees_a_broken_relation_and_the_gap_between_clusters():
    rng = np.random.default_rng(0)
    X = np.c_[
        rng.normal(size=(600, 1)) + 0.05 * rng.normal(size=(600, 2)), rng.normal(size=600) + 20 * (np.arange(600) % 2)
    ]
    assert Auto(rejection=0.01).fit(X).predict(np.array([[1, 1, 0], [1, -1, 0], [0, 0, 10.0]])).tolist() == [1, -1, -1]


def test_a_few_wild_rows_do_not_blind_it():
    X = np.random.default_rng(0).normal(size=(500, 5))
    X[:5, 0] = 1e6 * np.arange(1, 6)
    assert Auto().fit(X).predict(np.array([[8.0, 0, 0, 0, 0]])) == -1


def test_documents_of_another_topic_and_empty_ones_are_unusual():
    rng = np.random.default_rng(0)
    model = Auto().fit(sparse.csr_array(np.r_[documents(rng, [0, 1], 150), np.zeros((1, 300))]))
    scores = model.outlier_score(np.r_[documents(rng, [0, 1], 30), documents(rng, [2], 30), np.zeros((1, 300))])
    assert roc_auc(scores, np.arange(61) >= 30) > 0.95
    assert scores[-1] > model.threshold_


@given(seed=st.integers(0, 2**31))
def test_tail_surprise_is_the_share_as_high_and_keeps_rising(seed):
    sample = np.sort(np.random.default_rng(seed).poisson(4, 60).astype(float))
    slow = [-np.log((sample >= value).sum() / 61) for value in sample]
    assert_allclose(UpperTails(sample[None], 0.05, 0.25)(sample[None])[0], slow)
    assert (np.diff(UpperTails(sample[None], 0.05, 0.25)(sample[-1] + np.array([[0, 0.1, 9, 1e9]]))) > 0).all()


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=40), st.lists(st.floats(-6, 6), min_size=1, max_size=9))
def test_counts_and_tails_equal_numpys(sample, values):
    sample, values = np.sort(sample) * 1.0, np.array([*values, *sample])
    assert counts_below(sample[None], values[None])[0].tolist() == sample.searchsorted(values).tolist()
    knots, inside = np.unique(sample), values[values <= sample[-1]]
    heights = [np.log((len(sample) + 1) / (sample >= knot).sum()) for knot in knots]
    assert_allclose(UpperTails(sample[None], 0.05)(inside[None])[0], np.interp(inside, knots, heights), atol=1e-12)
