"""AutoOneClass on large and awkward inputs. Times are CPU seconds on one thread. See docs/speed.md.

python -m benchmarks.scoring speed      scoring, beside an isolation forest and scikit-learn's kNN
python -m benchmarks.scoring accuracy   beside kNN on all the rows of the large ADBench sets
python -m benchmarks.scoring shapes     fits on many categories, columns and groups, each in a process of its own
"""

import argparse
import multiprocessing
import resource
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from benchmarks.adbench import beside_knn, print_measures, splits
from occ import AutoOneClass


def clusters(count: int, columns: int, seed: int) -> np.ndarray:
    """Three clusters of correlated measurements."""
    shape, random = np.random.default_rng(0), np.random.default_rng(seed)
    mixing, centres = shape.normal(size=(columns, columns)), shape.normal(0, 5, size=(3, columns))
    return random.normal(size=(count, columns)) @ mixing + centres[random.integers(3, size=count)]


def seconds(job: Callable[..., Any], *given: Any, runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        started = time.process_time()
        job(*given)
        times.append(time.process_time() - started)
    return min(times)


def speed() -> None:
    AutoOneClass().fit(clusters(200, 4, 1))
    for count, columns in ((3000, 20), (100_000, 20), (100_000, 10), (100_000, 50)):
        good, new, model = clusters(count, columns, 1), clusters(50_000, columns, 2), AutoOneClass()
        fit, ours = seconds(model.fit, good, runs=1), seconds(model.outlier_score, new) / len(new)
        forest = seconds(IsolationForest().fit(good).score_samples, new) / len(new)
        knn = seconds(NearestNeighbors().fit(good).kneighbors, new[:5000]) / 5000
        print(
            f"{count:,} by {columns}: fit {fit:.1f} s, {1 / ours:,.0f} rows a second, "
            f"{ours / forest:.1f} times the forest's time, {knn / ours:.1f} times as fast as kNN",
            flush=True,
        )


def accuracy() -> None:
    print_measures(beside_knn, (split for split in splits(3, 1_000_000) if len(split[1]) > 20_000))


def _categories(count: int, columns: int, levels: int) -> pd.DataFrame:
    codes = np.random.default_rng(0).integers(levels, size=(count, columns))
    return pd.DataFrame(np.char.add("level ", codes.astype(str))).add_prefix("kind_")


def _groups(count: int) -> pd.DataFrame:
    rows = clusters(count, 5, 1).repeat(5, axis=0) + np.random.default_rng(0).normal(0, 0.2, (5 * count, 5))
    return pd.DataFrame(rows).add_prefix("sensor_").assign(unit_id=np.arange(count).repeat(5))


SHAPES: dict[str, Callable[[], Any]] = {
    "10,000 rows by 100 categories of 5 levels": lambda: _categories(10_000, 100, 5),
    "10,000 rows by 100 categories of 50 levels": lambda: _categories(10_000, 100, 50),
    "300 rows by 30,000 columns": lambda: np.random.default_rng(0).normal(size=(300, 30_000)),
    "50,000 rows by 300 columns": lambda: clusters(50_000, 300, 1),
    "40,000 groups of 5 rows": lambda: _groups(40_000),
    "a log of 200,000 rows by 8": lambda: np.random.default_rng(0).normal(size=(200_000, 8)).cumsum(axis=0),
}


def _fit_shape(name: str) -> None:
    with threadpool_limits(1):
        fit = seconds(AutoOneClass().fit, SHAPES[name](), runs=1)
    print(f"{name}: {fit:.1f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB", flush=True)


def shapes() -> None:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        pool.map(_fit_shape, SHAPES, chunksize=1)


if __name__ == "__main__":
    jobs = {"speed": speed, "accuracy": accuracy, "shapes": shapes}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=jobs)
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        jobs[parser.parse_args().what]()
