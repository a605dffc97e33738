"""One OCC_HOME with a small study, and the ways to disturb and inspect it."""

import contextlib
import io
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from click.testing import CliRunner

from occ.cli import main
from occ.tracking.client import QUIET_SETTINGS

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures"
DEADLINE = 600
# Without stored bytecode, each of the many processes takes seconds longer to start.
NOT_INHERITED = ("OCC_", "MLFLOW", "AIRFLOW", "PYTHONDONTWRITEBYTECODE")
SPEC = """
datasets = ["sklearn-iris", "sklearn-wine"]
detectors = ["lof", "knn"]
repeats = 2
grid_values = 3
"""
UNITS = 24  # 6 tasks, 2 repeats, 2 detectors
RUNS = 9  # 2 datasets by 2 detectors and 2 ensembles, and the summary


def wait_for(condition, what):
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.3)
    return value


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def program(name, folder=None):
    path = shutil.which(name, path=folder)
    if path is None and not os.environ.get("OCC_TEST_ALL_SERVICES"):
        pytest.skip(f"{name} is not installed")
    assert path, f"{name} is not installed"
    return path


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def mlflow_client(uri):
    os.environ.update(QUIET_SETTINGS)
    from mlflow import MlflowClient

    return MlflowClient(uri)


def assert_each_run_once(runs, count=RUNS):
    assert len({run.info.run_name for run in runs}) == len(runs) == count
    assert {run.info.status for run in runs} == {"FINISHED"}


class Lab:
    def __init__(self, folder, python=sys.executable):
        self.folder, self.home, self.orders = folder, folder / "home", folder / "orders"
        self.command, self.started = [str(python), "-m", "occ"], []
        self.spec = self.home / "specs" / "small.toml"
        self.spec.parent.mkdir(parents=True)
        self.spec.write_text(SPEC)
        self.orders.mkdir()
        own = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
        self.environment = own | {
            "OCC_HOME": str(self.home),
            "SABOTAGE": str(self.orders),
            "PYTHONPATH": str(Path(__file__).with_name("sabotage")),
        }

    def launch(self, command, **options):
        options = {"env": self.environment, "cwd": self.folder, "text": True} | options
        self.started.append(subprocess.Popen(list(map(str, command)), **options))
        return self.started[-1]

    def start(self, *arguments):
        return self.launch([*self.command, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def finish(self, process, code=0):
        out, err = process.communicate(timeout=DEADLINE)
        assert process.returncode == code, err
        assert "Traceback" not in err
        return subprocess.CompletedProcess(process.args, code, out, err)

    def occ(self, *arguments, code=0):
        return self.finish(self.start(*arguments), code)

    def close(self):
        for process in self.started:
            if process.poll() is None:
                family = psutil.Process(process.pid).children(recursive=True)
                for member in [process, *family]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        member.kill()
                process.wait()

    @contextlib.contextmanager
    def sabotage(self, order):
        (self.orders / order).touch()
        try:
            yield
        finally:
            (self.orders / order).unlink()

    def hanging_workers(self, count=1):
        wait_for(lambda: len(list(self.orders.glob("hanging-*"))) >= count, "a unit to hang")
        return [psutil.Process(int(path.name.split("-")[1])) for path in self.orders.glob("hanging-*")]

    def units(self):
        """Each stored unit, with what would change if it were written again."""
        return {path.name: path.stat().st_mtime_ns for path in (self.home / "units").glob("*.parquet")}

    def results(self, name="small"):
        where = {name: value for name, value in self.environment.items() if name.startswith(("OCC_", "AWS_"))}
        printed = CliRunner().invoke(main, ["results", name], env=where, catch_exceptions=False)
        return pd.read_csv(io.StringIO(printed.stdout)).drop(columns="seconds")

    def mlflow(self):
        return mlflow_client(self.environment.get("MLFLOW_TRACKING_URI", f"sqlite:///{self.home}/mlflow/mlflow.db"))

    def runs(self, name="small", deleted_too=True):
        client = self.mlflow()
        experiment = client.get_experiment_by_name(name)
        return client.search_runs([experiment.experiment_id], run_view_type=3 if deleted_too else 1)

    def assert_undisturbed(self, undisturbed, name="small"):
        pd.testing.assert_frame_equal(self.results(name), undisturbed, check_exact=True)
        assert_each_run_once(self.runs(name))
