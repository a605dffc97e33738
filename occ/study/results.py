"""A study's results as one table, with its ensembles. It only reads units, and works on an unfinished study."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from occ import metrics
from occ.data.library import replaced_datasets
from occ.errors import OccError, listed
from occ.files import Place
from occ.seeds import digest
from occ.study.store import Study, read_table, read_units, write_table
from occ.study.summary import ENSEMBLES, NEEDED, OUTCOME, SUMMARY_SCHEMA, StoredRows, ensembles_under

DAMAGED = "Its stored file is damaged. The next run computes it again."
SPLIT_FACTS = ["scenario", "source", "dataset", "dataset_hash", "task", "repeat", "train_rows", "columns"]
STAMPED_SCHEMA = SUMMARY_SCHEMA.append(pa.field("stamp", pa.int64()))
BLOCK_UNITS, BLOCK_SCORES = 1000, 2**21  # whole splits are held until they pass either


def _ensemble_members(study: Study) -> dict[str, list[str]]:
    """The planned members under each criterion that has two or more."""
    members: dict[str, list[str]] = {}
    for entry in study.spec.detectors:
        for criterion in study.spec.criteria_of(entry) if entry.in_ensembles else ():
            members.setdefault(criterion, []).append(entry.name)
    return {criterion: names for criterion, names in members.items() if len(names) > 1}


def unit_rows(path: Place) -> list[dict[str, Any]] | None:
    """A unit's row for each criterion, with every measure taken from its scores. None if it is damaged."""
    if (unit := read_table(path, NEEDED)) is None:
        return None
    return StoredRows([unit], [0], [""]).with_measures().to_pylist()


def _blocks(
    splits: Iterable[list[tuple[int, str, str]]], stored: Iterator[pa.Table | None], damaged: list[str]
) -> Iterator[StoredRows]:
    """Gathers each split's units, given as (split, detector, key). `stored` yields them in that order."""
    held: tuple[list, list, list] = [], [], []
    scores = 0
    for units in splits:
        for split, detector, key in units:
            if (unit := next(stored)) is None:
                damaged.append(key)
                continue
            for column, value in zip(held, (unit, split, detector), strict=True):
                column.append(value)
            scores += unit.get_total_buffer_size() // 8
        if len(held[0]) >= BLOCK_UNITS or scores >= BLOCK_SCORES:
            yield StoredRows(*held)
            held, scores = ([], [], []), 0
    if held[0]:
        yield StoredRows(*held)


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
    summary = (cached if cached and is_usable else STAMPED_SCHEMA.empty_table()).to_pandas()
    summary = summary[summary["stamp"] == summary["split"].map(stamps)]
    if len(stale := done[~done["split"].isin(summary["split"])]):
        units = zip(*(stale[name].tolist() for name in ("split", "detector", "key")), strict=True)
        splits, members = [list(own) for _, own in itertools.groupby(units, itemgetter(0))], _ensemble_members(study)
        parts = [SUMMARY_SCHEMA.empty_table()]
        for block in _blocks(progress(splits), read_units(stale["key"].tolist(), NEEDED), damaged):
            parts += [block.with_measures(), *block.ensembles(members)]
        stamps[stale.loc[stale["key"].isin(damaged), "split"]] = -1
        fresh = pa.concat_tables(parts)
        fresh = fresh.append_column("stamp", pa.array(stamps[fresh["split"].to_numpy()], pa.int64()))
        table = pa.concat_tables([pa.Table.from_pandas(summary, STAMPED_SCHEMA, preserve_index=False), fresh])
        with suppress(OSError):  # results can be read from a store that cannot be written
            write_table(path, table, recipe=recipe)
            for key in damaged:
                study.set_failure(key, DAMAGED)
        summary = table.to_pandas()
    return summary.drop(columns="stamp"), damaged


def study_results(study: Study, progress: Callable[[list], Iterable] = iter) -> pd.DataFrame:
    """A row for every planned (split, detector, criterion) and ensemble, whether it has a result or not.

    Parameters
    ----------
    study : Study
        From `open_study`. It need not be finished.
    progress : callable
        Wraps the list of splits whose units are to be read.

    Returns
    -------
    DataFrame
        The columns of `occ results`, and more. `status` is ok, skipped, failed or missing, and `reason` says why.
        `key` names the unit; an ensemble has none, and is missing until all its members have been tried. `is_stale`
        marks results on data that have since been replaced.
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
        for name in ensembles_under(criterion):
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
