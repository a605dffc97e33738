"""A running Airflow, reached as a user reaches it."""

import json
import signal

import requests

from tests.platform.lab import DEADLINE, wait_for

# Airflow's timers, cut so that tests do not spend minutes waiting for them.
BRISK = {
    "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "25",
    "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT_DETECTION_INTERVAL": "2",
    "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "600",
}
DAGS = {"occ_ingest", "occ_benchmark", "occ_report", "occ_nightly", "occ_fit", "occ_score", "occ_watch"}


class Airflow:
    def __init__(self, port, password):
        self.address, self.password, self.session = f"http://127.0.0.1:{port}", password, requests.Session()
        self.session.trust_env = False
        self.session.headers["Connection"] = "close"
        login = self.session.post(f"{self.address}/auth/token", json={"username": "admin", "password": password})
        self.session.headers["Authorization"] = f"Bearer {login.json()['access_token']}"

    def call(self, path, method="GET", **body):
        answer = self.session.request(method, f"{self.address}/api/v2/{path}", json=body or None, timeout=DEADLINE)
        assert answer.ok, answer.text
        return answer.json()

    def dags(self):
        assert not self.call("importErrors")["import_errors"]
        return {dag["dag_id"] for dag in self.call("dags")["dags"]}

    def pause(self, dag, paused=True):
        self.call(f"dags/{dag}", "PATCH", is_paused=paused)

    def trigger(self, dag, **fields):
        return self.path(self.call(f"dags/{dag}/dagRuns", "POST", logical_date=None, conf=fields))

    def path(self, run):
        return f"dags/{run['dag_id']}/dagRuns/{run['dag_run_id']}"

    def runs(self, dag):
        return self.call(f"dags/{dag}/dagRuns?order_by=id")["dag_runs"]

    def next_run(self, dag, earlier=()):
        return self.path(wait_for(lambda: self.runs(dag)[len(earlier) :], f"a run of {dag}")[0])

    def outcome(self, run):
        wait_for(lambda: self.call(run)["state"] in ("success", "failed"), run)
        return self.call(run)["state"]

    def tasks(self, run):
        return self.call(f"{run}/taskInstances")["task_instances"]

    def log(self, run, task):
        return str(self.call(f"{run}/taskInstances/{task}/logs/1")["content"])

    def link(self, run, task):
        return wait_for(lambda: self.call(f"{run}/taskInstances/{task}/links")["extra_links"]["MLflow"], "a link")


class Up:
    """`occ up` in a lab."""

    def __init__(self, lab, ports):
        self.lab, self.ports, self.output = lab, ports, lab.folder / "up.log"
        self.arguments = ["up", "--airflow-port", ports[0], "--mlflow-port", ports[1]]
        with self.output.open("w") as output:
            command = [*lab.command, *self.arguments]
            self.process = lab.launch(command, env=lab.environment | BRISK, stdout=output, stderr=output)

    def ready(self):
        wait_for(lambda: self.process.poll() is not None or "Ctrl-C" in self.output.read_text(), "occ up")
        assert self.process.poll() is None, self.output.read_text()
        return Airflow(self.ports[0], json.loads((self.lab.home / "airflow/login.json").read_text())["admin"])

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(DEADLINE)
