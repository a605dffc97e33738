"""The table of p-values, the verdict and the picture must tell the same story."""

import itertools
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from occ.report import wording
from occ.report.findings import Comparison
from occ.report.rank_diagram import rank_diagram
from occ.stats import rank_methods


def in_order(names, datasets):
    return pd.DataFrame([np.linspace(0.9, 0.5, len(names))] * datasets, columns=list(names))


def two_groups(datasets=60):
    """a, c and e take turns at the top, and b, d and f at the bottom."""
    turns = [np.r_[np.roll([0.9, 0.8, 0.7], turn), np.roll([0.3, 0.2, 0.1], turn)] for turn in range(datasets)]
    return pd.DataFrame(turns, columns=list("acebdf")).sort_index(axis=1)


CASES = {
    "all tied": (pd.DataFrame(0.7, range(12), list("abcd")), ["abcd"], "same mean rank", "not significant"),
    "all different": (in_order("dbca", 40), [], "d ranks first of 4", "ahead of all the others"),
    "p is zero": (in_order("abc", 2000), [], "a ranks first", "Friedman, p < 0.001"),
    "two interleaved groups": (two_groups(), ["ace", "bdf"], "a, c and e share", "ahead of all the others"),
    "overlapping bars": (in_order("abcd", 10), ["ab", "bc", "cd"], "a ranks first", "ahead of c and d, but not of b"),
}


def verdict(scores):
    return " ".join(wording.verdict(Comparison(scores, pd.DataFrame(), [], 0), "roc_auc").split())


def drawn_bars(picture):
    """For each bar, the names whose lines pass through it, read from the coordinates alone."""
    shapes, places, bars = [group[0] for group in ElementTree.fromstring(picture).find("{*}g")], {}, []
    lines = [(shape, list(map(float, shape.get("d").split()[1::3]))) for shape in shapes[1:] if "d" in shape.attrib]
    names = [shape for shape in shapes if (shape.text or "").isalpha()]
    for line, across in lines:
        if "stroke-width: 4" in line.get("style"):
            bars.append(across)
        elif len(across) == 3:
            level = [name for name in names if abs(float(name.get("y")) - float(line.get("d").split()[-1])) < 6]
            places[min(level, key=lambda name: abs(float(name.get("x")) - across[-1])).text] = across[0]
    return ["".join(sorted(name for name, place in places.items() if left <= place <= right)) for left, right in bars]


@pytest.mark.parametrize("case", CASES)
def test_table_text_and_picture_agree(case):
    scores, bars, *phrases = CASES[case]
    ranking = rank_methods(scores)
    assert drawn_bars(rank_diagram(ranking)) == bars
    for pair in itertools.combinations(scores.columns, 2):
        assert any(set(pair) <= set(bar) for bar in bars) == (ranking.pairwise.loc[pair] >= 0.05)
    for phrase in [*phrases, "Friedman"]:
        assert phrase in verdict(scores)


@pytest.mark.parametrize("case", CASES)
def test_the_order_of_columns_changes_nothing(case):
    scores = CASES[case][0]
    shuffled = scores[scores.columns[::-1]].sample(frac=1, random_state=0)
    assert rank_diagram(rank_methods(shuffled)) == rank_diagram(rank_methods(scores))
    assert verdict(shuffled) == verdict(scores)


def test_the_whole_report_is_the_same_under_any_hash_seed(tmp_path):
    script = (
        "from tests.report.fabricated import *\n"
        "study = planned('abc', criteria=['sds', 'uniform', 'cv'])\n"
        "results = scored(study, lambda row: 0.7)\n"
        "print(Report(study, lacking(results, results['split'] == 0, 'failed', 'why')).html.encode())"
    )
    pages = [
        subprocess.check_output(
            [sys.executable, "-c", script],
            env=os.environ | {"PYTHONHASHSEED": seed, "OCC_HOME": str(tmp_path / seed)},
            cwd=Path(__file__).parents[2],
        )
        for seed in "12"
    ]
    assert pages[0] == pages[1]
    assert b"Nemenyi p-values" in pages[0]


def test_without_a_test_there_are_no_bars_and_both_say_so():
    scores = in_order("abc", 4)
    picture = rank_diagram(rank_methods(scores))
    assert drawn_bars(picture) == []
    assert "not tested" in picture
    assert "too few datasets" in verdict(scores)


def test_a_pair_is_judged_in_the_direction_of_the_test():
    """a wins more often, but by so little that the signed ranks favour b."""
    differences = np.r_[np.linspace(0.001, 0.002, 31), -np.linspace(0.2, 0.3, 29)]
    scores = pd.DataFrame({"a": 0.5 + differences, "b": 0.5})
    assert "significant in favour of b (Wilcoxon" in verdict(scores)
    assert Comparison(scores, pd.DataFrame(), [], 0).leaders == ["b"]


@pytest.mark.parametrize(("p_value", "shown"), [(0.0, "<0.001"), (0.04996, "0.049"), (0.05, "0.050"), (1, "1.000")])
def test_a_printed_p_value_stays_on_its_side_of_the_level(p_value, shown):
    assert wording.p_figure(p_value) == shown
