"""What any release stored still reads the same. tests/fixtures/make_fixtures.py wrote the files, with that release."""

import io
import shutil

import pandas as pd
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import occ
from occ.cli import main
from occ.data import dataset
from occ.data.library import load_dataset
from occ.model import storage
from occ.study import nights, store
from tests.platform.lab import FIXTURES


def stored(pattern):
    paths = sorted(FIXTURES.glob(f"v*/{pattern}"))
    return pytest.mark.parametrize("fixture", paths, ids=[str(path.relative_to(FIXTURES)) for path in paths])


def assert_prints(arguments, expected):
    printed = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert printed.exit_code == 0, printed.stderr
    # Reasons may be worded better than they were, but must begin with the same column or words.
    tables = [pd.read_csv(each) for each in (expected, io.StringIO(printed.stdout))]
    for table in tables if "reason" in tables[0] else ():
        table["reason"] = table["reason"].fillna("").str.split(r" is |;").str[0]
    pd.testing.assert_frame_equal(tables[1][tables[0].columns], tables[0])


@pytest.mark.parametrize(("kind", "module"), [("models", storage), ("datasets", dataset), ("study", store)])
def test_every_version_has_fixtures(kind, module):
    assert all((FIXTURES / f"v{version}" / kind).is_dir() for version in range(1, module.FORMAT_VERSION + 1))


@stored("study")
def test_a_stored_study_gives_its_results_and_nights(fixture, occ_home):
    shutil.copytree(fixture, occ_home)
    assert_prints(["results", "stored"], fixture / "results.csv")
    expected = pd.read_csv(fixture / "results.csv")["roc_auc"].tolist()
    night, baseline = nights.read_baseline("stored")
    assert night in nights.recorded_nights("stored") and baseline["roc_auc"].tolist() == pytest.approx(expected)
    assert sorted(nights.trend("stored")["roc_auc"]) == pytest.approx(sorted(expected))


def test_a_unit_of_a_later_format_is_refused_and_kept(occ_home):
    unit = next((shutil.copytree(FIXTURES / "v1/study", occ_home) / "units").iterdir())
    pq.write_table(pq.read_table(unit).replace_schema_metadata({"occ_format": "99"}), unit)
    refusal = CliRunner().invoke(main, ["results", "stored"])
    assert refusal.exit_code == 1 and "format 99" in refusal.stderr and unit.exists()


@stored("models/*")
def test_a_stored_model_gives_its_verdicts(fixture, tmp_path):
    assert_prints(["score", fixture / "model.occ", fixture / "rows.csv"], fixture / "scores.csv")
    occ.load(fixture / "model.occ").save(tmp_path / "again.occ")
    assert_prints(["score", tmp_path / "again.occ", fixture / "rows.csv"], fixture / "scores.csv")


@stored("datasets/*.npz")
def test_a_stored_dataset_holds_its_rows_and_classes(fixture, occ_home):
    shutil.copytree(fixture.parent, occ_home / "datasets/user")
    found, source = load_dataset(fixture.stem), pd.read_csv(fixture.with_suffix(".csv"))
    assert [found.classes[label] for label in found.labels] == source.pop("label").tolist()
    if found.is_text:
        pairs = source["note"].str.count("東京都") * (fixture.parts[-3] != "v1")  # since then, two terms
        assert found.rows.sum(axis=1).tolist() == (7 + pairs).tolist()
    else:
        assert found.rows.tolist() == source.to_numpy().tolist() and found.inlier_class == "normal"
