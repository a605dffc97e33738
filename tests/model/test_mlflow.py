import base64
import hashlib
import io
import json
import os
import shutil
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest

import occ
from occ.errors import Unavailable
from occ.tracking.client import connect, embedded_store
from occ.workflows.fitting import fit_file
from tests.model.production_line import FAULT_COLUMNS, documents, faulty_rows, good_rows
from tests.model.serving import assert_same_verdicts, read_scores, requests_for
from tests.model.watched import watched

BATCH = pd.concat([good_rows(100, 1), *(faulty_rows(fault, 2) for fault in FAULT_COLUMNS)], ignore_index=True)


@pytest.fixture(scope="module")
def migrated_store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OCC_HOME", str(tmp_path_factory.mktemp("store")))
        return Path(embedded_store().removeprefix("sqlite:///")).parent


@pytest.fixture
def registry(migrated_store, occ_home):
    """A client of the embedded store, with its tables made already, which saves seconds a test."""
    shutil.copytree(migrated_store, occ_home / "mlflow")
    return connect()


@contextmanager
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def fitted(run, rows, name, *options):
    rows.to_csv("good.csv", index=False)
    result = run("fit", "good.csv", "-o", "m.occ", "--register", name, *options)
    assert result.exit_code == 0, result.stderr


def stored_folder(registry, name, version="1"):
    return Path(registry.get_model_version(name, version).source.removeprefix("file://"))


def test_an_outage_does_not_lose_the_model(run, monkeypatch):
    good_rows(110).to_csv("good.csv", index=False)
    with closed_port() as port:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        logged, registered = run("fit", "good.csv"), run("fit", "good.csv", "-o", "b.occ", "--register", "line")
    assert logged.exit_code == 0 and "MLflow was not updated" in logged.stderr
    assert registered.exit_code == 1 and "saved but not registered" in registered.stderr
    assert (occ.load("good.occ").p_value(BATCH) == occ.load("b.occ").p_value(BATCH)).all()


@pytest.mark.parametrize("password", ["hunter2", "hun/ter2@x", "hunter2%21"])
def test_a_dropped_connection_shows_no_password(password, tmp_path):
    good_rows(110).to_csv(tmp_path / "good.csv", index=False)
    requests = []

    class Dropping(socketserver.BaseRequestHandler):
        def handle(self):
            requests.append(self.request.recv(10_000))

    with socketserver.TCPServer(("127.0.0.1", 0), Dropping) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        uri = {"MLFLOW_TRACKING_URI": f"http://admin:{password}@127.0.0.1:{server.server_address[1]}"}
        words = [sys.executable, "-m", "occ", "fit", "good.csv"]
        done = subprocess.run(words, cwd=tmp_path, env=os.environ | uri, capture_output=True, text=True)
        server.shutdown()
    assert "MLflow was not updated" in done.stderr and "ter2" not in done.stderr + done.stdout
    assert base64.b64encode(f"admin:{unquote(password)}".encode()) in requests[0]


def test_the_search_is_logged_and_training_rows_go_only_with_registration(tmp_path, registry):
    good_rows(110).to_csv(tmp_path / "good.csv", index=False)
    plain, first, second = (
        fit_file(tmp_path / "good.csv", tmp_path / "m.occ", register=name) for name in (None, "line", "line")
    )
    record = registry.get_run(plain.run_id)
    assert record.info.status == "FINISHED" and record.data.params["false_alarm_rate"] == "0.01"
    assert sum(value for key, value in record.data.metrics.items() if key.endswith("/weight")) == pytest.approx(1)
    assert [artifact.path for artifact in registry.list_artifacts(plain.run_id)] == ["members.json", "search.json"]
    assert (first.model_uri, second.model_uri) == ("models:/line/1", "models:/line/2")
    assert not list(tmp_path.rglob("*.pkl"))


def test_a_model_is_named_by_version_or_alias_and_none_of_its_code_runs(run, registry):
    BATCH.to_csv("new.csv", index=False)
    fitted(run, good_rows(110), "line")
    from_file = run("score", "m.occ", "new.csv").stdout
    fitted(run, good_rows(120, 5), "line")
    registry.set_registered_model_alias("line", "live", "1")
    shutil.rmtree(stored_folder(registry, "line") / "code")
    (stored_folder(registry, "line") / "served_model.py").write_text("raise SystemExit")
    assert run("score", "models:/line/1", "new.csv").stdout == from_file
    assert run("score", "models:/line@live", "new.csv").stdout == from_file
    assert run("score", "models:/line/latest", "new.csv").stdout == run("score", "m.occ", "new.csv").stdout != from_file
    assert (occ.load("models:/line/2").p_value(BATCH) == occ.load("m.occ").p_value(BATCH)).all()
    BATCH.assign(bad=BATCH.index >= 100).to_csv("labelled.csv", index=False)
    assert "on 8 bad rows" in run("evaluate", "models:/line@live", "labelled.csv", "--label", "bad").stdout
    for name in ("models:/line/9", "models:/line@none", "models:/other/1", "models:/other@live"):
        [line] = run("score", name, "new.csv").stderr.splitlines()
        assert f"registry has no {name}" in line
    assert "Write models:/NAME/VERSION" in run("score", "models:/line", "new.csv").stderr


def test_an_outage_loses_no_scores_and_a_registered_model_is_asked_for_again(run, line_model_file, monkeypatch):
    BATCH.to_csv("new.csv", index=False)
    with closed_port() as port:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        result = run("score", line_model_file, "new.csv", "--track")
        with pytest.raises(Unavailable, match="cannot be fetched"):
            occ.load("models:/line/1")
    assert result.exit_code == 0 and "MLflow was not updated" in result.stderr
    assert len(result.stdout.splitlines()) == len(BATCH) + 1


def test_a_tracked_batch_is_a_run_and_its_rows_can_be_kept_out(run, registry, monkeypatch):
    fitted(run, good_rows(200), "line")
    registry.set_registered_model_alias("line", "live", "1")
    BATCH.assign(vib_g=BATCH.vib_g * 3).to_csv("new.csv", index=False)
    run("score", "m.occ", "new.csv")
    assert registry.get_experiment_by_name("occ-score") is None
    flagged = read_scores(io.StringIO(run("score", "models:/line@live", "new.csv", "--track").stdout)).is_outlier.sum()
    monkeypatch.setenv("OCC_TRACK_ROWS", "false")
    run("score", "m.occ", "new.csv", "--track")
    private, full = registry.search_runs([registry.get_experiment_by_name("occ-score").experiment_id])
    assert (full.data.params["model"], full.data.params["model_version"]) == ("models:/line@live", "1")
    assert private.data.params["model_version"] == hashlib.sha256(Path("m.occ").read_bytes()).hexdigest()[:12]
    assert private.data.metrics == full.data.metrics and full.data.tags["shifted"] == "vib_g"
    assert [full.data.metrics[name] for name in ("rows", "flagged", "expected", "alert")] == [108, flagged, 1.08, 1]
    folder, other = (Path(registry.download_artifacts(each.info.run_id, "")) for each in (full, private))
    assert len(pd.read_csv(folder / "flagged.csv")) == flagged and "version 1" in (folder / "report.html").read_text()
    assert [path.name for path in other.iterdir()] == ["reasons.json"]
    assert "9000" not in (other / "reasons.json").read_text() + str(private.data.tags.values())


def test_a_refit_is_a_new_version_beside_the_one_in_use_and_moves_no_alias(run, registry):
    fitted(run, good_rows(300), "line")
    registry.set_registered_model_alias("line", "live", "1")
    new = pd.concat([good_rows(150, 1, 1000).assign(line="D", temp_c=lambda t: t.vib_g.fillna(0) + 90), BATCH[100:102]])
    new.to_csv("new.csv", index=False)
    run("score", "m.occ", "new.csv", "-o", "checked.csv")
    checked = pd.read_csv("checked.csv")
    checked.assign(verdict=np.where(checked.line == "D", "good", "bad")).to_csv("checked.csv", index=False)
    result = run("fit", "good.csv", "--corrected", "checked.csv", "--label", "verdict", "--register", "line")
    lines = {line.split()[0]: line.split()[1:] for line in result.stdout.partition("each version\n")[2].splitlines()}
    assert " ".join(lines["rows"]) == "count version 1 @live version 2 (new)"
    count, before, _, after, _ = lines["checked.csv"]
    assert int(count) == int(before) > 140 and int(after) < 8
    assert int(lines["good.csv"][0]) > 290 and lines["known"][:3] == ["bad", "2", "2"]
    assert str(registry.get_model_version_by_alias("line", "live").version) == "1"
    assert "version 1 @live" in (stored_folder(registry, "line", "2").parent / "comparison.html").read_text()


def test_a_watched_folder_catches_up_after_an_outage_and_logs_each_batch_once(run, registry, line_model, monkeypatch):
    folder = watched(Path("press"), line_model)
    for at in range(2):
        good_rows(30 + at, at + 1).to_csv(folder / f"{at}.csv", index=False)
    with closed_port() as port, monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        assert "the next pass will log them" in run("watch", folder, "--track").stderr
    run("watch", folder, "--track")
    for mark in folder.glob("scored/records/*.logged"):  # as if it had been killed just before it wrote them
        mark.unlink()
    assert "Flagged" not in run("watch", folder, "--track").stderr
    runs = registry.search_runs([registry.get_experiment_by_name("occ-watch-press").experiment_id], run_view_type=3)
    ids = {each.info.run_name: each.info.run_id for each in runs}
    assert len(runs) == 3 and ids.keys() == {"0.csv", "1.csv", "Trend"}
    assert [(point.step, point.value) for point in registry.get_metric_history(ids["Trend"], "rows")] == [
        (1, 30),
        (2, 31),
    ]
    assert "report.html" in [each.path for each in registry.list_artifacts(ids["1.csv"])]


def postcodes(count, seed):
    """01234 and 1.10 are not what a parser of numbers makes of them, and nor is a long key beside a blank."""
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "a": random.normal(size=count),
            "zip": random.choice(["01234", "00501", "90210"], count),
            "release": random.choice(["1.1", "1.10", "2e3"], count, p=[0.1, 0.8, 0.1]),
            "key": random.choice(["12345678901234567891", "12345678901234567892", None], count),
            "gear": random.integers(1, 4, count),
            "kind": random.choice(["NA-east", "None", "x"], count),
            "on": random.random(count) < 0.5,
        }
    )


def log_of(count, seed):
    rows = good_rows(count, seed, 1000 * seed)[["ts", "line"]]
    steps = np.random.default_rng(seed).normal(size=(count, 3))
    return rows.assign(level=steps[:, 0].cumsum(), spectrum=[str(pair) for pair in steps[:, 1:].tolist()])


SERVED = {
    "codes": (postcodes(200, 0), pd.concat([postcodes(50, 1), postcodes(3, 2).assign(zip="00777", a=np.nan)])),
    "strays": (good_rows(150), BATCH.astype({"temp_c": str}).replace({"temp_c": {str(BATCH.temp_c[3]): "timeout"}})),
    "log": (log_of(300, 0), log_of(60, 1).assign(level=lambda rows: rows.level + 30 * (rows.index == 20))),
    "texts": (pd.DataFrame({"text": documents(110)}), pd.DataFrame({"text": [*documents(3, seed=1), "farm", "007"]})),
}


@pytest.mark.parametrize("case", SERVED)
def test_each_form_of_request_gives_the_commands_verdicts(run, registry, case, monkeypatch):
    from mlflow import pyfunc
    from mlflow.pyfunc.scoring_server import invocations

    good, new = SERVED[case]
    fitted(run, good, case, *(f"--role={name}=category" for name in ("release", "key", "gear") if name in good))
    new.to_csv("new.csv", index=False)
    expected, folder = read_scores(io.StringIO(run("score", "m.occ", "new.csv").stdout)), stored_folder(registry, case)
    assert 0 < expected.is_outlier.mean() < 0.7
    monkeypatch.setattr(sys, "path", sys.path.copy())  # MLflow puts the model's code in front
    served = pyfunc.load_model(str(folder))
    schema = served.metadata.get_input_schema()
    for form, (body, kind) in requests_for(new.reset_index(drop=True)).items():
        assert_same_verdicts(invocations(body, kind, served, schema).response, expected, form)
    example = invocations((folder / "serving_input_example.json").read_bytes(), "application/json", served, schema)
    assert len(json.loads(example.response)["predictions"]) == 3
    needs = [line.partition("==")[0] for line in (folder / "requirements.txt").read_text().split()]
    assert "numba" in needs and not {"occ", "occ-lab", "torch"} & set(needs)
