import base64
import json
import os
import socket
import socketserver
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import psutil
import pytest

import occ
from occ.tracking.client import connect
from occ.workflows.fitting import fit_file
from tests.model.production_line import FAULT_COLUMNS, faulty_rows, good_rows

BATCH = pd.concat([good_rows(100, 1), *(faulty_rows(fault, 2) for fault in FAULT_COLUMNS)], ignore_index=True)


@contextmanager
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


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


def test_the_search_is_logged_and_training_rows_go_only_with_registration(tmp_path):
    good_rows(110).to_csv(tmp_path / "good.csv", index=False)
    plain, first, second = (
        fit_file(tmp_path / "good.csv", tmp_path / "m.occ", register=name) for name in (None, "line", "line")
    )
    client = connect()
    record = client.get_run(plain.run_id)
    assert record.info.status == "FINISHED" and record.data.params["false_alarm_rate"] == "0.01"
    assert sum(value for key, value in record.data.metrics.items() if key.endswith("/weight")) == pytest.approx(1)
    assert [artifact.path for artifact in client.list_artifacts(plain.run_id)] == ["search.json"]
    assert (first.model_uri, second.model_uri) == ("models:/line/1", "models:/line/2")
    assert not list(tmp_path.rglob("*.pkl"))


@contextmanager
def served(uri, log):
    with closed_port() as port:
        pass
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", uri, "--env-manager", "local", "-p", str(port)]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"MLFLOW_TRACKING_URI": connect().tracking_uri, "PATH": path}
    with log.open("w") as output:
        server = psutil.Popen(command, env=environment, stdout=output, stderr=subprocess.STDOUT, cwd=log.parent)
    try:
        deadline = time.monotonic() + 180
        while True:
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/ping"):
                break
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/invocations"
    finally:
        for process in [*server.children(recursive=True), server]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()


def post(url, body, kind="application/json"):
    with urllib.request.urlopen(urllib.request.Request(url, body.encode(), {"Content-Type": kind})) as response:
        return pd.DataFrame(json.load(response)["predictions"])


@pytest.mark.services
def test_the_served_model_gives_the_same_verdicts(tmp_path):
    good_rows(200).to_csv(tmp_path / "good.csv", index=False)
    result = fit_file(tmp_path / "good.csv", tmp_path / "m.occ", register="line")
    expected = occ.load(result.path).explain(BATCH)
    records = BATCH.to_json(orient="records")
    with served(result.model_uri, tmp_path / "server.log") as url:
        for body, kind in (
            (f'{{"dataframe_records": {records}}}', "application/json"),
            (f'{{"inputs": {records}}}', "application/json"),
            (BATCH.to_csv(index=False), "text/csv"),
        ):
            pd.testing.assert_frame_equal(post(url, body, kind), expected)
        with pytest.raises(urllib.error.HTTPError) as refusal:
            post(url, BATCH.drop(columns="bore_m").to_csv(index=False), "text/csv")
    assert refusal.value.code == 400 and "lacks the column 'bore_m'" in refusal.value.read().decode()
