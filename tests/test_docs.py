"""The examples in the manual run as written."""

import doctest
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from occ import OneClassSearch
from occ.study.compute import UnitComputer
from occ.study.plan import plan_units
from occ.study.spec import load_spec

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_detector_examples():
    rows = np.random.default_rng(0).normal(size=(80, 3))
    names = {"normal_rows": rows, "new_rows": rows + 9}
    for example in examples("detectors.md", "python") + examples("adding-detectors.md", "python"):
        exec(example, names)
    for model in (
        names["model"],
        names["search"],
        names["ensemble"],
        OneClassSearch(names["MedianDistance"]()).fit(rows),
    ):
        assert (model.predict(rows + 9) == -1).all()


def test_the_spec_with_outside_detectors(tmp_path):
    (tmp_path / "mine.toml").write_text(examples("adding-detectors.md", "toml")[0])
    spec = load_spec(tmp_path / "mine.toml", datasets=["sklearn-iris"], criteria=["sds"])
    for unit in plan_units(spec).head(2).to_dict("records"):
        [row] = UnitComputer(spec)(unit)
        assert row["roc_auc"] > 0.9


def test_the_api_reference_is_current():
    written = runpy.run_path(str(ROOT / "docs/write_api.py"))["page"]()
    assert (ROOT / "docs/api.md").read_text() == written, "Run: python docs/write_api.py"


@pytest.mark.parametrize("example", examples("api.md", "pycon"), ids=lambda example: example.split()[4])
def test_the_api_examples(example):
    failed, tried = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(example, {}, "api.md", None, 0))
    assert tried > 2 and not failed


def test_the_worked_example_of_shipping(tmp_path):
    """The researcher's is in test_paper.py."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    runners, printed = {"python": [sys.executable, "-c"], "sh": ["bash", "-eo", "pipefail", "-c"]}, ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/shipping.md").read_text(), re.DOTALL):
        if language in runners:
            options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
            done = subprocess.run([*runners[language], block], **options)
            assert done.returncode == 0, done.stderr
            printed = done.stdout + done.stderr
        else:  # the last digits may differ between machines
            for line in block.splitlines():
                assert re.sub(r"[\d.]+", "0", line) in re.sub(r"[\d.]+", "0", printed)
    is_bad = pd.read_csv(tmp_path / "checked.csv")["verdict"] == "bad"
    flagged = pd.read_csv(tmp_path / "tuesday-scores.csv")["is_outlier"]
    assert flagged[is_bad].all() and flagged[~is_bad].mean() < 0.03
    assert len(list(tmp_path.glob("incoming/scored/*/report.html"))) == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
