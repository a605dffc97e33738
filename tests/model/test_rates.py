import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

from occ.calibration.conformal import Conformal, discovery_limit
from occ.calibration.splits import fold_numbers
from tests.model.production_line import faulty_rows, good_rows
from tests.model.test_commands import printed

SLIGHT = good_rows(60, 5).assign(bore_m=0.025035)
BATCH = pd.concat([good_rows(1500, 1), faulty_rows("bore", 40), SLIGHT], ignore_index=True)
IS_BAD = BATCH.index >= 1500


@given(st.lists(st.integers(0, 30), min_size=1, max_size=80), st.integers(2, 8), st.none() | st.integers(0, 9))
def test_a_unit_stays_in_one_fold_and_folds_have_like_numbers_of_units(names, folds, seed):
    units = np.unique(names, return_inverse=True)[1]
    pairs = pd.DataFrame({"unit": units, "fold": fold_numbers(units, folds, seed)}).drop_duplicates()
    assert pairs.unit.is_unique and np.ptp(np.bincount(pairs.fold)) <= 1
    assert seed is not None or pairs.sort_values("unit").fold.is_monotonic_increasing


@given(st.lists(st.integers(-20, 20), min_size=3, max_size=60), st.floats(0.02, 0.5))
def test_of_exchangeable_scores_at_most_the_rate_is_flagged_ties_included(scores, rate):
    flagged = []
    for at, own in enumerate(scores):
        calibration = Conformal((np.sort(np.delete(scores, at)),))
        flagged.append(calibration.outlier_scores(np.array([[own]]))[0] > calibration.threshold(rate))
    assert np.mean(flagged) <= calibration.attainable(rate) + 1e-9


@given(st.lists(st.floats(1e-6, 1), min_size=1, max_size=50), st.sampled_from([0.0513, 0.2071]))
def test_discoveries_are_those_of_scipy(p_values, rate):
    found = np.array(p_values) <= discovery_limit(np.array(p_values), rate)
    np.testing.assert_array_equal(found, stats.false_discovery_control(p_values) <= rate)


def test_another_rate_needs_no_refit(line_model, line_model_file, run):
    looser = copy.copy(line_model).set_params(false_alarm_rate=0.1)
    np.testing.assert_array_equal(looser.predict(BATCH) == -1, line_model.p_value(BATCH) <= 0.1)
    assert looser.false_alarm_rate_ == 0.1 and 0.07 < (looser.predict(BATCH[:1500]) == -1).mean() < 0.13
    BATCH.to_csv("new.csv", index=False)
    scores = printed(run("score", line_model_file, "new.csv", "--false-alarm-rate", "10%"))
    np.testing.assert_array_equal(scores.is_outlier, looser.predict(BATCH) == -1)


def test_a_false_discovery_rate_over_a_batch(line_model, line_model_file, run):
    verdicts = line_model.explain(BATCH, false_discovery_rate=0.1)
    assert verdicts.is_outlier[1500:1540].all() and (~IS_BAD)[verdicts.is_outlier].mean() <= 0.2
    assert not line_model.explain(BATCH[:1500], false_discovery_rate=0.1).is_outlier.any()
    BATCH.to_csv("new.csv", index=False)
    scores = printed(run("score", line_model_file, "new.csv", "--false-discovery-rate", "0.1"))
    assert scores.is_outlier.equals(verdicts.is_outlier) and scores.reason.tolist() == verdicts.reason.tolist()


def test_evaluation_agrees_with_scikit_learn_and_the_command_with_python(line_model, line_model_file, run):
    found, verdicts = line_model.evaluate(BATCH, np.where(IS_BAD, -1, 1)), line_model.explain(BATCH)
    assert found["roc_auc"] == pytest.approx(roc_auc_score(IS_BAD, verdicts.outlier_score))
    assert found["average_precision"] == pytest.approx(average_precision_score(IS_BAD, verdicts.outlier_score))
    assert found["recall_interval"][0] < found["recall"] == verdicts.is_outlier[IS_BAD].mean() < 1
    assert found["false_alarms"] == verdicts.is_outlier[~IS_BAD].mean() < found["false_alarms_interval"][1]
    BATCH.assign(broken=IS_BAD).to_csv("new.csv", index=False)
    told = run("evaluate", line_model_file, "new.csv", "--label", "broken", "--report", "page.html").stdout
    assert f"ROC AUC {found['roc_auc']:.3f}" in told and f"recall is {found['recall']:.1%}" in told
    assert f"{found['roc_auc']:.3f}" in Path("page.html").read_text()


def test_labels_of_one_kind_still_give_false_alarms(line_model):
    found = line_model.evaluate(BATCH[:1500], np.ones(1500))
    assert np.isnan(found["roc_auc"]) and np.isnan(found["recall"]) and 0 < found["false_alarms"] < 0.02
