"""Files that were stored earlier still read the same. tests/fixtures/make_fixtures.py made them."""

import io
import shutil

import pandas as pd
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from occ.cli import main
from occ.model import storage
from occ.study import nights, store
from tests.platform.lab import FIXTURES

STUDY, MODEL = FIXTURES / f"study-v{store.FORMAT_VERSION}", FIXTURES / f"model-v{storage.FORMAT_VERSION}"


def assert_prints(arguments, expected):
    printed = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert printed.exit_code == 0, printed.stderr
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed.stdout)), pd.read_csv(expected))


@pytest.fixture
def stored_study(occ_home):
    return shutil.copytree(STUDY, occ_home)


def test_a_stored_study_gives_its_results_and_nights(stored_study):
    assert_prints(["results", "stored"], STUDY / "results.csv")
    expected = pd.read_csv(STUDY / "results.csv")["roc_auc"].tolist()
    night, baseline = nights.read_baseline("stored")
    assert night == "2027-01-01" and baseline["roc_auc"].tolist() == pytest.approx(expected)
    assert sorted(nights.trend("stored")["roc_auc"]) == pytest.approx(sorted(expected))


def test_a_unit_of_a_later_format_is_refused_and_kept(stored_study):
    unit = next((stored_study / "units").iterdir())
    pq.write_table(pq.read_table(unit).replace_schema_metadata({"occ_format": "99"}), unit)
    refusal = CliRunner().invoke(main, ["results", "stored"])
    assert refusal.exit_code == 1 and "format 99" in refusal.stderr and unit.exists()


def test_a_stored_model_gives_its_scores():
    assert_prints(["score", MODEL / "model.occ", MODEL / "rows.csv"], MODEL / "scores.csv")
