import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import h5py
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.io import savemat

from occ import OccError
from occ.cli import main
from occ.data import downloads, labelled_sources
from occ.data.labelled import add_dataset
from occ.data.library import load_dataset
from occ.data.tables import sources
from tests.model.production_line import documents, good_rows
from tests.tables.forms import FORMS, write_form

FRAME = good_rows(60)
X = np.random.default_rng(0).normal(size=(30, 3))
Y = (np.arange(30) >= 25).astype(int)
TEXTS = {f"{topic}/{at}.txt": text for topic in ("farm", "ship") for at, text in enumerate(documents(6, topic))}


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_dataset(form, tmp_path):
    add_dataset(write_form(FRAME, form, tmp_path), "line")
    dataset, measured = load_dataset("line"), FRAME.select_dtypes(float)
    np.testing.assert_array_equal(dataset.rows, measured.fillna(measured.median()))
    assert [dataset.classes[label] for label in dataset.labels] == FRAME.line.tolist()
    assert dataset.inlier_class is None


def test_the_command_says_what_it_did_and_replaces_only_when_asked(tmp_path):
    path = tmp_path / "my faults.csv"
    FRAME.assign(fault=np.where(FRAME.index < 50, "none", "crack")).to_csv(path, index=False)
    words = ["datasets", "add", str(path), "--inlier-class", "none"]
    result = CliRunner().invoke(main, words)
    assert result.stdout == "Added my-faults: 60 rows, 9 columns, 2 classes. Normal: 'none'.\n"
    assert "Left out 'id'" in result.stderr and "Classes, from 'fault'" in result.stderr
    assert "--replace" in CliRunner().invoke(main, words).stderr
    assert CliRunner().invoke(main, [*words, "--replace"]).exit_code == 0


@pytest.mark.parametrize("name", ["cardio.npz", "odds.mat", "odds73.mat"])
def test_arrays_as_adbench_and_odds_publish_them(name, tmp_path):
    if name == "cardio.npz":
        np.savez(tmp_path / name, X=X, y=Y)
    elif name == "odds.mat":
        savemat(tmp_path / name, {"X": X, "y": Y[:, None].astype(np.uint8)})
    else:
        with h5py.File(tmp_path / name, "w", userblock_size=512) as file:
            file["X"], file["y"] = X.T, Y[None].astype(float)
    dataset, _ = add_dataset(tmp_path / name)
    np.testing.assert_array_equal(dataset.rows, X)
    assert (dataset.labels == Y).all() and dataset.classes == ("0", "1") and dataset.inlier_class == "0"


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": X}, "must hold the arrays X"),
        ({"X": X, "y": Y[:5]}, "one label for each"),
        ({"X": X.astype(object), "y": Y}, "objects"),
    ],
)
def test_bad_arrays_are_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(OccError, match=message):
        add_dataset(tmp_path / "bad.npz")


def test_arff(tmp_path):
    (tmp_path / "a.arff").write_text(
        "% made by hand\n@RELATION r\n@ATTRIBUTE 'wall size' REAL\n@attribute grade {1,2,3}\n"
        "@attribute day date 'yyyy-MM-dd'\n@attribute outlier {'yes','no'}\n@DATA\n"
        "1.5,1,2026-01-01,'no'\n?,2,2026-01-02,'no'\n2.5,3,2026-01-03,'yes'\n9,3,2026-01-04,?\n"
    )
    dataset, notes = add_dataset(tmp_path / "a.arff")
    assert dataset.rows.tolist() == [[1.5, 1, 0, 0], [2, 0, 1, 0], [2.5, 0, 0, 1]]
    assert dataset.inlier_class == "no" and "Left out 1 rows that have no class." in notes


@pytest.mark.parametrize(
    ("declared", "cells", "first_column"),
    [
        ("a integer", ["0.7", "2", "0.3"], [0.7, 2, 0.3]),
        ("'days since date'\tNUMERIC % of the order", ["0.7", "2", "0.3"], [0.7, 2, 0.3]),
        ("fruit {apple, date, fig}", ["apple", "date", "fig"], [1, 0, 0]),
    ],
)
def test_arff_declarations_as_weka_reads_them(declared, cells, first_column, tmp_path):
    rows = "".join(f"{cell},{label}\n" for cell, label in zip(cells, "ppq", strict=True))
    (tmp_path / "a.arff").write_text(f"@relation r\n@attribute\t{declared}\n@attribute class {{p,q}}\n@data\n{rows}")
    assert add_dataset(tmp_path / "a.arff")[0].rows[:, 0].tolist() == first_column


def test_a_class_has_one_name_however_it_is_spelt(tmp_path):
    frame = FRAME.assign(label=["Normal", "Normal", "normal ", "NORMAL", "crack", "crack"] * 10)
    assert add_dataset(write_form(frame, "plain", tmp_path), "a")[0].classes == ("Normal", "crack")
    frame = FRAME.assign(outlier=["False", "False", "0", "TRUE", "True", "1"] * 10)
    dataset, _ = add_dataset(write_form(frame, "plain", tmp_path), "b", inlier_class="0")
    assert (dataset.classes, dataset.inlier_class) == (("false", "true"), "false")


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (FRAME.assign(label="a"), {}, "only one class"),
        (FRAME.drop(columns="line"), {}, "does not look like classes"),
        (FRAME.assign(label=FRAME.line, target=FRAME.line), {}, "Choose with --label"),
        (FRAME.assign(label=FRAME.line, note=documents(60)), {}, "--text 'note'"),
        (FRAME, {"inlier_class": "Q"}, "Unknown class 'Q'"),
        (FRAME, {"name": "../up"}, "cannot name a dataset"),
    ],
)
def test_unclear_tables_are_refused(frame, options, message, tmp_path):
    with pytest.raises(OccError, match=message):
        add_dataset(write_form(frame, "plain", tmp_path), **options)


def test_a_folder_a_zip_and_a_table_give_the_same_corpus(tmp_path):
    files = {f"news/{name}": text for name, text in TEXTS.items()}
    archive = zipped(tmp_path / "b.zip", files | {"news/README.TXT": "about", "__MACOSX/news/farm/._0.txt": "x"})
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(tmp_path / "a")
    rows = {"body": TEXTS.values(), "stars": 3, "topic": [name[:4] for name in TEXTS]}
    pd.DataFrame(rows).to_csv(tmp_path / "c.csv", index=False)
    corpora = [add_dataset(tmp_path / "a")[0], add_dataset(archive)[0], add_dataset(tmp_path / "c.csv", text="body")[0]]
    assert len({corpus.digest for corpus in corpora}) == 1
    assert corpora[0].is_text and corpora[0].classes == ("farm", "ship") and corpora[0].rows.shape[0] == 12


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (TEXTS | {"../out.txt": "x"}, "points outside the archive"),
        ({"ship/1.txt": "a b", "ship/2.txt": "c d"}, "only one class"),
        ({"a/1.txt": "one", "b/1.txt": ""}, "vocabulary is empty"),
        ({"a/1.txt": "x" * 20_000}, "the limit is 10,000"),
    ],
)
def test_bad_archives_are_refused_and_write_nothing(files, message, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_UNPACKED_BYTES", 10_000)
    (tmp_path / "in").mkdir()
    archive = zipped(tmp_path / "in/t.zip", files)
    with pytest.raises(OccError, match=message):
        add_dataset(archive)
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [archive]


@pytest.fixture
def uci_server(monkeypatch):
    class Repository(BaseHTTPRequestHandler):
        def do_GET(self):
            roles = {"id": "ID", "ts": "Other", "line": "Target"}
            variables = [{"name": name, "role": roles.get(name, "Feature"), "type": "Real"} for name in FRAME]
            facts = {"name": "Line", "data_url": f"{address}/data.csv", "variables": variables}
            answers = {
                "/data.csv": FRAME.to_csv(index=False),
                "/api?id=7": json.dumps(
                    {"status": 200, "data": facts | {"additional_info": None, "intro_paper": None}}
                ),
                "/api?id=9": "<html>Down for maintenance</html>",
                "/api?id=10": json.dumps({"status": 200, "data": facts | {"data_url": f"{address}/busy"}}),
            }
            self.send_response(503 if self.path == "/busy" else 200)
            self.end_headers()
            self.wfile.write(answers.get(self.path, '{"status": 404}').encode())

    with HTTPServer(("127.0.0.1", 0), Repository) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(labelled_sources, "UCI_API", f"{address}/api")
        monkeypatch.setattr(downloads, "FIRST_WAIT", 0)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield
        server.shutdown()


def test_uci_by_id(uci_server):
    dataset, _ = add_dataset("uci:7")
    assert (dataset.name, dataset.rows.shape, dataset.classes) == ("uci-7", (60, 6), ("A", "B", "C"))
    for source, message in {
        "uci:8": "no table with id 8",
        "uci:9": "no valid answer",
        "uci:10": "answered 503",
        "uci:iris": "its number",
    }.items():
        with pytest.raises(OccError, match=message):
            add_dataset(source)


def test_many_files_are_added_at_once_and_a_bad_one_stops_no_other(tmp_path):
    rows, labels = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 2
    (tmp_path / "other").mkdir()
    paths = [tmp_path / name for name in ("first.npz", "broken.npz", "last.npz", "other/last.npz")]
    for path in paths:
        np.savez(path, X=rows, y=labels[: 5 if path.stem == "broken" else 30])

    def add(*words):
        return CliRunner().invoke(main, ["datasets", "add", *map(str, words)], catch_exceptions=False)

    assert "would be called 'last'" in add(*paths[2:], "--replace").stderr
    assert "would be called 'both'" in add(paths[0], paths[2], "--name", "both").stderr
    result = add(*paths[:3])
    assert result.exit_code == 1 and "broken.npz holds X of shape" in result.stderr and "1 of 3" in result.stderr
    assert [load_dataset(name).rows.shape for name in ("first", "last")] == [(30, 2)] * 2
