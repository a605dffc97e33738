import stat
import time

import pytest
import requests
import yaml

from occ.files import copy_file, store
from occ.services.secrets import ensure_secrets
from occ.services.supervisor import MARK, local_page
from tests.platform.airflow_api import DAGS, Airflow
from tests.platform.compose import WITH_STORE, Cluster, compose_config
from tests.platform.lab import is_alive, wait_for

pytestmark = pytest.mark.services


def test_compose_accepts_the_file_only_with_secrets(tmp_path):
    secrets, other = tmp_path / "secrets.env", tmp_path / "other.env"
    secrets.touch()
    refusal = compose_config(secrets)
    assert refusal.returncode and "run make cluster" in refusal.stderr
    secrets.unlink()
    ensure_secrets(secrets)
    first = secrets.read_text()
    for path in (secrets, other):
        ensure_secrets(path)
    assert secrets.read_text() == first and set(first.split()).isdisjoint(other.read_text().split())
    other.write_text(older := "".join(first.splitlines(keepends=True)[:3]))
    ensure_secrets(other)
    assert other.read_text().startswith(older) and not compose_config(other).returncode
    assert stat.S_IMODE(secrets.stat().st_mode) == 0o600
    services = yaml.safe_load(compose_config(secrets, **WITH_STORE).stdout)["services"].values()
    published = [str(port) for service in services for port in service.get("ports", [])]
    assert len(published) == 3 and all("127.0.0.1" in port for port in published)
    assert all("healthcheck" in service for service in services)


@pytest.fixture
def cluster(new_lab):
    cluster = Cluster(new_lab, **WITH_STORE)
    yield cluster
    cluster.stop()


def test_two_celery_workers_that_share_only_the_store_outlive_a_kill_and_an_outage(cluster, undisturbed, monkeypatch):
    lab, password, ports = cluster.lab, cluster.secrets["OCC_ADMIN_PASSWORD"], cluster.ports
    cluster.start("redis")
    cluster.start_postgres()
    cluster.start_store()
    for name, value in (shared := cluster.store_login() | {"OCC_STORE": "s3://occ"}).items():
        monkeypatch.setenv(name, value)
    lab.environment |= shared
    copy_file(lab.spec, store("specs") / lab.spec.name)
    lab.spec.unlink()
    for name in ("api-server", "mlflow"):
        cluster.start(name)
    cluster.wait_for("redis", "api-server")
    for name in ("dag-processor", "scheduler"):
        cluster.start(name)
    # On one machine, workers need names and pid files of their own, and must not open a port to the network.
    for name, naming in (("one", []), ("two", ["--celery-hostname", "two"])):
        options = "--skip-serve-logs", "--pid", str(lab.folder / f"{name}.pid"), *naming
        (own := lab.folder / name).mkdir()
        homes = {"HOME": own, "OCC_HOME": own / "occ", "AIRFLOW_HOME": own / "airflow"}
        homes["AIRFLOW__LOGGING__BASE_LOG_FOLDER"] = own / "logs"
        settings = {variable: str(folder) for variable, folder in homes.items()}
        cluster.start("worker", name, *options, AIRFLOW__CELERY__WORKER_CONCURRENCY="1", **settings)
    airflow = Airflow(ports["8080"], password)
    cluster.supervisor.wait_until(lambda: airflow.dags() == DAGS and local_page(ports["5000"], "/health"))
    cluster.wait_for("mlflow", "dag-processor", "scheduler", "worker")

    def units():
        return {path.name: path.stat().st_mtime for path in store("units").glob("*.parquet")}

    def logs():
        return "".join(path.read_text(errors="replace") for path in lab.folder.rglob("*.log"))

    with lab.sabotage("hang"):
        run = airflow.trigger("occ_benchmark", study="small.toml", shards=4)
        hanging = lab.hanging_workers(2)
        owners = {worker.environ()[MARK].rpartition("/")[2]: worker for worker in hanging}
        kept = units()
        cluster.kill("two")
        wait_for(lambda: not is_alive(owners["two"]), "the worker to die")
        cluster.kill("seaweedfs")
    wait_for(lambda: "does not answer" in logs(), "a worker to find the store down")
    time.sleep(5)
    cluster.start_store()
    assert owners.keys() == {"one", "two"}
    assert airflow.outcome(run) == "success"
    assert max(task["try_number"] for task in airflow.tasks(run)) > 1
    assert airflow.outcome(airflow.next_run("occ_report")) == "success"
    assert kept and kept.items() <= units().items()
    assert not [path for folder in ("home", "one", "two") for path in (lab.folder / folder).rglob("*.parquet")]

    mlflow = lab.environment["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{ports['5000']}"
    for address in (f"{mlflow}/", f"{mlflow}/api/2.0/mlflow/experiments/search", f"{airflow.address}/api/v2/dags"):
        assert requests.get(address).status_code == 401
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", password)
    lab.assert_undisturbed(undisturbed)
    logged = logs()
    assert "CeleryExecutor" in logged
    assert not [name for name, secret in cluster.secrets.items() if secret in logged]
