import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from occ.tracking.client import survive_outage
from occ.tracking.runs import RunContents, RunSpec, show_runs
from occ.tracking.trials import chosen_settings
from occ.workflows.studies import ingest
from tests.platform.lab import RUNS, UNITS, assert_each_run_once, free_ports


def test_mlflow_shows_the_results_and_a_second_run_adds_nothing(lab, undisturbed):
    report = Path(lab.occ("run", lab.spec).stdout.rpartition("Report: ")[2].strip())
    runs = {run.info.run_name: run for run in lab.runs()}
    run, client = runs["knn sds, sklearn-wine type1"], lab.mlflow()
    rows = undisturbed.query("detector == 'knn' and dataset == 'sklearn-wine'")
    assert run.data.metrics["roc_auc"] == pytest.approx(rows["roc_auc"].mean())
    assert run.data.metrics["average_precision"] == pytest.approx(rows["average_precision"].mean())
    chosen = [json.loads(params)["k"] for params in rows["params"]]
    assert set(map(int, run.data.params["k"].split(" to "))) == {min(chosen), max(chosen)}
    assert run.data.params["dataset_hash"].startswith(run.inputs.dataset_inputs[0].dataset.digest)
    trials = pd.read_parquet(client.download_artifacts(run.info.run_id, "trials.parquet", str(lab.folder)))
    assert set(zip(rows["task"], rows["repeat"], rows["params"], strict=True)) < set(
        zip(trials["task"], trials["repeat"], trials["params"], strict=True)
    )
    assert trials.query("is_winner")["test_roc_auc"].tolist() == pytest.approx(rows["roc_auc"].tolist())
    logged = client.download_artifacts(runs["Summary and report"].info.run_id, "report.html", str(lab.folder))
    assert Path(logged).read_bytes() == report.read_bytes()

    units, written = lab.units(), report.stat().st_mtime_ns
    lab.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    again = lab.occ("run", lab.spec).stderr
    del lab.environment["PYTHONPROFILEIMPORTTIME"]
    imported = {line.rpartition("|")[2].strip() for line in again.splitlines()}
    assert f"0 units computed, {UNITS} reused" in again
    assert "pandas" in imported and "mlflow" not in imported
    assert (lab.units(), report.stat().st_mtime_ns) == (units, written)

    assert lab.occ("report", "small").stdout == f"{report}\n"
    assert {run.info.run_id for run in lab.runs()} == {run.info.run_id for run in runs.values()}
    assert_each_run_once(lab.runs())


def test_a_sync_that_is_killed_is_completed(lab, undisturbed):
    with lab.sabotage("die-in-sync"):
        lab.occ("run", lab.spec, code=-9)
    assert sorted(run.info.status for run in lab.runs()) == ["FINISHED", "FINISHED", "RUNNING"]
    lab.occ("run", lab.spec)
    lab.assert_undisturbed(undisturbed)


def test_a_failure_is_shown_and_replaced_once_it_is_mended(lab):
    with lab.sabotage("raise"):
        lab.occ("run", lab.spec)
    [failed] = [run for run in lab.runs() if run.info.status == "FAILED"]
    assert failed.info.run_name == "knn sds, sklearn-wine type1"
    assert "broken on purpose" in failed.data.tags["reason"]
    summary = lab.runs()[0].data
    on_iris = lab.results().query("dataset == 'sklearn-iris' and detector == 'lof'")["roc_auc"].mean()
    assert summary.metrics["mean_roc_auc/type1/lof/sds"] == pytest.approx(on_iris)
    assert "`knn` lacks results on 3 of 6 tasks" in summary.tags["mlflow.note.content"]
    lab.occ("run", lab.spec)
    assert_each_run_once(lab.runs(deleted_too=False), RUNS)
    assert lab.runs()[0].data.metrics["results/failed"] == 0


def test_an_experiment_shows_only_the_current_plan_with_its_summary_on_top(lab):
    lab.occ("run", lab.spec)
    first = lab.runs()[0].data.params["plan"]
    lab.occ("run", lab.spec, "--datasets", "sklearn-iris", "--detectors", "knn,parzen")
    lab.occ("report", first)
    summary, *cells = lab.runs(deleted_too=False)
    assert summary.data.params["plan"] != first and len(cells) == 4
    assert {run.data.params["dataset"] for run in cells} == {"sklearn-iris"}
    assert "lof" not in {run.data.params["detector"] for run in cells}
    assert_each_run_once(lab.runs(first))
    lab.occ("run", lab.spec)
    assert_each_run_once(runs := lab.runs(deleted_too=False))
    assert runs[0].data.params["plan"] == first


def test_a_runs_parameters_say_how_far_the_splits_agree():
    choices = [{"k": 5, "width": (at + 1) / 3, "kernel": "rbf" if at else "linear"} for at in range(6)]
    assert chosen_settings(choices) == {"k": 5, "width": "0.3333 to 2", "kernel": "rbf (5 of 6 splits)"}


def test_an_ingest_during_an_outage_gives_advice_that_works(lab, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_ports(1)[0]}")
        assert "ingest them again" in ingest(["sklearn-wine"]).outage
    assert ingest(["sklearn-wine"]).outage is None
    assert [run.info.run_name for run in lab.runs("occ datasets")] == ["sklearn-wine"]


def test_doubles_and_abandoned_runs_go_and_a_users_own_run_stays(lab):
    client = lab.mlflow()
    experiment = client.create_experiment("runs", (lab.folder / "artifacts").as_uri())
    run_spec = RunSpec(("x' OR 1=1 --",), "content", "ours", lambda folder: RunContents())
    [first] = show_runs(client, experiment, [run_spec])
    tags = {name: value for name, value in client.get_run(first).data.tags.items() if name.startswith("occ.")}
    client.create_run(experiment, tags=tags, run_name="double")
    client.create_run(experiment, tags=tags | {"occ.identity": "another plan"}, run_name="abandoned")
    own = client.create_run(experiment, run_name="own").info.run_id
    [kept] = show_runs(client, experiment, [run_spec])
    assert {run.info.run_id for run in lab.runs("runs", deleted_too=False)} == {kept, own}
    assert [run.info.run_id for run in lab.runs("runs") if run.info.status == "RUNNING"] == [own]


def test_class_names_stay_text(lab):
    classes = ["=1+cmd|' /C calc'!A0", "<img src=x onerror=alert(1)>", "../x' OR '1'='1"]
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 2)), columns=["a", "b"]).assign(kind=classes * 30)
    rows.to_csv(lab.folder / "odd.csv", index=False)
    lab.occ("datasets", "add", "odd.csv", "--label", "kind", "--inlier-class", "each")
    lab.occ("run", lab.spec, "--datasets", "odd")
    tasks = {row["task"] for row in csv.DictReader(io.StringIO(lab.occ("results", "small").stdout))}
    assert tasks == {f"'{classes[0]}", *classes[1:]}
    assert classes[1] not in (lab.home / "studies/small/report.html").read_text()
    assert_each_run_once(lab.runs(), 5)
    pages = [path.read_text() for path in lab.home.rglob("trials.html")]
    assert pages and all("onerror" in page and classes[1] not in page for page in pages)
    assert "cannot name a study" in lab.occ("run", lab.spec, "--name", "../x' OR '1'='1", code=1).stderr


def test_an_outage_message_holds_no_password():
    def sync():
        raise ConnectionError("No answer from http://admin:hunter2@127.0.0.1:1/api")

    outage = survive_outage(sync, "").outage
    assert "http://127.0.0.1:1/api" in outage and "hunter2" not in outage
