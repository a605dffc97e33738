"""How often batches of normal rows alert: python -m benchmarks.alerts [KIND ...]

generated     a production line, with 20 models of 200 to 2,000 rows, and 100 fresh batches of 1 to 10,000 rows each
independent, grouped, ordered
              the splits of benchmarks.calibration. The fresh rows are cut into batches of 10, 100 and 1,000 rows,
              at most 20 of each, and are also one batch. A real series is not known to be clean.
"""

import argparse
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.calibration import grouped, independent, ordered
from occ import AutoOneClass
from tests.model.production_line import good_rows

SPLITS = {each.__name__: each for each in (independent, grouped, ordered)}


def cases(kind: str) -> Iterator[tuple[str, Any, Iterable[Any]]]:
    if kind in SPLITS:
        for name, training, fresh in SPLITS[kind](1):
            cuts = [(start, size) for size in (10, 100, 1000) for start in range(0, len(fresh) - size + 1, size)[:20]]
            yield name, training, [fresh, *(fresh[start : start + size] for start, size in cuts)]
        return
    sizes = np.geomspace(1, 10_000, 100).astype(int)
    for seed, rows in enumerate(np.geomspace(200, 2000, 20).astype(int)):
        batches = (good_rows(size, 1000 * (seed + 1) + at) for at, size in enumerate(sizes))
        yield f"{rows} rows", good_rows(rows, seed), batches


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kinds", nargs="*", default=["generated", *SPLITS])
    warnings.simplefilter("ignore")
    for kind in parser.parse_args().kinds:
        counts = {}
        for name, training, batches in cases(kind):
            found = list(map(AutoOneClass().fit(training).summarise, batches))
            counts[name] = np.sum([(1, each.alert, each.beyond_chance, bool(each.shifts)) for each in found], axis=0)
        table = pd.DataFrame(counts, ["batches", "alerts", "by alarms", "by a shift"]).T
        print(kind, pd.concat([table, table.agg(["sum"])]).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
