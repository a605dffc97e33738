import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

os.environ["OCC_EMBEDDINGS"] = "none"  # tests that need an encoder name it
# Tests reach only the store that they start, with its own login.
for name in [name for name in os.environ if name.startswith(("AWS_", "OCC_STORE"))]:
    del os.environ[name]
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


def pytest_runtest_setup(item):
    if item.get_closest_marker("mirror") and not Path(os.environ.get("OCC_DATA_MIRROR", "/none")).is_dir():
        pytest.skip("OCC_DATA_MIRROR does not name a folder")


@pytest.fixture(autouse=True)
def occ_home(tmp_path, monkeypatch):
    monkeypatch.setenv("OCC_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return tmp_path / "home"
