"""The trials behind results, read from their units."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from occ.study.store import read_table, unit_path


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
    key, stored = None, {}
    for row in results[results["key"].notna() & results["loss"].notna()].itertuples():
        if row.key != key:
            key, unit = row.key, read_table(unit_path(row.key), ["criterion", "trials"])
            stored = (
                {}
                if unit is None
                else dict(zip(*(unit[name].to_pylist() for name in ("criterion", "trials")), strict=True))
            )
        trials, chosen = json.loads(stored.get(row.criterion) or "[]"), json.loads(row.params)
        if (winner := next((at for at, trial in enumerate(trials) if trial["params"] == chosen), None)) is not None:
            yield Searched(row.detector, row.criterion, row.task, row.repeat, trials, winner)
