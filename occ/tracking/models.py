"""Records a fit in MLflow, and registers the model for serving."""

import json
import math
import re
import tempfile
import time
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from occ.model.pipeline import Model
from occ.tracking.client import connect, experiment_id, page_address

EXPERIMENT = "occ-fit"
# occ itself is left out: it is installed from its checkout, and must not be looked for on an index.
_SERVING_NEEDS = ("mlflow", "numba", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy")


def _log_search(client: Any, run_id: str, model: Model, source: Path) -> None:
    from mlflow.entities import Metric, Param

    summary, now = model.summary, int(time.time() * 1000)
    params = asdict(model.settings) | {"file": source.name, "rows": summary.rows}
    params["members"] = ", ".join(line["member"] for line in summary.leaderboard if line["weight"])
    points = [
        ("calibration_rows", model.calibration.count, 0),
        ("rows_per_detector", summary.rows_per_detector, 0),
        ("promised_false_alarm_rate", model.false_alarm_rate, 0),
        ("threshold", model.threshold, 0),
    ]
    for line in summary.leaderboard:
        name = re.sub(r"[^A-Za-z0-9_.]+", "_", line["member"]).strip("_.")
        points += [
            (f"{line['part']}/{name}/{key}", line[key], 0)
            for key in ("weight", "estimate", "loss")
            if line.get(key) is not None
        ]
        own = [trial["loss"] for trial in summary.trials if trial["member"] == line["member"]]
        points += [(f"trials/{name}", loss, step) for step, loss in enumerate(own) if math.isfinite(loss)]
        params |= {f"{name}/{key}": value for key, value in line.get("params", {}).items()}
    client.log_batch(
        run_id,
        [Metric(key, float(value), now, step) for key, value, step in points],
        [Param(key, str(value)) for key, value in params.items()],
    )
    columns = [{"name": column.name, "role": column.role} for column in model.schema.columns]
    client.log_dict(run_id, {"columns": columns, "leaderboard": summary.leaderboard}, "search.json")
    if summary.trials:
        chosen = [(line["member"], line["params"]) for line in summary.leaderboard]
        rows = [
            {
                "member": t["member"],
                "chosen": "yes" * ((t["member"], t["params"]) in chosen),
                "settings": json.dumps(t["params"]),
                "loss": t["loss"],
            }
            for t in summary.trials
        ]
        client.log_table(run_id, {key: [row[key] for row in rows] for key in rows[0]}, "trials.json")


def log_fit(model: Model, source: Path, model_file: Path, register: str | None) -> tuple[str | None, str, str | None]:
    """The run's page, its id and the registered model's URI. The model holds rows, so it goes only if asked."""
    client = connect()
    run = client.create_run(experiment_id(client, EXPERIMENT), run_name=model_file.name)
    run_id, status = run.info.run_id, "FAILED"
    try:
        _log_search(client, run_id, model, source)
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
