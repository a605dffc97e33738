"""What users wait for around the detectors. See docs/speed.md.

python -m benchmarks.waits commands   start-up, first calls and a served request
python -m benchmarks.waits cores      one job against two
python -m benchmarks.waits nightly    the share of overhead, and Airflow against occ run
python -m benchmarks.waits million    occ results and occ report on a million result rows
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import requests
from threadpoolctl import threadpool_limits

from occ.selection import Search, criteria
from occ.study.compute import UnitComputer, prepare_split
from occ.study.plan import build_detector, plan_units
from occ.study.run import run_units
from occ.study.spec import load_spec
from occ.study.store import open_study, save_study, unit_path, write_unit
from tests.model.test_mlflow import served
from tests.platform.airflow_api import Up
from tests.platform.lab import Lab, free_ports


def timed(title: str, *words: object, runs: int = 1, **settings: str) -> float:
    """The best wall time of a Python command."""
    best = np.inf
    for _ in range(runs):
        started = time.perf_counter()
        subprocess.run([sys.executable, *map(str, words)], env=os.environ | settings, check=True, capture_output=True)
        best = min(best, time.perf_counter() - started)
    print(f"{title}: {best:.2f} s", flush=True)
    return best


def commands(folder: Path) -> None:
    timed("occ --help", "-m", "occ", "--help", runs=5)
    for name in ("knn", "gmm", "auto"):
        fit = f"import numpy, occ; occ.make_detector({name!r}).fit(numpy.random.default_rng(0).random((150, 10)))"
        for state in ("compiling", "compiled"):
            timed(f"import and first {name} fit, {state}", "-c", fit, NUMBA_CACHE_DIR=str(folder / name))
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 8))).add_prefix("sensor_")
    good, one, model = folder / "good.csv", folder / "one.csv", folder / "model.occ"
    rows.to_csv(good, index=False)
    rows.head(1).to_csv(one, index=False)
    timed("occ fit, 2,000 rows, with a new MLflow store", "-m", "occ", "fit", good, "-o", model, "--register", "m")
    timed("occ fit, 2,000 rows", "-m", "occ", "fit", good, "-o", model, runs=2)
    timed("occ score, one row", "-m", "occ", "score", model, one, runs=3)
    with served("models:/m/1", folder / "server.log") as url:
        answers = [requests.post(url, one.read_text(), headers={"Content-Type": "text/csv"}) for _ in range(30)]
    assert all(answer.ok for answer in answers)
    print(f"served request, one row: {1000 * np.median([answer.elapsed.total_seconds() for answer in answers]):.0f} ms")
    timed("occ run demo", "-m", "occ", "run", "demo")
    timed("occ run demo, finished already", "-m", "occ", "run", "demo", runs=2)


def cores(folder: Path) -> None:
    seconds = []
    for jobs in (1, 2):
        os.environ["OCC_HOME"] = str(folder / str(jobs))
        spec = load_spec("nightly", datasets=["vehicle", "glass", "diabetes"], repeats=2)
        study, started = save_study(spec, plan_units(spec)), time.perf_counter()
        run_units(study, jobs=jobs)
        seconds.append(time.perf_counter() - started)
    print(f"{len(study.units)} units: {seconds[0]:.1f} s with one job, {seconds[1]:.1f} s with two")
    print(f"two cores are {seconds[0] / seconds[1]:.2f} times as fast")


def _useful_share_of_a_unit(folder: Path) -> float:
    """On a sample of splits: the criteria called directly, against whole units with Optuna and the store."""
    study = open_study("nightly")
    compute, bare, whole = UnitComputer(study.spec), 0.0, 0.0
    sample = study.units[study.units["split"] % 21 == 0]
    for unit in sample.query("split == 0").to_dict("records"):
        compute(unit)  # loads the compiled code
    for _, split in sample.groupby("split"):
        units, started = split.to_dict("records"), time.perf_counter()
        bench = prepare_split(study.spec, units[0])
        for unit in units:
            prototype = build_detector(study.spec.detector(unit["detector"])).seeded(bench.problem.seed)
            space, fits = Search(bench.problem, prototype, most_values=study.spec.grid_values)._resolved
            points = tuple(tuple(zip(space, values, strict=True)) for values in itertools.product(*space.values()))
            criteria.cross_validation(fits, points, bench.tuning_outliers)
            criteria.sds(fits, points)
        middle = time.perf_counter()
        for unit in units:
            write_unit(folder / "unit.parquet", compute(unit))
        bare, whole = bare + middle - started, whole + time.perf_counter() - middle
    return bare / whole


def _seconds_through_airflow(folder: Path) -> float:
    lab = Lab(folder / "airflow")
    lab.environment |= {name: value for name, value in os.environ.items() if name == "OCC_DATA_MIRROR"}
    up = Up(lab, free_ports(2))
    try:
        airflow, started = up.ready(), time.perf_counter()
        airflow.trigger("occ_benchmark", study="nightly")
        while [run["state"] for run in airflow.runs("occ_report")] != ["success"]:
            assert "failed" not in [
                run["state"] for dag in ("occ_benchmark", "occ_report") for run in airflow.runs(dag)
            ]
            time.sleep(3)
        seconds = time.perf_counter() - started
        up.interrupt()
    finally:
        lab.close()
    return seconds


def nightly(folder: Path) -> None:
    started = time.perf_counter()
    command = [sys.executable, "-m", "occ", "run", "nightly"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr is not None
        [computing] = [time.perf_counter() - started for line in process.stderr if "units computed" in line]
    direct = time.perf_counter() - started
    with threadpool_limits(1):
        useful = _useful_share_of_a_unit(folder)
    print(f"occ run nightly: {direct:.0f} s, of which {direct - computing:.0f} s for the report and MLflow")
    print(
        f"Optuna and the store: {1 - useful:.1%} of a unit. All overhead: {1 - useful * computing / direct:.1%}",
        flush=True,
    )
    seconds = _seconds_through_airflow(folder)
    print(f"through Airflow: {seconds:.0f} s, {seconds / direct:.2f} times as long")


def million(folder: Path) -> None:
    """Each unit of a large plan is a link to a real one, of the same detector on a small dataset."""
    detectors = ["knn", "lof", "parzen", "abod"]
    spec = load_spec("marques2023", name="seed", datasets=["sklearn-wine"], detectors=detectors, repeats=1)
    run_units(seed := save_study(spec, plan_units(spec)))
    real = seed.units.groupby("detector")["key"].agg(list)
    spec = load_spec("marques2023", name="large", detectors=detectors, repeats=103)
    for unit in save_study(spec, plan_units(spec)).units.itertuples():
        unit_path(unit.key).hardlink_to(unit_path(real[unit.detector][unit.split % len(real[unit.detector])]))
    timed("occ results, reading every unit", "-m", "occ", "results", "large")
    timed("occ results, again", "-m", "occ", "results", "large")
    build = "from occ.report.study import *; from occ.study.store import *; write_report(open_study('large'))"
    timed("the report", "-c", build)
    timed("the report, unchanged", "-c", build)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (commands, cores, nightly, million)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=jobs)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["OCC_HOME"] = scratch
        jobs[parser.parse_args().what](Path(scratch))
