"""`occ up`: Airflow's components and MLflow on loopback. `airflow standalone` would listen on every address."""

import contextlib
import json
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from occ.errors import OccError, import_extra
from occ.files import home
from occ.services import settings
from occ.services.settings import LOOPBACK, Ports
from occ.services.supervisor import Service, Supervisor, local_page
from occ.tracking.client import embedded_store, is_server, page_address
from occ.workflows.forms import form_folder

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Addresses:
    airflow: str
    mlflow: str | None
    password: str
    password_file: Path


def _free_port(port: int = 0, option: str = "") -> int:
    try:
        with socket.create_server((LOOPBACK, port)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise OccError(f"Cannot listen on port {port}: {cause}. Choose another with {option}.") from error


def _python(name: str, environment: dict[str, str], *arguments: str) -> Service:
    return Service(name, [sys.executable, "-P", "-m", *arguments], environment)


def _airflow_is_healthy(port: int) -> bool:
    health = json.loads(local_page(port, "/api/v2/monitor/health") or "{}")
    parts = ("metadatabase", "scheduler", "dag_processor")
    return all(health.get(part, {}).get("status") == "healthy" for part in parts)


def _dags_are_listed(port: int, password: str) -> bool:
    """Each DAG file has been read, so that the first page a user sees is complete."""

    def answer(path: str, body: str | None = None, **headers: str) -> dict[str, Any]:
        return json.loads(local_page(port, path, body, **headers) or "{}")

    login = json.dumps({"username": "admin", "password": password})
    token = answer("/auth/token", login, **{"Content-Type": "application/json"}).get("access_token")
    dags = answer("/api/v2/dags", Authorization=f"Bearer {token}").get("dags", [])
    errors = answer("/api/v2/importErrors", Authorization=f"Bearer {token}").get("import_errors", [])
    listed = {dag["relative_fileloc"] for dag in dags} | {error["filename"] for error in errors}
    return all(path.name in listed for path in settings.shipped("dags").glob("*.py"))


def _start(supervisor: Supervisor, ports: Ports) -> Addresses:
    store = os.environ.get("MLFLOW_TRACKING_URI", "")
    mlflow_address = store if is_server(store) else f"http://{LOOPBACK}:{ports.mlflow}"
    login, airflow = settings.write_login(), settings.airflow_environment(ports, mlflow_address)
    migrated, wanted = settings.airflow_home() / "migrated", version("apache-airflow")
    is_current = migrated.exists() and migrated.read_text() == wanted and migrated.with_name("airflow.db").exists()
    migration = _python("migration", airflow, "airflow", "db", "migrate")
    with contextlib.nullcontext() if is_current else supervisor.alongside(migration):
        if not is_server(store):
            environment = settings.mlflow_environment(store or embedded_store())
            where = "--host", LOOPBACK, "--port", str(ports.mlflow)
            supervisor.start(_python("mlflow", environment, "mlflow", "server", *where))
    migrated.write_text(wanted)
    supervisor.start(_python("api-server", airflow, "airflow", "api-server"))
    # A scheduler that starts first fails the tasks that are waiting for it.
    supervisor.wait_until(lambda: local_page(ports.airflow, "/api/v2/monitor/health"))
    log_server = "--factory", "airflow.utils.serve_logs.log_server:get_app"
    supervisor.start(
        _python("dag-processor", airflow, "airflow", "dag-processor"),
        _python("scheduler", airflow, "airflow", "scheduler", "--skip-serve-logs"),
        _python("task-logs", airflow, "uvicorn", *log_server, "--host", LOOPBACK, "--port", str(ports.task_logs)),
    )
    password = settings.local_secrets()["OCC_ADMIN_PASSWORD"]
    supervisor.wait_until(lambda: _airflow_is_healthy(ports.airflow) and _dags_are_listed(ports.airflow, password))
    supervisor.wait_until(lambda: is_server(store) or local_page(ports.mlflow, "/health"))
    return Addresses(f"http://{LOOPBACK}:{ports.airflow}/dags", page_address(base=mlflow_address), password, login)


@contextlib.contextmanager
def _only_one() -> Iterator[None]:
    try:
        lock = FileLock(settings.airflow_home() / "up.lock").acquire(blocking=False)
    except Timeout:
        raise OccError(f"`occ up` is already running for {home()}. Use that one, or set another OCC_HOME.") from None
    with lock:
        yield


def serve(
    airflow_port: int, mlflow_port: int, announce: Callable[[Addresses], None], tell: Callable[[str], None]
) -> None:
    """Runs until Ctrl-C, SIGTERM or the loss of the terminal."""
    if find_spec("airflow") is None:  # importing it would write to its default home
        import_extra("airflow", "airflow")
    if airflow_port == mlflow_port:
        raise OccError(f"Airflow and MLflow cannot share port {mlflow_port}. Choose another with --mlflow-port.")
    for kind in ("files", "specs"):
        form_folder(kind)
    with _only_one():
        supervisor = Supervisor(home("airflow", "services"))
        try:
            for number in STOP_SIGNALS:
                if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):  # as under nohup
                    signal.signal(number, signal.default_int_handler)
            supervisor.kill()  # what an earlier `occ up` left, if it was killed
            _free_port(airflow_port, "--airflow-port")
            if not is_server(os.environ.get("MLFLOW_TRACKING_URI", "")):
                _free_port(mlflow_port, "--mlflow-port")
            tell(f"Starting, which takes up to a minute. The logs are in {supervisor.logs}")
            announce(_start(supervisor, Ports(airflow_port, mlflow_port, _free_port())))
            supervisor.watch(tell)
        except KeyboardInterrupt:
            pass
        finally:
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN)
            supervisor.stop()
