"""Means that can be compared. A method that fails on the hard tasks must not gain by it, so all get the same tasks."""

from dataclasses import dataclass

import pandas as pd

from occ.metrics import MEASURES
from occ.study.results import source_means

GAPS = ("failed", "skipped", "missing")
GRAVITY = {status: place for place, status in enumerate((*GAPS, "undefined", "ok"))}  # the gravest first
METHOD = ["criterion", "detector"]
BATCH_MARK = "†"
BATCH_NOTE = f"{BATCH_MARK} Scores the test rows against each other, and so is no one-class method."


def with_batch_marks(results: pd.DataFrame) -> pd.DataFrame:
    """The mark joins the detector's name, so that it shows wherever the name does."""
    names = results["detector"]
    return results.assign(detector=names.mask(names.isin(names[results["scores_batch"]].unique()), names + BATCH_MARK))


def task_cells(results: pd.DataFrame) -> pd.DataFrame:
    """Repeats folded into means: a row for each planned (task, criterion, detector).

    `gap` is the gravest status among the repeats that are not ok, or empty; `reason` is that repeat's.
    """
    task = ["scenario", "source", "dataset", "task", "train_rows", "columns"]
    groups = results.groupby([*task, *METHOD], sort=False)
    cells = groups[[*MEASURES, "seconds", "regret"]].mean().reset_index()
    gravity = results["status"].map(GRAVITY).to_numpy(int)
    gravest = results.iloc[pd.Series(gravity).groupby(groups.ngroup().to_numpy()).idxmin()]
    cells["gap"] = gravest["status"].replace("ok", "").to_numpy()
    cells["reason"] = gravest["reason"].to_numpy()
    cells["task_number"] = cells.groupby(task, sort=False).ngroup()
    return cells


def common_cells(cells: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Those of the tasks on which every method has a result.

    Where that would cost over half of the tasks with results, the methods with the fewest results go instead.
    """
    methods, has_value = cells["criterion"] + " " + cells["detector"], cells[measure].notna()
    present = has_value.set_axis([cells["task_number"], methods]).unstack(fill_value=False)
    started = present[present.any(axis=1)]
    kept = started.sum().sort_values(ascending=False, kind="stable").index.tolist()
    while len(kept) > 1 and 2 * started[kept].all(axis=1).sum() < len(started):
        kept.pop()
    return cells[methods.isin(kept) & cells["task_number"].isin(started.index[started[kept].all(axis=1)])]


def is_lacking(cells: pd.DataFrame, measure: str) -> pd.Series:
    """The cells without some or all of their repeats, on a task that another method has a result for."""
    has_value = cells[measure].notna()
    return (~has_value | (cells["gap"] != "")) & has_value.groupby(cells["task_number"]).transform("any")


@dataclass(frozen=True)
class Standings:
    """A row for each detector, the best first, and a column for each criterion."""

    means: pd.DataFrame  # on the common tasks; empty for a method with too few results
    lacking: pd.DataFrame  # whether a method lacks any result
    notes: pd.Series  # for the detectors that do
    basis: str  # empty where every task counts


def standings(cells: pd.DataFrame, measure: str) -> Standings:
    """Of one scenario."""
    common, short = common_cells(cells, measure), is_lacking(cells, measure)
    lacking = short.groupby([cells["detector"], cells["criterion"]]).any().unstack(fill_value=False)
    means = source_means(common, measure).groupby(["detector", "criterion"])[measure].mean().unstack()
    means = means.reindex_like(lacking).astype(float)
    order = means.max(axis=1).sort_values(ascending=False, kind="stable").index
    tasks, used = cells["task_number"].nunique(), common["task_number"].nunique()
    counts = cells[short].groupby("detector")["task_number"].nunique()
    notes = counts.map(lambda count: f"lacks results on {count:,} of {tasks:,} tasks")
    basis = f"Means are over the {used:,} of {tasks:,} tasks on which all that show one have a result."
    return Standings(means.loc[order], lacking.loc[order], notes, basis if 0 < used < tasks else "")


def leaderboard(results: pd.DataFrame, measure: str = "roc_auc") -> dict[str, Standings]:
    return {scenario: standings(cells, measure) for scenario, cells in task_cells(results).groupby("scenario")}
