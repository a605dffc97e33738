"""Times real units of the first paper's protocol, a few from each size, and projects the whole from them.

python benchmarks/protocol.py FILE.csv [--detectors ...] [--most-rows N] [--against FILE.csv]

Units that FILE holds already are not run again, so a run can be stopped and taken up. It runs on the code of
0.1.0 too, and `--against` compares the times and ROC AUCs of two such files. See docs/speed.md.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from occ.selection.fits import Fits
from occ.study.compute import UnitComputer
from occ.study.plan import plan_units
from occ.study.spec import StudySpec, load_spec

# How many tasks are timed, by whether they have over 100 columns and by their most rows.
STRATA = {
    (False, 100): 4,
    (False, 400): 4,
    (True, 400): 2,
    (False, 1000): 3,
    (False, 2400): 3,
    (True, np.inf): 3,
    (False, 3200): 1,
    (False, np.inf): 4,
}
TASK = ["scenario", "dataset", "task"]
CRITERIA = ["cv", "perturbation", "sds", "uniform"]
# Past so many rows these fit one fold, and its time counts for all ten. Only their choice under sds is then real.
SLOW, WHOLE_ROWS = ["gmm", "lp", "autoencoder", "deep_svdd"], 740


def sampled(units: pd.DataFrame) -> pd.DataFrame:
    """Tasks at even steps through each stratum's sizes. `weight` is how many units each one stands for."""
    left, chosen = units.drop_duplicates(TASK).sort_values(["train_rows", *TASK]), []
    for (is_wide, most_rows), count in STRATA.items():
        inside = ((left["columns"] > 100) == is_wide) & (left["train_rows"] <= most_rows)
        places = ((np.arange(count) + 0.5) * inside.sum() / count).astype(int)
        chosen.append(
            left.loc[inside, TASK].iloc[places].assign(weight=units["repeat"].nunique() * inside.sum() / count)
        )
        left = left[~inside]
    return pd.concat(chosen).merge(units[units["repeat"] == 0], on=TASK)


def timed_unit(compute: UnitComputer, unit: dict[str, Any]) -> dict[str, float]:
    fit, folds = Fits._fit, []

    def fit_one_fold(fits: Fits, points: Any, geometry: Any) -> Any:
        if geometry is fits.problem.geometry:
            return fit(fits, points, geometry)
        started = time.process_time()
        folds.append(folds[0] if folds else (fit(fits, points, geometry), time.process_time() - started))
        return folds[0][0]

    is_whole = unit["detector"] not in SLOW or unit["train_rows"] < WHOLE_ROWS
    with patch.object(Fits, "_fit", fit if is_whole else fit_one_fold):
        started = time.process_time()
        areas = {row["criterion"]: row.get("roc_auc") for row in compute(unit)}
        seconds = time.process_time() - started + sum(seconds for _, seconds in folds[1:])
    return {"seconds": seconds} | {name: areas[name] if is_whole or name == "sds" else np.nan for name in CRITERIA}


def summarised(table: pd.DataFrame) -> pd.DataFrame:
    """Each detector's core-hours, and its mean ROC AUC over tasks and criteria."""
    hours = (table["seconds"] * table["weight"] / 3600).groupby(table["detector"]).sum()
    areas = table.melt("detector", CRITERIA).groupby("detector")["value"].mean()
    return pd.DataFrame({"core_hours": [*hours, hours.sum()], "roc_auc": [*areas, areas.mean()]}, [*hours.index, "all"])


def measure(spec: StudySpec, units: pd.DataFrame, path: Path) -> None:
    compute = UnitComputer(spec)
    for unit in units.drop_duplicates("detector").to_dict("records"):  # compilation stays out of the times
        UnitComputer(spec)(unit)
    done = set(pd.read_csv(path, dtype=str).set_index([*TASK, "detector"]).index) if path.exists() else set()
    for unit in units.to_dict("records"):
        if tuple(unit[name] for name in [*TASK, "detector"]) not in done:
            row = {name: unit[name] for name in [*TASK, "detector", "train_rows", "columns", "weight"]}
            row |= timed_unit(compute, unit)
            pd.DataFrame([row]).to_csv(path, mode="a", header=not path.exists(), index=False)
            print("{dataset:30}{train_rows:6} x {columns:<5}{detector:12}{seconds:8.2f} s".format(**row), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("csv", type=Path)
    parser.add_argument("--detectors", type=partial(str.split, sep=","))
    parser.add_argument("--most-rows", type=int, default=10**9)
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()
    spec = load_spec("marques2023", detectors=options.detectors)
    units = plan_units(spec)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        measure(spec, sampled(units).query("train_rows <= @options.most_rows"), options.csv)
    paths = filter(None, [options.csv, options.against])
    print(pd.concat({path.stem: summarised(pd.read_csv(path)) for path in paths}, axis=1).round(4).to_string())


if __name__ == "__main__":
    main()
