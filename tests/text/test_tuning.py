"""Label-free tuning on sparse documents."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats

from occ import OneClassSearch, RankEnsemble
from occ.data.text import inverse_document_frequency, unit_rows
from occ.metrics import roc_auc
from occ.selection import LABEL_FREE, Effort, Problem, sparse_noise
from tests.text.corpus import documents, topic_corpus

EFFORT = Effort(folds=3, perturbed_copies=2, uniform_objects=1000)


@given(st.integers(0, 1000), st.floats(0.1, 50))
def test_the_noise_level_is_the_least_that_puts_half_outside_the_ball(seed, stretch):
    # One long row widens the ball, so that the level has to rise.
    rows = sparse.diags_array(np.r_[1 + stretch / 25, np.ones(39)]) @ documents(40, seed=seed)
    problem = Problem(rows, seed)
    geometry, (centre, radius) = problem.geometry, problem.ball

    def inside(level, copies):
        points = [sparse_noise.perturbed_copy(geometry, level, seed, copy).toarray() for copy in copies]
        return (np.linalg.norm(points - centre, axis=2) <= radius).mean(axis=1)

    level, copies = sparse_noise.choose_perturbation(geometry, problem.ball, 2, seed)
    assert inside(level, copies).mean() <= 0.5
    assert level == 0.1 or np.sort(inside(level - 0.05, range(4)))[:2].mean() > 0.5


def test_pseudo_outliers_are_as_sparse_as_documents():
    rows = documents(60, terms=3000)
    problem = Problem(rows, effort=EFFORT)
    blocks = [*problem.perturbed(), *problem.uniform()]
    assert [block.count for block in blocks] == [60, 60, 1000]
    for block in blocks:
        assert sparse.issparse(block.rows)
        assert block.rows.nnz / block.count <= 2 * rows.nnz / 60 + 1
    assert (blocks[0].rows != blocks[1].rows).nnz


def test_uniform_objects_fill_a_ball_about_the_largest_values_of_the_centre():
    rows = documents(60, terms=1000)
    problem = Problem(rows, effort=EFFORT)
    (centre, radius), points = problem.ball, next(problem.uniform()).rows.toarray()
    offsets = points - np.where(centre >= np.sort(centre)[-round(rows.nnz / 60)], centre, 0)
    volumes = (np.linalg.norm(offsets, axis=1) / (1.1 * radius)) ** 1000
    assert stats.kstest(volumes, "uniform").pvalue > 0.01
    assert np.linalg.norm(offsets.mean(axis=0)) < 1.5 * radius / np.sqrt(len(points))


def test_narrow_sparse_rows_get_the_dense_pseudo_outliers():
    rows = documents(30, terms=20)
    thin, full = (next(Problem(form, effort=EFFORT).perturbed()).rows for form in (rows, rows.toarray()))
    assert_allclose(thin, full, atol=1e-9)


@pytest.mark.parametrize("criterion", LABEL_FREE)
def test_a_search_and_an_ensemble_find_another_topic(criterion):
    corpus = topic_corpus([90, 20])
    rows = unit_rows(corpus.rows, inverse_document_frequency(corpus.rows))
    for model in (OneClassSearch("svdd", criterion), RankEnsemble(["knn", "ocsvm"], criterion=criterion)):
        model.set_params(effort=EFFORT).fit(rows[:70])
        assert roc_auc(model.outlier_score(rows[70:]), corpus.labels[70:] == 1) > 0.9
