"""The DAGs in an Airflow that `occ up` did not configure, added as docs/your-airflow.md says."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from occ.services.supervisor import Service, Supervisor, local_page
from tests.platform.airflow_api import DAGS, Airflow
from tests.platform.lab import ROOT, free_ports

pytestmark = pytest.mark.services

PARSE = "import runpy, sys; [runpy.run_path(path) for path in sys.argv[1:]]"


@pytest.fixture
def airflow(lab):
    folder, [port] = lab.folder / "their-airflow", free_ports(1)
    (folder / "dags").mkdir(parents=True)
    (folder / "dags/occ").symlink_to(lab.occ("dags").stdout.strip())
    (folder / "login.json").write_text(json.dumps({"admin": "theirs"}))
    environment = lab.environment | {
        "PATH": f"{Path(sys.executable).parent}:{lab.environment['PATH']}",
        "no_proxy": "127.0.0.1",
        "OCC_POOL": "occ_shards",
        "AIRFLOW_HOME": str(folder),
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__PARALLELISM": "2",
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "120",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(folder / "login.json"),
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "600",
        "AIRFLOW__SCHEDULER__CATCHUP_BY_DEFAULT": "True",
        "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "30",
    }
    subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], env=environment, check=True, capture_output=True)
    supervisor = Supervisor(folder)
    try:
        for name, *options in (["api-server"], ["dag-processor"], ["scheduler", "--skip-serve-logs"]):
            supervisor.start(Service(name, ["airflow", name, *options], environment))
        supervisor.wait_until(lambda: local_page(port, "/api/v2/monitor/health"))
        api = Airflow(port, "theirs")
        supervisor.wait_until(lambda: api.dags() == DAGS)
        yield api
    finally:
        supervisor.kill()
        supervisor.stop()


def test_benchmarks_get_their_reports_even_one_that_ends_while_reports_are_paused(airflow, lab, undisturbed):
    paused = {dag["dag_id"] for dag in airflow.call("dags")["dags"] if dag["is_paused"]}
    assert paused == {"occ_nightly", "occ_watch"}
    airflow.call("pools", "POST", name="occ_shards", slots=1)
    airflow.pause("occ_report")
    run = airflow.trigger("occ_benchmark", study="small.toml")
    assert airflow.outcome(run) == "success"
    pools = {task["task_id"]: task["pool"] for task in airflow.tasks(run)}
    assert pools == {"plan": "default_pool", "compute": "occ_shards", "start_report": "default_pool"}
    assert not airflow.runs("occ_report")

    airflow.pause("occ_report", False)
    [asset] = airflow.call("assets")["assets"]
    airflow.call("assets/events", "POST", asset_id=asset["id"])  # it has no extra
    assert airflow.outcome(airflow.next_run("occ_report")) == "success"
    lab.assert_undisturbed(undisturbed)


def test_parsing_makes_no_folder_and_names_a_bad_variable(new_lab):
    home = new_lab.folder / "unmade"
    environment = new_lab.environment | {"OCC_HOME": str(home), "AIRFLOW_HOME": str(new_lab.folder / "airflow")}
    files = sorted((ROOT / "dags").glob("*.py"), key=lambda path: path.stem == "occ_nightly")
    command = [sys.executable, "-c", PARSE, *files]
    done = subprocess.run(command, env=environment | {"OCC_NIGHTLY_SCHEDULE": "at 2"}, capture_output=True, text=True)
    assert "OCC_NIGHTLY_SCHEDULE must be a cron line" in done.stderr.splitlines()[-1]
    assert not home.exists()
