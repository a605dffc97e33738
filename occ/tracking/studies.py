"""A study as an MLflow experiment: a run for each (scenario, dataset, detector, criterion), and a summary."""

import json
import shutil
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path

import pandas as pd

from occ.data.dataset import Dataset
from occ.files import store
from occ.files.locks import locked
from occ.metrics import MEASURES, WATCHED
from occ.seeds import digest
from occ.study.nights import in_order
from occ.study.results import ENSEMBLES, stale_note
from occ.study.standings import BATCH_NOTE, leaderboard, with_batch_marks
from occ.study.store import Study
from occ.study.tables import results_csv, row_hashes
from occ.study.trials import searches
from occ.tracking.client import NOTE_TAG, connect, page_address, receipt_path
from occ.tracking.experiments import experiment_id
from occ.tracking.runs import MetricPoint, RunContents, RunSpec, show_runs
from occ.tracking.trials import chosen_settings, write_trials

CELL = ["scenario", "dataset", "detector", "criterion"]
FIGURES = [*MEASURES, "regret", "seconds"]
DATASETS_EXPERIMENT = "occ datasets"  # the space keeps it apart from every study's name
SAVED_VIEW_KEY = "scores"
RUN_NAME, CREATED = "attributes.`Run Name`", "runDateAndNestInfo"  # columns of the runs table
Cell = tuple[str, ...]


def _saved_view() -> str:
    """A saved view of the runs table. MLflow's own shows no metric."""
    columns = [f"params.`{name}`" for name in ("dataset", "detector", "criterion")]
    columns += [*(f"metrics.`{name}`" for name in FIGURES), "params.`scenario`"]
    # Left alone, MLflow puts parameters last, which is off the screen.
    widths = {RUN_NAME: 160, CREATED: 42, "params.`dataset`": 170, "params.`detector`": 130}
    order = [RUN_NAME, CREATED, *columns]
    state = {"selectedColumns": columns, "columnOrder": order, "columnWidths": dict.fromkeys(order, 105) | widths}
    return json.dumps({"name": "Scores", "createdAt": 0, "state": json.dumps(state)})


def experiment_name(study: Study) -> str:
    """An earlier plan gets an experiment of its own, so that the name's shows only the current one."""
    return study.name if study.is_current else study.reference


def _describe_cell(rows: pd.DataFrame, folder: Path) -> RunContents:
    first, good = rows.iloc[0], rows[rows["status"] == "ok"]
    (folder / "results.csv").write_bytes(b"".join(results_csv(rows)))
    notes = [stale_note(rows), f"Means over {len(good)} of {len(rows)} splits."]
    if searched := list(searches(good)):
        write_trials(folder, "{detector} on {dataset}, tuned by {criterion}".format(**first), searched)
        notes.append("Each split's trials are in the Artifacts tab, as trials.html.")
    tags = {"reason": "; ".join(rows.loc[rows["reason"] != "", "reason"].unique())[:2000]}
    if rows["scores_batch"].any():
        notes.append(BATCH_NOTE)
        tags["scores_batch"] = "true"
    means = good.groupby("task")[FIGURES].mean().mean().dropna()
    return RunContents(
        params=chosen_settings(list(map(json.loads, good["params"]))) | first[[*CELL, "dataset_hash"]].to_dict(),
        metrics=[MetricPoint(name, value) for name, value in means.items()],
        tags={NOTE_TAG: " ".join(filter(None, notes))} | {name: tag for name, tag in tags.items() if tag},
        dataset=(first["dataset"], first["dataset_hash"]),
        failed=bool((rows["status"] == "failed").any()),
    )


def _identities(study: Study, results: pd.DataFrame) -> dict[Cell, Cell]:
    """Each cell with a hash of the units that this plan gives it, so that another plan's run is not taken for it."""
    units = study.units.assign(hash=pd.util.hash_pandas_object(study.units["key"], index=False))
    members = [entry.name for entry in study.spec.detectors if entry.in_ensembles]
    own = units.groupby(CELL[:3])["hash"].sum().to_dict()
    fused = units[units["detector"].isin(members)].groupby(CELL[:2])["hash"].sum().to_dict()
    cells = results[CELL].drop_duplicates().itertuples(index=False, name=None)
    return {cell: (*cell, str(fused[cell[:2]] if cell[2] in ENSEMBLES else own[cell[:3]])) for cell in cells}


def _finished_cells(results: pd.DataFrame, identities: dict[Cell, Cell]) -> list[RunSpec]:
    marked = results.assign(hash=row_hashes(results), missing=results["status"] == "missing").groupby(CELL)
    sums, names = marked[["hash", "missing"]].sum(), with_batch_marks(results)["detector"].to_numpy()

    def describe(cell: Cell, folder: Path) -> RunContents:
        return _describe_cell(results.iloc[marked.indices[cell]], folder)

    def name(cell: Cell) -> str:
        return f"{names[marked.indices[cell][0]]} {cell[3]}, {cell[1]} {cell[0]}"

    return [
        RunSpec(identities[cell], str(fingerprint), name(cell), partial(describe, cell))
        for cell, fingerprint in sums.loc[sums["missing"] == 0, "hash"].items()
    ]


def _trend(nights: pd.DataFrame) -> list[MetricPoint]:
    """A step is a nightly run, so that the value that MLflow shows is the latest one."""
    points, by_night = [], nights.groupby("night")
    for step, night in enumerate(in_order(nights["night"])):
        rows, when = (
            by_night.get_group(night).set_index("detector"),
            (step, int(pd.Timestamp(night[:10]).timestamp() * 1000)),
        )
        points.append(MetricPoint("nightly/regressions", rows["regressions"].sum(), *when))
        for (detector, measure), value in rows[WATCHED].stack().dropna().items():
            points.append(MetricPoint(f"nightly/{measure}/{detector}", value, *when))
    return points


def _summary_notes(study: Study, results: pd.DataFrame, nights: pd.DataFrame | None) -> list[str]:
    notes = ["The report is in the Artifacts tab, as report.html.", *study.notes]
    if nights is not None:
        latest = in_order(nights["night"])[-1]
        notes.insert(
            0,
            f"Regressions on {latest}, the latest night: {nights.loc[nights['night'] == latest, 'regressions'].sum()}.",
        )
    for scenario, board in leaderboard(results).items():
        if len(board.notes):
            lacking = "; ".join(f"`{detector}` {words}" for detector, words in board.notes.items())
            notes.append(f"In {scenario}, {lacking}. {board.basis}")
    if len(marked := results.loc[results["scores_batch"], "detector"].unique()):
        notes.append(f"{', '.join(f'`{name}`' for name in marked)}: {BATCH_NOTE}")
    return notes


def _describe_summary(
    study: Study, results: pd.DataFrame, report: Path, nights: pd.DataFrame | None, folder: Path
) -> RunContents:
    shutil.copyfile(report, folder / "report.html")
    (folder / "spec.json").write_text(study.spec.model_dump_json(indent=2), encoding="utf-8")
    counts = results["status"].value_counts().reindex(["ok", "skipped", "failed", "missing"], fill_value=0)
    metrics = [MetricPoint(f"results/{status}", count) for status, count in counts.items()]
    for measure in WATCHED:
        for scenario, board in leaderboard(results, measure).items():
            means = board.means.stack().dropna()
            metrics += [
                MetricPoint("/".join((f"mean_{measure}", scenario, *names)), mean) for names, mean in means.items()
            ]
    return RunContents(
        params={"plan": study.reference, "repeats": study.spec.repeats, "seed": study.spec.seed},
        metrics=metrics + ([] if nights is None else _trend(nights)),
        tags={NOTE_TAG: "\n\n".join(_summary_notes(study, results, nights))[:5000]},
    )


def sync_study(
    study: Study,
    results: pd.DataFrame,
    report: Path | None = None,
    nights: pd.DataFrame | None = None,
    progress: Callable[[list], Iterable] = iter,
    datasets: Collection[str] | None = None,
) -> str | None:
    """Logs the cells that are complete, of all `datasets` by default, and given a report the summary.

    Runs of any other plan are hidden. Returns the page to look at.
    """
    identities, summary = _identities(study, results), ("summary", study.plan_id)
    runs = _finished_cells(results if datasets is None else results[results["dataset"].isin(datasets)], identities)
    if report is not None:
        # Other results get a new summary, which is then the latest run, and so stands on top.
        state, describe = (
            digest(int(row_hashes(results).sum())),
            partial(_describe_summary, study, results, report, nights),
        )
        runs.append(RunSpec(summary, state, "Summary and report", describe, rewrite=True))
    client = connect()
    with locked(study.folder / "sync.lock"):
        name = experiment_name(study)
        if receipt := receipt_path(name):
            receipt.unlink(missing_ok=True)
        experiment = experiment_id(client, name)
        client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{SAVED_VIEW_KEY}", _saved_view())
        ids = show_runs(client, experiment, runs, progress, only=[*identities.values(), summary])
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
    with locked(store("mlflow") / "datasets.lock"):
        experiment = experiment_id(client, DATASETS_EXPERIMENT)
        for dataset in datasets:
            run_spec = RunSpec((dataset.name,), dataset.digest, dataset.name, partial(_describe_dataset, dataset))
            show_runs(client, experiment, [run_spec])
    return page_address(experiment)
