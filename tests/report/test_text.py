import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from occ.data.dataset import Dataset
from occ.data.library import save_user_dataset
from occ.report import distances
from occ.study.compute import prepare_split
from occ.study.plan import plan_units
from occ.study.spec import StudySpec
from occ.study.store import save_study
from tests.report.fabricated import Report, planned, scored


@pytest.fixture
def corpus_study():
    labels = np.repeat([0, 1, 2], 30)
    counts = np.random.default_rng(0).poisson(0.1 + (np.arange(45) // 15 == labels[:, None]))
    counts[[40, 41, 42, 70]] = 0
    save_user_dataset(Dataset("notes", sparse.csr_array(counts.astype(float)), labels, ("a", "b", "c")))
    scenarios = list(distances.SCENARIOS)
    spec = StudySpec(name="notes", datasets=["notes"], detectors=["knn"], scenarios=scenarios, criteria=["fixed"])
    return save_study(spec, plan_units(spec))


@pytest.mark.parametrize("scenario", distances.SCENARIOS)
def test_distances_match_a_dense_computation(corpus_study, scenario):
    ready = prepare_split(corpus_study.spec, corpus_study.units.query("scenario == @scenario").to_dict("records")[0])
    train = ready.problem.geometry.rows.toarray()
    rows = train if ready.test is None else ready.test.rows.toarray()
    between = cdist(rows, train)
    if ready.test is None:
        np.fill_diagonal(between, np.nan)
    between = between[:, train.any(axis=1)]
    found = distances.corpus_distances(corpus_study)[scenario]["notes"]
    for kind, chosen in (("normal", ~ready.is_outlier), ("outlying", ready.is_outlier)):
        part = between[chosen & rows.any(axis=1)]
        assert found[f"nearest, {kind}"] == pytest.approx(np.nanmin(part, axis=1).mean())
        assert found[f"farthest, {kind}"] == pytest.approx(np.nanmax(part, axis=1).mean())


def test_distances_are_measured_once(corpus_study, monkeypatch):
    first = Report(corpus_study).table("text_semi-distances")
    assert first.loc["notes", "nearest, outlying"] > first.loc["notes", "nearest, normal"]
    monkeypatch.setattr(distances, "measure_distances", lambda *_: pytest.fail("measured again"))
    assert Report(corpus_study, scored(corpus_study, lambda row: 0.8)).table("text_semi-distances").equals(first)


def test_the_sweep_over_k_has_its_figure_and_stays_out_of_the_rankings():
    sweep = [{"name": f"knn_k{k}", "base": "knn", "settings": {"k": k}, "in_ensembles": False} for k in (45, 15)]
    detectors = ["knn", "lof", *sweep]
    study = planned(detectors, 2, scenarios=["text_semi"], criteria=["fixed"])
    skill = {"knn": 0.8, "knn_k15": 0.9, "knn_k45": 0.6}
    report = Report(study, scored(study, lambda row: skill.get(row.detector, 0.7)))
    assert report.table("text_semi-neighbours")["mean of all"].to_dict() == {5: 0.8, 15: 0.9, 45: 0.6}
    assert "highest at k = 15" in report.text
    assert "knn averages 0.100 above lof" in report.answers[0]
    assert sorted(report.table("text_semi-seconds").index) == ["knn", "lof"]
    assert [path.name for path in report.files.glob("*.csv") if "knn_k" in path.read_text()] == ["coverage.csv"]
    assert "No distances for set0, whose documents could not be loaded" in report.text


def test_a_sweep_on_its_own_is_shown():
    sweep = [{"name": f"knn_k{k}", "base": "knn", "settings": {"k": k}, "in_ensembles": False} for k in (1, 9)]
    study = planned(sweep, 1, scenarios=["text_single"], criteria=["fixed"])
    report = Report(study, scored(study, lambda row: int(row.detector[-1]) / 10))
    assert report.table("text_single-neighbours")["set0"].to_dict() == {1: 0.1, 9: 0.9}
