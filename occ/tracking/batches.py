"""A scored batch as an MLflow run, and the trend of a watched folder's batches."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from occ.seeds import digest
from occ.tracking.client import NOTE_TAG, connect, page_address
from occ.tracking.experiments import experiment_id

EXPERIMENT = "occ-score"
PAGE, FLAGGED = "report.html", "flagged.csv"
_KEY_TAG = "occ.batch"
_TREND_NOTE = "A step for each file, in the order of scoring. The run with that `batch` number has its page."


@dataclass(frozen=True)
class BatchRecord:
    """What is known of a scored file. `summary` is `BatchSummary.to_dict`, or empty where there was a `problem`."""

    file: str
    model: str
    model_version: str
    model_digest: str
    scored_at: float
    summary: dict[str, Any]
    problem: str = ""

    @property
    def alert(self) -> bool:
        return bool(self.problem or self.summary["alert"])

    @property
    def text(self) -> str:
        return f"{self.file}: " + (
            f"Not scored. {self.problem}" if self.problem else " ".join(self.summary["sentences"])
        )


def tracks_rows() -> bool:
    """Any spelling that is not plainly a yes keeps them out."""
    return (os.environ.get("OCC_TRACK_ROWS") or "true").strip().lower() in ("true", "yes", "on", "1")


def _metrics(record: BatchRecord) -> dict[str, float]:
    if record.problem:
        return {"alert": 1}
    summary, rows = record.summary, record.summary["rows"]
    return {
        "alert": summary["alert"],
        "rows": rows,
        "flagged": summary["flagged"],
        "expected": summary["expected"],
        "most_by_chance": summary["alarms"]["most_by_chance"],
        "flagged_percent": 100 * summary["flagged"] / rows,
        "flagged_over_limit": summary["alarms"]["seen"] / max(summary["alarms"]["most_by_chance"], 1),
        "shifted_columns": len(summary["shifts"]),
    }


def _only_run(client: Any, experiment: str, key: str, name: str, start: float) -> str:
    """The run with that key. If two were made at once, both makers settle on one."""

    def found() -> list[str]:
        return sorted(run.info.run_id for run in client.search_runs([experiment], f"tags.`{_KEY_TAG}` = '{key}'"))

    if not found():
        client.create_run(experiment, int(1000 * start), {_KEY_TAG: key}, name)
    kept, *twins = found()
    for twin in twins:
        client.delete_run(twin)
    return kept


def _log(
    client: Any, run_id: str, record: BatchRecord, step: int, params: dict[str, Any], tags: dict[str, str]
) -> None:
    """Points carry the time of scoring, so that logging them again adds nothing."""
    from mlflow.entities import Metric, Param, RunTag

    client.log_batch(
        run_id,
        [Metric(name, float(value), int(1000 * record.scored_at), step) for name, value in _metrics(record).items()],
        [Param(name, str(value)) for name, value in params.items()],
        [RunTag(name, value[:5000]) for name, value in tags.items()],
    )


def log_batch(
    record: BatchRecord, artifacts: Path, experiment: str = EXPERIMENT, number: int | None = None
) -> str | None:
    """Returns the run's page. A second call for one record adds nothing. `artifacts` has the PAGE and the FLAGGED."""
    client, summary, with_rows = connect(), record.summary, tracks_rows()
    where = experiment_id(client, experiment)
    run_id = _only_run(client, where, digest(record.file, record.scored_at), record.file[:250], record.scored_at)
    params = {name: getattr(record, name) for name in ("file", "model", "model_version", "model_digest")}
    params |= {"batch": number} if number else {}
    if record.problem:  # its words may quote a cell
        tags = {NOTE_TAG: "The file could not be scored.", **({"problem": record.problem} if with_rows else {})}
    else:
        params |= {name: summary[name] for name in ("false_alarm_rate", "false_discovery_rate") if summary[name]}
        tags = {NOTE_TAG: summary["sentences"][0], "shifted": ", ".join(summary["shifts"]) or "none found"}
        tags |= {"not tested": ", ".join(summary["untested"])} if summary["untested"] else {}
        if groups := summary["groups"]:
            table = {"reason": "title", "rows": "count", "by chance": "expected"}
            columns = {name: [group[key] for group in groups] for name, key in table.items()}
            if not any(each.path == "reasons.json" for each in client.list_artifacts(run_id)):  # it would append
                client.log_table(run_id, columns, "reasons.json")
    _log(client, run_id, record, 0, params, tags)
    shown = [name for name in (PAGE, FLAGGED) if with_rows and (artifacts / name).exists()]
    for name in shown:
        client.log_artifact(run_id, str(artifacts / name))
    client.set_terminated(run_id, "FAILED" if record.problem else "FINISHED")
    return page_address(where, f"/{run_id}" + f"/artifacts/{PAGE}" * bool(shown))


def extend_trend(record: BatchRecord, experiment: str, number: int) -> str | None:
    """Adds the batch as a step of the run Trend, and returns the page of its charts."""
    client = connect()
    where = experiment_id(client, experiment)
    run_id = _only_run(client, where, "trend", "Trend", record.scored_at)
    _log(client, run_id, record, number, {}, {NOTE_TAG: _TREND_NOTE})
    client.set_terminated(run_id)
    return page_address(where, f"/{run_id}/model-metrics")
