"""What users wait for around the detectors. See docs/speed.md.

python -m benchmarks.waits commands   start-up, first calls and the demo
python -m benchmarks.waits score      occ score of one row, beside --release FOLDER, and on two cores against one
python -m benchmarks.waits models     fit and score in Python, by the command and served, on few rows and on many
python -m benchmarks.waits cores      one job against two
python -m benchmarks.waits nightly    the share of overhead, and Airflow against occ run
"""

import argparse
import filecmp
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import requests
from threadpoolctl import threadpool_limits

import occ
from occ.selection import Search, criteria
from occ.services.supervisor import local_page
from occ.study.compute import UnitComputer, prepare_split
from occ.study.plan import build_detector, plan_units
from occ.study.run import run_units
from occ.study.spec import load_spec
from occ.study.store import open_study, save_study, write_unit
from occ.tracking.client import QUIET_SETTINGS, embedded_store
from tests.model.production_line import good_rows
from tests.platform.airflow_api import Up
from tests.platform.lab import Lab, free_ports, wait_for

OCC = ("-m", "occ")


def timed(*words: object, runs: int = 1, cores: int | None = None, **settings: str) -> tuple[float, float]:
    """The least wall time and the least CPU time of a Python command, on all cores or on that many."""
    allowed = None if cores is None else partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:cores])
    command, times = [sys.executable, "-P", *map(str, words)], []
    for _ in range(runs):
        before, started = os.times(), time.perf_counter()
        subprocess.run(command, env=os.environ | settings, check=True, capture_output=True, preexec_fn=allowed)
        times.append((time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])))
    wall, cpu = np.min(times, axis=0)
    return wall, cpu


def tell(title: str, times: tuple[float, float]) -> None:
    print("{}: {:.3g} s ({:.3g} s of CPU)".format(title, *times), flush=True)


def commands(folder: Path) -> None:
    tell("occ --help", timed(*OCC, "--help", runs=5))
    for name in ("knn", "gmm", "auto"):
        fit = f"import numpy, occ; occ.make_detector({name!r}).fit(numpy.random.default_rng(0).random((150, 10)))"
        for state in ("compiling", "compiled"):
            tell(f"import and first {name} fit, {state}", timed("-c", fit, NUMBA_CACHE_DIR=str(folder / name)))
    tell("occ run demo", timed(*OCC, "run", "demo"))
    tell("occ run demo, finished already", timed(*OCC, "run", "demo", runs=2))


def _written(folder: Path, count: int, seed: int) -> Path:
    """A production line with an id, a time, a category and twelve measurements."""
    sensors = pd.DataFrame(np.random.default_rng([seed, 1]).normal(size=(count, 6)).round(5)).add_prefix("sensor_")
    good_rows(count, seed).join(sensors).to_csv(path := folder / f"{count}-{seed}.csv", index=False)
    return path


def score(folder: Path, release: Path | None = None) -> None:
    good, one = _written(folder, 3000, 0), _written(folder, 1, 1)
    versions = {"now": {}} | ({"the release": {"PYTHONPATH": str(release.resolve())}} if release else {})
    for name, settings in versions.items():
        timed(*OCC, "fit", good, "-o", folder / f"{name}.occ", "--no-mlflow", **settings)
    turns = [
        [timed(*OCC, "score", folder / f"{name}.occ", one, cores=1, **settings) for name, settings in versions.items()]
        for _ in range(8)
    ]
    for name, times in zip(versions, best := np.min(turns, axis=0), strict=True):
        tell(f"occ score, one row, {name}", times)
    if release:
        print("that is {:.2f} of the release's time ({:.2f} of its CPU time)".format(*best[0] / best[1]), flush=True)
    for count in (100_000, 1_000_000):
        words = (*OCC, "score", folder / "now.occ", _written(folder, count, 2), "-o")
        alone, shared = (timed(*words, folder / f"{cores}.csv", runs=2, cores=cores) for cores in (1, 2))
        assert filecmp.cmp(folder / "1.csv", folder / "2.csv", shallow=False)
        tell(f"occ score, {count:,} rows, one core", alone)
        tell(f"on two cores, {alone[0] / shared[0]:.2f} times as fast, with the same output", shared)


def _in_process(call: Callable[[], object], runs: int, process: psutil.Process) -> tuple[float, float]:
    """The mean times of a call, where that process and its children do the work."""
    family = [process, *process.children(recursive=True)]
    before, started = sum(sum(each.cpu_times()[:2]) for each in family), time.perf_counter()
    for _ in range(runs):
        call()
    return (time.perf_counter() - started) / runs, (sum(sum(each.cpu_times()[:2]) for each in family) - before) / runs


@contextmanager
def _served(model: str) -> Iterator[Callable[[bytes], None]]:
    [port], path = free_ports(1), f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", model, "-p", port, "--env-manager", "local"]
    settings = os.environ | QUIET_SETTINGS | {"MLFLOW_TRACKING_URI": embedded_store(), "PATH": path}
    with tempfile.TemporaryDirectory() as scratch, closing(Lab(Path(scratch))) as lab:
        server = lab.launch(command, env=settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(lambda: server.poll() is not None or local_page(port, "/ping") is not None, "the server")
        url, headers = f"http://127.0.0.1:{port}/invocations", {"Content-Type": "text/csv"}
        yield lambda body: requests.post(url, body, headers=headers).raise_for_status()


def models(folder: Path) -> None:
    occ.AutoOneClass().fit(good_rows(3000))  # loads the compiled code
    model, here = folder / "model.occ", psutil.Process()
    for version, count in enumerate((3000, 100_000), 1):
        good = _written(folder, count, 0)
        print(f"A model of {count:,} rows")
        tell("  fit in Python", _in_process(partial(occ.AutoOneClass().fit, pd.read_csv(good)), 1, here))
        tell("  occ fit --no-mlflow", timed(*OCC, "fit", good, "-o", model, "--no-mlflow"))
        tell("  occ fit", timed(*OCC, "fit", good, "-o", model, runs=3 - version))  # the first makes MLflow's store
        tell("  occ fit --register", timed(*OCC, "fit", good, "-o", model, "--register", f"m{version}"))
        with _served(f"models:/m{version}/1") as post:
            for rows, runs in ((1, 30), (100_000, 1)):
                new, what = _written(folder, rows, 1), f"  {rows:,} row{'s' * (rows > 1)}"
                tell(f"{what} in Python", _in_process(partial(occ.load(model).explain, pd.read_csv(new)), runs, here))
                tell(f"{what} served", _in_process(partial(post, new.read_bytes()), runs, here))
                for options in ((), ("--report", folder / "page.html"), ("--track",)):
                    times = timed(*OCC, "score", model, new, "-o", folder / "scores.csv", *options)
                    tell(" ".join([f"{what} by occ score", *options[:1]]), times)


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


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (commands, score, models, cores, nightly)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=jobs)
    parser.add_argument("--release", type=Path, help="for score: a checkout of an earlier release")
    arguments = parser.parse_args()
    jobs["score"] = partial(score, release=arguments.release)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an install has its bytecode
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["OCC_HOME"] = scratch
        jobs[arguments.what](Path(scratch))
