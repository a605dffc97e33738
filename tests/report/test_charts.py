import warnings
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

from occ.report.charts import dot_chart, line_chart, point_chart
from occ.report.rank_diagram import rank_diagram
from occ.stats import rank_methods
from tests.platform.lab import program

AWKWARD = ["$a$ \\frac{", "_first", "文書の分類と異常検知" * 4, "مجموعة نصوص", "W" * 40, '<a xlink:href="x"></a>', "i"]
FAULTS = """svg => {
    const frame = svg.getBoundingClientRect(), texts = [...svg.querySelectorAll("text")], faults = [];
    const dots = svg.querySelectorAll("title + use, title + path");
    const boxes = [...texts, ...dots].map((each) => each.getBoundingClientRect());
    boxes.forEach((a, at) => {
        const name = texts[at]?.textContent ?? "a dot";
        if (a.left < frame.left || a.right > frame.right || a.top < frame.top || a.bottom > frame.bottom)
            faults.push(`${name} is cut`);
        boxes.slice(at + 1, texts.length).forEach((b, next) => {
            if (a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom)
                faults.push(`${name} covers ${texts[at + 1 + next].textContent}`);
        });
    });
    return faults;
}"""


def every_chart(names, spread=1.0, rows=12):
    """A spread of 0 puts all names on one spot."""
    values = pd.DataFrame(0.5 + spread * np.random.default_rng(0).random((rows, len(names))) ** 8, columns=names)
    costs = values.iloc[0] - 0.499
    return {
        "points": point_chart(costs, values.iloc[-1], ("seconds", "score"), names[:2]),
        "lines": line_chart(values, ("night", "score"), lambda day: f"2027-01-{day + 1:02}"),
        "dots": dot_chart(values.set_axis(np.resize(names, rows)) - 0.5, "seconds", log=True),
        "plain dots": dot_chart(values.T.rename(columns=str), "distance"),
        "ranks": rank_diagram(rank_methods(values)),
    }


@given(
    st.lists(
        st.text("ab $%&#_{}~^\\<>|[]*\"'\n\x00=,é文", min_size=1, max_size=12), min_size=3, max_size=4, unique=True
    )
)
@settings(max_examples=10)
@example(['" clip-path="', "'\"", "</a>"])
def test_any_name_stays_text_in_valid_xml(names):
    names = [f"{name}." for name in names]
    with warnings.catch_warnings(action="error"):
        charts = every_chart(names, rows=2)
    for chart in charts.values():
        texts = [(text.text or "").split() for text in ElementTree.fromstring(chart).findall(".//{*}text")]
        assert all(name.replace("\0", " ").split() in texts for name in names)


def test_dots_and_ticks_stand_at_their_values():
    costs, scores = pd.Series({"cheap": 0.01, "dear": 10.0}), pd.Series({"cheap": 0.6, "dear": 0.9})
    root = ElementTree.fromstring(point_chart(costs, scores, ("x", "y"), []))
    ticks = {text.text: text for text in root.findall(".//{*}text")}
    dots = {group[0].text: group.find(".//{*}use") for group in root.findall(".//{*}title/..")}
    for hint, across, up in (("cheap: 0.600 in 0.01 s", "0.01", "0.60"), ("dear: 0.900 in 10 s", "10", "0.90")):
        assert float(dots[hint].get("x")) == pytest.approx(float(ticks[across].get("x")))
        assert float(dots[hint].get("y")) == pytest.approx(float(ticks[up].get("y")), abs=6)


def test_a_gap_has_no_dot_and_moves_no_hint():
    values = pd.DataFrame({"a": [np.nan, 1, 2], "b": np.nan, "c": [3, np.nan, np.nan]}, list("xyz"))
    hints = ElementTree.fromstring(dot_chart(values, "seconds", log=True)).findall(".//{*}title")
    assert {hint.text for hint in hints} == {"a: 1", "a: 2", "c: 3"}


def test_a_users_matplotlib_settings_change_nothing_and_are_kept():
    plain = every_chart(AWKWARD)
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True, "figure.facecolor": "black"}):
        assert every_chart(AWKWARD) == plain
        assert matplotlib.rcParams["font.size"] == 30


@pytest.mark.services
def test_no_label_is_cut_or_covered_in_a_browser():
    crowd = [f"detector_{number} (perturbation)" for number in range(40)]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        for names in (AWKWARD, crowd, list("abc")):
            for spread, rows in ((0, 1), (0, 5), (0.004, 12), (1, 30), (1e4, 12)):
                for kind, chart in every_chart(names, spread, rows).items():
                    page.set_content(chart)
                    assert page.locator("svg").evaluate(FAULTS) == [], (kind, names[0], spread, rows)
