"""All eleven methods on documents: sparse equals dense, nothing is made dense, and bad input is survived."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from occ import OccError, make_detector
from occ.data.text import inverse_document_frequency, learn_counts, unit_rows
from tests.text.corpus import METHODS, documents

ROWS = documents(80)
every_method = pytest.mark.parametrize("name", METHODS)


def quick(name):
    model = make_detector(name)
    if hasattr(model, "epochs"):
        pytest.importorskip("torch")
        model.set_params(epochs=5)
    return model


@every_method
def test_sparse_documents_score_as_dense_ones(name):
    from_sparse, from_dense = quick(name).fit(ROWS[:60]), quick(name).fit(ROWS[:60].toarray())
    rtol = 1e-2 if hasattr(from_sparse, "epochs") else 1e-5  # networks train in single precision
    assert_allclose(from_sparse.training_scores_, from_dense.training_scores_, rtol=rtol)
    assert_allclose(from_sparse.outlier_score(ROWS[60:]), from_dense.outlier_score(ROWS[60:].toarray()), rtol=rtol)
    alone = [from_sparse.outlier_score(ROWS[[row]])[0] for row in range(60, 64)]
    assert_allclose(alone, from_sparse.outlier_score(ROWS[60:])[:4], rtol=1e-7)


@every_method
def test_the_corpus_is_never_made_dense(name):
    rows = sparse.random_array((700, 30_000), density=2e-4, format="csr", rng=0)
    quick(name).fit(ROWS)  # imports and compilation
    tracemalloc.start()
    quick(name).fit(rows).outlier_score(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * np.prod(rows.shape) / 4


@every_method
def test_empty_and_repeated_documents_give_finite_scores(name):
    rows = sparse.vstack([ROWS[:40], ROWS[[0] * 25], sparse.csr_array((12, ROWS.shape[1]))], format="csr")
    model = quick(name).fit(rows)
    assert np.isfinite([*model.training_scores_, *model.outlier_score(rows), model.threshold_]).all()
    assert np.isfinite(quick(name).fit(ROWS).outlier_score(rows[-2:])).all()
    assert np.ptp(model.training_scores_[:40]) > 0


@every_method
def test_a_corpus_of_empty_documents_is_refused_or_gives_finite_scores(name):
    model, empty = quick(name), sparse.csr_array((30, ROWS.shape[1]))
    if model.collapses_copies:
        with pytest.raises(OccError, match="distinct rows"):
            model.fit(empty)
    else:
        assert np.isfinite([*model.fit(empty).training_scores_, *model.outlier_score(ROWS)]).all()


@pytest.mark.parametrize("texts", [[], ["", " "], ["one word", "two others"], ["1 2 3", "1 2 3"]])
def test_an_empty_vocabulary_is_named(texts):
    with pytest.raises(OccError, match="vocabulary is empty"):
        learn_counts(texts)


def test_a_word_in_every_document_has_no_weight_and_leaves_no_nan():
    counts, vocabulary = learn_counts(["The cat", "the CAT cat sat", "the dog sat", "the"])
    rows = unit_rows(counts, inverse_document_frequency(counts)).toarray()
    assert vocabulary == ["cat", "sat", "the"]
    assert_allclose(rows, [[1, 0, 0], [2 / 5**0.5, 1 / 5**0.5, 0], [0, 1, 0], [0, 0, 0]])
