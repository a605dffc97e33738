"""The project as others get it: installed into a new environment, and run from outside the checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.platform.airflow_api import DAGS, Up
from tests.platform.lab import ROOT, free_ports

pytestmark = pytest.mark.services

SHORT_DEMO = ("run", "demo", "--datasets", "sklearn-iris", "--detectors", "knn,parzen", "--criteria", "sds")


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


@pytest.fixture(params=["wheel", "git"])
def origin(request, tmp_path):
    if request.param == "git":
        if not (ROOT / ".git").exists():
            pytest.skip("this is not a git checkout")
        return f"git+{ROOT.as_uri()}"
    uv("build", "--wheel", "--out-dir", tmp_path / "dist", ROOT)
    return next((tmp_path / "dist").glob("*.whl")).as_uri()


def test_the_core_runs_the_demo_and_the_extra_adds_occ_up(origin, lab):
    environment = lab.folder / "venv"
    python = environment / "bin/python"
    install = "pip", "install", "--python", python, "--constraint", ROOT / "pins.txt"
    uv("venv", "--python", sys.executable, environment)
    uv(*install, f"occ-lab @ {origin}")
    lab.command = [str(environment / "bin/occ")]
    del lab.environment["PYTHONPATH"]
    assert not [*environment.glob("lib/*/site-packages/airflow"), *environment.glob("lib/*/site-packages/torch")]
    demo = lab.occ(*SHORT_DEMO)
    assert "0 failed" in demo.stderr and "MLflow was not" not in demo.stderr and "rrf_all" in demo.stdout
    assert "extra 'airflow'" in lab.occ("up", code=1).stderr

    uv(*install, f"occ-lab[airflow] @ {origin}")
    up = Up(lab, free_ports(2))
    airflow = up.ready()
    assert airflow.dags() == DAGS
    assert airflow.call("dags/occ_report")["fileloc"].startswith(str(environment))
    assert airflow.outcome(airflow.trigger("occ_report", study="demo")) == "success"
    assert up.interrupt() == 0
    shutil.rmtree(environment)
