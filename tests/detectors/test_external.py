import numpy as np
import pytest
from numpy.testing import assert_allclose
from pyod.models.ecod import ECOD
from pyod.models.knn import KNN
from sklearn.neighbors import LocalOutlierFactor

from occ import OccError, OneClassSearch, make_detector

X, QUERIES = np.split(np.random.default_rng(0).normal(size=(70, 3)), [50])


def test_pyod_detector_scores_as_ours_does():
    theirs, ours = make_detector("pyod:KNN", n_neighbors=7).fit(X), make_detector("knn", k=7).fit(X)
    assert_allclose(theirs.score_samples(QUERIES), ours.score_samples(QUERIES), rtol=1e-7)
    assert theirs.training_threshold_ == pytest.approx(ours.training_threshold_)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["SOD", "LOCI", "ECOD", "COPOD", "COF", "SOS", "CD", "LMDD"])
def test_a_method_that_scores_a_batch_against_itself_is_refused(name):
    with pytest.raises(OccError, match="rest of its batch"):
        make_detector(f"pyod:{name}").fit(X[:30])


@pytest.mark.parametrize("name", ["IForest", "hbos", "PCA", "INNE", "LODA", "OCSVM"])
def test_one_class_methods_are_accepted(name):
    model = make_detector(f"pyod:{name}").fit(X)
    assert model.outlier_score(np.full((1, 3), 9.0)) > np.median(model.training_scores_)


def test_foreign_estimators_are_searched_by_their_own_setting_names():
    space = [3, 10, 20]
    ours = OneClassSearch("lof", space={"k": space}).fit(X)
    theirs = OneClassSearch(LocalOutlierFactor(novelty=True), space={"n_neighbors": space}).fit(X)
    assert_allclose(theirs.trials_["loss"], ours.trials_["loss"])
    assert OneClassSearch(KNN(), space={"n_neighbors": space}).fit(X).best_params_["n_neighbors"] in space


def test_unknown_names_are_refused():
    with pytest.raises(OccError, match="Unknown PyOD detector"):
        make_detector("pyod:Nothing")
    with pytest.raises(OccError, match="Did you mean 'n_neighbors'"):
        make_detector("pyod:KNN", n_neighbours=3)


def test_where_it_is_allowed_such_a_method_is_marked_and_scores_its_batch_whole():
    rows, batch = np.split(np.random.default_rng(0).normal(size=(650, 1000)), [50])  # wide enough for two blocks
    model = make_detector("pyod:ECOD").set_params(allow_batch=True).fit(rows)
    assert_allclose(model.outlier_score(batch), ECOD().fit(rows).decision_function(batch))
    assert model.scores_batch_ and not make_detector("pyod:KNN").set_params(allow_batch=True).fit(X).scores_batch_
