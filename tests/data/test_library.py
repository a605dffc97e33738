import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from occ import OccError
from occ.data.catalogue import catalogue, fetch
from occ.data.dataset import Dataset
from occ.data.library import expand_names, load_dataset, save_user_dataset


@pytest.fixture
def served(tmp_path, monkeypatch):
    """An entry whose address is a server of our own, and the file that it serves."""
    monkeypatch.delenv("OCC_DATA_MIRROR", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    file = tmp_path / "iris.mat"
    file.write_bytes(b"rows")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/iris.mat"
    yield replace(catalogue()["iris"][0], url=url, sha256=hashlib.sha256(b"rows").hexdigest()), file
    server.shutdown()
    server.server_close()


def test_a_download_is_checked_cached_and_mended(served):
    entry, file = served
    assert fetch(entry).read_bytes() == b"rows"
    entry.path.write_bytes(b"ro")
    assert fetch(entry).read_bytes() == b"rows"
    file.unlink()
    assert fetch(entry).read_bytes() == b"rows"


def test_a_corrupt_or_missing_download_leaves_nothing(served):
    entry, file = served
    file.write_bytes(b"other")
    with pytest.raises(OccError, match="corrupt"):
        fetch(entry)
    file.unlink()
    with pytest.raises(OccError, match="Cannot fetch iris"):
        fetch(entry)
    assert not list(entry.path.parent.iterdir())


def test_collections_and_sources_expand():
    assert [len(expand_names([name])) for name in ("real", "synthetic", "text", "bundled", "delft")] == [
        53,
        30,
        8,
        4,
        5,
    ]
    with pytest.raises(OccError, match="Did you mean 'vehicle'"):
        expand_names(["vehicel"])


def test_a_user_dataset_is_stored_without_copies_and_never_overwritten():
    dataset = Dataset("mine", np.array([[1.0], [2.0], [1.0]]), np.array([0, 1, 0]), ("good", "bad"), "good")
    assert save_user_dataset(dataset).digest == load_dataset("mine").digest
    assert load_dataset("mine").rows.tolist() == [[1], [2]]
    for name, message in (("mine", "exists"), ("iris", "built-in"), ("../up", "cannot name")):
        with pytest.raises(OccError, match=message):
            save_user_dataset(replace(dataset, name=name))


@pytest.mark.mirror
def test_every_table_has_its_catalogued_shape():
    for name in expand_names(["real", "synthetic"]):
        dataset, [entry] = load_dataset(name), catalogue()[name]
        assert (*dataset.rows.shape, len(dataset.classes)) == (int(entry.rows), int(entry.columns), int(entry.classes))
        assert np.isfinite(dataset.rows).all()
