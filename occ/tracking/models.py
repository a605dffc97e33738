"""Records a fit in MLflow, and registers the model for serving."""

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
from occ.tracking.client import NOTE_TAG, connect, page_address
from occ.tracking.experiments import experiment_id
from occ.tracking.packaging import package
from occ.tracking.registry import add_version

EXPERIMENT = "occ-fit"
COMPARISON = "comparison.html"


def _metric_name(words: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.]+", "_", words).strip("_.")


def _short(value: Any) -> Any:
    return float(f"{value:.4g}") if isinstance(value, float) else value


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


def _log_tables(client: Any, run_id: str, model: Model) -> None:
    """The members, and their trials with the chosen ones first. MLflow shows these files as tables."""
    board, trials = model.summary.leaderboard, model.summary.trials
    _, (header, *rows), _ = leaderboard(board)
    client.log_table(run_id, {name: [row[at] for row in rows] for at, name in enumerate(header)}, "members.json")
    tuning = f" from {len(trials):,} trials (trials.json)" * bool(trials)
    kept = ", ".join(f"`{line['member']}`" for line in board if line["weight"])
    client.set_tag(run_id, NOTE_TAG, f"Members chosen{tuning}: {kept}. members.json under Artifacts lists them all.")
    if trials:
        chosen = [(line["member"], line["params"]) for line in board if line["weight"]]
        marked: list[Any] = [each | {"chosen": "yes" * ((each["member"], each["params"]) in chosen)} for each in trials]
        marked.sort(key=lambda each: (not each["chosen"], math.isnan(each["loss"]), each["loss"]))
        table = {name: [_short(each[name]) for each in marked] for name in ("member", "chosen", "loss")}
        for name in dict.fromkeys(name for each in trials for name in each["params"]):
            table[name] = [_short(each["params"].get(name, "")) for each in marked]
        client.log_table(run_id, table, "trials.json")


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
        _log_tables(client, run_id, model)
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
