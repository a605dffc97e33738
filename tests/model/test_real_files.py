"""Files and frames that a reader could get wrong in silence."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from occ import AutoOneClass
from tests.model.production_line import documents, good_rows
from tests.tables.forms import write_form


def scored(run, good, new, *options, name="csv", encodings=("utf-8", "utf-8")):
    Path(f"good.{name}").write_text(good, encodings[0])
    Path(f"new.{name}").write_text(new, encodings[1])
    for result in (run("fit", f"good.{name}", "--no-mlflow", *options), run("score", "good.occ", f"new.{name}")):
        assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), dtype=str, keep_default_na=False)


def test_digits_and_leading_zeros_survive(run):
    random = np.random.default_rng(0)
    rows = good_rows(120)[["temp_c"]].assign(plz=random.choice(["04109", "10115"], 120))
    rows["card"] = random.normal(4.5e17, 1e16, 120).astype(int) + 1
    scores = scored(run, *[rows.to_csv(sep=";", decimal=",", index=False)] * 2)
    assert scores[rows.columns].equals(rows.astype(str))


@pytest.mark.parametrize("header", [True, False])
def test_a_first_row_that_counts_up_is_data(run, header):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"defects": random.poisson(3, 140), "retries": random.poisson(9, 140), "line": "north"})
    rows.loc[120] = [0, 1, "south"]
    assert len(scored(run, *(part.to_csv(index=False, header=header) for part in (rows[:120], rows[120:])))) == 20


@pytest.mark.parametrize("headers", [("message\n", "message\n"), ("", ""), ("message\n", "")])
def test_lines_of_text_are_rows_to_fit_and_to_score(run, headers):
    good, new = (top + "\n".join(documents(count, seed=count)) for top, count in zip(headers, (110, 7), strict=True))
    assert scored(run, good, new, name="txt").iloc[:, 0].tolist() == documents(7, seed=7)


@pytest.mark.parametrize("later", ["cp1252", "utf-8"])
def test_a_model_remembers_its_reading_options(run, later):
    rows = pd.DataFrame({"town": ["Köln", "Fürth"] * 60, "load": np.random.default_rng(0).integers(1000, 2000, 120)})
    text = rows.assign(load=rows.load.map("{:,}".format).str.replace(",", ".")).to_csv(sep=";", index=False)
    scores = scored(run, text, text, "--encoding", "cp1252", "--decimal", "comma", encodings=("cp1252", later))
    assert scores[rows.columns].equals(rows.astype(str)) and (scores.is_outlier == "true").mean() < 0.05


@pytest.mark.parametrize("form", ["plain", "csv.gz", "json", "parquet"])
def test_standard_input(form, line_model, line_model_file, tmp_path):
    batch, words = good_rows(30, 1), [sys.executable, "-m", "occ", "score", line_model_file, "-"]
    done = subprocess.run(words, input=write_form(batch, form, tmp_path).read_bytes(), capture_output=True)
    np.testing.assert_allclose(pd.read_csv(io.BytesIO(done.stdout)).p_value, line_model.p_value(batch))


FRAMES = {
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "columns": lambda frame: frame.to_dict("list"),
    "records": lambda frame: frame.to_dict("records"),
    "structured": lambda frame: frame.to_records(index=False),
    "one dict": lambda frame: frame.iloc[0].to_dict(),
    "one Series": lambda frame: frame.iloc[0],
}


@pytest.mark.parametrize("kind", FRAMES)
def test_any_frame_is_read_by_name(line_model, kind):
    batch = good_rows(1 if kind.startswith("one") else 20, 1)
    pd.testing.assert_frame_equal(line_model.explain(FRAMES[kind](batch.iloc[:, ::-1])), line_model.explain(batch))


def test_a_constant_at_another_precision_and_a_flag_in_words_are_the_same_values():
    rows = good_rows(300)[["temp_c", "torque_nm"]].assign(gain=1 / 3, door=np.arange(300) % 2)
    model = AutoOneClass().fit(rows[:200])
    expected = model.p_value(rows[200:])
    for change in ({"gain": np.float32(1 / 3)}, {"gain": 0.333}, {"door": rows.door.astype(bool)}):
        np.testing.assert_array_equal(model.p_value(rows.assign(**change)[200:]), expected)
    assert (model.predict(rows.assign(gain=0.334)) == -1).all()
