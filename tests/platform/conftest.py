import shutil

import pandas as pd
import pytest
from filelock import FileLock

from tests.platform.lab import Lab

LONGEST_FILES = ("test_up.py", "test_installs.py", "test_cluster.py", "test_models_up.py", "test_own_airflow.py")


def pytest_collection_modifyitems(items):
    """Started last, they would leave cores idle for minutes."""
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)


@pytest.fixture(scope="session")
def first_run(tmp_path_factory, worker_id):
    """The folder of one undisturbed `occ run`, shared by all test processes."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "first-run"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            lab = Lab(folder)
            lab.occ("run", lab.spec, "--name", "first", "--jobs", "1")
            lab.results("first").to_parquet(folder / "results.parquet")
    return folder


@pytest.fixture
def undisturbed(first_run):
    return pd.read_parquet(first_run / "results.parquet")


@pytest.fixture
def new_lab(tmp_path):
    lab = Lab(tmp_path)
    yield lab
    lab.close()


@pytest.fixture
def lab(new_lab, first_run):
    """With MLflow's tables made already, which saves seconds a test."""
    shutil.copytree(first_run / "home/mlflow", new_lab.home / "mlflow", ignore=shutil.ignore_patterns("artifacts"))
    return new_lab
