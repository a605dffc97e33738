"""Reading deletes nothing, a replaced plan stays in sight, and no result outlives its code or data unmarked."""

import errno
import io
import os
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from occ.cli import main
from occ.data.library import load_dataset, save_user_dataset
from occ.report.study import write_report
from occ.study import code
from occ.study.plan import plan_units
from occ.study.results import study_results
from occ.study.run import run_units
from occ.study.spec import StudySpec
from occ.study.store import unit_path
from occ.workflows.studies import start_study

SPEC = {"name": "small", "datasets": ["sklearn-iris"], "detectors": ["knn"], "criteria": ["fixed"]}
DETECTOR = """
from sklearn.base import BaseEstimator
from helper import SIGN

class Far(BaseEstimator):
    def fit(self, X, y=None):
        self.centre_ = X.mean(axis=0)
        return self

    def score_samples(self, X):
        return SIGN * ((X - self.centre_) ** 2).sum(axis=1)
"""


def finished(tell=print, **fields):
    study = start_study(StudySpec(**SPEC | fields), tell)
    run_units(study, jobs=1)
    return study


def occ(*words):
    return CliRunner().invoke(main, words, catch_exceptions=False)


def test_a_passing_read_error_is_no_damage(monkeypatch):
    study, honest = finished(), Path.read_bytes

    def flaky(path):
        if path.parent.name == "units":
            raise OSError(errno.EMFILE, "Too many open files")
        return honest(path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", flaky)
        assert "Too many open files" in occ("results", "small").stderr
    assert study.pending().empty and set(study_results(study)["status"]) == {"ok"}


def test_a_damaged_unit_is_kept_marked_and_computed_again():
    study = finished()
    path = unit_path(study.units["key"][0])
    path.write_bytes(damaged := b"PAR1" + bytes(200) + b"PAR1")
    assert study_results(study)["status"].tolist() == ["failed", "ok", "ok"] and path.read_bytes() == damaged
    assert run_units(study, jobs=1).computed == 1 and set(study_results(study)["status"]) == {"ok"}


def test_force_computes_again_and_results_follow():
    before = study_results(study := finished())
    assert run_units(study, jobs=1, force=True).computed == 3
    assert (study_results(study)["seconds"] != before["seconds"]).all()


def test_a_replaced_plan_is_named_when_it_is_hidden_and_before_it_is_pruned():
    told, first = [], finished(repeats=2)
    finished(told.append)
    assert "leaves out 3 of its finished units" in told[0] and first.reference in told[0]
    assert first.reference in occ("results", "small").stderr
    assert len(pd.read_csv(io.StringIO(occ("results", first.reference).stdout))) == 6
    assert f"{first.reference}, an earlier plan of small" in occ("prune", "--days", "0", "--yes").stderr
    assert not first.plan_path.exists() and "ok" in occ("results", "small").stdout


def test_results_on_replaced_data_are_marked():
    dataset = replace(load_dataset("sklearn-iris"), name="mine")
    save_user_dataset(dataset)
    study = finished(datasets=["mine"])
    assert "are stale" not in write_report(study).read_text()
    save_user_dataset(replace(dataset, rows=dataset.rows**2), replace_existing=True)
    printed = occ("results", "small")
    assert printed.stdout.count("stale: ") == 3 and "'mine' are stale" in printed.stderr
    assert "are stale" in write_report(study).read_text()


def test_a_change_to_a_users_helper_module_changes_the_results(tmp_path):
    (tmp_path / "mine.py").write_text(DETECTOR)
    fields = SPEC | {"detectors": [{"name": "far", "source": "mine:Far"}]}
    script = f"from {__name__} import *; print(study_results(finished(**{fields}))['roc_auc'].mean())"
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{Path(__file__).parents[2]}"}
    areas = []
    for sign in ("-1", "1"):
        (tmp_path / "helper.py").write_text(f"SIGN = {sign}")
        areas.append(float(subprocess.check_output([sys.executable, "-c", script], env=environment).split()[-1]))
    assert areas[0] > 0.9 and areas[1] == pytest.approx(1 - areas[0])


def test_a_librarys_version_is_in_the_keys_of_outside_detectors_only(monkeypatch):
    spec = StudySpec(**SPEC | {"detectors": ["knn", "pyod:LOF"]})
    before = plan_units(spec)
    monkeypatch.setattr(code, "version", lambda name: "99" if name == "scikit-learn" else version(name))
    assert set(before["detector"][before["key"] != plan_units(spec)["key"]]) == {"pyod:LOF"}
