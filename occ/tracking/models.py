"""Records a fit in MLflow, and registers the model for serving."""

import math
import re
import tempfile
import time
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from occ.model.fitted import Model
from occ.model.training import Settings
from occ.tracking.client import connect, experiment_id, page_address

EXPERIMENT = "occ-fit"
# occ itself is left out: it is installed from its checkout, and must not be looked for on an index.
_SERVING_NEEDS = ("mlflow", "numba", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy")


def log_fit(
    model: Model, settings: Settings, source: Path, model_file: Path, register: str | None
) -> tuple[str | None, str, str | None]:
    """The run's page, its id and the registered model's URI. The model holds rows, so it goes only if asked."""
    client = connect()
    from mlflow.entities import Metric, Param

    training, now = model.training, int(time.time() * 1000)
    run = client.create_run(experiment_id(client, EXPERIMENT), run_name=model_file.name)
    run_id, status = run.info.run_id, "FAILED"
    try:
        params = asdict(settings) | {"file": source.name, "rows": training.rows}
        metrics = {
            "calibration_rows": model.calibration_rows,
            "rows_per_detector": training.rows_per_detector,
            "rows_set_aside": training.set_aside,
            "promised_false_alarm_rate": model.false_alarm_rate,
            "threshold": model.threshold,
        }
        for entry in training.leaderboard:
            member = re.sub(r"[^A-Za-z0-9_.]+", "_", entry["member"]).strip("_.")
            metrics |= {f"{entry['part']}/{member}/{key}": entry[key] for key in ("weight", "estimate")}
        client.log_batch(
            run_id,
            metrics=[Metric(key, float(value), now, 0) for key, value in metrics.items() if math.isfinite(value)],
            params=[Param(key, str(value)) for key, value in params.items()],
        )
        columns = [{"name": column.name, "role": column.role} for column in model.schema.columns]
        client.log_dict(run_id, {"columns": columns, "leaderboard": training.leaderboard}, "search.json")
        uri = _register(client, run, model_file, register) if register else None
        status = "FINISHED"
    finally:
        client.set_terminated(run_id, status)
    return page_address(run.info.experiment_id, f"/{run_id}"), run_id, uri


def _register(client: Any, run: Any, model_file: Path, name: str) -> str:
    from mlflow import MlflowException, pyfunc

    with tempfile.TemporaryDirectory() as scratch:
        folder = str(Path(scratch) / "model")
        pyfunc.save_model(
            folder,
            python_model=str(Path(__file__).with_name("served_model.py")),
            artifacts={"model": str(model_file.resolve())},
            signature=False,  # columns are matched by name, as occ score matches them
            pip_requirements=[f"{package}=={version(package)}" for package in _SERVING_NEEDS],
        )
        client.log_artifacts(run.info.run_id, folder, "model")
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    registered = client.create_model_version(name, f"{run.info.artifact_uri}/model", run.info.run_id)
    return f"models:/{name}/{registered.version}"
