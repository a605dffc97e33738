import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from occ.report.findings import compare
from occ.report.scenario_results import by_source
from occ.study.results import source_means
from occ.study.standings import task_cells
from tests.report.fabricated import Report, lacking, planned, scored

SKILL = {"gmm": 0.9, "knn": 0.8, "lof": 0.7, "abod": 0.6, "auto": 0.95, "rrf_all": 0.85, "rrf_selected": 0.93}
LOSS = {"cv": 0.0, "sds": 0.02, "perturbation": 0.05, "uniform": 0.1, "fixed": 0.0}


def steady(row):
    """Each dataset has its own scale, so that no two differences tie."""
    return (SKILL[row.detector] - LOSS[row.criterion]) * (1 - int(row.dataset[3:]) / 1000)


def test_the_first_screen_answers_the_three_questions():
    study = planned(["knn", "gmm", "lof"], 12, criteria=["uniform", "sds", "perturbation", "cv"])
    report = Report(study, scored(study, steady))
    detector, criterion, ensemble = report.answers
    assert "gmm ranks first of 3 detectors tuned by sds over 12 datasets, with a mean ROC AUC of 0.875" in detector
    assert "significantly ahead of all the others (Friedman, p < 0.001; Nemenyi at 5%)" in detector
    assert "sds ranks first of 3 label-free criteria" in criterion
    assert "sds averages 0.020 below supervised cv" in criterion
    assert "Yes significantly better" in ensemble
    assert "rrf_selected averages 0.030 above the best member (gmm), and is better on 12 of 12" in ensemble
    assert report.shown("type1-roc_auc-against_cv-detectors")["gmm"] == ["0.895", "-0.020", "-0.050", "-0.099"]
    assert report.shown("type1-roc_auc-sds-p_values")["gmm"] == ["", "0.038", "<0.001"]
    assert "rrf_all" not in report.table("type1-mcc-means").index
    assert "they have no MCC" in report.text


def test_a_lead_that_could_be_chance_is_not_called_significant():
    study, rng = planned(["knn", "gmm", "lof"]), np.random.default_rng(0)
    report = Report(study, scored(study, lambda row: rng.uniform(0.6, 0.9)))
    assert "no significant lead" in report.answers[0]
    assert "Not compared" in report.answers[1]
    assert "significantly ahead" not in report.text


def test_detectors_with_their_own_criteria_are_ranked_as_pairs():
    study = planned([{"name": "auto", "criteria": ["fixed"]}, "gmm", "knn"], criteria=["sds", "cv"])
    report = Report(study, scored(study, steady))
    assert "auto (fixed) ranks first of 5 pairs of detector and criterion" in report.answers[0]
    order = report.table("type1-roc_auc-all_pairs-p_values").index.tolist()
    assert order == ["auto (fixed)", "gmm (cv)", "gmm (sds)", "knn (cv)", "knn (sds)"]
    assert report.shown("type1-roc_auc-means")["auto"] == ["", "", "0.947"]


def test_failing_on_the_hard_tasks_does_not_win():
    study = planned(["knn", "gmm", "lof"], tasks=("easy", "plain", "hard"))
    results = scored(study, lambda row: steady(row) - 0.5 * (row.task == "hard"))
    results = lacking(results, (results["detector"] == "knn") & (results["task"] == "hard"), "failed", "Too hard.")
    report = Report(study, results)
    assert "gmm ranks first" in report.answers[0]
    assert "16 of 24 tasks" in report.answers[0]
    assert report.shown("type1-roc_auc-means")["knn"] == ["0.777*"]
    assert report.shown("gaps")["failed"][:2] == ["8", "Too hard."]


def test_a_detector_with_few_results_is_left_out_by_name():
    study = planned(["knn", "gmm", "lof", "abod"])
    results = scored(study, steady)
    results = lacking(results, (results["detector"] == "gmm") & (results["split"] > 0), "skipped", "Too wide.")
    report = Report(study, results)
    assert "knn ranks first of 3 detectors tuned by sds over 8 datasets" in report.answers[0]
    assert "Left out for lack of results: gmm." in report.answers[0]
    assert "skipped" in report.shown("type1-roc_auc-sds-datasets")["set3"]
    assert 'title="skipped: Too wide."' in report.html


def test_types_iv_and_v_are_the_wide_and_the_large_tasks_of_type_i():
    facts = {"set0": {"columns": 201}, "set1": {"columns": 200, "train_rows": 600}, "set2": {"train_rows": 601}}
    study = planned(["knn"], 3, facts=facts, scenarios=["type1", "type2"])
    report = Report(study, scored(study, lambda row: steady(row) - 0.3 * (row.scenario == "type2")))
    assert report.table("type4-roc_auc-sds-datasets")["knn"].to_dict() == {"set0": 0.78}
    assert report.table("type5-roc_auc-sds-datasets").index.tolist() == ["set2"]
    assert report.table("leaders")["datasets"].to_dict() == {"Type I": 3, "Type II": 3, "Type IV": 1, "Type V": 1}


def test_the_cost_chart_marks_what_no_cheaper_detector_matches():
    study = planned(["knn", "gmm", "lof"], 1)
    results = scored(study, steady)
    report = Report(study, results.assign(seconds=results["detector"].map({"knn": 0.01, "lof": 1.0, "gmm": 30.0})))
    picture = (report.files / "type1-roc_auc-sds-cost.svg").read_text()
    assert sorted(re.findall(r"font-weight: 700[^>]*>(\w+)<", picture)) == ["gmm", "knn"]


@pytest.fixture(scope="module")
def complete_results(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OCC_HOME", str(tmp_path_factory.mktemp("home")))
        facts = {"set0": {"source": "twins"}, "set1": {"source": "twins"}}
        rng = np.random.default_rng(0)
        return scored(planned(["knn", "gmm"], 4, ("a", "b"), facts, repeats=2), lambda row: rng.random())


@settings(max_examples=15)
@given(seed=st.integers(0, 1000), share=st.sampled_from([0.0, 0.3, 0.6, 0.9]))
def test_any_gaps_leave_the_averaging_rule_and_fair_comparisons_intact(complete_results, seed, share):
    gone = np.random.default_rng(seed).random(len(complete_results)) < share
    gone[0] = False
    results = lacking(complete_results, gone, "missing")
    cells = task_cells(results)
    expected = source_means(results, "roc_auc").pivot(index="source", columns="detector", values="roc_auc")
    pd.testing.assert_frame_equal(by_source(cells, "roc_auc")["sds"], expected)

    comparison = compare(cells, "roc_auc")
    assert sorted([*comparison.scores, *comparison.left_out]) == sorted(expected.columns)
    with_result = comparison.cells.dropna(subset="roc_auc").groupby("task_number").size()
    assert (with_result == comparison.scores.shape[1]).all()
    assert len(with_result) + comparison.tasks_left_out == 8


def test_the_better_ensemble_answers_for_both():
    study = planned(["knn", "gmm"])
    report = Report(study, scored(study, lambda row: steady(row) + 0.12 * (row.detector == "rrf_all")))
    assert "rrf_all averages 0.070 above the best member (gmm)" in report.answers[2]
    assert "significant in favour of rrf_all" in report.answers[2]


def test_the_page_opens_on_the_first_scenario_with_results():
    study = planned(["knn"], 2, scenarios=["type1", "type2"])
    results = scored(study, steady)
    report = Report(study, lacking(results, results["scenario"] == "type1", "missing"))
    assert 'data-scenario="Type II"' in report.html
    assert "By ROC AUC on Type II." in report.text
    assert report.shown("leaders")["Type I"][:3] == ["0", "", "no results"]
