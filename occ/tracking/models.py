"""Records a fit in MLflow, and registers the model for serving."""

import json
import math
import re
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from occ.model.comparison import Comparison
from occ.model.description import leaderboard
from occ.model.pipeline import Model
from occ.tracking.client import connect, experiment_id, page_address
from occ.tracking.packaging import package
from occ.tracking.registry import add_version

EXPERIMENT = "occ-fit"
COMPARISON = "comparison.html"


def _metric_name(words: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.]+", "_", words).strip("_.")


def _log_search(client: Any, run_id: str, model: Model, files: dict[str, str]) -> None:
    from mlflow.entities import Metric, Param

    summary, now = model.summary, int(time.time() * 1000)
    params = asdict(model.settings) | files | {"rows": summary.rows}
    params["members"] = ", ".join(line["member"] for line in summary.leaderboard if line["weight"])
    points = [
        ("calibration_rows", model.calibration.count, 0),
        ("rows_per_detector", summary.rows_per_detector, 0),
        ("promised_false_alarm_rate", model.false_alarm_rate, 0),
        ("threshold", model.threshold, 0),
    ]
    for line in summary.leaderboard:
        name = _metric_name(line["member"])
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


def _log_members(client: Any, run_id: str, model: Model) -> None:
    _, (header, *rows), _ = leaderboard(model.summary.leaderboard)
    client.log_table(run_id, {name: [row[at] for row in rows] for at, name in enumerate(header)}, "members.json")


def log_fit(
    model: Model, files: dict[str, str], model_file: Path, register: str | None
) -> tuple[str | None, str, str | None]:
    """The run's page, its id and the registered version. The model holds rows, so it goes only if asked.

    `files` are parameters that name the input and the model file.
    """
    client = connect()
    run = client.create_run(experiment_id(client, EXPERIMENT), run_name=model_file.name)
    run_id, status, number = run.info.run_id, "FAILED", None
    try:
        _log_search(client, run_id, model, files)
        _log_members(client, run_id, model)
        if register:
            with tempfile.TemporaryDirectory() as scratch:
                package(model, model_file, Path(scratch, "model"))
                client.log_artifacts(run_id, scratch)
            number = add_version(client, run, register)
        status = "FINISHED"
    finally:
        client.set_terminated(run_id, status)
    return page_address(run.info.experiment_id, f"/{run_id}"), run_id, number


def log_comparison(run_id: str, comparison: Comparison, page: str) -> str | None:
    """Returns the page's address."""
    client = connect()
    client.log_text(run_id, page, COMPARISON)
    for name, scored in (comparison.current | {comparison.name: comparison.new}).items():
        client.log_metric(run_id, f"flagged_by/{_metric_name(name)}", int(scored.flagged.sum()))
    return page_address(client.get_run(run_id).info.experiment_id, f"/{run_id}/artifacts/{COMPARISON}")
