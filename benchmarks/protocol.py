"""Times real units of the first paper's protocol, a few from each size, and projects the whole from them.

python benchmarks/protocol.py FILE.csv [--detectors ...] [--most-rows N]

Units that FILE holds already are not run again, so a run can be stopped and taken up.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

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


def measure(spec: StudySpec, units: pd.DataFrame, path: Path) -> None:
    compute = UnitComputer(spec)
    for unit in units.drop_duplicates("detector").to_dict("records"):  # compilation stays out of the times
        UnitComputer(spec)(unit)
    done = set(pd.read_csv(path, dtype=str).set_index([*TASK, "detector"]).index) if path.exists() else set()
    for unit in units.to_dict("records"):
        if tuple(unit[name] for name in [*TASK, "detector"]) not in done:
            started = time.process_time()
            results = compute(unit)
            row = {name: unit[name] for name in [*TASK, "detector", "train_rows", "columns", "weight"]}
            row |= {"seconds": time.process_time() - started} | {
                each["criterion"]: each.get("roc_auc") for each in results
            }
            pd.DataFrame([row]).to_csv(path, mode="a", header=not path.exists(), index=False)
            print("{dataset:30}{train_rows:6} x {columns:<5}{detector:12}{seconds:8.2f} s".format(**row), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("csv", type=Path)
    parser.add_argument("--detectors", type=partial(str.split, sep=","))
    parser.add_argument("--most-rows", type=int, default=10**9)
    options = parser.parse_args()
    spec = load_spec("marques2023", detectors=options.detectors)
    units = plan_units(spec)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        measure(spec, sampled(units).query("train_rows <= @options.most_rows"), options.csv)


if __name__ == "__main__":
    main()
