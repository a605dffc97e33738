"""The connection to MLflow: MLFLOW_TRACKING_URI, or an embedded SQLite store under OCC_HOME."""

import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from filelock import FileLock

from occ.errors import OccError
from occ.files import Place, atomic_file, home, store
from occ.seeds import digest

NOTE_TAG = "mlflow.note.content"  # a run's description, which is shown as Markdown
_REFUSED = (
    "The server refuses this login, and will until that changes: check MLFLOW_TRACKING_USERNAME and "
    "MLFLOW_TRACKING_PASSWORD, or ask its owner for permission. All but the copy in MLflow is done and stored."
)
QUIET_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # By default a server that is down is waited on for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "60",
}


def embedded_store() -> str:
    """The URI of the embedded store, migrated under a lock: two first uses at once would ruin the file."""
    folder = home("mlflow")
    database, marker = folder / "mlflow.db", folder / "migrated"
    with FileLock(folder / "migration.lock"):
        if not database.exists():
            shutil.rmtree(folder / "receipts", ignore_errors=True)
            with tempfile.TemporaryDirectory() as scratch:  # a first migration that is cut short leaves nothing
                _migrate(Path(scratch, database.name))
                with atomic_file(database) as file:
                    file.write(Path(scratch, database.name).read_bytes())
        elif not marker.exists() or marker.read_text() != version("mlflow"):
            _migrate(database)
        marker.write_text(version("mlflow"))
    return f"sqlite:///{database}"


def _migrate(database: Path) -> None:
    command = [sys.executable, "-P", "-m", "mlflow", "db", "upgrade", f"sqlite:///{database}"]
    done = subprocess.run(command, env=QUIET_SETTINGS | dict(os.environ), capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise OccError(f"Cannot set up the MLflow store in {home('mlflow')}: {cause}")


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def _split_login(uri: str) -> tuple[str, str, str]:
    """The URI without its login, the user and the password. A password may hold any character, @ and / too."""
    found = re.fullmatch(r"(?s)([^:/]+://)([^:/]*)(?::(.*))?@([^@]*)", uri)
    return (found[1] + found[4], found[2], found[3] or "") if found else (uri, "", "")


def without_logins(text: str) -> str:
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    secrets = [_split_login(uri)[2], *re.findall(r"(?i)(?:password|pwd)=([^&;]+)", uri)]
    secrets += [os.environ.get(f"MLFLOW_TRACKING_{name}", "") for name in ("PASSWORD", "TOKEN")]
    for secret in filter(None, secrets):
        for spelling in (secret, unquote(secret), quote(secret)):
            text = re.sub(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", "***", text)
    return re.sub(r"://[^/\s]*@", "://", text)


@dataclass(frozen=True)
class Synced:
    link: str | None = None
    outage: str | None = None


def cause_of(error: Exception) -> str:
    return " ".join(without_logins(str(error)).split())[:200] or type(error).__name__


def survive_outage(sync: Callable[[], str | None], consequence: str) -> Synced:
    """The one place where a failure of MLflow becomes words."""
    try:
        return Synced(link=sync())
    except Exception as error:  # MLflow passes on the errors of HTTP, SQL and file systems, with no common base
        is_refused = getattr(error, "error_code", None) in ("PERMISSION_DENIED", "UNAUTHENTICATED")
        return Synced(outage=f"MLflow was not updated ({cause_of(error)}). {_REFUSED if is_refused else consequence}")


def page_address(experiment: str | None = None, run_page: str = "", base: str | None = None) -> str | None:
    """Where a browser finds an experiment's runs, or the list of experiments, if a UI is known."""
    base = base or os.environ.get("OCC_MLFLOW_UI") or os.environ.get("MLFLOW_TRACKING_URI", "")
    # The query opens the side of the UI that shows runs. On the list it would only light up a switch that is off.
    page = "" if experiment is None else f"/{experiment}/runs{run_page}?workflowType=machine_learning"
    return f"{_split_login(base)[0].rstrip('/')}/#/experiments{page}" if is_server(base) else None


def receipt_path(name: str) -> Place | None:
    """Where to note what this store last received of an experiment. None if there is no store yet."""
    if not (uri := os.environ.get("MLFLOW_TRACKING_URI", "")) and not (home("mlflow") / "mlflow.db").exists():
        return None
    return (store if uri else home)("mlflow", "receipts") / digest(uri, name)


def connect() -> Any:
    """An MlflowClient."""
    for name, value in QUIET_SETTINGS.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    logging.getLogger("mlflow").setLevel(logging.WARNING)
    uri = os.environ.get("MLFLOW_TRACKING_URI") or embedded_store()
    bare, user, password = _split_login(uri)
    if is_server(uri) and password:  # MLflow and its libraries quote the URI in errors and logs
        os.environ.update(MLFLOW_TRACKING_USERNAME=unquote(user), MLFLOW_TRACKING_PASSWORD=unquote(password))
        uri = bare
    return MlflowClient(uri, registry_uri=uri)
