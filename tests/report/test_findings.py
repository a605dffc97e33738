import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from occ.cli.display import print_leaderboard
from occ.report.findings import compare
from occ.report.scenario_results import by_source
from occ.study.results import source_means
from occ.study.standings import task_cells
from occ.study.winner import leader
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
    assert "rrf_selected averages 0.030 above gmm, and is better on 12 of 12" in ensemble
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
    assert report.shown("type1-roc_auc-means")["knn"] == ["0.777*", "lacks results on 8 of 24 tasks"]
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
    assert report.table("type4-roc_auc-sds-datasets")["knn"][:-2].to_dict() == {"set0": 0.78}
    assert report.table("type5-roc_auc-sds-datasets").index.tolist() == ["set2", "mean of 1", "mean rank"]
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
    assert "rrf_all averages 0.070 above gmm" in report.answers[2]
    assert "significant in favour of rrf_all" in report.answers[2]


def test_the_page_opens_on_the_first_scenario_with_results():
    study = planned(["knn"], 2, scenarios=["type1", "type2"])
    results = scored(study, steady)
    report = Report(study, lacking(results, results["scenario"] == "type1", "missing"))
    assert 'data-scenario="Type II"' in report.html
    assert "By ROC AUC on Type II." in report.text
    assert report.shown("leaders")["Type I"][:3] == ["0", "", "no results"]


def test_a_detector_that_fails_on_the_hardest_datasets_is_ranked_on_the_rest_and_marked_everywhere(capsys):
    study = planned(["lof", "gmm", "knn"], 7)
    results = scored(study, lambda row: steady(row) - 0.5 * (row.dataset > "set3"))
    results = lacking(results, (results["detector"] == "lof") & (results["dataset"] > "set3"), "failed", "Too hard.")
    report, note = Report(study, results), "lacks results on 3 of 7 tasks"
    means = report.table("type1-roc_auc-means").drop(["rrf_all", "rrf_selected"])
    assert means["sds"].round(3).to_dict() == {"gmm": 0.879, "knn": 0.779, "lof": 0.679}
    assert means.index[0] == "gmm" and means["note"].dropna().to_dict() == {"lof": note}
    latex = (report.files / "type1-roc_auc-means.tex").read_text()
    assert r"gmm & \textbf{0.879}" in latex and f"lof & 0.679{{*}} & {note}" in latex and "4 of 7 tasks" in latex
    by_dataset = report.table("type1-roc_auc-sds-datasets")
    assert by_dataset.loc["mean of 4"].idxmin() == by_dataset.loc["tasks lacking results"].idxmax() == "lof"
    assert ">lof*<" in (report.files / "type1-roc_auc-sds-ranks.svg").read_text()
    assert "Some results are lacking for lof." in report.answers[0]
    assert leader(study.spec, results) == ("rrf_selected", "sds")

    print_leaderboard(results)
    printed = [line.split() for line in capsys.readouterr().out.splitlines()]
    lines = {words[0]: " ".join(words[1:]) for words in printed if words and words[0] in SKILL}
    assert list(lines)[-1] == "lof" and lines["lof"] == f"0.679* 0.679* 0.679* * {note}" and "*" not in lines["gmm"]


@pytest.mark.parametrize("datasets", [4, 8])
def test_a_tie_is_called_a_tie_against_the_first_cards_detector(datasets):
    """knn wins most datasets, gmm has the higher mean, and perturbation would come first by the alphabet."""

    def score(row):
        number = int(row.dataset[3:])
        knn = 0.9497 if number % 4 else 0.8
        skill = {"knn": knn, "gmm": 0.94, "lof": 0.7}.get(row.detector, knn + 0.0006 + 0.01 * (-1) ** number)
        return skill + (row.criterion == "uniform") * (0.002 if number % 2 else -0.001)

    study = planned(["knn", "gmm", "lof"], datasets, criteria=["perturbation", "uniform"])
    detector, criterion, ensemble = Report(study, scored(study, score)).answers
    assert "A tie" in criterion and "The other answers use uniform" in criterion
    assert "knn ranks first of 3 detectors tuned by uniform" in detector and "gmm has the highest mean" in detector
    assert "A tie" in ensemble and "Tuned by uniform, rrf_all ties with knn" in ensemble


def test_an_ensemble_meets_the_best_detector_even_if_that_is_no_member():
    study = planned([{"name": "auto", "criteria": ["fixed"], "in_ensembles": False}, "gmm", "knn"])
    assert "rrf_selected averages 0.040 below auto (fixed)" in Report(study, scored(study, steady)).answers[2]


def test_the_level_decides_what_is_significant_and_holm_stands_beside_nemenyi():
    def report(alpha):
        study = planned(["knn", "gmm", "lof"], 7, alpha=alpha)
        return Report(study, scored(study, steady))

    loose = report(0.05)
    assert "Nemenyi at 5%" in loose.answers[0] and "Holm's correction separates gmm from 2 of" in loose.answers[0]
    assert loose.shown("type1-roc_auc-sds-p_values-holm")["gmm"] == ["", "0.047", "0.047"]
    assert "Yes significantly better" in loose.answers[2]
    strict = report(0.01)
    assert "Nemenyi at 1%" in strict.answers[0] and "Holm's correction needs 10 datasets" in strict.answers[0]
    assert "Wilcoxon's needs 8" in strict.answers[2] and "At the 1% level" in strict.text


def test_a_table_of_datasets_has_spreads_over_repeats_and_a_mean_row():
    study = planned(["knn"], 2, ("a", "b"), repeats=3)
    report = Report(study, scored(study, lambda row: steady(row) + 0.1 * (row.task == "b") + 0.02 * (row.repeat - 1)))
    assert report.shown("type1-roc_auc-sds-datasets") == {
        "set0": ["0.830 ±0.020"],
        "set1": ["0.829 ±0.020"],
        "mean of 2": ["0.830"],
        "mean rank": ["1.00"],
    }
    assert report.table("type1-roc_auc-sds-datasets").loc["set0", "knn sd"] == 0.02
