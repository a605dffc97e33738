"""The environments in which `occ up` runs Airflow and MLflow."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from dotenv import dotenv_values
from joblib import cpu_count

import occ
from occ.files import configured, home
from occ.services.secrets import ensure_secrets, write_private
from occ.tracking.client import QUIET_SETTINGS

LOOPBACK = "127.0.0.1"
PATH_SETTINGS = ("OCC_DATA_MIRROR", "OCC_FILES", "OCC_SPECS", "OCC_NIGHTLY_STUDY")


@dataclass(frozen=True)
class Ports:
    airflow: int
    mlflow: int
    task_logs: int


def hostname() -> str:
    """Where Airflow asks for the log of a running task."""
    return LOOPBACK


def shipped(name: str) -> Path:
    """A top-level folder of the project. The wheel carries it inside the package."""
    package = Path(occ.__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def read_settings(path: Path) -> dict[str, str]:
    return {name: value or "" for name, value in dotenv_values(path, interpolate=False).items()}


def airflow_home() -> Path:
    folder = home("airflow")
    folder.chmod(0o700)
    return folder


def local_secrets() -> dict[str, str]:
    ensure_secrets(airflow_home() / "secrets.env")
    return read_settings(airflow_home() / "secrets.env")


def write_login() -> Path:
    """Left to itself, Airflow would make a password that all can read, and log it."""
    path = airflow_home() / "login.json"
    write_private(path, json.dumps({"admin": local_secrets()["OCC_ADMIN_PASSWORD"]}))
    return path


def _inherited() -> dict[str, str]:
    """The caller's environment, made to work from another folder and without an activated install."""
    paths = {name: Path(os.environ[name]).expanduser() for name in PATH_SETTINGS if os.environ.get(name)}
    no_proxy = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK]))
    return {
        **QUIET_SETTINGS,
        **os.environ,
        **{name: str(path.resolve()) for name, path in paths.items() if path.exists()},
        "OCC_HOME": str(home()),
        "OCC_STORE": str(configured("OCC_STORE") or ""),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
        "no_proxy": no_proxy,
    }


def mlflow_environment(store: str) -> dict[str, str]:
    """The store's URI may hold a password, so it stays off the command line."""
    stores = {"MLFLOW_BACKEND_STORE_URI": store, "MLFLOW_ARTIFACTS_DESTINATION": str(home("mlflow", "artifacts"))}
    return read_settings(shipped("mlflow") / "server.env") | _inherited() | stores


def airflow_environment(ports: Ports, mlflow_address: str) -> dict[str, str]:
    """The caller's variables override the tuning, and never the addresses, the login or where state lives."""
    folder, secrets, address = airflow_home(), local_secrets(), f"http://{LOOPBACK}:{ports.airflow}"
    tuning = read_settings(Path(__file__).with_name("airflow.env")) | {
        # The pool limits the load. The executor needs spare slots, since it frees them late.
        "AIRFLOW__CORE__DEFAULT_POOL_TASK_SLOT_COUNT": str(cpu_count()),
        "AIRFLOW__CORE__PARALLELISM": str(cpu_count() + 3),
        "AIRFLOW__CORE__MAX_ACTIVE_TASKS_PER_DAG": str(cpu_count()),
    }
    fixed = {
        "AIRFLOW_HOME": str(folder),
        "AIRFLOW_CONFIG": str(folder / "airflow.cfg"),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{folder / 'airflow.db'}",
        "AIRFLOW__CORE__DAGS_FOLDER": str(shipped("dags")),
        "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{address}/execution/",
        "AIRFLOW__CORE__HOSTNAME_CALLABLE": f"{__name__}.hostname",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "False",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(folder / "login.json"),
        "AIRFLOW__CORE__FERNET_KEY": secrets["OCC_FERNET_KEY"],
        "AIRFLOW__API__HOST": LOOPBACK,
        "AIRFLOW__API__PORT": str(ports.airflow),
        "AIRFLOW__API__BASE_URL": address,
        "AIRFLOW__API__SECRET_KEY": secrets["OCC_SESSION_KEY"],
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets["OCC_JWT_SECRET"],
        "AIRFLOW__LOGGING__WORKER_LOG_SERVER_PORT": str(ports.task_logs),
        "AIRFLOW__SCHEDULER__ENABLE_HEALTH_CHECK": "False",  # its server would listen on every address
        "OCC_MLFLOW_UI": mlflow_address,
    }
    return tuning | _inherited() | fixed
