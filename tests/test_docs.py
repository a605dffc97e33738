"""The examples in the manual run as written."""

import re
from pathlib import Path

import numpy as np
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
