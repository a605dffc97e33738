"""How a spec splits the rows, what it says when it falls short, and what one file can add."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from occ import OccError, make_detector
from occ.data.dataset import Dataset
from occ.data.library import expand_names, save_user_dataset
from occ.metrics import roc_auc
from occ.report.study import write_report
from occ.study.compute import UnitComputer, prepare_split
from occ.study.plan import check_detector, plan_units
from occ.study.results import study_results
from occ.study.scenarios import SplitRules, split_of, tasks_of
from occ.study.spec import StudySpec, load_spec
from occ.study.store import open_study, unit_path, write_unit
from occ.workflows.studies import start_study
from tests.platform.lab import FIXTURES
from tests.text.corpus import topic_corpus

SMALL = {"name": "small", "datasets": ["sklearn-iris"], "detectors": ["knn"], "criteria": ["fixed"]}


def table(normal, outliers):
    labels = np.repeat([0, 1], [normal, outliers])
    return Dataset("mine", np.arange(len(labels), dtype=float)[:, None], labels, ("good", "bad"), "good")


def split(dataset, **rules):
    return split_of(dataset, tasks_of(dataset, "type1")[0], 0, 0, SplitRules(**rules))


def finished(spec, tell=print):
    study, compute = start_study(spec, tell), UnitComputer(spec)
    for unit in study.pending().to_dict("records"):
        write_unit(unit_path(unit["key"]), compute(unit))
    return study


@given(
    normal=st.integers(20, 400),
    outliers=st.integers(1, 100),
    test_share=st.floats(0.1, 0.9),
    outlier_test_share=st.sampled_from([None, 0.5, 1.0]),
    contamination=st.sampled_from([0, 0.02, 0.3, "natural"]),
    max_normal_rows=st.sampled_from([None, 50]),
    max_outliers=st.sampled_from([None, 10]),
)
def test_any_rules_give_disjoint_parts_of_the_sizes_asked_for(normal, outliers, **rules):
    dataset = table(normal, outliers)
    found, used = split(dataset, **rules), min(normal, rules["max_normal_rows"] or normal)
    rows = np.r_[found.train, found.test, found.tuning_outliers]
    assert len(set(rows)) == len(rows) and (dataset.labels[rows] == 0).sum() == used
    assert found.is_outlier.tolist() == (dataset.labels[found.test] == 1).tolist()
    assert abs((~found.is_outlier).sum() - rules["test_share"] * used) <= 0.5
    assert 1 <= found.is_outlier.sum() <= (rules["max_outliers"] or outliers)
    asked = outliers / (normal + outliers) if rules["contamination"] == "natural" else rules["contamination"]
    reached = dataset.labels[found.train].mean()
    if found.lower_contamination is None:
        assert abs(reached - asked) <= 1 / len(found.train)
    else:
        assert reached == found.lower_contamination < asked


def test_adbench_trains_on_half_of_the_normal_rows_and_scores_all_outliers_up_to_its_caps():
    spec = load_spec("adbench")
    assert (len(expand_names(spec.datasets)), spec.repeats, spec.keep_duplicates) == (43, 5, True)
    for sizes, expected in (((300, 7), (150, 157, 7)), ((30_000, 3_000), (5_000, 7_000, 2_000))):
        found = split(table(*sizes), **spec.changed_rules)
        assert (len(found.train), len(found.test), found.is_outlier.sum()) == expected


@pytest.mark.mirror
def test_standardised_knn_gives_the_known_figures_on_the_mirrored_sets():
    results = study_results(finished(load_spec("adbench", detectors=["knn_standardised"], repeats=2)))
    assert results["dataset"].nunique() == 22
    assert results[["roc_auc", "average_precision"]].mean().tolist() == pytest.approx([0.90, 0.73], abs=0.015)


def test_duplicates_are_dropped_unless_they_are_kept_and_neither_is_stale():
    save_user_dataset(replace(table(40, 10), rows=np.arange(50.0)[:, None] // 2))
    for keep, rows in ((False, 16), (True, 32)):
        results = study_results(finished(StudySpec(**SMALL | {"datasets": ["mine"], "keep_duplicates": keep})))
        assert results[["train_rows", "status", "is_stale"]].to_numpy().tolist() == [[rows, "ok", False]]


def test_each_rule_has_its_own_units_and_those_of_the_first_release_are_reused(occ_home):
    variants = [{}, {"test_share": 0.5}, {"outlier_test_share": 0.5}, {"contamination": 0.1}, {"max_outliers": 9}]
    variants += [{"max_normal_rows": 9}, {"keep_duplicates": True}, {"standardise": True}]
    keys = [plan_units(StudySpec(**SMALL | variant))["key"][0] for variant in [*variants, {"alpha": 0.01}]]
    assert len(set(keys)) == len(variants) and keys[0] == keys[-1]
    stored = open_study(shutil.copytree(FIXTURES / "v1/study", occ_home, dirs_exist_ok=True) and "stored")
    assert plan_units(stored.spec)["key"].tolist() == stored.units["key"].tolist()


def test_what_a_plan_leaves_out_is_said_at_once_and_in_the_report(tmp_path, monkeypatch):
    monkeypatch.setenv("OCC_DATA_MIRROR", str(tmp_path))
    save_user_dataset(topic_corpus([10, 10], name="notes"))
    save_user_dataset(table(100, 4))
    fields, told = SMALL | {"datasets": ["glass", "mine", "notes", "wine"], "contamination": 0.2}, []
    with pytest.raises(OccError, match=r"Cannot fetch glass.*skip_unavailable"):
        plan_units(StudySpec(**fields))
    start_study(StudySpec(**fields, skip_unavailable=True), told.append)
    assert "2 of 4 datasets, which could not be fetched: 'glass', 'wine'" in told[0]
    assert "for want of a task: 'notes' (type1 needs a table)" in told[1] and "get less: mine 3.6%" in told[2]
    page = write_report(open_study("small")).read_text().replace("&#39;", "'")
    assert all(note in page for note in told)
    with pytest.raises(OccError, match="Cannot fetch glass"):
        plan_units(StudySpec(**fields | {"datasets": ["glass"]}, skip_unavailable=True))


@pytest.mark.parametrize(
    ("detector", "criteria"),
    [
        ({"name": "svdd"}, ["sds", "cv"]),
        ({"name": "knn", "space": {"k": {"low": 1, "high": 30}}, "trials": 9}, ["sds"]),
    ],
)
def test_each_trials_test_roc_auc_is_that_of_a_fresh_fit(detector, criteria):
    fields = {"datasets": ["generated-ring"], "detectors": [detector], "criteria": criteria, "grid_values": 3}
    spec = StudySpec(**SMALL | fields)
    unit = plan_units(spec).iloc[0].to_dict()
    ready = prepare_split(spec, unit)
    for row in UnitComputer(spec)(unit):
        models = [make_detector(detector["name"], **trial["params"]) for trial in json.loads(row["trials"])]
        scores = [model.fit(ready.problem.geometry.rows).outlier_score(ready.test.rows) for model in models]
        expected = [roc_auc(each, ready.is_outlier) for each in scores]
        assert row["trial_roc_auc"] == pytest.approx(expected, abs=0.003) and np.ptp(expected) > 0.05
        assert row["regret"] == pytest.approx(max(expected) - row["roc_auc"], abs=0.003)


def test_a_file_extends_a_preset_and_its_detectors_get_the_same_input(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "adbench"\nrepeats = 2\ndetectors = ["gmm", { name = "lof" }]')
    spec, preset = load_spec(tmp_path / "mine.toml"), load_spec("adbench")
    assert (spec.name, spec.repeats, spec.changed_rules) == ("mine", 2, preset.changed_rules)
    assert spec.detectors[:-2] == [entry for entry in preset.detectors if entry.name != "lof"]
    assert all(entry.standardise for entry in spec.detectors) and not spec.detector("lof").settings


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('extends = "adbensh"', "Did you mean 'adbench'"),
        ('extends = "adbench"\ndetectors = [{name = "gmm", criteria = ["cv"]}]', "outlier_test_share below 1"),
        ('extends = "park2022"\ncontamination = 0.1', "text_multi scores its training rows"),
        ('extends = "demo"\ncontamination = 5', "contamination: .* 0.5, not 5"),
        ('extends = "demo"\ndetectors = "knn"', "detectors: .* list"),
        ('extends = "demo"\ndetectors = [{name = "a", source = "typo_in_code:A"}]', r"NameError.*code.py, line 2"),
        ('extends = "demo"\ndetectors = [{name = "a", source = "json:A"}]', "another module is called json"),
    ],
)
def test_a_wrong_variant_gets_one_line(tmp_path, monkeypatch, lines, message):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine.toml").write_text(lines)
    (tmp_path / "typo_in_code.py").write_text("import math\nA = nmath.pi")
    (tmp_path / "json.py").write_text("class A: ...")
    with pytest.raises(OccError, match=message) as error:
        load_spec(tmp_path / "mine.toml", check_detector)
    assert "\n" not in str(error.value)


def test_a_measure_and_a_scenario_are_one_entry_each_and_stored_studies_need_no_refit(occ_home):
    shutil.copytree(FIXTURES / "v1/study", occ_home)
    before = study_results(open_study("stored"))  # leaves a summary that lacks the new measure
    assert before[["average_precision", "recall_at_1pct"]].notna().all(axis=None)
    script = f"""
from occ.metrics import MEASURES, Measure
MEASURES["top"] = Measure(lambda scores, is_outlier: is_outlier[scores.argmax(-1)], "top hit", "The top row is one.")
from occ.study.scenarios import SCENARIOS, Scenario
SCENARIOS["pair"] = Scenario("First pair", "Two classes.", "a table", lambda dataset: {{"0 vs 1": ((0,), (1,))}})
from {__name__} import *
write_report(open_study("stored"))
write_report(finished(StudySpec(**SMALL, scenarios=["pair"])))
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=FIXTURES.parents[1])
    for name, file in (("stored", "type1-top-means.csv"), ("small", "pair-top-means.csv")):
        means = pd.read_csv(occ_home / "studies" / name / "report_files" / file, index_col=0)
        assert means.max(axis=None) == 1
    pd.testing.assert_frame_equal(study_results(open_study("stored")), before)
