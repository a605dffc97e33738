import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import check_estimator

from occ import RankEnsemble
from occ.ensemble.fusion import ReciprocalRanks, above_average
from tests.detectors.test_common import HELD_OUT_CHECKS

G = np.random.default_rng(0).normal(size=(200, 3))


def test_scores_ignore_the_batch_and_keep_rising():
    ensemble = RankEnsemble(["gmm", "svdd", "lof", "iforest"]).fit(G)
    rows = np.outer([0.1, 5, 5e3, 5e6], [1, 1, 0])
    scores = ensemble.outlier_score(np.r_[rows, np.full((500, 3), 9.0)])[:4]
    assert_allclose(scores, [ensemble.outlier_score(row[None])[0] for row in rows])
    assert (np.diff(scores) > 0).all()
    assert ensemble.predict(rows).tolist() == [1, -1, -1, -1]


def test_members_are_those_rated_above_average():
    board = RankEnsemble(["gmm", "svdd", "lof", "abod"]).fit(G).leaderboard_
    mean = np.mean([line["loss"] for line in board])
    assert [line["selected"] for line in board] == [line["loss"] < mean for line in board]
    assert above_average(np.array([0.3, 0.3])).all()


def test_fresh_rows_are_flagged_at_about_the_rate_asked_for():
    rates = []
    for seed in range(6):
        X, fresh = np.split(np.random.default_rng(seed).normal(size=(1200, 20)), [200])
        rates.append((RankEnsemble(select=False, rejection=0.05).fit(X).predict(fresh) == -1).mean())
    assert 0.02 < np.mean(rates) < 0.07


def test_rank_against_references():
    fused = ReciprocalRanks((np.array([1.0, 2.0, 3.0]),), 3)(np.array([[0.0, 2.0, 2.5]]))
    assert_allclose(fused, 60 / np.array([64, 62.5, 62]))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks():
    check_estimator(RankEnsemble(["parzen", "knn"], rejection=0.3), expected_failed_checks=HELD_OUT_CHECKS)
