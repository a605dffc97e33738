"""The trials behind results, read from their units."""

import itertools
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from occ.study.store import read_units


class Searched(NamedTuple):
    """One search. Each trial has `params` and a `loss` and, unless 0.1.0 stored it, a `test_roc_auc`."""

    detector: str
    criterion: str
    task: str
    repeat: int
    trials: list[dict[str, Any]]  # in the order of the grid
    winner: int


def spelt(value: Any) -> str:
    """A setting's value, in short."""
    if isinstance(value, list):
        return ", ".join(map(spelt, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def searches(results: pd.DataFrame) -> Iterator[Searched]:
    """Of those results that were tuned."""
    tuned = results[results["loss"].notna()]
    units = read_units((key for key, _ in itertools.groupby(tuned["key"])), ["criterion", "trials", "trial_roc_auc"])
    for (_, rows), unit in zip(itertools.groupby(tuned.itertuples(), lambda row: row.key), units, strict=True):
        stored = {} if unit is None else {row["criterion"]: row for row in unit.to_pylist()}
        for row in (row for row in rows if stored.get(row.criterion, {}).get("trials")):
            trials, chosen = json.loads(stored[row.criterion]["trials"]), json.loads(row.params)
            for trial, area in zip(trials, stored[row.criterion].get("trial_roc_auc") or (), strict=False):
                trial["test_roc_auc"] = area
            # A unit that was computed again since `results` were read may have chosen otherwise.
            if (winner := next((at for at, trial in enumerate(trials) if trial["params"] == chosen), None)) is not None:
                yield Searched(row.detector, row.criterion, row.task, row.repeat, trials, winner)
