import csv
import gzip
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from occ import OccError
from occ.data.roles import assign_roles
from occ.data.tables import ReadOptions, as_table, csv_bytes, delimited, read_chunks, read_table
from occ.data.tables.marks import with_decimal_points
from occ.data.tables.table import table_from_columns
from tests.model.production_line import documents, good_rows
from tests.tables.forms import FORMS, write_form


@pytest.fixture
def read(tmp_path):
    def reader(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, ReadOptions(**options))

    return reader


def parsed(spelt, mark):
    return with_decimal_points(table_from_columns(["v"], [spelt], ""), mark).measurements("v").ravel().tolist()


@pytest.mark.parametrize("block", [300, 1_000_000])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(form, block, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
    frame = good_rows(60)
    table = read_table(write_form(frame, form, tmp_path))
    assert list(table.columns) == list(frame.columns)
    assert [column.role for column in assign_roles(table, {})] == ["id", "time", *["number"] * 6, "category"]
    assert table.texts("line") == frame.line.tolist()
    for name in frame.select_dtypes("number"):
        np.testing.assert_array_equal(table.numbers(name).ravel(), frame[name])


@pytest.mark.parametrize(
    ("cell", "mark", "value"),
    [
        ("$1,234.50", ".", 1234.5),
        ("-$5", ".", -5),
        ("(1,200)", ".", -1200),
        ("12,34,567.5", ".", 1234567.5),
        ("12.5%", ".", 0.125),
        ("\u22121,5E-3", ",", -0.0015),
        ("1 234,5 €", ",", 1234.5),
        (",5", ",", 0.5),
        ("1,2,3", ".", np.inf),
        ("5.20-", ".", -5.2),
        ("1.234,50-", ",", -1234.5),
        ("1,200.00 CR", ".", -1200),
        ("1,200.00 DR", ".", 1200),
        ("(USD 7.5)", ".", -7.5),
        ("$ (7.5)", ".", -7.5),
        ("7,5 EUR", ",", 7.5),
        ("Rs. 1,500", ".", 1500),
        ("$ -", ".", 0),
        ("\uff11\uff12", ".", 12),
        ("TRUE", ".", 1),
        ("1 days 00:01:00.5", ".", 86_460.5),
        ("PT1M30S", ".", 90),
        ("1m30s", ".", 90),
        ("INV 1001", ".", np.inf),
    ],
)
def test_numbers_as_spreadsheets_show_them(cell, mark, value):
    assert parsed([cell], mark) == [value]


@given(st.lists(st.floats(-1e15, 1e15), min_size=1, max_size=20), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_survive_any_locale(values, marks):
    spelt = [f"{value:,}".translate({ord(","): marks[0], ord("."): marks[1]}) for value in values]
    assert parsed(spelt, marks[1]) == values


@pytest.mark.parametrize("text", ["a;b\n1.234;7\n2.500;8\n", 'a,b\n"1,234",7\n"2,500",8\n'])
def test_an_ambiguous_mark_is_asked_for(read, text):
    with pytest.raises(OccError, match=r"row 2, column 'a'.* could mean .*--decimal"):
        read(text).numbers("a")
    assert {read(text, decimal=mark).numbers("a").ravel()[0] for mark in ("point", "comma")} == {1.234, 1234}


def test_another_column_settles_the_mark(read):
    assert read("a;b\n1.234;7,5\n2.500;8\n").numbers("a").ravel().tolist() == [1234, 2500]
    assert read("a,b\n1.234,7\n2.500,8\n").numbers("a").ravel().tolist() == [1.234, 2.5]
    assert read("weight\n1,5\n2,25\n3\n").numbers("weight").ravel().tolist() == [1.5, 2.25, 3]


@pytest.mark.parametrize("row", [2, 3, 31])
@pytest.mark.parametrize("word", ["broken", "#DIV/0!", "inf", "12 mm"])
def test_a_stray_word_is_named_and_makes_no_categories(read, word, row):
    lines = ["part,bore", *(f"p{at % 2},{at % 7}.5" for at in range(30))]
    lines[row - 1] = f"p0,{word}"
    with pytest.raises(OccError, match=f"row {row}, column 'bore': '{word}'"):
        assign_roles(read("\n".join(lines)), {})


def test_a_unit_in_every_cell_is_reported_instead_of_making_ids(read):
    with pytest.raises(OccError, match=r"row 2, column 'bore': '0\.5 mm'"):
        assign_roles(read("n,bore\n" + "".join(f"{at % 3},{at}.5 mm\n" for at in range(30))), {})


def test_row_numbers_count_titles_empty_rows_and_cells_of_several_lines(read):
    assert read('Title\n\na,b\n1,"x\ny"\n\n2,z\n').row_numbers.tolist() == [4, 6]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Sizes,,Loads\na,b,c\n1,2,3\n5,4,4\n", ["a", "b", "c"]),
        ("a,b,c\nmm,mm,kg\n1,2,3\n5,4,4\n", ["a", "b", "c"]),
        ("```csv\na,b,c\n1,2,3\n5,4,4\n```\n", ["a", "b", "c"]),
        ("a,b,c\n1,2,3,\n5,4,4,\n", ["a", "b", "c"]),
        (",b,c\n1,2,3\n5,4,4\n", ["column_1", "b", "c"]),
        ("1,2,3\n5,4,4\n", ["column_1", "column_2", "column_3"]),
        ("# a b c\n1.0e+00 2.0e+00 3.0e+00\n5.0e+00 4.0e+00 4.0e+00\n", ["a", "b", "c"]),
        ("  1  2 3\n  5  4 4\n", ["column_1", "column_2", "column_3"]),
        ("0,1,2\n1,2,3\n5,4,4\n", ["0", "1", "2"]),
        ("site,2024,2025\n1,2,3\n5,4,4\n", ["site", "2024", "2025"]),
    ],
)
def test_the_header_is_found(read, text, names):
    table = read(text)
    assert {name: table.numbers(name).ravel().tolist() for name in table.columns} == dict(
        zip(names, [[1, 5], [2, 4], [3, 4]], strict=True)
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "\n \n", "is empty"),
        ("t.csv", "a,b\n", "no rows of data"),
        ("t.csv", "a,a\n1,2\n", "more than one column named 'a'"),
        ("t.csv", "a,b\n1,2\n3,4\n5\n", "row 4 has 1 cells where the table has 2"),
        ("t.csv", "a,b\n1,5,2,5\n3,5,4,5\n", "row 2 has 4 cells where the table has 2"),
        ("t.csv", 'a,b\n1,x\n2,"y\n3,z\n4,w\n', "row 3: a quotation mark is unpaired"),
        ("t.csv", "a,b\n1,Köln\n".encode("cp1252"), "--encoding cp1252"),
        ("t.jsonl", '{"a": 1}\n[1]\n', "line 2"),
        ("t.xlsx", "a,b\n1,2\n", "cannot be read as a workbook"),
        ("t.parquet", "a,b\n1,2\n", "cannot be read as Parquet"),
        ("t.csv.gz", gzip.compress(b"a,b\n1,2\n", mtime=0)[:-9], "t.csv.gz cannot be read"),
        ("t.json", '[{"a": 1},\n{"a" 2}]', "line 2"),
        ("t.pdf", "%PDF", "Give a .csv"),
    ],
)
def test_a_broken_file_gets_one_line_that_names_the_cause(read, name, content, message):
    with pytest.raises(OccError, match=message) as error:
        read(content, name)
    assert "\n" not in str(error.value)


def test_a_code_page_is_read_when_named(read):
    assert read("a,b\n1,Köln\n".encode("cp1252"), encoding="cp1252").texts("b") == ["Köln"]
    with pytest.raises(OccError, match="Unknown encoding"):
        read("a\n1\n", encoding="ansi-ish")


def test_levels_have_one_spelling(read):
    table = read("n,v\n1,TRUE\n2,true\n3,2.0\n4,2\n5,Ko\u0308ln \n6,Köln\n7,N/A\n8,\n")
    levels, codes = table.levels("v")
    assert [levels[code] for code in codes] == ["true", "true", "2", "2", "Köln", "Köln", "", ""]
    levels, codes = table.levels("v", known=["KÖLN", "1", "02"])
    assert levels == ["KÖLN", "1", "02", ""] and codes.tolist() == [1, 1, 2, 2, 0, 0, 3, 3]


def test_json_keys_may_come_late_and_be_nested(read):
    table = read('{"a": 1.234}\n\n{"a": "2", "m": {"b": 3}}\n', "t.jsonl")
    np.testing.assert_array_equal([table.numbers("a").ravel(), table.numbers("m.b").ravel()], [[1.234, 2], [np.nan, 3]])


def test_parquet_columns_of_any_type_can_be_read_and_written(tmp_path):
    columns = {"view": pa.array(["a"], pa.string_view()), "list": [[1, 2]], "raw": [b"\xff"], "none": pa.nulls(1)}
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet").take(np.array([0]))
    assert csv_bytes(table.columns, header=False) == b"a,\"[1, 2]\",b'\\xff',\n"


def test_a_partitioned_folder_gives_its_keys_as_columns(tmp_path):
    frame = good_rows(40).replace({"line": {"A": "a/b", "B": None}})
    frame.to_parquet(tmp_path / "lake", partition_cols=["line"])
    (tmp_path / "lake/_SUCCESS").touch()
    table = read_table(tmp_path / "lake")
    assert dict(zip(table.numbers("id").ravel(), table.texts("line"), strict=True)) == dict(frame.line.fillna(""))


def test_several_files_name_the_file_of_a_fault(tmp_path):
    for name, text in {"a": "x,y\n1,2\n3,5\n", "b": "y,x\n4,7\n6,oops\n1,2\n", "c": "x,y,z\n1,2,3\n"}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    with pytest.raises(OccError, match=r"b\.csv, row 3, column 'x'"):
        read_table([tmp_path / "a.csv", tmp_path / "b.csv"]).numbers("x")
    with pytest.raises(OccError, match=r"c\.csv has a column 'z'"):
        read_table(tmp_path)


def test_lines_of_text_stay_whole(read):
    lines = [
        '"Hello" she said, and left the room',
        "GET /cart gave 200 in 35 ms",
        "it broke, twice, at night",
        "no news",
    ]
    assert read("\n".join(lines), "t.txt").texts("column_1") == lines
    assert read("\n".join(["message", *lines]), "t.txt").texts("message") == lines


def test_two_sheets_of_data_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        good_rows(20).to_excel(book, sheet_name="May", index=False)
        good_rows(30).to_excel(book, sheet_name="June", index=False)
    with pytest.raises(OccError, match="--sheet"):
        read_table(tmp_path / "t.xlsx")
    assert len(read_table(tmp_path / "t.xlsx", ReadOptions(sheet="May"))) == 20


def test_a_folder_gives_its_text_files_and_names_the_rest(tmp_path):
    (tmp_path / "docs/sub").mkdir(parents=True)
    files = {"b.txt": "été".encode("utf-16"), "sub/a.md": b"\xa35 notes", "c.pdf": b"%PDF", ".DS_Store": b"\0"}
    for name, data in files.items():
        (tmp_path / "docs" / name).write_bytes(data)
    (tmp_path / "private.txt").write_text("private")
    (tmp_path / "docs/link.txt").symlink_to(tmp_path / "private.txt")
    table = read_table(tmp_path / "docs")
    assert table.row_labels() == ["b.txt", "sub/a.md"] and table.texts("text")[0] == "été"
    assert "'sub/a.md'" in table.notes[0] and "'c.pdf'" in table.notes[1]


def test_chunks_are_bounded_and_a_huge_file_is_sampled_evenly(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 20_000)
    path = write_form(good_rows(5000), "plain", tmp_path)
    assert max(map(len, read_chunks(path))) < 400
    table = read_table(path, max_bytes=100_000)
    assert 500 < len(table) < 1200 and 2200 < table.numbers("id").mean() < 2800
    assert "of the file's 5,000 rows" in table.notes[0]


def test_roles():
    random, count = np.random.default_rng(0), 100
    expected = {
        "Unnamed: 0": (np.arange(count), "id"),
        "part": (random.permutation(count) + 500, "id"),
        "OrderID": (random.integers(0, 10**9, count), "id"),
        "code": ([f"P-{at}" for at in range(count)], "id"),
        "batch": (np.arange(count) // 10, "id"),
        "date": (45_000 + random.random(count) * 90, "time"),
        "time": (np.cumsum(random.random(count)), "time"),
        "when": (["Jan 5, 2026 3:04 PM"] * count, "time"),
        "cycle_time": (random.random(count), "number"),
        "price": (random.integers(10**4, 10**6, count), "number"),
        "sorted_size": (np.sort(random.random(count)), "number"),
        "sorted_pay": (np.sort(random.normal(50_000, 9000, count)).round(), "number"),
        "ticket": (np.cumsum(random.integers(1, 30, count)), "id"),
        "v_ref": (random.normal(3.3, 0.01, count), "number"),
        "v_id": (random.normal(3300, 100, count).round(), "number"),
        "salary_at_hire": (random.normal(44_000, 3000, count).round(), "number"),
        "plz": (random.choice(["04109", "10115"], count), "category"),
        "card": (random.integers(4 * 10**17, 5 * 10**17, count), "id"),
        "clock": ([f"{8 + at // 60}:{at % 60:02}:00" for at in range(count)], "time"),
        "lap": ([f"0:01:{at:02}" for at in random.integers(0, 60, count)], "number"),
        "fee": ([f"EUR {value:.2f}" for value in random.random(count)], "number"),
        "spectrum": (random.random((count, 3)).astype(np.float32).tolist(), "number"),
        "printed": (list(map(str, random.random((count, 3)))), "number"),
        "machine_id": (random.integers(1, 4, count), "category"),
        "passed": (random.random(count) < 0.5, "category"),
        "comment": (documents(count), "text"),
        "unused": ([None] * count, "ignore"),
    }
    table = as_table(pd.DataFrame({name: values for name, (values, _) in expected.items()}))
    assert {c.name: c.role for c in assign_roles(table, {})} == {name: role for name, (_, role) in expected.items()}


def written(values, name="v"):
    data = csv_bytes({"n": pa.array(range(len(values))), name: pa.array(values)}, header=True)
    return [row[1] for row in csv.reader(io.StringIO(data.decode(), newline=""))]


def test_text_cannot_become_a_formula_and_numbers_stay_numbers():
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-cmd|x"]
    assert all(cell.startswith("'") for cell in written(formulas, "=name"))
    assert written(["x;=1+1"])[1] == "x;'=1+1"
    harmless = ["-5", "+1.5e-3", "-1,5", "a-b", "-"]
    assert written(harmless)[1:] == harmless
    assert written([-1.5, None])[1:] == ["-1.5", ""]


@given(st.lists(st.text('ab1 ,;"\n\té', max_size=8).map(lambda text: f"x{text}x"), min_size=1, max_size=8))
def test_what_is_written_is_read_back_as_the_csv_module_reads_it(texts):
    assert written(texts)[1:] == texts
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "t.csv").write_bytes(
            csv_bytes({"n": pa.array([7] * len(texts)), "v": pa.array(texts)}, header=True)
        )
        assert read_table(Path(folder, "t.csv")).texts("v") == texts
