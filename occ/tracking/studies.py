"""A study as an MLflow experiment: a run for each (scenario, dataset, detector, criterion), and a summary."""

import json
import shutil
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import pandas as pd
from filelock import FileLock

from occ.data.dataset import Dataset
from occ.files import home
from occ.study.results import leaderboard, stale_note
from occ.study.store import MEASURES, Study, read_table, unit_path
from occ.study.tables import results_csv, row_hashes
from occ.tracking.client import connect, experiment_id, page_address, receipt_path
from occ.tracking.runs import MetricPoint, RunContents, RunSpec, show_runs

CELL = ["scenario", "dataset", "detector", "criterion"]
DATASETS_EXPERIMENT = "occ datasets"  # the space keeps it apart from every study's name
SAVED_VIEW_KEY = "scores"


def _saved_view() -> str:
    """A saved view of the runs table. MLflow's own shows no metric."""
    columns = [f"metrics.`{name}`" for name in (*MEASURES, "seconds")] + [f"params.`{name}`" for name in CELL]
    return json.dumps({"name": "Scores", "createdAt": 0, "state": json.dumps({"selectedColumns": columns})})


def _trials(rows: pd.DataFrame) -> pd.DataFrame:
    trials = []
    for row in rows.dropna(subset="key").itertuples():
        unit = read_table(unit_path(row.key), ["criterion", "trials"])
        for stored in [] if unit is None else unit.to_pylist():
            if stored["criterion"] == row.criterion:
                split = {"task": row.task, "repeat": row.repeat}
                trials += [
                    split | each | {"params": json.dumps(each["params"])} for each in json.loads(stored["trials"])
                ]
    return pd.DataFrame(trials)


def _describe_cell(rows: pd.DataFrame, folder: Path) -> RunContents:
    first, good = rows.iloc[0], rows[rows["status"] == "ok"]
    (folder / "results.csv").write_bytes(b"".join(results_csv(rows)))
    if len(trials := _trials(good)):
        trials.to_parquet(folder / "trials.parquet", compression="zstd")
    chosen = json.loads(good["params"].mode()[0]) if len(good) else {}
    means = good.groupby("task")[[*MEASURES, "seconds"]].mean().mean().dropna()
    note = f"Means over {len(good)} of {len(rows)} splits. The parameters are those chosen most often."
    note = f"{stale_note(rows) or ''} {note}".strip()
    reasons = "; ".join(rows.loc[rows["reason"] != "", "reason"].unique())
    return RunContents(
        params=chosen | first[[*CELL, "dataset_hash"]].to_dict(),
        metrics=[MetricPoint(name, value) for name, value in means.items()],
        tags={"mlflow.note.content": note} | ({"reason": reasons[:2000]} if reasons else {}),
        dataset=(first["dataset"], first["dataset_hash"]),
        failed=bool((rows["status"] == "failed").any()),
    )


def _finished_cells(results: pd.DataFrame) -> list[RunSpec]:
    marked = results.assign(hash=row_hashes(results), missing=results["status"] == "missing").groupby(CELL)
    sums = marked[["hash", "missing"]].sum()

    def describe(cell: tuple[str, ...], folder: Path) -> RunContents:
        return _describe_cell(results.iloc[marked.indices[cell]], folder)

    return [
        RunSpec(cell, str(fingerprint), "{2} {3}, {1} {0}".format(*cell), partial(describe, cell))
        for cell, fingerprint in sums.loc[sums["missing"] == 0, "hash"].items()
    ]


def _trend(nights: pd.DataFrame) -> list[MetricPoint]:
    """A step is a day."""
    points, first = [], pd.Timestamp(nights["night"].min())
    for night, rows in nights.groupby("night"):
        when = (pd.Timestamp(night) - first).days, int(pd.Timestamp(night).timestamp() * 1000)
        points.append(MetricPoint("nightly/regressions", rows["regressions"].sum(), *when))
        points += [MetricPoint(f"nightly/roc_auc/{row.detector}", row.roc_auc, *when) for row in rows.itertuples()]
    return points


def _describe_summary(
    study: Study, results: pd.DataFrame, report: Path, nights: pd.DataFrame | None, folder: Path
) -> RunContents:
    shutil.copyfile(report, folder / "report.html")
    (folder / "spec.json").write_text(study.spec.model_dump_json(indent=2), encoding="utf-8")
    counts = results["status"].value_counts().reindex(["ok", "skipped", "failed", "missing"], fill_value=0)
    metrics = [MetricPoint(f"results/{status}", count) for status, count in counts.items()]
    if counts["ok"]:
        board = leaderboard(results).stack().dropna()
        metrics += [MetricPoint("/".join(("mean_roc_auc", *names)), value) for names, value in board.items()]
    return RunContents(
        params={"plan": study.reference, "repeats": study.spec.repeats, "seed": study.spec.seed},
        metrics=metrics + ([] if nights is None else _trend(nights)),
        tags={"mlflow.note.content": "The report is in the Artifacts tab, as report.html."},
    )


def sync_study(
    study: Study,
    results: pd.DataFrame,
    report: Path | None = None,
    nights: pd.DataFrame | None = None,
    progress: Callable[[list], Iterable] = iter,
) -> str | None:
    """Logs the cells that are complete and, given a report, the plan's summary. Returns the page to look at."""
    runs = _finished_cells(results)
    if report is not None:
        describe = partial(_describe_summary, study, results, report, nights)
        runs.append(RunSpec(("summary", study.plan_id), study.plan_id, "Summary and report", describe, rewrite=True))
    client = connect()
    with FileLock(study.folder / "sync.lock"):
        if receipt := receipt_path(study.name):
            receipt.unlink(missing_ok=True)
        experiment = experiment_id(client, study.name)
        client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{SAVED_VIEW_KEY}", _saved_view())
        ids = show_runs(client, experiment, runs, progress) if runs else []
    if report is not None:
        return page_address(experiment, f"/{ids[-1]}/artifacts/report.html")
    table = page_address(experiment)
    return table and f"{table}&viewStateShareKey={SAVED_VIEW_KEY}"


def _describe_dataset(dataset: Dataset, folder: Path) -> RunContents:
    sizes = dict(zip(("rows", "columns", "classes"), (*dataset.rows.shape, len(dataset.classes)), strict=True))
    return RunContents(sizes | {"collection": dataset.collection}, dataset=(dataset.name, dataset.digest))


def sync_datasets(datasets: Iterable[Dataset]) -> str | None:
    """A run for each dataset, with its shape and hash."""
    client = connect()
    with FileLock(home("mlflow") / "datasets.lock"):
        experiment = experiment_id(client, DATASETS_EXPERIMENT)
        for dataset in datasets:
            run_spec = RunSpec((dataset.name,), dataset.digest, dataset.name, partial(_describe_dataset, dataset))
            show_runs(client, experiment, [run_spec])
    return page_address(experiment)
