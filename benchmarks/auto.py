"""What each part of `auto` adds, and its fitting time beside a PyOD grid search. See docs/auto.md.

python -m benchmarks.auto parts
python -m benchmarks.auto time
"""

import argparse
import copy
import time
import warnings

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from occ import AutoOneClass
from occ.detectors import Auto
from occ.metrics import roc_auc
from occ.study.compute import make_bench
from occ.study.plan import plan_units
from occ.study.results import source_means
from occ.study.spec import load_spec


def variants(model: Auto, scores: np.ndarray) -> dict[str, np.ndarray]:
    def weighted(weights: np.ndarray) -> np.ndarray:
        other = copy.copy(model)
        other.weights_ = np.maximum(weights, 1e-300)
        return other.fused(scores)

    names = np.array(model.members_.names)
    found = {"auto": model.fused(scores), "equal weights": weighted(np.ones(len(names)))}
    found["mean in place of the soft maximum"] = (
        np.arcsinh((scores.T - model.middles_) / model.spreads_) @ model.weights_
    )
    for part in ("process", "hull", "whitened", "ratio", "tails"):
        found[f"without {part}"] = weighted(model.weights_ * (np.char.find(names, part) < 0))
    return found | {f"{name} alone": member for name, member in zip(names, scores, strict=True)}


def parts() -> None:
    spec, rows = load_spec("auto", detectors=["auto"], repeats=1), []
    units = plan_units(spec)
    for unit in units.to_dict("records"):
        bench = make_bench(spec, unit)
        assert bench.test is not None
        model = Auto(random_state=bench.problem.seed).fit(bench.problem.geometry.rows)
        for name, scores in variants(model, model.members_.scores(bench.test.rows)).items():
            rows.append(unit | {"detector": name, "criterion": "fixed", "roc_auc": roc_auc(scores, bench.is_outlier)})
    means = source_means(pd.DataFrame(rows), "roc_auc")
    set_aside = sorted(set(units["source"]))[1::3]
    means["sources"] = np.where(means["source"].isin(set_aside), "set aside", "development")
    print(means.pivot_table("roc_auc", "detector", ["scenario", "sources"], sort=False).round(3).to_string())


def pyod_grid(rows: np.ndarray) -> None:
    """The fits alone, at the paper's grids; a search would also have to score something."""
    from pyod.models.gmm import GMM
    from pyod.models.knn import KNN
    from pyod.models.lof import LOF

    for step in range(1, 26):
        if 2 * step < len(rows):
            KNN(n_neighbors=2 * step).fit(rows)
            LOF(n_neighbors=2 * step).fit(rows)
        if step < len(rows):
            GMM(n_components=step, reg_covar=0.01, random_state=0).fit(rows)


def times() -> None:
    """On the first Type I task of every fifth dataset."""
    spec = load_spec("auto", detectors=["auto"], repeats=1, scenarios=["type1"])
    units = plan_units(spec).drop_duplicates("dataset").iloc[::5].query("columns < 500 and train_rows >= 10")
    jobs = {"auto": Auto().fit, "AutoOneClass": AutoOneClass().fit, "PyOD grid": pyod_grid}
    seconds = []
    for unit in [units.iloc[0].to_dict(), *units.to_dict("records")]:  # the first run warms up
        rows = make_bench(spec, unit).problem.geometry.rows
        seconds.append({})
        for name, job in jobs.items():
            started = time.perf_counter()
            job(rows)
            seconds[-1][name] = time.perf_counter() - started
    print(f"Median seconds over {len(units)} tasks:\n{pd.DataFrame(seconds[1:]).median().round(3).to_string()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["parts", "time"])
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        {"parts": parts, "time": times}[parser.parse_args().what]()
