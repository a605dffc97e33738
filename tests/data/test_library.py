import hashlib
import io
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.io import savemat

from occ import OccError
from occ.data import downloads
from occ.data.catalogue import catalogue, fetch
from occ.data.dataset import Dataset
from occ.data.library import expand_names, fetch_all, load_dataset, save_user_dataset
from occ.errors import Unavailable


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
    with pytest.raises(OccError, match=r"Cannot fetch iris.* 404"):
        fetch(entry)
    assert not list(entry.path.parent.iterdir())


@pytest.fixture
def answering(served, monkeypatch):
    """An entry whose server gives the listed answers in turn, and the waits between attempts."""
    answers, waits = [], []

    def answer(handler):
        status, headers, body = answers.pop(0)
        handler.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            handler.send_header(name, str(value))
        handler.end_headers()
        handler.wfile.write(body)

    monkeypatch.setattr(SimpleHTTPRequestHandler, "do_GET", answer)
    monkeypatch.setattr(downloads, "time", SimpleNamespace(sleep=waits.append))
    return served[0], answers, waits


def test_a_download_backs_off_and_honours_retry_after(answering):
    entry, answers, waits = answering
    answers += [
        (503, {}, b""),
        (429, {"Retry-After": 30}, b""),
        (200, {"Content-Length": 4}, b"ro"),
        (200, {}, b"rows"),
    ]
    assert fetch(entry).read_bytes() == b"rows" and waits == [0.5, 30, 2]


def test_a_server_that_stays_down_is_named_and_left_to_airflows_retries(answering):
    entry, answers, _ = answering
    answers += [(429, {}, b"")] * downloads.ATTEMPTS
    with pytest.raises(Unavailable, match="answered 429 Too Many Requests"):
        fetch(entry)


def test_a_failed_handshake_is_named(served):
    with pytest.raises(OccError, match="certificate"):
        fetch(replace(served[0], url=served[0].url.replace("http:", "https:")))


def test_an_error_page_is_not_cached_for_want_of_a_hash(answering):
    entry, answers, _ = answering
    savemat(matrix := io.BytesIO(), {"data": [1]})
    answers += [(200, {}, b"<html>Please log in to the proxy</html>" * 9), (200, {}, matrix.getvalue())]
    with pytest.raises(OccError, match=r"not a whole \.mat file"):
        fetch(replace(entry, sha256=""))
    assert not entry.path.exists() and fetch(replace(entry, sha256="")).exists()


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


def test_a_user_dataset_is_stored_whole_and_never_overwritten():
    dataset = Dataset("mine", np.array([[1.0], [2.0], [1.0]]), np.array([0, 1, 0]), ("good", "bad"), "good")
    assert save_user_dataset(dataset).digest == load_dataset("mine").digest
    assert load_dataset("mine").rows.tolist() == [[1], [2], [1]]
    assert load_dataset("mine").without_copies().rows.tolist() == [[1], [2]]
    for name, message in (("mine", "exists"), ("iris", "built-in"), ("../up", "cannot name")):
        with pytest.raises(OccError, match=message):
            save_user_dataset(replace(dataset, name=name))


@pytest.mark.mirror
def test_every_table_has_its_catalogued_shape():
    for name in expand_names(["real", "synthetic"]):
        dataset, [entry] = load_dataset(name), catalogue()[name]
        assert (*dataset.rows.shape, len(dataset.classes)) == (int(entry.rows), int(entry.columns), int(entry.classes))
        assert np.isfinite(dataset.rows).all()


def test_fetching_goes_on_past_what_cannot_be_had_and_then_names_it_all(tmp_path, monkeypatch):
    monkeypatch.setenv("OCC_DATA_MIRROR", str(tmp_path))
    fetched = []
    with pytest.raises(OccError, match=r"Cannot fetch iris .* Nor could these be fetched: 'wine'"):
        fetch_all(["iris", "generated-ring", "wine"], fetched.append)
    assert [dataset.name for dataset in fetched] == ["generated-ring"]
