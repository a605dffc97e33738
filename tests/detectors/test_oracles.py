import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from occ import make_detector
from occ.ensemble.fusion import batch_shares
from occ.geometry import Geometry
from occ.geometry.simplex import enclosing_ball
from occ.metrics import adjusted_precision, mcc, roc_auc
from occ.selection.shifting import shifted_points
from tests import oracle, slow

NAMES = {"knn_global": "knn"}
SETTINGS = {"min_pts": "k", "h": "width", "sigma": "width"}
# The authors' code breaks tied distances by row order in these; tests against the definitions cover them.
ORDER_DEPENDENT = {("ties", "knn_local"), ("ties", "sod"), ("ties", "loci")}
PLAIN = [
    (case, method)
    for case in oracle.CASES
    for method in ("knn_global", "knn_local", "lof", "loci", "sod", "abod", "glosh")
    if (case, method) not in ORDER_DEPENDENT
]


def fitted(case, method, params, **more):
    settings = {SETTINGS.get(name, name): value for name, value in params.items()}
    return make_detector(NAMES.get(method, method), **settings, **more).fit(oracle.load(case)["train"])


@pytest.mark.parametrize(("case", "method"), PLAIN)
def test_scores(case, method):
    X, queries = oracle.load(case)["train"], oracle.load(case)["query"]
    for result in oracle.results(case, method):
        model = fitted(case, method, result["params"])
        expected, scores = result["query"].copy(), model.outlier_score(queries)
        atol = 0 if method == "abod" else 1e-8
        if method == "sod":  # the authors give infinity to a query that shares too few neighbours
            for row in np.flatnonzero(np.isinf(expected)):
                expected[row] = slow.sod(X, queries[row], None, model.k)
        if method == "glosh":  # among equally good links they take the first row, and we the nearest
            for row in np.flatnonzero(~np.isclose(scores, expected, rtol=1e-6, atol=atol)):
                apart, cores = slow.distances(X, queries[row]), model.hierarchy_.cores
                links = np.maximum(np.maximum(apart, cores), np.sort(apart)[model.k - 2])
                assert np.isclose(links, links.min(), rtol=1e-8).sum() > 1
                expected[row] = slow.glosh(X, queries[row], None, model.k)
        assert_allclose(model.training_scores_, result["train"], rtol=1e-6, atol=atol)
        assert_allclose(scores, expected, rtol=1e-6, atol=atol)


@pytest.mark.parametrize("case", ["blobs", "wide", "ties"])
@pytest.mark.parametrize("method", ["lof", "abod", "glosh", "knn_global"])
def test_thresholds(case, method):
    for result in oracle.results(case, method):
        for rejection, expected in result["thresholds"].items():
            model = fitted(case, method, result["params"], rejection=float(rejection))
            # The authors take kNN's midpoint between squared scores.
            assert model.training_threshold_ == pytest.approx(expected, rel=2e-3 if method == "knn_global" else 1e-6)


def test_loci_training_scores_with_ties():
    for result in oracle.results("ties", "loci"):
        assert_allclose(fitted("ties", "loci", result["params"]).training_scores_, result["train"], rtol=1e-6)


@pytest.mark.parametrize("case", oracle.CASES)
def test_parzen(case):
    X, queries = oracle.load(case)["train"], oracle.load(case)["query"]
    for result in oracle.results(case, "parzen"):
        model = fitted(case, "parzen", result["params"])
        assert_allclose(model.outlier_score(queries), result["query"], rtol=1e-7)
        assert_allclose(model.outlier_score(X), result["train"], rtol=1e-7)  # theirs include the row's own kernel


@pytest.mark.parametrize("case", oracle.CASES)
def test_svdd(case):
    for result in oracle.results(case, "svdd"):
        model = fitted(case, "svdd", result["params"])
        for side in ("train", "query"):
            rows, expected = oracle.load(case)[side], np.array(result["unrounded_C"][side])
            assert_allclose(2 * (model.boundary_ - np.exp(-model.outlier_score(rows))), expected, atol=5e-5)
            clear = np.abs(expected) > 5e-5
            assert (model.outlier_score(rows) > model.training_threshold_).tolist() == (clear & (expected > 0)).tolist()


@pytest.mark.parametrize("case", oracle.CASES)
def test_lp(case):
    X = oracle.load(case)["train"]
    for result in oracle.results(case, "lp"):
        s, rejection = result["params"]["s"], result["params"]["rejection"]
        model = make_detector("lp", width=np.sqrt(s), rejection=rejection).fit(X)
        mean = np.tanh(cdist(X, X, "sqeuclidean") / (2 * s)).mean()
        assert (1 - model.boundary_) / mean == pytest.approx(result["threshold"], rel=1e-6)
        for side in ("train", "query"):
            assert_allclose(-np.expm1(-model.outlier_score(oracle.load(case)[side])) / mean, result[side], rtol=1e-6)


@pytest.mark.parametrize("case", oracle.CASES)
def test_sds(case):
    data = oracle.load(case)
    inliers, outliers = shifted_points(Geometry(data["train"]))
    if case != "ties":  # on a grid, the authors' sign tests are decided by rounding
        assert_allclose(inliers, data["sds"]["pseudo_inliers"], rtol=1e-6, atol=1e-6)
        assert_allclose(outliers, data["sds"]["pseudo_outliers"], rtol=1e-6, atol=1e-6)
    else:
        theirs = np.array(data["sds"]["pseudo_outliers"])
        assert len(outliers) >= len(theirs)
        assert cdist(theirs, outliers).min(axis=1).max() < 0.02


@pytest.mark.parametrize("case", oracle.CASES)
def test_enclosing_ball(case):
    data = oracle.load(case)
    centre, radius = enclosing_ball(Geometry(data["train"]))
    assert radius == pytest.approx(data["ball"]["radius"], rel=1e-6)
    assert_allclose(centre, data["ball"]["centre"], atol=1e-4 * radius)


@pytest.mark.parametrize("case", oracle.CASES)
def test_measures_and_fusion(case):
    data = oracle.load(case)
    truth, members = data["query_is_outlier"], []
    for expected in data["measures"]:
        result = next(r for r in oracle.results(case, expected["method"]) if r["params"] == expected["params"])
        scores = result["query"]
        members.append(scores)
        assert roc_auc(scores, truth) == pytest.approx(expected["roc_auc"])
        assert mcc(scores > result["thresholds"]["0.1"], truth) == pytest.approx(expected["mcc"])
        cut = np.sort(scores)[::-1][truth.sum() - 1 : truth.sum() + 1]
        if cut[0] != cut[1]:  # the authors break a tie at the cut by row order
            assert adjusted_precision(scores, truth) == pytest.approx(expected["adjusted_precision_at_n"])
    assert_allclose(batch_shares(np.array(members)).sum(axis=0), data["rrf"]["query"])
