import numpy as np
import optuna
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import matthews_corrcoef, roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from occ import OccError, OneClassSearch, make_detector
from occ.detectors import Detector
from occ.geometry import Geometry
from occ.selection import Effort, Problem, Search, proposals
from occ.selection.shifting import shifted_points
from tests.detectors.test_common import HELD_OUT_CHECKS

rng = np.random.default_rng(0)
X, OUTLIERS = rng.normal(size=(60, 3)), rng.normal(1, 2, (30, 3))
LABELLED, Y = np.r_[X, OUTLIERS], np.r_[np.ones(60), -np.ones(30)]
SPACES = {"lof": {"k": [2, 8, 20]}, "svdd": {"width": [4.0, 2.0]}, "gmm": {"components": [1, 3]}}
EFFORT = Effort(folds=5, perturbed_copies=3, uniform_objects=1000)


def flagged(model, rows):
    return model.outlier_score(rows) > model.training_threshold_


def folds():
    return [(np.delete(X, held, axis=0), X[held]) for held in np.split(np.arange(60), 5)]


@pytest.mark.parametrize("name", SPACES)
@pytest.mark.parametrize("criterion", ["sds", "perturbation", "uniform"])
def test_label_free_losses_equal_refitting_each_candidate(name, criterion):
    problem = Problem(X, 0, EFFORT)
    choice = Search(problem, make_detector(name), SPACES[name]).choose(criterion)
    assert len(choice.trials) == 4 * len(*SPACES[name].values())
    blocks = {"sds": problem.shifted[1:], "perturbation": problem.perturbed(), "uniform": problem.uniform()}
    outliers = np.concatenate([block.rows for block in blocks[criterion]])
    for trial in choice.trials:
        candidate = make_detector(name, **trial["params"])
        if criterion == "sds":
            rejected = flagged(candidate.fit(X), problem.shifted[0].rows).mean()
        else:
            rejected = np.mean([flagged(candidate.fit(train), held) for train, held in folds()])
        assert trial["loss"] == pytest.approx(rejected + 1 - flagged(candidate.fit(X), outliers).mean(), abs=1e-9)
    assert choice.loss == pytest.approx(min(trial["loss"] for trial in choice.trials))
    refitted = make_detector(name, **choice.params).fit(X)
    assert_allclose(choice.model.outlier_score(OUTLIERS), refitted.outlier_score(OUTLIERS), atol=1e-3)


def test_cv_chooses_k_by_roc_auc_and_the_rejection_by_mcc():
    search = OneClassSearch("lof", "cv", SPACES["lof"], effort=EFFORT).fit(LABELLED, Y)
    truth = np.arange(18) >= 12
    for trial in search.trials_.itertuples():
        tests = [
            (make_detector("lof", k=trial.k, rejection=trial.rejection).fit(train), np.r_[held, OUTLIERS[fold::5]])
            for fold, (train, held) in enumerate(folds())
        ]
        assert trial.roc_auc == pytest.approx(np.mean([roc_auc_score(truth, m.outlier_score(z)) for m, z in tests]))
        assert trial.mcc == pytest.approx(matthews_corrcoef(np.tile(truth, 5), np.ravel([flagged(*t) for t in tests])))
    best = search.trials_.sort_values(["roc_auc", "mcc"], ascending=False, kind="stable").iloc[0]
    assert search.best_params_ == {"k": best["k"], "rejection": best["rejection"]}


@pytest.mark.parametrize("criterion", ["sds", "perturbation", "uniform"])
def test_outliers_and_other_criteria_change_no_label_free_choice(criterion):
    alone = Search(Problem(X, 0, EFFORT), make_detector("lof")).choose(criterion)
    search = Search(Problem(X, 0, EFFORT), make_detector("lof"))
    search.choose("cv", OUTLIERS)
    assert search.choose(criterion, OUTLIERS).trials == alone.trials


@pytest.mark.parametrize("name", ["knn", "svdd", "iforest"])
def test_the_race_ends_near_the_choice_of_the_full_count(name):
    problem = Problem(X, 0, Effort(uniform_objects=30_000))
    choice = Search(problem, make_detector(name), most_values=4).choose("uniform")
    objects = np.concatenate([block.rows for block in problem.uniform()])
    assert len(objects) == 30_000
    assert min(trial["pseudo_outliers"] for trial in choice.trials) == 1000
    full = {
        str(trial["params"]): trial["inlier_rejection"]
        - flagged(make_detector(name, **trial["params"]).fit(X), objects).mean()
        for trial in choice.trials
    }
    assert full[str(choice.params)] <= min(full.values()) + 0.003


def test_uniform_objects_fill_the_widened_ball():
    problem = Problem(X, 0, Effort(uniform_objects=20_000))
    centre, radius = problem.ball
    radii = np.linalg.norm(np.concatenate([block.rows for block in problem.uniform()]) - centre, axis=1) / (
        1.1 * radius
    )
    assert_allclose(np.quantile(radii**3, [0.1, 0.5, 0.9, 1]), [0.1, 0.5, 0.9, 1], atol=0.01)


def test_perturbed_copies_are_just_over_half_outside_the_ball():
    problem = Problem(X * [1, 10, 100])
    centre, radius = problem.ball
    copies = np.array([block.rows for block in problem.perturbed()])
    assert copies.shape == (10, 60, 3)
    assert 0.4 < (np.linalg.norm(copies - centre, axis=2) <= radius).mean() <= 0.5


def test_shifted_points_stay_sparse_and_ignore_copies():
    rows = X * (np.abs(X) > 0.3)
    for dense, from_sparse, with_copies in zip(
        *(shifted_points(Geometry(form)) for form in (rows, sparse.csr_array(rows), np.r_[rows, rows[:9]])), strict=True
    ):
        assert_allclose(from_sparse.toarray(), dense, atol=1e-7)
        assert_allclose(with_copies, dense)


def test_copies_stay_in_one_fold():
    for held_out in Problem(np.r_[X, X[::3]]).folds:
        assert not set(map(bytes, held_out.rows)) & set(map(bytes, held_out.geometry.rows))


class Level(Detector):
    """The distance to the origin, whatever its `size`. At size 0 it has collapsed to rounding noise."""

    def __init__(self, size=1, rejection=0.0):
        self.size, self.rejection = size, rejection

    def _outlier_scores(self, queries):
        lengths = np.linalg.norm(queries.rows, axis=1)
        return np.sin(9 * lengths) if self.size else 1e-3 + 1e-17 * lengths


@pytest.mark.parametrize("seed", range(3))
def test_ties_go_to_the_first_listed_and_a_flat_model_never_wins(seed):
    search = OneClassSearch(Level(), space={"size": [0, 3, 1, 2]}, random_state=seed).fit(X)
    assert search.best_params_["size"] == 3
    central = Level()
    central.central_ties = True
    assert Search(Problem(X), central, {"size": [0, 3, 1, 2]}).choose("sds").params["size"] == 1
    with pytest.raises(OccError, match="all rows alike"):
        OneClassSearch(Level(), space={"size": [0]}).fit(X)


def test_tpe_keeps_to_its_budget_and_its_seed():
    space = {"width": {"low": 0.1, "high": 10.0, "log": True}, "rejection": [0.1]}
    first, second = (OneClassSearch("parzen", space=space, trials=14).fit(X) for _ in range(2))
    assert len(first.trials_) == 14
    assert first.trials_.equals(second.trials_)
    assert first.best_estimator_.width == first.best_params_["width"]


@pytest.mark.parametrize("trials", [None, 8])
def test_only_what_optuna_proposes_is_evaluated(trials, monkeypatch):
    for sampler in (proposals._GridSampler, optuna.samplers.TPESampler):
        monkeypatch.setattr(sampler, "infer_relative_search_space", lambda *_: {})
        monkeypatch.setattr(sampler, "sample_independent", lambda *_: 14)
    search = OneClassSearch("lof", trials=trials).fit(X)
    assert set(search.trials_["k"]) == {14} and search.best_estimator_.k == 14


@pytest.mark.parametrize("trials", [None, 9])
@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_the_study_holds_real_settings_and_their_losses(trials):
    search = OneClassSearch("parzen", trials=trials).fit(X)
    least = search.trials_.groupby("width")["loss"].min()
    assert {trial.params["width"]: trial.value for trial in search.study_.trials} == least.to_dict()
    assert search.study_.best_value == search.best_loss_
    assert optuna.visualization.matplotlib.plot_slice(search.study_).get_xlabel() == "width"


def test_grids_shrink_to_what_fits():
    assert OneClassSearch("knn").fit(X[:7]).trials_["k"].unique().tolist() == [2, 4, 6]
    assert OneClassSearch("knn", space={"k": [3, 90]}).fit(X).trials_["k"].unique().tolist() == [3]


@pytest.mark.parametrize(
    ("settings", "rows", "message"),
    [
        ({"criterion": "sdss"}, X, "Did you mean 'sds'"),
        ({"criterion": "cv"}, X, "needs y"),
        ({"space": {"gamma": [1]}}, X, "no setting"),
        ({"space": {"width": {"low": 1, "high": 2}}}, X, "needs `trials`"),
        ({"space": {"width": [-1]}}, X, "width must be"),
        ({"detector": "knn", "space": {"k": [90]}}, X, "at least 91"),
        ({}, np.ones((9, 2)), "distinct rows"),
        ({}, X[:1], "at least 2"),
    ],
)
def test_bad_input_names_its_cause(settings, rows, message):
    with pytest.raises(OccError, match=message):
        OneClassSearch(**settings).fit(rows)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks():
    check_estimator(
        OneClassSearch("gmm", space={"components": [1, 2], "rejection": [0.3]}), expected_failed_checks=HELD_OUT_CHECKS
    )
