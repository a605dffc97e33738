"""python -m benchmarks.speed [--parts ...] [--detectors ...] [--inputs ...] [--csv FILE] [--chart FILE]"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numba
import pandas as pd
import torch
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from benchmarks.speed import cases
from benchmarks.speed.chart import draw_chart
from benchmarks.speed.inputs import generated, load_input
from benchmarks.speed.peers import PEERS, PYOD, PYTHON_LOOPS
from occ import OneClassSearch

INPUTS = {
    "single": ["small", "medium", "large", "narrow", "wide", "sparse"],
    "sds": ["small", "medium"],
    "cv": ["medium"],
    "perturbation": ["medium"],
    "uniform": ["medium"],
    "pyod": ["table"],
    "knn+lof": ["medium"],
    "bare": ["medium", "large", "wide"],
}
# PyOD compares a batch with itself in these: its SOD cannot score a fold, nor its LOCI 2,000 rows in minutes.
NO_PEER = {("loci", "perturbation"), ("loci", "uniform"), ("sod", "perturbation"), ("sod", "uniform"), ("sod", "cv")}


def planned(parts: list[str], detectors: list[str], inputs: list[str] | None) -> Iterator[tuple[dict, Callable]]:
    load = cache(load_input)
    for part in parts:
        for data in map(load, inputs or INPUTS[part]):
            label = {"part": part, "input": data.name}
            if part == "knn+lof":
                yield label | {"detector": "knn+lof"}, partial(cases.knn_and_lof_grids, data)
            elif part == "pyod":
                for name in filter(PYOD.__contains__, detectors):
                    yield label | {"detector": name}, partial(cases.whole_grid, name, data, "sds", PYOD)
            elif part == "bare":
                yield label | {"detector": "knn"}, partial(cases.knn_grid_against_bare_product, data)
            else:
                case = cases.single_fit if part == "single" else partial(cases.whole_grid, criterion=part)
                for name in detectors:
                    if cases.applies(PEERS[name], data) and (name, part) not in NO_PEER:
                        yield label | {"detector": name}, partial(case, name, data)


def summarised(table: pd.DataFrame, by: str | list[str]) -> pd.DataFrame:
    means = {name: (name, "mean") for name in ("occ_auc", "peer_auc")}
    return table.groupby(by, sort=False).agg(geometric_mean=("ratio", gmean), least=("ratio", "min"), **means).round(3)


def main() -> None:
    parser = argparse.ArgumentParser(description="Times occ beside the fastest peer, on one thread each.")
    listed = partial(str.split, sep=",")
    parser.add_argument("--parts", type=listed, default=list(INPUTS), help=f"of {','.join(INPUTS)}")
    parser.add_argument("--detectors", type=listed, default=[name for name in PEERS if name not in PYTHON_LOOPS])
    parser.add_argument("--inputs", type=listed, help="generated shapes, or datasets by name")
    parser.add_argument("--csv", type=Path)
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    rows = []
    numba.set_num_threads(1)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for name in options.detectors:  # imports and compilation stay out of the warm times
            cases.single_fit(name, few := generated("small").capped(50))
            OneClassSearch(cases.prototype_of(name), trials=1).fit(few.train)
        for label, case in planned(options.parts, options.detectors, options.inputs):
            rows.append(row := label | case())
            print(
                "{part:13}{input:10}{detector:12}{rows:6} rows  occ {occ_s:8.4f} s  {peer:13}{peer_s:8.4f} s  "
                "{ratio:8.1f}x  ROC AUC {occ_auc:.3f} and {peer_auc:.3f}".format(**row),
                flush=True,
            )
    table = pd.DataFrame(rows)
    is_loop = table["detector"].isin(PYTHON_LOOPS)
    summary = summarised(table[~is_loop], "part")
    if len(summary):
        print(f"\nThe peer's CPU time over occ's, without {', '.join(PYTHON_LOOPS)}\n{summary.to_string()}")
    for title, chosen in {
        "Those whose peers are Python loops": table[is_loop],
        "Each grid under sds against PyOD": table[table["part"] == "pyod"],
    }.items():
        if len(chosen):
            print(f"\n{title}\n{summarised(chosen, ['part', 'detector']).to_string()}")
    if options.csv:
        table.to_csv(options.csv, index=False, float_format="%.4g")
    if options.chart:
        draw_chart(table, options.chart)
    disagreeing = table[
        table.get("same_scores", pd.Series(False, table.index)).eq(True) & ~(table["rank_agreement"] > 0.99)
    ]
    if len(disagreeing) or (summary["occ_auc"] < summary["peer_auc"] - 0.02).any():
        sys.exit(f"Scores or mean ROC AUC disagree with the peer's.\n{disagreeing.to_string()}")


if __name__ == "__main__":
    main()
