"""Runs units in worker processes. A unit that crashes, hangs or takes too much memory fails alone.

Pebble limits no memory and cannot start in a daemonic process: see "hog" and "daemonic" in test_faults.py.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any

import numpy as np
import pandas as pd
import psutil
from joblib import cpu_count

from occ.errors import OccError, StoreDown
from occ.files import Place, write_text
from occ.study.spec import StudySpec
from occ.study.store import Study, unit_path

THREAD_SETTINGS = (*(f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")), "VECLIB_MAXIMUM_THREADS")
WATCH_SECONDS = 0.25
MARK_SECONDS = 60
SHARD_SECONDS = 60
MAX_SHARDS = 1000  # Airflow maps over at most 1024 items

Unit = dict[str, Any]


@dataclass(frozen=True)
class Tally:
    computed: int
    reused: int
    failed: int


class _Worker:
    def __init__(self, spec: StudySpec, queue: deque[Unit]) -> None:
        self.spec, self.queue = spec, queue
        # One thread each: results then do not depend on the number of jobs. Its own session keeps Ctrl-C away.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "occ.study.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | dict.fromkeys(THREAD_SETTINGS, "1"),
            start_new_session=True,
        )
        assert self.process.stdin and self.process.stdout
        self.requests, self.answers = self.process.stdin, self.process.stdout
        self.unit: Unit | None = None
        self.send(spec.model_dump())

    def send(self, message: dict[str, Any]) -> None:
        self.since = time.monotonic()
        with contextlib.suppress(BrokenPipeError):  # a dead worker shows when its answer is read
            print(json.dumps(message), file=self.requests, flush=True)

    def overrun(self) -> str | None:
        if self.unit is None:
            return None
        if time.monotonic() - self.since > self.spec.unit_seconds:
            return f"It ran for over {self.spec.unit_seconds:g} s. Raise unit_seconds if that is expected."
        with contextlib.suppress(psutil.Error):
            if psutil.Process(self.process.pid).memory_info().rss > self.spec.unit_gigabytes * 2**30:
                return f"It took over {self.spec.unit_gigabytes:g} GB. Raise unit_gigabytes if that is expected."
        return None

    def death(self) -> str:
        code = self.process.wait()
        return f"Its process {'was killed, perhaps for lack of memory' if code == -9 else f'ended with {code}'}."

    def stop(self) -> None:
        self.process.kill()
        with contextlib.suppress(BrokenPipeError):
            self.process.communicate()


def _splits(units: pd.DataFrame) -> list[deque[Unit]]:
    """The dearest is last, and is taken first."""
    groups: dict[int, deque[Unit]] = {}
    for unit in units.to_dict("records"):
        groups.setdefault(unit["split"], deque()).append(unit)
    return sorted(groups.values(), key=lambda group: sum(unit["cost"] for unit in group))


def is_begun(study: Study, units: pd.DataFrame) -> bool:
    """Whether one job on these units has ended any, as the one that it takes first tells."""
    first = _splits(units)[-1][0]["key"]
    return unit_path(first).exists() or study.failure_path(first).exists()


def compute_units(
    spec: StudySpec, units: pd.DataFrame, jobs: int | None = None, path_of: Callable[[str], Place] = unit_path
) -> Iterator[tuple[Unit, str | None]]:
    """Yields each unit as it ends, with None or why it failed. The dearest splits start first."""
    splits = _splits(units)
    workers = [_Worker(spec, deque()) for _ in range(min(jobs or cpu_count(), len(units)))]

    def dismiss(worker: _Worker) -> None:
        workers.remove(worker)
        worker.stop()

    def assign(worker: _Worker) -> None:
        if not worker.queue and splits:
            worker.queue = splits.pop()
        busiest = max(workers, key=lambda other: len(other.queue))
        if not busiest.queue:
            return dismiss(worker)
        worker.unit = worker.queue.popleft() if worker.queue else busiest.queue.pop()
        worker.send(worker.unit | {"path": str(path_of(worker.unit["key"]))})

    try:
        while workers:
            answered = wait([worker.answers.fileno() for worker in workers], WATCH_SECONDS)
            for worker in list(workers):
                unit, has_answered = worker.unit, worker.answers.fileno() in answered
                if has_answered and (line := worker.answers.readline()):
                    answer = json.loads(line)
                    if "fatal" in answer:
                        raise (StoreDown if answer["is_outage"] else OccError)(answer["fatal"])
                    assign(worker)
                    if unit is not None:
                        yield unit, answer.get("failure")
                elif reason := (worker.death() if has_answered else worker.overrun()):
                    if unit is None:
                        raise OccError(f"A worker could not start. {reason} Check the installation.")
                    dismiss(worker)
                    if splits or worker.queue:
                        workers.append(_Worker(spec, worker.queue))
                    yield unit, reason
    finally:
        for worker in workers:
            worker.stop()


def run_units(
    study: Study,
    units: pd.DataFrame | None = None,
    jobs: int | None = None,
    on_unit: Callable[[Unit, str | None], None] | None = None,
    force: bool = False,
) -> Tally:
    """Computes those of `units` (by default, the whole plan) that are not stored yet, or with `force` all."""
    units = study.units if units is None else units
    pending, failed = units if force else units[units.index.isin(study.pending().index)], 0
    noted, marked = study.failure_notes(), -np.inf
    for unit, failure in compute_units(study.spec, pending, jobs):
        if failure or unit["key"] in noted:
            study.set_failure(unit["key"], failure)
        if time.monotonic() - marked > MARK_SECONDS:  # keeps `occ prune` away
            write_text(study.worked_path, "")
            marked = time.monotonic()
        failed += failure is not None
        if on_unit:
            on_unit(unit, failure)
    return Tally(len(pending) - failed, len(units) - len(pending), failed)


def shard_numbers(units: pd.DataFrame, count: int | None = None) -> pd.Series:
    """Each unit's shard: a stretch of whole splits, of like cost, by default a minute or more.

    Shards follow the plan's order, so that datasets finish, and reach MLflow, one after another.
    """
    costs = units.groupby("split")["cost"].sum()
    count = count or int(np.clip(costs.sum() // SHARD_SECONDS, 1, MAX_SHARDS))
    middles = (costs.cumsum() - costs / 2) / costs.sum()
    return units["split"].map((middles * count).astype(int))
