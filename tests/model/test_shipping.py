"""What a study measures is what `occ fit` ships."""

from pathlib import Path

import numpy as np
import pytest

import occ
from occ import AutoOneClass
from occ.data.library import load_dataset
from occ.metrics import roc_auc
from occ.report.study import write_report
from occ.study.plan import plan_units
from occ.study.results import study_results
from occ.study.scenarios import split_of, tasks_of
from occ.study.spec import load_spec
from occ.study.store import open_study, save_study
from tests.model.production_line import faulty_rows, good_rows
from tests.model.test_commands import printed


def study(run, lines):
    Path("mine.toml").write_text(f'datasets = ["sklearn-wine"]\nrepeats = 1\ngrid_values = 3\n{lines}')
    assert run("run", "mine.toml", "--jobs", 1).exit_code == 0
    good_rows(150).to_csv("good.csv", index=False)
    return study_results(open_study("mine"))


def test_three_tuned_detectors_give_a_calibrated_model_with_reasons(run):
    good_rows(600).to_csv("good.csv", index=False)
    good_rows(2000, 1).to_csv("fresh.csv", index=False)
    faulty_rows("bore").to_csv("faulty.csv", index=False)
    run("fit", "good.csv", "--detector", "gmm,svdd,lof", "--criterion", "sds", "--no-mlflow")
    board = occ.load("good.occ").leaderboard_
    mean_loss = np.mean([line["loss"] for line in board])
    assert {line["member"]: line["selected"] for line in board} == {
        name: line["loss"] <= mean_loss for name, line in zip(("gmm", "svdd", "lof"), board, strict=True)
    }
    assert printed(run("score", "good.occ", "fresh.csv")).is_outlier.mean() <= 0.02
    assert printed(run("score", "good.occ", "faulty.csv")).reason.str.contains("bore_m").mean() >= 0.9


@pytest.mark.parametrize(
    "detector", [occ.make_detector("knn", k=7), occ.OneClassSearch("lof"), occ.RankEnsemble(["knn", "parzen"])]
)
def test_estimators_searches_and_ensembles_ship(detector, tmp_path):
    AutoOneClass(detector=detector).fit(good_rows(200)).save(tmp_path / "m.occ")
    model = occ.load(tmp_path / "m.occ")
    assert (model.predict(faulty_rows("bore")) == -1).all() and (model.predict(good_rows(500, 1)) == -1).mean() < 0.04


def test_a_study_of_occ_fit_measures_what_python_users_get(run):
    results = study(run, 'detectors = ["occ_fit"]\ncriteria = ["fixed"]\nmax_tasks = 1')
    dataset = load_dataset("sklearn-wine")
    task = next(task for task in tasks_of(dataset, "type1") if task.name in set(results.task))
    split = split_of(dataset, task, 0, 0)
    scores = AutoOneClass(0.05).fit(dataset.rows[split.train]).outlier_score(dataset.rows[split.test])
    assert results.roc_auc[0] == pytest.approx(roc_auc(scores, split.is_outlier), abs=0.01)
    run("fit", "good.csv", "--from-study", "mine", "--no-mlflow")
    assert occ.load("good.occ").detector == "auto"


def test_the_report_names_the_command_that_ships_the_label_free_winner(run, occ_home):
    results = study(run, 'detectors = [{name = "hbos", in_ensembles = false}, "lof"]\ncriteria = ["sds", "cv"]')
    report = next(occ_home.rglob("report.html"))
    assert "occ fit good.csv --from-study mine" in report.read_text()
    run("fit", "good.csv", "--from-study", "mine", "--no-mlflow")
    model = occ.load("good.occ")
    best = (
        results.query("criterion == 'sds' and detector in ('hbos', 'lof')").groupby("detector").roc_auc.mean().idxmax()
    )
    assert (model.detector, model.criterion) == (best, "sds")

    earlier, spec = open_study("mine"), load_spec("mine.toml", detectors=["knn"])
    save_study(spec, plan_units(spec))
    assert f"--from-study {earlier.reference}<" in write_report(earlier).read_text()
    run("fit", "good.csv", "--from-study", earlier.reference, "--no-mlflow", "-o", "earlier.occ")
    assert occ.load("earlier.occ").detector == best


def test_a_winner_that_only_a_pickle_could_hold_is_refused(run):
    study(run, 'detectors = [{name = "forest", source = "sklearn.ensemble:IsolationForest"}]\ncriteria = ["fixed"]')
    result = run("fit", "good.csv", "--from-study", "mine")
    assert result.exit_code == 1 and "forest is an outside class" in result.stderr
