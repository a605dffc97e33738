"""MLflow's model registry: versions of a name, and the model file inside one."""

import re
from pathlib import Path
from typing import Any

from occ.errors import OccError, Unavailable
from occ.tracking.client import cause_of, connect

PREFIX = "models:/"
_MISSING = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


def _version(client: Any, name: str, number: str | None, alias: str | None) -> Any:
    if number and number != "latest":
        return client.get_model_version(name, number)
    return client.get_model_version_by_alias(name, alias or "latest")


def fetch_model(uri: str, folder: Path) -> tuple[Path, str]:
    """The model file, copied into `folder`, and its version. The code that is stored with it stays there."""
    if not (parts := re.fullmatch(r"models:/([^/:@]+)(?:/([0-9]{1,9}|latest)|@([\w-]+))", uri)):
        raise OccError(f"{uri!r} names no model. Write models:/NAME/VERSION or models:/NAME@ALIAS.")
    try:
        client = connect()
        found = _version(client, *parts.groups())
        stored = client.list_artifacts(found.run_id, "model/artifacts") if found.run_id else []
        files = [client.download_artifacts(found.run_id, each.path, str(folder)) for each in stored[:1]]
    except Exception as error:  # see survive_outage
        if getattr(error, "error_code", None) in _MISSING:
            raise OccError(
                f"MLflow's registry has no {uri} ({cause_of(error)}). Check the name, and MLFLOW_TRACKING_URI. "
                "`occ fit --register NAME` adds a version, and MLflow's page Models gives it an alias."
            ) from None
        raise Unavailable(f"{uri} cannot be fetched from MLflow ({cause_of(error)}). Try again later.") from None
    if not files:
        raise OccError(f"{uri} holds no occ model file. Register one with `occ fit --register NAME`.")
    return Path(files[0]), str(found.version)


def add_version(client: Any, run: Any, name: str) -> str:
    """Registers the folder `model` of the run."""
    from mlflow import MlflowException

    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    return str(client.create_model_version(name, f"{run.info.artifact_uri}/model", run.info.run_id).version)


def versions_in_use(name: str, before: str) -> dict[str, list[str]]:
    """The versions that have aliases, with those. If none has, the last one before that."""
    client, aliases = connect(), dict[str, list[str]]()
    for alias, number in sorted(client.get_registered_model(name).aliases.items()):
        aliases.setdefault(str(number), []).append(alias)
    if aliases:
        return aliases
    newest = client.search_model_versions(f"name = '{name}'", 20, ["version_number DESC"])  # a checked_name
    return {str(each.version): [] for each in [each for each in newest if int(each.version) < int(before)][:1]}
