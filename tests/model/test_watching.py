import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import occ
from occ.errors import OccError
from occ.workflows import watching
from occ.workflows.forms import form_folder
from occ.workflows.scoring import ScoredBatch
from occ.workflows.watch_alerts import due_alerts, hand_over
from occ.workflows.watch_forms import folders_with_work, watch_from_form
from occ.workflows.watched_folder import Folder
from tests.model.production_line import faulty_rows, good_rows
from tests.model.serving import read_scores
from tests.model.watched import records, watched

ROWS = good_rows(40, 1).to_csv(index=False)


@pytest.fixture(autouse=True)
def no_pages(monkeypatch):
    """Drawing takes most of the time, and other tests look at the pages."""
    monkeypatch.setattr(ScoredBatch, "write_artifacts", lambda *_: None)


@pytest.fixture
def folder(line_model, tmp_path):
    return watched(tmp_path / "press", line_model)


def scored(folder):
    return [record["file"] for record in records(folder)]


def test_a_file_is_scored_once_until_its_content_changes(run, folder):
    (folder / "a.csv").write_text(ROWS)
    for name in ("b.csv.part", ".hidden.csv", "~$a.xlsx", "_SUCCESS"):
        (folder / name).write_text("unfinished\n")
    assert "a.csv: Flagged" in run("watch", folder).stderr
    os.utime(folder / "a.csv", (5, 5))
    moved = shutil.copytree(folder, folder.with_name("restored"))
    assert run("watch", folder).output == run("watch", moved).output == ""
    (folder / "2026").mkdir()
    (folder / "2026/a.csv").write_text(ROWS)
    good_rows(50, 2).to_csv(folder / "a.csv", index=False)
    run("watch", folder)
    assert sorted(scored(folder)) == ["2026/a.csv", "a.csv", "a.csv"]
    assert sorted(len(read_scores(path)) for path in folder.glob("scored/*/scores.csv")) == [40, 40, 50]


def test_a_file_that_is_being_written_is_left(run, folder, line_model):
    good_rows(40, 1).to_parquet(folder / "cut.parquet")
    os.truncate(folder / "cut.parquet", 500)
    (folder / "cut.csv").write_text(ROWS[:-1])  # a cut in the last cell cannot be told from the rows
    (folder / "empty.csv").touch()
    (folder / "whole.csv").write_text(ROWS)
    os.utime(folder / "whole.csv", (5, 5))  # as a copy that keeps the time does
    watched(folder, line_model, quiet_seconds=60)
    assert "may still be being written" in run("watch", folder).stderr and not scored(folder)
    watched(folder, line_model)
    assert run("watch", folder, "--fail-on-alarm").exit_code == 0 and scored(folder) == ["whole.csv"]
    watched(folder, line_model, patience_seconds=0)
    run("watch", folder)
    problems = {record["file"]: bool(record["problem"]) for record in records(folder)}
    assert problems == {"whole.csv": False, "cut.csv": False, "cut.parquet": True, "empty.csv": True}


def test_a_file_that_grows_while_it_is_scored_waits_for_the_next_pass(run, folder, monkeypatch):
    (folder / "a.csv").write_text(ROWS)
    with monkeypatch.context() as patch:
        patch.setattr(ScoredBatch, "write_artifacts", lambda *_: good_rows(60, 1).to_csv(folder / "a.csv", index=False))
        run("watch", folder)
    run("watch", folder)
    assert [record["summary"]["rows"] for record in records(folder)] == [60]


def test_broken_and_faulty_files_alert_once_and_stop_nothing(run, folder):
    (folder / "a.csv").write_text(ROWS + "1,2\n")
    faulty_rows("bore").to_csv(folder / "b.csv", index=False)
    (folder / "c.csv").write_text(ROWS)
    result = run("watch", folder, "--fail-on-alarm")
    start, broken, faulty = result.stdout.splitlines()
    assert (result.exit_code, start) == (3, "2 files in press need a look.")
    assert broken.startswith("a.csv: Not scored. a.csv, row 42 has 2 cells") and "'bore_m' has shifted" in faulty
    assert scored(folder) == ["a.csv", "b.csv", "c.csv"] and run("watch", folder, "--fail-on-alarm").exit_code == 0


class Killed(BaseException):
    pass


def test_a_pass_that_is_killed_at_any_write_loses_and_repeats_nothing(folder, monkeypatch):
    faulty_rows("bore").to_csv(folder / "a.csv", index=False)
    (folder / "b.csv").write_text(ROWS)
    writes_left, real = np.inf, {name: getattr(Folder, name) for name in ("write", "delete")}

    def mortal(name):
        def method(self, *arguments):
            nonlocal writes_left
            if (writes_left := writes_left - (name == "write")) < 0:
                raise Killed
            real[name](self, *arguments)

        return method

    for name in real:
        monkeypatch.setattr(Folder, name, mortal(name))
    for survived in range(8):  # each file takes four writes
        shutil.rmtree(folder / "scored", ignore_errors=True)
        writes_left = survived
        with pytest.raises(Killed):
            watching.watch_once(Folder(folder), print, track=False)
        writes_left = np.inf
        watching.watch_once(Folder(folder), print, track=False)
        assert scored(folder) == ["a.csv", "b.csv"] and len(list(folder.glob("scored/*/scores.csv"))) == 2
        [alert] = due_alerts(Folder(folder))
    assert due_alerts(Folder(folder)) == [alert] and "a.csv" in hand_over(Folder(folder), [alert])
    assert not due_alerts(Folder(folder))


def test_a_file_that_kills_every_pass_is_given_up(folder, monkeypatch):
    def killed(*_):
        raise Killed

    (folder / "a.csv").write_text(ROWS)
    with monkeypatch.context() as patch:
        patch.setattr(watching, "score_rows", killed)
        patch.setattr(Folder, "delete", killed)
        for _ in range(3):
            with pytest.raises(Killed):
                watching.watch_once(Folder(folder), print, track=False)
    (folder / "b.csv").write_text(ROWS)
    watching.watch_once(Folder(folder), print, track=False)
    assert [record["problem"][:29] for record in records(folder)] == ["Scoring it was killed 3 times", ""]


def test_a_pass_that_another_overtakes_adds_no_second_record(folder, monkeypatch):
    def overtake(*_):
        monkeypatch.setattr(ScoredBatch, "write_artifacts", lambda *_: None)
        watching.watch_once(Folder(folder), print, track=False)

    for name in "ab":
        (folder / f"{name}.csv").write_text(ROWS)
    monkeypatch.setattr(ScoredBatch, "write_artifacts", overtake)
    watching.watch_once(Folder(folder), print, track=False)
    assert scored(folder) == ["a.csv", "b.csv"]


def test_history_runs_on_across_files_whatever_their_names_and_a_late_or_broken_one_does_not_cut_it(run, tmp_path):
    log = good_rows(700)[["ts", "torque_nm"]].assign(level=np.random.default_rng(0).normal(size=700).cumsum())
    log.loc[520:, "level"] += 9  # a jump between two files
    model = occ.AutoOneClass().fit(log[:400])
    folder, whole = watched(tmp_path / "log", model), model.explain(log[480:])
    for files in (
        {"z": log[520:560], "y": log[480:520]},
        {"late": log[440:480], "broken": log[["ts"]]},
        {"a": log[560:]},
    ):
        for name, rows in files.items():
            rows.to_csv(folder / f"{name}.csv", index=False)
        run("watch", folder)
    parts = pd.concat(read_scores(next(folder.glob(f"scored/{name}.csv.*/scores.csv"))) for name in "yza")
    np.testing.assert_allclose(parts.outlier_score, whole.outlier_score, atol=1e-8)
    assert "jump" in parts.reason.iloc[40] and not model.explain(log[520:560]).is_outlier.iloc[0]


def test_a_deleted_record_is_scored_again_and_a_later_format_is_refused(run, folder):
    faulty_rows("bore").to_csv(folder / "a.csv", index=False)
    run("watch", folder)
    [record] = folder.glob("scored/records/*.json")
    record.unlink()
    assert run("watch", folder, "--fail-on-alarm").exit_code == 3
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 2}))
    (folder / "b.csv").write_text(ROWS)
    assert "has format 2, and this occ reads up to 1" in run("watch", folder).stderr


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (None, "has no watch.toml"),
        ("model = line.occ", "is not TOML"),
        ('modell = "model.occ"', "modell: extra inputs"),
        ('model = "other.occ"\nquiet_seconds = 0', "no model file"),
    ],
)
def test_wrong_settings_get_one_line_and_the_files_wait(run, folder, settings, words):
    (folder / "a.csv").write_text(ROWS)
    (folder / "watch.toml").write_text(settings) if settings else (folder / "watch.toml").unlink()
    [line] = run("watch", folder).stderr.splitlines()
    assert words in line and not scored(folder)


def test_the_dag_stays_inside_the_folder_of_files(line_model, line_model_file, tmp_path):
    root, outside = form_folder("files") / "watch", Path(shutil.copy(line_model_file, tmp_path))
    (tmp_path / "secret.csv").write_text(ROWS)
    (watched(root / "idle", line_model) / "link.csv").symlink_to(tmp_path / "secret.csv")
    (root / "linked").symlink_to(tmp_path)
    (watched(root / "busy", line_model) / "a.csv").write_text(ROWS)
    assert folders_with_work() == ["busy"]
    (root / "busy/watch.toml").write_text(f'model = "{outside}"\nquiet_seconds = 0')
    with pytest.raises(OccError, match="not inside"):
        watch_from_form("busy")
