import pytest
from click.testing import CliRunner

from occ import AutoOneClass
from occ.cli import main
from tests.model.production_line import good_rows


@pytest.fixture(scope="session")
def line_model():
    return AutoOneClass().fit(good_rows(1200))


@pytest.fixture(scope="session")
def line_model_file(line_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "line.occ"
    line_model.save(path)
    return path


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in a scratch folder. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
