import os
import shutil
import subprocess
import sys

import pytest

from occ.services.machine import problem
from tests.platform.lab import ROOT


@pytest.mark.parametrize(
    ("machine", "advice"),
    [
        (((3, 10), "Linux", "x86_64"), "PYTHON=python3.14"),
        (((3, 15), "Linux", "x86_64"), "needs 3.11 to 3.14"),
        (((3, 12), "Darwin", "x86_64"), "Intel Mac"),
        (((3, 12), "Windows", "AMD64"), "WSL"),
    ],
)
def test_a_machine_without_wheels_is_told_what_to_do(machine, advice):
    assert advice in problem(*machine)
    assert not problem((3, 14), "Darwin", "arm64")


def test_make_replaces_a_venv_that_cannot_serve(tmp_path):
    (tmp_path / "occ/services").mkdir(parents=True)
    for name in ("Makefile", "pyproject.toml", "pins.txt", "occ/services/machine.py"):
        shutil.copy(ROOT / name, tmp_path / name)
    (python := tmp_path / ".venv/bin/python").parent.mkdir(parents=True)
    python.symlink_to(shutil.which("false"))
    make = ["make", "install", f"PYTHON={sys.executable}", "PIP=false"]  # it stops before any download
    subprocess.run(make, cwd=tmp_path, capture_output=True)
    assert subprocess.run([python, "-c", "import sys; sys.exit(sys.prefix == sys.base_prefix)"]).returncode == 0


def test_an_install_and_a_home_that_cannot_be_written_to(tmp_path):
    """Files stand where the folders would go, since permissions do not bind root."""
    package = shutil.copytree(ROOT / "occ", tmp_path / "occ", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in {path.parent for path in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    script = """
import numpy as np, occ.model
from occ.calibration.tails import counts_below
print(occ.__file__, counts_below(np.array([[1.0, 2.0]]), np.array([[1.5]])))
"""
    environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout == f"{package / '__init__.py'} [[1]]\n", done.stderr
