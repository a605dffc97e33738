"""What every registered detector must do."""

import importlib.util

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.utils.estimator_checks import check_estimator

from occ import OccError, OneClassSearch, RankEnsemble, make_detector
from occ.detectors import REGISTRY
from occ.detectors.base import REJECTIONS, fit_together, rejection_thresholds, score_together
from occ.geometry import Geometry, Queries

G = np.random.default_rng(0).normal(size=(200, 3))
NETWORKS = [name for name in REGISTRY if hasattr(make_detector(name), "device")]
every_detector = pytest.mark.parametrize("name", [*REGISTRY, "auto"])
HELD_OUT_CHECKS = {"check_outliers_fit_predict": "fit_predict judges each row as if it were new, and predict does not"}


def quick(name, **settings):
    if name in NETWORKS:
        if name in ("deep_autoencoder", "kurtosis_iforest") and not importlib.util.find_spec("torch"):
            pytest.skip("needs torch")
        settings = {"epochs": 8} | settings
    return make_detector(name, **settings)


@every_detector
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks(name):
    # The checks want some training rows flagged when they come back as queries, and so match themselves.
    interpolates = {"check_outliers_train": "a training row matches itself"} if name.startswith("local_") else {}
    check_estimator(quick(name, rejection=0.3), expected_failed_checks=HELD_OUT_CHECKS | interpolates)


@every_detector
def test_a_row_scores_the_same_alone_and_in_any_batch(name):
    rng = np.random.default_rng(1)
    model = quick(name).fit(G)
    rows = np.r_[rng.normal(size=(6, 3)), G[:2], [[9, 9, 9]]]
    batch = np.r_[rows, 9 + 0.1 * rng.normal(size=(500, 3))]
    alone = np.concatenate([model.outlier_score(row[None]) for row in rows])
    assert_allclose(model.outlier_score(batch)[:9], alone, rtol=1e-7, atol=1e-12)
    assert model.predict(batch)[:9].tolist() == [model.predict(row[None])[0] for row in rows]


@every_detector
def test_sparse_rows_score_as_dense_ones(name):
    rng = np.random.default_rng(2)
    X, queries = np.split(rng.random((90, 30)) * (rng.random((90, 30)) < np.linspace(0.05, 0.6, 30)), [70])
    expected = quick(name).fit(X).outlier_score(queries)
    from_sparse = quick(name).fit(sparse.csr_array(X))
    assert_allclose(
        from_sparse.outlier_score(sparse.coo_matrix(queries)), from_sparse.outlier_score(queries), rtol=1e-6
    )
    assert_allclose(from_sparse.outlier_score(queries), expected, rtol=1e-2 if name in NETWORKS else 1e-4, atol=1e-9)


@every_detector
def test_repeated_rows_give_finite_scores_and_a_sensible_order(name):
    model = quick(name, **({"epochs": 150} if name == "deep_svdd" else {})).fit(np.r_[G, np.tile(G[:1], (30, 1))])
    on_copy, beside, far = model.outlier_score(np.r_[G[:1], G[:1] + 0.01, [[30, -30, 30]]])
    assert np.isfinite([*model.training_scores_, model.threshold_, on_copy, beside, far]).all()
    assert len(model.training_scores_) == 230
    if name != "sod":  # SOD gives 0 wherever the reference rows vary alike in all columns
        assert max(on_copy, beside) < far


@every_detector
@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_too_few_rows_are_refused_with_the_minimum_or_give_finite_scores(name, count):
    model = quick(name)
    if count < model.min_rows:
        with pytest.raises(OccError, match=f"at least {model.min_rows}"):
            model.fit(G[:count])
    else:
        assert np.isfinite([*model.fit(G[:count]).outlier_score(G), model.threshold_]).all()


@every_detector
def test_identical_rows_are_refused_or_give_finite_scores(name):
    model = quick(name)
    if model.collapses_copies:
        with pytest.raises(OccError, match="distinct rows"):
            model.fit(np.ones((20, 3)))
    else:
        assert np.isfinite([*model.fit(np.ones((20, 3))).outlier_score(G), model.threshold_]).all()


@pytest.mark.parametrize("name", ["knn", "knn_local", "lof", "abod", "parzen", "svdd", "lp", "gmm", "glosh", "auto"])
def test_few_distinct_rows_still_flag_a_clear_outlier(name):
    model = make_detector(name).fit(np.tile(G[:6], (40, 1)))
    assert model.predict(np.full((1, 3), 50.0)) == -1


@pytest.mark.parametrize("name", ["knn", "knn_local", "lof", "parzen", "svdd", "lp", "gmm", "glosh", "abod", "auto"])
def test_scores_keep_rising_far_away(name):
    model, rows = make_detector(name).fit(G), np.outer([5, 5e2, 5e6], [1, 0, 0])
    assert (model.predict(rows) == -1).all()
    assert (np.diff(model.outlier_score(rows)) > 0).all()


@pytest.mark.parametrize("name", ["knn", "knn_local", "lof", "abod", "parzen", "glosh", "sod", "loci", "gmm", "auto"])
def test_a_row_does_not_vouch_for_itself(name):
    rates = []
    for seed in range(8):
        X, fresh = np.split(np.random.default_rng(seed).normal(size=(700, 20)), [200])
        rates.append((make_detector(name, rejection=0.01).fit(X).predict(fresh) == -1).mean())
    assert 0.003 < np.mean(rates) < 0.03


def normal_rows(kind, seed):
    rng = np.random.default_rng(seed)
    if kind == "gaussian":
        return np.split(rng.normal(size=(700, 30)), [200])
    rows, labels = load_breast_cancer(return_X_y=True)
    return np.split(rng.permutation(rows[labels == 1]), [200])


SEARCHES = {name: OneClassSearch(name) for name in ("svdd", "parzen", "gmm", "iforest")} | {"ensemble": RankEnsemble()}


@pytest.mark.parametrize("kind", ["gaussian", "real"])
@pytest.mark.parametrize("name", [*REGISTRY, "auto", *(f"tuned {name}" for name in SEARCHES)])
def test_predict_keeps_its_rate_on_new_rows(name, kind):
    model = SEARCHES[name.split()[1]] if " " in name else quick(name)
    rates = [(model.fit(X).predict(fresh) == -1).mean() for X, fresh in (normal_rows(kind, seed) for seed in range(5))]
    assert np.mean(rates) <= 0.08


@pytest.mark.parametrize("name", ["parzen", "svdd", "knn", "iforest", "auto"])
def test_fit_predict_keeps_the_rate(name):
    assert 0.09 <= (make_detector(name, rejection=0.1).fit_predict(G) == -1).mean() <= 0.1


@every_detector
def test_both_ends_of_each_range_score_differently(name):
    X, queries = np.split(np.random.default_rng(3).normal(size=(160, 12)) * np.linspace(1, 3, 12), [130])
    for setting, values in quick(name).grid(Geometry(X)).items():
        first, last = (
            quick(name, **{setting: value}).fit(X).outlier_score(queries) for value in (values[0], values[-1])
        )
        assert not np.allclose(first, last), setting
    strict, lax = (quick(name, rejection=rejection).fit(X) for rejection in (0.3, 0.0))
    assert strict.threshold_ != lax.threshold_


@every_detector
def test_a_grid_together_equals_its_single_fits(name):
    X, queries = np.split(np.random.default_rng(4).normal(size=(110, 6)), [80])
    prototype, geometry = quick(name), Geometry(X, shared=True)
    points = [{setting: value} for setting, values in prototype.grid(geometry).items() for value in values[::6]] or [{}]
    settings = [point | {"rejection": rejection} for point in points for rejection in REJECTIONS[::3]]
    models = [prototype.with_settings(setting) for setting in settings]
    fit_together(models, geometry)
    together = score_together(models, Queries(geometry, queries))
    for setting, model, scores in zip(settings, models, together, strict=True):
        alone = quick(name, **setting).fit(X)
        rtol = 1e-2 if name in NETWORKS or model.has_own_boundary else 1e-6
        assert_allclose(scores, alone.outlier_score(queries), rtol=rtol, atol=1e-9)
        assert model.training_threshold_ == pytest.approx(alone.training_threshold_, rel=rtol)


@every_detector
def test_bad_settings_and_sizes_are_refused(name, monkeypatch):
    with pytest.raises(OccError, match=r"Unknown .* setting 'n_neighbours'"):
        make_detector(name, n_neighbours=3)
    with pytest.raises(OccError, match="rejection must be"):
        make_detector(name, rejection=1.5).fit(G)
    for setting in [*make_detector(name).whole_settings, *make_detector(name).positive_settings]:
        with pytest.raises(OccError, match=f"{setting} must be"):
            make_detector(name, **{setting: -1}).fit(G)
    monkeypatch.setattr(type(make_detector(name)), "row_limit", 100)
    with pytest.raises(OccError, match="at most 100 rows"):
        make_detector(name).fit(G)


def test_changing_the_input_after_fit_changes_nothing():
    X = G.copy()
    model = make_detector("abod").fit(X)
    before = model.outlier_score(G[:5] + 0.5)
    X[:] = 0
    assert_allclose(model.outlier_score(G[:5] + 0.5), before)


def test_threshold_rule():
    scores = np.arange(90.0)
    assert_allclose(rejection_thresholds(scores, [0, 0.05, 0.1]), [89, 84.5, 80.5])  # 4.5 rows round up to 5


def test_unknown_detector_suggests_a_name():
    with pytest.raises(OccError, match="Did you mean 'lof'"):
        make_detector("LOF")


def test_a_missing_device_is_named():
    with pytest.raises(OccError, match="device 'abacus'"):
        quick("deep_svdd", device="abacus").fit(G)
