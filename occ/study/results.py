"""A study's results as one table, with its ensembles. It only reads units, and works on an unfinished study."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from occ import metrics
from occ.data.library import replaced_datasets
from occ.errors import OccError, listed
from occ.files import Place
from occ.metrics import MEASURES, measured
from occ.seeds import digest
from occ.study.store import UNIT_SCHEMA, Study, read_table, unit_path, write_table

ENSEMBLES = ("rrf_all", "rrf_selected")
DAMAGED = "Its stored file is damaged. The next run computes it again."
STORED = ["params", "seconds", "loss", "regret", "scores_batch", "status", "reason"]
OUTCOME = [STORED[0], *MEASURES, *STORED[1:]]
SPLIT_FACTS = ["scenario", "source", "dataset", "dataset_hash", "task", "repeat", "train_rows", "columns"]
SUMMARY_SCHEMA = pa.schema(
    [("split", pa.int64()), ("stamp", pa.int64()), ("detector", pa.string()), ("criterion", pa.string())]
    + [UNIT_SCHEMA.field(name) for name in OUTCOME]
)


def _ensemble_rows(criterion: str, members: list[dict[str, Any]]) -> list[dict[str, Any]]:
    from occ.ensemble.fusion import above_average, fuse_batch

    chosen = {"rrf_all": members}
    if criterion != "fixed" and members:
        kept = above_average(np.array([member["loss"] for member in members]))
        chosen["rrf_selected"] = [member for member, keep in zip(members, kept, strict=True) if keep]
    rows = []
    for name in ENSEMBLES[: 1 if criterion == "fixed" else 2]:
        row: dict[str, Any] = {"detector": name, "criterion": criterion}
        if len(members) < 2:
            rows.append(row | {"status": "skipped", "reason": "Fewer than two members have results."})
            continue
        scores = fuse_batch(np.array([member["outlier_score"] for member in chosen[name]]))
        row["params"] = json.dumps({"members": [member["detector"] for member in chosen[name]]})
        row |= measured(scores, members[0]["is_outlier"])
        rows.append(row | {"seconds": sum(member["seconds"] for member in members), "status": "ok", "reason": ""})
    return rows


def _ensemble_members(study: Study) -> dict[str, list[str]]:
    """The planned members under each criterion that has two or more."""
    members: dict[str, list[str]] = {}
    for entry in study.spec.detectors:
        for criterion in study.spec.criteria_of(entry) if entry.in_ensembles else ():
            members.setdefault(criterion, []).append(entry.name)
    return {criterion: names for criterion, names in members.items() if len(names) > 1}


def unit_rows(path: Place) -> list[dict[str, Any]] | None:
    """A unit's row for each criterion, with every measure taken from its scores. None if it is damaged."""
    arrays = ["outlier_score", "is_outlier"]
    if (table := read_table(path, ["detector", "criterion", *STORED, "threshold", *arrays])) is None:
        return None
    rows = table.drop_columns(arrays).to_pylist()
    for place, row in enumerate(rows):
        if row["status"] == "ok":
            row |= {name: table[name][place].values.to_numpy(zero_copy_only=False) for name in arrays}
            row |= measured(row["outlier_score"], row["is_outlier"], row["threshold"])
    return rows


def _summarise(keys: list[str], members: dict[str, list[str]], damaged: list[str]) -> list[dict[str, Any]]:
    rows = []
    for key in keys:
        if (own := unit_rows(unit_path(key))) is None:
            damaged.append(key)
        rows += own or []
    ensembles = []
    for criterion, names in members.items():
        ready = [row for row in rows if (row["criterion"], row["status"]) == (criterion, "ok")]
        ensembles += _ensemble_rows(criterion, [row for row in ready if row["detector"] in names])
    return rows + ensembles


def _stored_rows(
    study: Study, done: pd.DataFrame, progress: Callable[[list], Iterable]
) -> tuple[pd.DataFrame, list[str]]:
    """The summary of each split, read again only where a unit has changed, and the keys of damaged units."""
    path, stamps = (
        study.folder / f"{study.plan_id}.summary.parquet",
        (done["written"] % 2**40).groupby(done["split"]).sum(),
    )
    cached, damaged = read_table(path), list[str]()
    # A summary is made again from the scores once a measure is added or changed.
    recipe = digest(OUTCOME, Path(metrics.__file__).read_text(encoding="utf-8"))
    is_usable = cached and cached.schema.metadata.get(b"recipe") == recipe.encode()
    summary = (cached if cached and is_usable else SUMMARY_SCHEMA.empty_table()).to_pandas()
    summary = summary[summary["stamp"] == summary["split"].map(stamps)]
    stale = list(done[~done["split"].isin(summary["split"])].groupby("split")["key"].agg(list).items())
    if stale:
        members, parts = _ensemble_members(study), [pa.Table.from_pandas(summary, SUMMARY_SCHEMA, preserve_index=False)]
        for split, keys in progress(stale):
            rows = _summarise(keys, members, damaged)
            marks = {"split": split, "stamp": -1 if damaged and damaged[-1] in keys else stamps[split]}
            parts.append(pa.Table.from_pylist([row | marks for row in rows], SUMMARY_SCHEMA))
        table = pa.concat_tables(parts).combine_chunks()
        with suppress(OSError):  # results can be read from a store that cannot be written
            write_table(path, table, recipe=recipe)
            for key in damaged:
                study.set_failure(key, DAMAGED)
        summary = table.to_pandas()
    return summary.drop(columns="stamp"), damaged


def study_results(study: Study, progress: Callable[[list], Iterable] = iter) -> pd.DataFrame:
    """A row for every planned (split, detector, criterion) and ensemble, whether it has a result or not.

    `status` is ok, skipped, failed or missing, and `reason` says why. `key` names the unit; an ensemble has
    none, and is missing until all its members have been tried. `is_stale` marks results on data that
    have since been replaced, and `scores_batch` those that depend on the other test rows.
    `progress` wraps the list of splits to read.
    """
    units, spec = study.units.join(study.states()), study.spec
    stored, damaged = _stored_rows(study, units[units["written"] > 0], progress)
    units.loc[units["key"].isin(damaged), "failure"] = DAMAGED
    planned = pd.DataFrame(
        [(entry.name, criterion) for entry in spec.detectors for criterion in spec.criteria_of(entry)],
        columns=["detector", "criterion"],
    )
    expected = [units[["split", "detector", "key", "failure"]].merge(planned, on="detector")]
    awaited = units[(units["written"] == 0) & units["failure"].isna()]
    splits = units.drop_duplicates("split")[["split", *SPLIT_FACTS]]
    for criterion, names in _ensemble_members(study).items():
        early = stored["split"].isin(awaited.loc[awaited["detector"].isin(names), "split"])
        stored = stored[~(early & (stored["criterion"] == criterion) & stored["detector"].isin(ENSEMBLES))]
        # An ensemble exists only in the repeats that all its members run.
        repeats = min(spec.detector(name).repeats or spec.repeats for name in names)
        for name in ENSEMBLES[: 1 if criterion == "fixed" else 2]:
            expected.append(
                splits.loc[splits["repeat"] < repeats, ["split"]].assign(detector=name, criterion=criterion)
            )
    table = pd.concat(expected).sort_values("split", kind="stable")
    table = table.merge(stored, how="left", on=["split", "detector", "criterion"]).merge(splits, on="split")
    failure = table.pop("failure")
    table["status"] = table["status"].fillna("missing").mask(failure.notna(), "failed")
    table["reason"] = table["reason"].fillna(failure).fillna("")
    table["params"] = table["params"].fillna("")
    table["scores_batch"] = table["scores_batch"].eq(True)
    replaced = replaced_datasets(splits[["dataset", "dataset_hash"]].drop_duplicates().to_numpy())
    table["is_stale"] = table["dataset"].isin(replaced)
    return table[[*SPLIT_FACTS, "detector", "criterion", *OUTCOME, "is_stale", "key", "split"]]


def stale_note(results: pd.DataFrame) -> str | None:
    if names := sorted(results.loc[results["is_stale"], "dataset"].unique()):
        return f"The results on {listed(names)} are stale: the data have been replaced since. Run the study again."
    return None


def source_means(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    """The measure averaged over repeats, then over a source's tasks: the figure that is ranked and compared."""
    cell = ["scenario", "criterion", "detector", "source"]
    by_task = results.groupby([*cell, "dataset", "task"], sort=False)[measure].mean()
    return by_task.groupby(cell, sort=False).mean().reset_index()


def require_a_result(study: Study, results: pd.DataFrame) -> None:
    if not (results["status"] == "ok").any():
        reasons = results.loc[results["key"].notna() & (results["reason"] != ""), "reason"]
        cause = (
            f"The commonest reason: {reasons.mode()[0].rstrip('.')}." if len(reasons) else "Nothing is computed yet."
        )
        raise OccError(f"{study.name} has no result at all. {cause} `occ results {study.name}` lists every reason.")
