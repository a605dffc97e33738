"""Everything on a real S3 server: SeaweedFS, as docker/compose.yaml starts it."""

import io
import os
import random
import re
import sys
import time
import uuid
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from subprocess import PIPE

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from occ import load
from occ.cli import main
from occ.data.library import load_dataset
from occ.errors import OccError, StoreDown
from occ.files import atomic_file, copy_file, locks, name_in, place, store, write_text
from occ.files.s3 import ask
from occ.services.supervisor import local_page
from occ.study import nights
from occ.study.results import study_results
from occ.study.run import compute_units
from occ.study.spec import StudySpec
from occ.study.store import open_study, save_study, unit_path
from occ.workflows import studies
from occ.workflows.forms import input_path, output_path, spec_from_form, study_offer
from occ.workflows.watch_alerts import due_alerts, hand_over
from occ.workflows.watch_forms import folders_with_work, watch_from_form, watched_folder
from tests.model.production_line import faulty_rows, good_rows
from tests.platform.compose import WITH_STORE, Cluster
from tests.platform.lab import FIXTURES, Lab, free_ports
from tests.study.test_nothing_lost import DETECTOR, SPEC, finished

pytestmark = pytest.mark.services
LINE = FIXTURES / "v1/models/line"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    cluster = Cluster(Lab(tmp_path_factory.mktemp("server")), **WITH_STORE)
    [cluster.metrics_port] = free_ports(1)
    command = cluster.services["seaweedfs"]["command"]
    command[-1] = f"{command[-1].rstrip()} -metricsPort {cluster.metrics_port}"
    try:
        cluster.start_store()
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture(autouse=True)
def root(server, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, value in (server.store_login() | {"OCC_STORE": f"s3://occ/{uuid.uuid4().hex}"}).items():
        monkeypatch.setenv(name, value)
    return store()


def occ(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def requests_to(server):
    time.sleep(0.5)  # the server counts a request after it has answered
    counts = re.findall(rb"(?m)^SeaweedFS_s3_request_total\S* (\S+)", local_page(server.metrics_port, "/metrics"))
    return sum(map(float, counts))


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(path) as file:
        file.write(content)
    return path


def test_objects_are_listed_and_read_as_files_are(root, tmp_path):
    draw, local = random.Random(0), tmp_path / "local"
    folders, names = ["", "a/", "a/b c/", "ü=1/", ".h/"], ["x.csv", "y.gz", "50%+&#.txt", "名.csv", ".z", "w@[1]?"]
    files = {draw.choice(folders) + draw.choice(names): draw.randbytes(draw.choice([0, 9, 999])) for _ in range(25)}
    for name, content in files.items():
        for top in (root, local):
            put(top / name, content)

    def seen(top):
        listings = [
            top.rglob("*"),
            top.rglob("*.csv"),
            *map(top.glob, ["*", "[!.]*", "*/x.csv", "*/b c/[!.]*", "no/*"]),
        ]
        found = [sorted((name_in(top, path), path.is_dir(), path.is_file()) for path in each) for each in listings]
        return found, [(top / name).is_dir() for name in ("a", "a/b", "x.csv", "a/../ü=1")]

    assert seen(root) == seen(local)
    for name, content in files.items():
        with place(f"{root}/{name}").open("rb") as file:
            assert (root / name).read_bytes() == file.read() == content
            assert file.seek(0, os.SEEK_END) == (root / name).stat().st_size


def test_a_write_that_fails_leaves_the_object_as_it_was(root):
    write_text(root / "kept", "earlier")
    with pytest.raises(KeyboardInterrupt), atomic_file(root / "kept") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in root.glob("*")] == [("kept", "earlier")]


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("v*/study")), ids=lambda path: path.parent.name)
def test_a_home_that_is_copied_to_the_store_gives_its_results_and_nights(fixture, root):
    for path in filter(lambda path: path.is_file(), fixture.rglob("*")):
        copy_file(path, root / name_in(fixture, path))
    expected = pd.read_csv(fixture / "results.csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(occ("results", "stored").stdout))[expected.columns], expected)
    night, baseline = nights.read_baseline("stored")
    with ThreadPoolExecutor() as pool:
        same_day = baseline.reindex(columns=nights.COLUMNS)
        later = set(pool.map(lambda _: nights.save_night("stored", date(2030, 1, 1), same_day), range(2)))
    assert nights.recorded_nights("stored") == [night, *sorted(later)] == [night, "2030-01-01", "2030-01-01.2"]
    assert nights.pin_baseline("stored") == nights.read_baseline("stored")[0] == "2030-01-01.2"


def test_a_dataset_and_its_study_reach_another_home_which_mends_and_prunes_them(root, tmp_path, monkeypatch):
    iris, arrays = load_dataset("sklearn-iris"), io.BytesIO()
    np.savez(arrays, X=iris.rows, y=iris.labels)
    assert "Added mine: 150 rows" in occ("datasets", "add", put(root / "mine.npz", arrays.getvalue())).stdout
    first = finished(datasets=["mine"], repeats=2)
    monkeypatch.setenv("OCC_HOME", str(tmp_path / "other"))
    study = studies.start_study(StudySpec(**SPEC | {"datasets": ["mine"]}), print)
    assert study.pending().empty and open_study("small").earlier_plans()[0].reference == first.reference
    put(unit_path(study.units["key"][0]), b"PAR1" + bytes(200) + b"PAR1")
    assert study_results(study)["status"].tolist() == ["failed", "ok", "ok"] and len(study.pending()) == 1
    assert set(study_results(finished(datasets=["mine"]))["status"]) == {"ok"}
    assert "Deleted 0 files" in occ("prune", "--yes").stderr
    occ("prune", "--days", "0", "--yes")
    assert {path.stem for path in store("units").glob("*")} == set(study.units["key"]) and not study.earlier_plans()
    assert not [path for name in ("home", "other") for path in (tmp_path / name).rglob("*") if path.is_file()]


def test_what_is_done_costs_no_request_for_each_unit_or_listing_for_each_shard(server, monkeypatch):
    real = finished(repeats=2)
    fakes = real.units.iloc[[0] * 2500].assign(key=[f"{at:032x}" for at in range(2500)], split=-1, cost=1e-9)
    units = pd.concat([fakes, real.units], ignore_index=True)
    for key in fakes["key"]:
        ask("occ", lambda files, key=key: files.open_output_stream(unit_path(key).key).close())
    study = save_study(real.spec, units)
    before = requests_to(server)
    assert study.pending().empty and requests_to(server) - before == 4  # three pages, and the failures

    left = real.units["key"].tolist()[1:]
    for key in left:
        unit_path(key).unlink()
    monkeypatch.setattr(studies, "start_study", lambda *_: study)
    shards, looks, states = studies.plan_shards(real.spec, 2), [], type(study).states
    monkeypatch.setattr(type(study), "states", lambda self: looks.append(1) or states(self))
    assert [shard["syncs"] for shard in shards] == [False, True]
    for shard in shards:
        studies.run_shard(shard | {"syncs": False})
    assert not looks and len(written := study.states()["written"]) == (written > 0).sum()
    studies.run_shard(shards[0])  # as when it is tried again
    assert study.states()["written"].equals(written)


def test_a_detector_beside_a_spec_in_the_store_reaches_a_worker_with_an_empty_home(root, new_lab):
    specs = store("specs")
    write_text(specs / "mine.py", DETECTOR.replace("from helper", "from helpers.signs"))
    write_text(specs / "helpers/signs.py", "SIGN = -1")
    entry = '{name = "far", source = "mine:Far"}'
    write_text(specs / "own.toml", f'datasets = ["sklearn-iris"]\ncriteria = ["fixed"]\ndetectors = [{entry}]')
    with pytest.raises(OccError, match="may not name code"):
        spec_from_form({"study": "own.toml"})

    def on_a_new_machine(code):
        own = {"OCC_STORE": str(root), "OCC_NIGHTLY_STUDY": str(specs / "own.toml"), "OCC_HOME": uuid.uuid4().hex}
        script = f"from occ.workflows.nightly import *; from occ.workflows.studies import *; print({code})"
        settings = {"env": new_lab.environment | own, "stdout": PIPE, "stderr": PIPE}
        return new_lab.finish(new_lab.launch([sys.executable, "-c", script], **settings)).stdout

    shard = on_a_new_machine("plan_shards(nightly_spec())[0]")
    on_a_new_machine(f"run_shard({shard} | dict(syncs=False))")
    results = study_results(open_study("own"))
    assert set(results["status"]) == {"ok"} and results["roc_auc"].mean() > 0.9


def test_fit_and_score_give_on_addresses_what_they_give_on_paths(root, tmp_path):
    rows, archive, outputs = good_rows(160), io.BytesIO(), []
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("day=1/c.csv", faulty_rows("bore").to_csv(index=False))
    for top in (tmp_path, root):
        put(top / "good/day=1/a.parquet", rows[:80].to_parquet())
        put(top / "good/day=2/b.parquet", rows[80:].to_parquet())
        put(top / "new/day=1/c.csv", faulty_rows("bore").to_csv(index=False).encode())
        fitted = occ("fit", f"{top}/good/", "-o", top / "m.occ", "--detector", "knn", "--no-mlflow")
        scored = occ("score", top / "m.occ", top / "new", "-o", top / "s.csv", "--report", top / "s.html")
        assert fitted.exit_code == scored.exit_code == 0 and "</html>" in (top / "s.html").read_text()
        assert "would overwrite" in occ("score", top / "m.occ", top / "new", "-o", top / "new/day=1/c.csv").stderr
        assert f"{top}/none.csv does not exist" in occ("score", top / "m.occ", top / "none.csv").stderr
        outputs.append((top / "s.csv").read_text())
    assert outputs[0] == outputs[1] and len(outputs[0].splitlines()) == 51 and not (tmp_path / "s3:").exists()
    load(f"{root}/m.occ").save(f"{root}/again.occ")
    assert occ("score", root / "again.occ", put(root / "new.zip", archive.getvalue())).stdout == outputs[0]


@pytest.mark.parametrize(
    "name", ["../secret.csv", "{}/secret.csv", "{}/files2/a.csv", "s3://other/a.csv", "/occ/a.csv", "a\0.csv", ".", ""]
)
def test_a_form_stays_inside_the_folder_of_files(root, name):
    write_text(root / "secret.csv", "")
    for reach in (input_path, lambda name: output_path(name, ".csv", replace=True)):
        with pytest.raises(OccError, match="not inside"):
            reach(name.format(root))


def test_a_form_takes_names_and_addresses_inside_it_and_none_if_it_is_local(root, tmp_path, monkeypatch):
    write_text(good := root / "files/good.csv", "")
    assert input_path("good.csv") == input_path(str(good)) == good
    with pytest.raises(OccError, match="exists"):
        output_path("good.csv", ".csv", replace=False)
    monkeypatch.setenv("OCC_FILES", str(tmp_path))
    with pytest.raises(OccError, match="not inside"):
        input_path(str(good))


def test_a_folder_in_the_store_is_watched(root, server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.ports['5000']}")  # which is not started
    folder, rows = root / "files/watch/press", (LINE / "rows.csv").read_text().rstrip()
    for model in (root / "outside.occ", root / "files/model.occ"):
        copy_file(LINE / "model.occ", model)
    write_text(folder / "2027/a.csv", rows)  # an object is whole at once, with or without a last line break
    write_text(folder / "cut.parquet", "PAR1")
    for outside in (root / "outside.occ", "../../../outside.occ"):
        write_text(folder / "watch.toml", f'model = "{outside}"')
        with pytest.raises(OccError, match="not inside"):
            watch_from_form("press")
    write_text(folder / "watch.toml", 'model = "../../model.occ"')
    assert folders_with_work() == ["press"]
    watch_from_form("press")
    [scores] = folder.glob("scored/*/scores.csv")
    assert scores.read_text() == occ("score", LINE / "model.occ", folder / "2027/a.csv").stdout
    assert "cut.parquet: Not scored" in hand_over(watched_folder("press"), due_alerts(watched_folder("press")))

    def cost_of_an_idle_pass():
        before = requests_to(server)
        assert occ("watch", folder).output == ""
        return requests_to(server) - before

    cost = cost_of_an_idle_pass()
    write_text(folder / "2027/b.csv", rows)
    assert "2027/b.csv: Flagged" in occ("watch", folder).stderr and cost_of_an_idle_pass() == cost


def test_a_lock_has_one_holder_at_a_time_and_outlives_a_dead_one(root, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 3.0)
    write_text(root / "it.lock.claims/of-a-dead-process", "")
    write_text(root / "count", "0")

    def add_one(seconds):
        with locks.locked(root / "it.lock"):
            count = int((root / "count").read_text())
            time.sleep(seconds)
            write_text(root / "count", str(count + 1))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add_one, [0.02] * 6))
        slow = pool.submit(add_one, 4.5)  # longer than a claim that is not renewed would last
        time.sleep(0.3)
        add_one(0)
        slow.result()
    assert (root / "count").read_text() == "8" and not list(root.glob("it.lock.claims/*"))


SECRET = "wJalr/K7MDENG+secret"


@pytest.mark.parametrize(
    ("setting", "value", "words"),
    [
        ("OCC_HOME", f"s3://key:{SECRET}@occ/home", "Put the address of an object store in OCC_STORE"),
        ("OCC_STORE", f"s3://key:{SECRET}@occ/x", "OCC_STORE is wrong"),
        ("OCC_STORE", f"s3://occ/x?secret_key={SECRET}", "with no login, server, query"),
        ("OCC_STORE", f"gs://key:{SECRET}@occ", "starts with gs:// cannot be used"),
        ("OCC_STORE", "s3://absent/x", "no bucket 'absent'"),
        ("OCC_STORE_PATIENCE", "long", "number of seconds"),
        ("AWS_ENDPOINT_URL", f"http://key:{SECRET}@127.0.0.1", "with no login or path"),
        ("AWS_SECRET_ACCESS_KEY", SECRET, "Check the credentials"),
        ("AWS_ACCESS_KEY_ID", SECRET, "Check the credentials"),
        ("AWS_ACCESS_KEY_ID", "", "Set both"),
    ],
)
def test_a_wrong_setting_gets_one_line_with_no_credential(setting, value, words, monkeypatch, tmp_path, capfd):
    monkeypatch.setenv(setting, value)
    result = occ("run", "demo", "--datasets", "sklearn-iris")
    [line] = result.output.splitlines()
    assert result.exit_code == 1 and words in line and not list(tmp_path.glob("*:"))
    assert "K7MDENG" not in line + "".join(capfd.readouterr())


@pytest.mark.parametrize(
    ("status", "error"), [*((code, StoreDown) for code in (408, 429, 500, 502, 503)), (403, OSError)]
)
def test_a_gateway_that_is_busy_is_asked_again_and_one_that_refuses_is_not(root, monkeypatch, status, error):
    asked = []

    class Gateway(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(status)

    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as gateway, ThreadPoolExecutor(1) as pool:
        pool.submit(gateway.serve_forever, 0.01)
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{gateway.server_port}")
        monkeypatch.setenv("OCC_STORE_PATIENCE", "0.5")
        try:
            with pytest.raises(error):
                (root / "a").exists()
        finally:
            gateway.shutdown()
    assert len(asked) == len(set(asked)) if status == 403 else len(asked) > len(set(asked))


def test_an_outage_is_waited_out_and_one_that_lasts_blames_no_file(root, server, monkeypatch):
    study, content = finished(), random.Random(0).randbytes(45_000_000)
    copy_file(LINE / "model.occ", root / "m.occ")
    server.kill("seaweedfs")
    with monkeypatch.context() as patch:
        patch.setenv("OCC_STORE_PATIENCE", "0")
        for words in (["results", "small"], ["score", root / "m.occ", LINE / "rows.csv"], ["watch", root]):
            [line] = occ(*words).output.splitlines()
            assert "does not answer" in line
        with pytest.raises(StoreDown):
            load_dataset("sklearn-iris")
        with pytest.raises(StoreDown):
            list(compute_units(study.spec, study.units[:1]))
        assert "demo" in study_offer()["examples"]
    with ThreadPoolExecutor() as pool:
        waiting = [pool.submit(put, root / "large", content), pool.submit(study_results, study)]
        server.start_store()
        assert waiting[0].result().open("rb").read() == content and set(waiting[1].result()["status"]) == {"ok"}
