import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import euclidean_distances

import occ
from occ import AutoOneClass, OccError
from occ.data.tables import as_table
from occ.data.text import count_all_terms, tokenise
from occ.features import Features
from occ.features.views.words import Words
from occ.model.suspects import beyond_gap
from tests.model.production_line import documents, faulty_rows, good_rows

BATCH = pd.concat([good_rows(200, 1), faulty_rows("new line", 5), faulty_rows("bore", 5)], ignore_index=True)


@pytest.fixture(scope="module")
def text_model():
    return AutoOneClass(0.05).fit([*documents(200), "", "?!"])


def test_it_follows_scikit_learn(line_model):
    verdicts = line_model.explain(BATCH)
    np.testing.assert_array_equal(line_model.score_samples(BATCH), -verdicts.outlier_score)
    np.testing.assert_array_equal(line_model.predict(BATCH) == -1, verdicts.is_outlier)
    np.testing.assert_array_equal(line_model.decision_function(BATCH) < 0, verdicts.p_value <= 0.01)
    np.testing.assert_array_equal(verdicts.reason != "", verdicts.is_outlier)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(line_model)).p_value(BATCH), verdicts.p_value)
    with pytest.raises(NotFittedError):
        clone(line_model).predict(BATCH)
    with pytest.raises(ValueError, match="X has 2 features"):
        line_model.predict(np.ones((1, 2)))


@pytest.mark.parametrize("detector", ["auto", "lof"])
def test_p_values_are_the_conformal_count(detector):
    estimator = AutoOneClass(detector=detector).fit(good_rows(300))
    [judge], verdicts = estimator.model_.judges, estimator.explain(BATCH)
    for scores, p_value in zip(
        judge.raw_scores(estimator.model_.read(as_table(BATCH))).T, verdicts.p_value, strict=True
    ):
        as_high = sum((held >= score).sum() for held, score in zip(judge.calibration.held_out, scores, strict=True))
        assert p_value == (1 + as_high) / 301
    assert verdicts.sort_values("outlier_score").p_value.is_monotonic_decreasing


@given(st.lists(st.booleans(), min_size=6, max_size=6))
def test_blanks_get_their_conditional_mean(line_model, blanks):
    profile = line_model.model_.profile
    row = profile.filled(profile.standardised(profile.reference))[0]
    blank = np.append(blanks, np.zeros(len(row) - 6, dtype=bool))
    covariance = np.linalg.inv(profile.precision)
    slow = covariance[blank][:, ~blank] @ np.linalg.solve(covariance[~blank][:, ~blank], row[~blank])
    np.testing.assert_allclose(profile.filled(np.where(blank, np.nan, row)[None])[0, blank], slow, atol=1e-8)


@pytest.mark.parametrize("tail", ["normal", "lognormal", "standard_cauchy"])
def test_a_heavy_tail_alone_is_seldom_taken_for_bad_rows(tail):
    draw = getattr(np.random.default_rng(0), tail)
    assert np.mean([beyond_gap(draw(size=1000)).mean() for _ in range(200)]) < 0.001


def test_texts_of_another_topic_are_flagged_with_their_terms(text_model):
    verdicts = text_model.explain(documents(20, "farm", 1))
    assert verdicts.is_outlier.all()
    assert verdicts.reason.str.match("unusual terms: farm").all()
    assert 0.01 < text_model.explain(documents(500, seed=2)).is_outlier.mean() < 0.1


def test_an_empty_document_is_unusual(text_model):
    assert text_model.explain(["", "42 !"]).reason.tolist() == ["the document has no words"] * 2
    assert "Left out 2 rows" in text_model.notes_[0]


def test_documents_without_any_words_are_refused_and_identical_ones_fit():
    with pytest.raises(OccError, match="too few rows with values"):
        AutoOneClass().fit(["1", "2"] * 60)
    assert AutoOneClass().fit(["all is well"] * 120).predict(["all is well", "fire"]).tolist() == [1, -1]


def test_terms_come_from_any_script():
    assert tokenise("Straße ÉTÉ 12 a हिन्दी 東京都") == ["strasse", "été", "हिन्दी", "東京", "京都"]


def test_unknown_terms_count_as_they_would_in_the_full_vocabulary():
    counts, vocabulary = count_all_terms(documents(10), ())
    new, _ = count_all_terms([f"{text} alpha beta beta" for text in documents(3, seed=1)], vocabulary)
    view, old, fresh = (
        Words(topical=False),
        *(replace(Features.of_matrix(each, True), are_counts=True) for each in (counts, new)),
    )
    view.fit(old, None)
    full = np.vstack([np.pad(counts.toarray(), [(0, 0), (0, new.shape[1] - len(vocabulary))]), new.toarray()])
    full *= np.log(11 / np.maximum((full[:10] > 0).sum(axis=0), 1))
    full /= np.linalg.norm(full, axis=1, keepdims=True)
    fast = euclidean_distances(view(fresh, None), view(old, None))
    np.testing.assert_allclose(fast, euclidean_distances(full[10:], full[:10]))


def test_a_text_column_is_judged_beside_the_numbers(tmp_path):
    def rows(count, seed):
        comments = np.where(np.arange(count) % 3 == 2, "", documents(count, seed=seed))
        return good_rows(count, seed).assign(comment=comments)

    AutoOneClass(0.02).fit(rows(300, 0)).save(tmp_path / "m.occ")
    batch = rows(3, 1)
    batch.loc[0, "comment"], batch.loc[1, "bore_m"] = documents(1, "farm")[0], 0.026
    reasons = occ.load(tmp_path / "m.occ").explain(batch).reason
    assert reasons[0].startswith("unusual terms: farm") and reasons[1].startswith("bore_m") and not reasons[2]


def test_sparse_matrices(tmp_path):
    matrix = TfidfVectorizer().fit_transform(documents(250) + documents(10, "farm"))
    AutoOneClass(0.05).fit(matrix[:150]).save(tmp_path / "m.occ")
    flagged = occ.load(tmp_path / "m.occ").predict(matrix[150:]) == -1
    assert flagged[100:].all() and flagged[:100].mean() < 0.15
    narrow = np.random.default_rng(0).normal(size=(120, 3))
    assert AutoOneClass().fit(sparse.csr_array(narrow)).predict(sparse.csr_array(50 * narrow[:1])) == -1
