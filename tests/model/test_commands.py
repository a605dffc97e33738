import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import occ
from occ.data.roles import Column
from occ.data.tables import as_table, delimited
from occ.features.clock import Clock
from occ.workflows.corrections import with_corrections
from tests.model.production_line import FAULT_COLUMNS, documents, faulty_rows, good_rows
from tests.tables.forms import FORMS, write_form

BATCH = pd.concat([good_rows(60, 1), *(faulty_rows(fault, 2) for fault in FAULT_COLUMNS)], ignore_index=True)
RESULTS = ["outlier_score", "p_value", "is_outlier", "reason"]


def printed(result):
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout)).fillna({"reason": ""})


@pytest.fixture(scope="module")
def small_model():
    return occ.AutoOneClass().fit(good_rows(110))


def test_fit_prints_roles_a_leaderboard_and_suspects(run):
    good_rows(150).assign(shift=np.arange(150) % 3).to_csv("good.csv", index=False)
    result = run("fit", "good.csv", "--role", "Shift=category", "--false-alarm-rate", "5%", "--no-mlflow")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert {"ts time dates or times; set aside", "shift category as asked", "line category 3 levels"} <= set(lines)
    assert "an estimate made without labels" in result.stdout and "Most suspect rows" in result.stdout
    assert occ.load("good.occ").false_alarm_rate_ == 0.05


def test_score_carries_the_input_columns_and_agrees_with_python(run, line_model, line_model_file):
    BATCH.to_csv("new.csv", index=False)
    result = run("score", line_model_file, "new.csv")
    pd.testing.assert_frame_equal(printed(result), BATCH.join(line_model.explain(BATCH)), check_dtype=False)
    assert "more than chance explains" in result.stderr


@pytest.mark.parametrize("form", FORMS)
def test_every_form_scores_as_the_clean_table(run, line_model, line_model_file, form, tmp_path):
    scores = printed(run("score", line_model_file, write_form(BATCH, form, tmp_path)))
    pd.testing.assert_frame_equal(scores[RESULTS], line_model.explain(BATCH), check_dtype=False)
    np.testing.assert_array_equal(scores.pressure_pa, BATCH.pressure_pa)


@pytest.mark.parametrize("form", ["german", "title and total", "xlsx", "parquet", "jsonl"])
def test_forms_fit_the_same_model(run, small_model, form, tmp_path):
    run("fit", write_form(good_rows(110).iloc[:, ::-1], form, tmp_path), "-o", "m.occ", "--no-mlflow")
    np.testing.assert_allclose(occ.load("m.occ").outlier_score(BATCH), small_model.outlier_score(BATCH))


def test_chunks_change_nothing(run, line_model_file, monkeypatch):
    BATCH.to_csv("new.csv", index=False)
    whole = run("score", line_model_file, "new.csv")
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1500)
    chunked = run("score", line_model_file, "new.csv")
    pd.testing.assert_frame_equal(printed(chunked), printed(whole))
    assert chunked.stderr == whole.stderr


def test_a_users_own_reason_column_is_kept_and_earlier_results_are_replaced(run, line_model_file):
    BATCH.assign(reason="audit").to_csv("new.csv", index=False)
    run("score", line_model_file, "new.csv", "-o", "first.csv")
    assert set(pd.read_csv("first.csv").input_reason) == {"audit"}
    assert run("score", line_model_file, "first.csv").stdout == Path("first.csv").read_text()


@pytest.mark.parametrize(
    "words",
    [
        ("fit", "new.csv", "-o", "new.csv"),
        ("score", "m.occ", "new.csv", "-o", "./new.csv"),
        ("score", "m.occ", "new.csv", "-o", "m.occ"),
        ("score", "m.occ", "new.csv", "--report", "new.csv"),
    ],
)
def test_an_input_is_never_overwritten(run, line_model, words, tmp_path):
    BATCH.to_csv("new.csv", index=False)
    line_model.save("m.occ")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    result = run(*words)
    assert result.exit_code == 1 and "would overwrite" in result.stderr
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_stray_word_stops_a_fit_and_is_an_alarm_in_a_batch(run, line_model, line_model_file):
    BATCH.assign(temp_c=BATCH.temp_c.astype(object).mask(BATCH.index == 30, "I/O Timeout")).to_csv(
        "new.csv", index=False
    )
    [line] = run("fit", "new.csv").stderr.splitlines()
    assert "new.csv, row 32, column 'temp_c': 'I/O Timeout' is not a finite number" in line
    scores = printed(run("score", line_model_file, "new.csv"))
    assert scores.is_outlier[30] and scores.reason[30] == "temp_c = 'I/O Timeout' is not a number"
    assert scores.temp_c[30] == "I/O Timeout"
    pd.testing.assert_frame_equal(scores[RESULTS].drop(30), line_model.explain(BATCH).drop(30), check_dtype=False)


def test_a_broken_row_leaves_earlier_output(run, line_model_file):
    Path("new.csv").write_text(BATCH.to_csv(index=False) + "1,2")
    Path("out.csv").write_text("earlier")
    assert "row 70 has 2 cells" in run("score", line_model_file, "new.csv", "-o", "out.csv").stderr
    assert Path("out.csv").read_text() == "earlier"


def test_a_folder_of_texts(run):
    for folder, texts in {"good": documents(110), "new": [*documents(1, seed=1), *documents(1, "farm"), ""]}.items():
        Path(folder).mkdir()
        for at, text in enumerate(texts):
            Path(folder, f"{at}.txt").write_text(text)
    run("fit", "good", "--no-mlflow")
    scores = printed(run("score", "good.occ", "new"))
    assert list(scores.columns) == ["file", *RESULTS]
    assert scores.is_outlier.tolist() == [False, True, True]
    assert printed(run("score", "good.occ", "new/1.txt")).reason[0] == scores.reason[1]


def test_the_report_is_one_file_in_which_users_text_stays_text(run, line_model_file):
    BATCH.replace({"line": {"Z": "<script>x</script>"}}).to_csv("new.csv", index=False)
    run("score", line_model_file, "new.csv", "--report", "page.html")
    page = Path("page.html").read_text()
    assert "<script>x" not in page and "&lt;script&gt;x" in page
    assert page.count("<img") == page.count('<img src="data:image/') >= 5


def test_fail_on_alarm_fails_for_alarms_beyond_chance_and_for_a_shift_and_still_writes_the_scores(run, line_model_file):
    clean = good_rows(300, 1)
    for rows, code in ((clean, 0), (BATCH, 3), (clean[clean.line == "C"], 3)):
        rows.to_csv("new.csv", index=False)
        assert run("score", line_model_file, "new.csv", "-o", "out.csv", "--fail-on-alarm").exit_code == code
        assert len(pd.read_csv("out.csv")) == len(rows)


def test_corrected_rows_replace_those_with_their_id_and_time_and_the_others_are_added(run):
    rows = good_rows(130).astype({"bore_m": object})
    wrong = rows[:120].copy()
    wrong.loc[5, "bore_m"], wrong.loc[6, "bore_m"] = 25.0, "jammed"
    wrong.to_csv("old.csv", index=False)
    rows.loc[[6, 5, *range(120, 130)]].to_csv("checked.csv", index=False)
    result = run("fit", "old.csv", "--corrected", "checked.csv", "--no-mlflow")
    assert "2 replaced the row with their id and ts, and 10 were added" in result.stdout
    whole = occ.AutoOneClass().fit(good_rows(130))
    np.testing.assert_allclose(occ.load("old.occ").outlier_score(BATCH), whole.outlier_score(BATCH))
    pd.concat([rows, rows[5:6]]).to_csv("twice.csv", index=False)
    assert "row 3 has the id and ts of several rows" in run("fit", "twice.csv", "--corrected", "checked.csv").stderr


SAVED_AGAIN = {
    "day first": lambda times: times.dt.strftime("%d.%m.%Y %H:%M:%S"),
    "month first, without seconds": lambda times: times.dt.strftime("%m/%d/%Y %H:%M"),
    "serials": lambda times: ((times - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).round(9),
}


@pytest.mark.parametrize("own_form", ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S"])
@pytest.mark.parametrize("form", SAVED_AGAIN)
def test_corrected_rows_are_found_after_a_spreadsheet_has_saved_them(own_form, form):
    times = pd.Series(pd.date_range("2026-02-28 00:00:17", periods=130, freq="h"))
    rows = good_rows(130).assign(ts=times)
    old = rows[:120].assign(id=rows.id.map("{:05}".format), ts=times.dt.strftime(own_form))
    checked = rows.assign(ts=SAVED_AGAIN[form](times), temp_c=0.5)[110:]
    table = with_corrections(as_table(old), as_table(checked), None, {})
    assert "10 replaced the row with their id and ts, and 10 were added" in table.notes[-1]
    assert (table.numbers("temp_c")[110:] == 0.5).all() and table.texts("id")[:120] == list(old.id)
    seconds = Clock.of(table, [Column("ts", "time", "")]).read(table)
    np.testing.assert_allclose(seconds, (times - pd.Timestamp(0)).dt.total_seconds(), rtol=0, atol=17)


def test_scoring_loads_no_slow_library_and_one_that_was_put_off_still_works(line_model_file, tmp_path):
    BATCH.assign(line="A", vib_g=1.0).to_csv(tmp_path / "new.csv", index=False)
    program = """if True:
        import gc, sys, occ.cli
        occ.cli.main(standalone_mode=False)
        slow = {"mlflow", "torch", "matplotlib", "optuna", "airflow", "scipy.stats.distributions", "unittest"}
        print(sorted(slow & set(sys.modules)), gc.isenabled())
        from scipy.stats.contingency import margins
        import numpy, scipy.stats
        print(scipy.stats.norm.cdf(0), numpy.testing.assert_equal(1, 1))
    """
    words = [sys.executable, "-c", program, "score", line_model_file, "new.csv", "-o", "out.csv"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "[] True\n0.5 None\n" and done.stderr.count("has shifted") == 2


@pytest.mark.mirror
def test_the_sample_production_line(run):
    samples = Path(os.environ["OCC_DATA_MIRROR"]).parent / "samples"
    run("fit", samples / "line-good.csv", "-o", "m.occ", "--no-mlflow")
    scores = printed(run("score", "m.occ", samples / "line-tomorrow.csv"))
    assert 0.005 <= scores.is_outlier[scores.id < 7000].mean() <= 0.015
    for first, names in zip(range(7000, 7200, 50), FAULT_COLUMNS.values(), strict=True):
        faulty = scores[scores.id.between(first, first + 49)]
        assert faulty.is_outlier.mean() >= 0.9
        assert all(faulty.reason[faulty.is_outlier].str.contains(name).all() for name in names)
