"""Memory and speed of `occ fit` and `occ score` on a million rows of 20 columns, beside PyOD's KNN.

Each command runs in a process of its own. PyOD's KNN is fitted to the same file, and both then score the
same sample of rows. Run it with: python benchmarks/million.py
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COLUMNS = 20
BLOCK_ROWS = 50_000


def write_rows(path: Path, count: int, seed: int) -> None:
    """Three clusters of correlated measurements, written with all their digits."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    shape, random = np.random.default_rng(0), np.random.default_rng(seed)
    mixing, centres = shape.normal(size=(COLUMNS, COLUMNS)), shape.normal(0, 5, size=(3, COLUMNS))
    schema = pa.schema([(f"sensor_{at}", pa.float64()) for at in range(COLUMNS)])
    with pyarrow.csv.CSVWriter(path, schema) as writer:
        for start in range(0, count, BLOCK_ROWS):
            size = min(BLOCK_ROWS, count - start)
            rows = random.normal(size=(size, COLUMNS)) @ mixing + centres[random.integers(3, size=size)]
            writer.write(pa.table(list(rows.T), schema=schema))


def measured(title: str, *words: object) -> None:
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "occ", *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{title} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    seconds, busy = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    print(f"{title}: {seconds:.1f} s ({busy:.1f} s of CPU), peak memory {peak / 1e9:.2f} GB", flush=True)


def compare_with_pyod(model: Path, good: Path, new: Path, sample: int) -> None:
    import pandas as pd
    from pyod.models.knn import KNN
    from sklearn.neighbors import NearestNeighbors

    import occ

    training, rows = pd.read_csv(good, engine="pyarrow").to_numpy(), pd.read_csv(new, nrows=sample)
    # KNN.fit also scores every training row, which takes hours here and plays no part in scoring new ones.
    # So it is fitted to a few rows, and its neighbour index, with the same settings, to all of them.
    knn = KNN().fit(training[:1000])
    knn.neigh_ = NearestNeighbors(**knn.neigh_.get_params()).fit(training)
    ours = occ.load(model)
    speeds = {}
    for name, score, given in (("occ", ours.explain, rows), ("PyOD's KNN", knn.decision_function, rows.to_numpy())):
        started = time.perf_counter()
        score(given)
        speeds[name] = len(rows) / (time.perf_counter() - started)
        print(f"{name} scores {speeds[name]:,.0f} rows a second, on {len(rows):,} rows", flush=True)
    print(f"occ is {speeds['occ'] / speeds[name]:.1f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--sample", type=int, default=2000, help="rows that both tools score")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        good, new, model, scores = (Path(scratch, name) for name in ("good.csv", "new.csv", "m.occ", "out.csv"))
        os.environ["OCC_HOME"] = scratch
        # A child's peak memory starts from its parent's, so this process stays small until they are done.
        with multiprocessing.Pool(1) as pool:
            pool.starmap(write_rows, [(good, arguments.rows, 1), (new, arguments.rows, 2)])
        measured("occ fit", "fit", good, "-o", model)
        measured("occ score", "score", model, new, "-o", scores)
        compare_with_pyod(model, good, new, arguments.sample)


if __name__ == "__main__":
    main()
