import csv
import io
import re

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from occ.report.blocks import TableBlock
from occ.report.exports import as_csv, as_latex, latex_text

names = st.text("ab $%&#_{}~^\\<>|[]*\"'\n\x00\x0b=,é", min_size=1, max_size=12)


@given(names)
def test_latex_text_holds_no_command_or_special_character_of_the_user(name):
    rest = re.sub(r"\\[&%$#_{}]|\\text[a-z]+\{\}|\{[][*]\}", "", latex_text(name))
    assert not set(rest) & set("$%&#_{}~^\\<>|[]*\n\x00")
    assert re.sub("[^é=,]", "", rest) == re.sub("[^é=,]", "", name)


def test_latex_shows_the_cells_as_the_page_does():
    values = pd.DataFrame({"a_b": [-0.25, np.nan], "why": ["50% off", "-x"]}, pd.Index(["one", "[two]"], name="set"))
    marks, styles = pd.DataFrame({"a_b": {"[two]": "failed"}}), pd.DataFrame({"a_b": {"one": "heat3 strong"}})
    lines = as_latex(TableBlock("name", "Caption", values, styles=styles, marks=marks)).splitlines()
    assert r"\begin{tabular}{lrl}" in lines
    assert [line for line in lines if " & " in line] == [
        r"set & a\_b & why \\",
        r"one & \textbf{$-$0.250} & 50\% off \\",
        r"{[}two{]} & failed & -x \\",
    ]


def test_csv_keeps_numbers_and_defuses_formulas():
    values = pd.DataFrame({"=1+1": [-0.1234567, np.nan, 1234500, 1e-30]}, ["@cmd", 'a,"b"', "c", "d"])
    rows = list(csv.reader(io.StringIO(as_csv(TableBlock("name", "Caption", values)).decode())))
    assert rows == [["", "'=1+1"], ["'@cmd", "-0.123457"], ['a,"b"', ""], ["c", "1234500"], ["d", "1e-30"]]


def test_a_column_may_be_named_like_the_rows():
    values = pd.DataFrame({"dataset": [0.5]}, pd.Index(["iris"], name="dataset"))
    assert as_csv(TableBlock("name", "Caption", values)) == b"dataset,dataset\niris,0.5\n"
