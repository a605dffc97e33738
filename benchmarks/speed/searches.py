"""python -m benchmarks.speed.searches times|tpe FILE.csv

`times` times whole searches, and runs on the code of 0.1.0 too. `tpe` sets a small budget against the whole grid.
"""

import argparse
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.speed.inputs import generated, load_input
from occ import OneClassSearch
from occ.metrics import roc_auc
from occ.selection import Effort

TIMED = ["knn", "knn_local", "lof", "glosh", "sod", "loci", "abod", "parzen", "svdd", "gmm", "iforest"]
CASES = [("small", "sds", 7), ("small", "perturbation", 4), ("medium", "sds", 2)]  # the last is how many runs
TUNED = ["knn", "lof", "parzen", "svdd", "lp", "gmm", "iforest", "autoencoder", "deep_svdd"]
DATASETS = ["wine", "seeds", "glass", "vehicle", "dermatology", "ecoli", "heart", "ionosphere", "breast", "diabetes"]
DATASETS += ["biomed", "balancescale", "vowels", "texture", "optdigits", "abalone", "cardiotocography", "sat"]
BUDGET = 8


def times() -> pd.DataFrame:
    """The least CPU seconds to search and to predict, which includes the threshold."""
    rows = []
    for (shape, criterion, runs), name in product(CASES, TIMED):
        data, search, seconds = generated(shape), OneClassSearch(name, criterion, effort=Effort(5, 3)), []
        for _ in range(runs):
            started = time.process_time()
            search.fit(data.train).outlier_score(data.test)
            searched = time.process_time()
            search.predict(data.test[:1])
            seconds.append((searched - started, time.process_time() - started))
        rows.append((shape, criterion, name, *np.min(seconds, axis=0)))
    return pd.DataFrame(rows, columns=["input", "criterion", "detector", "search", "with_threshold"])


def tpe() -> pd.DataFrame:
    """Under sds, with each dataset's first class as the normal one."""
    rows = []
    for name in TUNED:  # compilation stays out of the times
        OneClassSearch(name, trials=1).fit(generated("small").train)
    for data, name in product((load_input(dataset).capped(800) for dataset in DATASETS), TUNED):
        row = {"detector": name}
        for sampler, trials in (("grid", None), ("tpe", BUDGET)):
            started = time.process_time()
            search = OneClassSearch(name, trials=trials).fit(data.train)
            row[f"{sampler}_s"] = time.process_time() - started
            row[f"{sampler}_auc"] = roc_auc(search.outlier_score(data.test), data.is_outlier)
        rows.append(row | {"gain": row["tpe_auc"] - row["grid_auc"]})
    detectors = pd.DataFrame(rows).groupby("detector", sort=False)
    return detectors.mean().assign(standard_error=detectors["gain"].sem()).reset_index()


def main() -> None:
    parts = {"times": times, "tpe": tpe}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("csv", type=Path)
    options = parser.parse_args()
    with threadpool_limits(1):
        table = parts[options.part]()
    table.to_csv(options.csv, index=False)
    print(table.round(4).to_string(index=False))


if __name__ == "__main__":
    main()
