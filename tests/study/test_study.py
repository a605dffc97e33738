import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from occ import OccError
from occ.data.library import expand_names, load_dataset, save_user_dataset
from occ.ensemble.fusion import batch_shares
from occ.metrics import roc_auc
from occ.study.compute import UnitComputer
from occ.study.plan import plan_units
from occ.study.results import source_means, study_results
from occ.study.run import run_units, shard_numbers
from occ.study.scenarios import split_of, tasks_of
from occ.study.spec import StudySpec, load_spec, preset_names
from occ.study.store import open_study, read_table, save_study, unit_path

SMALL = {"name": "small", "datasets": ["sklearn-iris"], "detectors": ["knn", "gmm", "iforest"], "grid_values": 3}


def planned(**fields):
    spec = StudySpec(**SMALL | fields)
    return save_study(spec, plan_units(spec))


def test_splits_are_stratified_disjoint_and_seeded():
    dataset = load_dataset("sklearn-wine")
    for task in tasks_of(dataset, "type1") + tasks_of(dataset, "type2"):
        split = split_of(dataset, task, 0, 0)
        assert sorted(np.r_[split.train, split.test, split.tuning_outliers]) == list(range(178))
        assert set(dataset.labels[split.train]) == set(task.normal)
        assert split.is_outlier.tolist() == np.isin(dataset.labels[split.test], task.outlying).tolist()
        assert abs(len(split.test) - 0.2 * 178) <= 1
        assert abs(split.is_outlier.mean() - np.isin(dataset.labels, task.outlying).mean()) < 0.02
        assert split.test.tolist() == split_of(dataset, task, 0, 0).test.tolist()
        assert split.test.tolist() != split_of(dataset, task, 1, 0).test.tolist()
    assert not tasks_of(load_dataset("sklearn-breast-cancer"), "type2")


@pytest.mark.mirror
def test_task_counts():
    datasets = [load_dataset(name) for name in expand_names(["real", "synthetic"])]
    counts = [sum(len(tasks_of(dataset, scenario)) for dataset in datasets) for scenario in ("type1", "type2", "type3")]
    assert counts == [204, 173, 30]


def test_results_resume_and_do_not_depend_on_jobs_or_order(tmp_path, monkeypatch):
    study = planned(criteria=["sds", "cv"])
    run_units(study, study.units.iloc[[7, 2]], jobs=1)
    partial = study_results(study)
    assert partial["status"].value_counts().to_dict() == {"missing": 26, "ok": 4}
    assert (run_units(study, jobs=2).computed, run_units(study).computed) == (7, 0)
    resumed = study_results(open_study("small"))

    monkeypatch.setenv("OCC_HOME", str(tmp_path / "other"))
    run_units(again := planned(criteria=["sds", "cv"]), jobs=1)
    pd.testing.assert_frame_equal(study_results(again).drop(columns="seconds"), resumed.drop(columns="seconds"))
    assert (resumed["status"] == "ok").all()

    split = resumed.query("split == 1 and criterion == 'sds'").set_index("detector")
    units = {name: read_table(unit_path(key)).to_pylist()[1] for name, key in split["key"].dropna().items()}
    better = [name for name in units if units[name]["loss"] < split["loss"].mean()]
    assert json.loads(split.loc["rrf_selected", "params"]) == {"members": better}
    fused = batch_shares(np.array([unit["outlier_score"] for unit in units.values()])).sum(axis=0)
    assert split.loc["rrf_all", "roc_auc"] == roc_auc(fused, np.array(units["knn"]["is_outlier"]))


def test_a_failure_is_shown_and_tried_again_and_a_skip_is_kept():
    broken = {"name": "broken", "source": "sklearn.svm:OneClassSVM", "settings": {"kernel": "none"}}
    study = planned(
        detectors=["knn", "lof", broken, {"name": "far", "base": "knn", "settings": {"k": 500}}], criteria=["fixed"]
    )
    assert [run_units(study, jobs=1).computed, run_units(study, jobs=1).failed] == [9, 3]
    first = study_results(study).query("split == 0").set_index("detector")
    assert first["status"].to_dict() == {
        "knn": "ok",
        "lof": "ok",
        "broken": "failed",
        "far": "skipped",
        "rrf_all": "ok",
    }
    assert "kernel" in first.loc["broken", "reason"]
    assert "at least 501" in first.loc["far", "reason"]


def test_label_free_choices_never_see_outliers_or_test_rows():
    def choices(dataset):
        save_user_dataset(dataset, replace_existing=True)
        study = planned(datasets=["mine"], criteria=["sds", "perturbation", "uniform", "cv"], uniform_objects=500)
        return {row["criterion"]: row["trials"] for row in UnitComputer(study.spec)(study.units.iloc[0].to_dict())}

    dataset = replace(load_dataset("sklearn-wine"), name="mine")
    train = split_of(dataset, tasks_of(dataset, "type1")[0], 0, 0).train
    scrambled = np.random.default_rng(0).normal(size=dataset.rows.shape)
    scrambled[train] = dataset.rows[train]
    before, after = choices(dataset), choices(replace(dataset, rows=scrambled))
    assert [name for name in before if before[name] != after[name]] == ["cv"]


def test_a_key_changes_with_what_shapes_results_and_nothing_else():
    def keys(**fields):
        return set(planned(**fields).units["key"])

    assert keys() == keys(name="other", uniform_objects=7, detectors=["iforest", "gmm", "knn"])
    assert keys() < keys(repeats=2)
    assert not keys() & (keys(seed=1) | keys(grid_values=4) | keys(criteria=["cv"]))


def test_shards_keep_splits_whole_and_are_balanced():
    units = planned(datasets=["bundled"], repeats=5).units
    shards = shard_numbers(units, 4)
    loads = units.groupby(shards)["cost"].sum()
    assert shards.groupby(units["split"]).nunique().max() == 1
    assert len(loads) == 4
    assert loads.max() < 1.1 * loads.min()


def test_means_go_over_repeats_then_tasks():
    rows = [("a1", "1", 0.0), ("a1", "1", 0.2), ("a1", "1", 0.4), ("a2", "1", 1.0)]
    results = pd.DataFrame(rows, columns=["dataset", "task", "mcc"])
    means = source_means(results.assign(scenario="type1", criterion="sds", detector="knn", source="a"), "mcc")
    assert means["mcc"].tolist() == pytest.approx([0.6])


@pytest.mark.parametrize("preset", preset_names())
def test_presets_are_valid(preset):
    assert load_spec(preset).name == preset


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('datasets = ["bundled"]\ndetectors = ["knn"]\nrepeat = 2', "Did you mean 'repeats'"),
        ('datasets = ["bundled"]', "'detectors' is missing"),
        ('datasets = ["bundled"]\ndetectors = ["knn"]\nrepeats = 0', "repeats: .*, not 0"),
        ('datasets = ["bundled"]\ndetectors = ["knn"]\ncriteria = ["best"]', "'sds', .*not 'best'"),
        ('datasets = ["bundled"]\ndetectors = ["knn", "knn"]', "'knn' is taken"),
        ('datasets = ["bundled"]\ndetectors = ["knm"]', "Did you mean 'knn'"),
        ('datasets = ["bundled"]\ndetectors = [{name = "knn", settings = {k = 0}}]', "k must be"),
        ('datasets = ["bundled"]\ndetectors = [{name = "x", source = "no.such:Class"}]', "Cannot import"),
        ('datasets = ["bundled"]\ndetectors = ["knn"]\nscenarios = ["type3"]', "No dataset here has a task"),
        ('datasets = ["bundled"]\ndetectors = ["knn"]\nname = "../up"', "cannot name a study"),
        ("datasets = [", "not valid TOML"),
    ],
)
def test_a_wrong_spec_gets_one_line(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(OccError, match=message) as error:
        plan_units(load_spec(tmp_path / "mine.toml"))
    assert "\n" not in str(error.value)
