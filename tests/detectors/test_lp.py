"""Each way that `lp` solves its programme, against SciPy on the programme as the paper states it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.spatial.distance import cdist

from occ import make_detector
from occ.detectors.base import fit_together
from occ.detectors.kernel import lp
from occ.geometry import Geometry

KINDS = {
    "plain": lambda rng: rng.normal(size=(60, 3)),
    "few": lambda rng: rng.normal(size=(rng.integers(2, 6), 2)),
    "line": lambda rng: rng.normal(size=(60, 1)),
    "wide": lambda rng: rng.normal(size=(50, 80)) / 5,
    "copies on a grid": lambda rng: rng.integers(3, size=(70, 3)).astype(float),
    "near copies": lambda rng: rng.normal(size=(20, 2)).repeat(3, axis=0) + rng.normal(0, 1e-6, (60, 2)),
    "heavy tails": lambda rng: rng.standard_cauchy((60, 2)),
}


def assert_optimal(X, width, rejections):
    models = [make_detector("lp", width=width, rejection=rejection) for rejection in rejections]
    fit_together(models, Geometry(X))
    count, ones = len(X), np.ones(len(X))
    phi = np.tanh(cdist(X, X, "sqeuclidean") / (2 * width**2))
    for model in models:
        price = 1 / max(model.rejection * count, 1)
        best = optimize.linprog(
            np.r_[0 * ones, price * ones, 1],
            A_ub=np.c_[phi, -np.eye(count), -ones],
            b_ub=0 * ones,
            A_eq=[np.r_[ones, 0 * ones, 0]],
            b_eq=[1],
        )
        rho = 1 - model.boundary_
        assert rho + price * np.maximum(phi @ model.weights_ - rho, 0).sum() == pytest.approx(best.fun, abs=1e-6)
        assert model.weights_.min() >= 0 and model.weights_.sum() == pytest.approx(1)
        assert (model.outlier_score(X) > model.training_threshold_).mean() <= model.rejection
    return models


@pytest.mark.parametrize("kind", KINDS)
@given(seed=st.integers(0, 2**31), log_width=st.floats(-4, 12), rejection=st.sampled_from([0.02, 0.3, 0.9]))
def test_the_simplex_reaches_the_optimum(kind, seed, log_width, rejection):
    assert_optimal(KINDS[kind](np.random.default_rng(seed)), np.exp(log_width), [rejection, 0.0, 0.1])


@pytest.mark.parametrize("seed", range(3))
def test_a_whole_grid_on_binary_rows(seed):
    X = np.random.default_rng(seed).integers(2, size=(90, 5)).astype(float)
    for width in make_detector("lp").grid(Geometry(X))["width"]:
        assert_optimal(X, width, [0.0, 0.15])


@pytest.mark.parametrize("width", [0.01, 0.3, 2.0])
def test_islands_share_one_cap(width):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(280, 2)) * rng.choice([1, 1, 1, 20], (280, 1)) + 1000 * rng.integers(2, size=(280, 1))
    assert_optimal(X, width, [0.0, 0.15, 0.6])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("width", [0.1, 1.0, 5.0])
def test_the_interior_point_reaches_the_optimum(kind, width, monkeypatch):
    monkeypatch.setattr(lp.DualSimplex, "solve", lambda self, cap: None)
    assert_optimal(KINDS[kind](np.random.default_rng(0)), width, [0.0, 0.15, 0.8])


def test_both_solvers_give_the_same_scores(monkeypatch):
    X, queries = np.split(np.random.default_rng(0).normal(size=(900, 12)), [lp.INTERIOR_ROWS])
    by_interior = make_detector("lp", width=1.4).fit(X)
    monkeypatch.setattr(lp, "INTERIOR_ROWS", 10**6)
    by_simplex = make_detector("lp", width=1.4).fit(X)
    assert (by_interior.weights_ != by_simplex.weights_).any()
    assert_allclose(by_interior.outlier_score(queries), by_simplex.outlier_score(queries), atol=1e-4)
