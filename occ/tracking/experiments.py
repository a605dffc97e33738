"""Whose an experiment is. Each store of results writes, with each login, only to experiments that it made."""

import os
import uuid
from typing import Any

from occ.files import home, store, write_text
from occ.files.locks import locked
from occ.seeds import digest
from occ.tracking.client import is_server

OWNER_TAG = "occ.owner"


def _store_id() -> str:
    if not (path := store("mlflow") / "store-id").exists():
        write_text(path, uuid.uuid4().hex)
    return path.read_text()


def _own(client: Any, name: str, owner: str) -> str | None:
    """One with no owner is ours only in the embedded store."""
    experiment, unowned = client.get_experiment_by_name(name), None if os.environ.get("MLFLOW_TRACKING_URI") else owner
    if experiment is None or experiment.tags.get(OWNER_TAG, unowned) != owner:
        return None
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


def _made(client: Any, name: str, owner: str) -> str:
    # Left alone, a database store would put artifacts under the working directory.
    location = None if is_server(client.tracking_uri) else home("mlflow", "artifacts").as_uri()
    tags = {OWNER_TAG: owner, "mlflow.experimentKind": "custom_model_development"}
    return client.create_experiment(name, location, tags)


def experiment_id(client: Any, name: str) -> str:
    """Makes the experiment on first use, and restores it if it was deleted. A name that is taken gets a suffix."""
    from mlflow import MlflowException

    login = os.environ.get("MLFLOW_TRACKING_USERNAME", "") if is_server(client.tracking_uri) else ""
    with locked(store("mlflow") / "experiments.lock"):
        owner = digest(_store_id(), login)
        marked = f"{name} ({f'{login} {owner[:6]}'.strip()})"
        if found := _own(client, marked, owner):
            return found
        try:
            return _own(client, name, owner) or _made(client, name, owner)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "PERMISSION_DENIED"):  # a server may hide another's
                raise
        return _made(client, marked, owner)
