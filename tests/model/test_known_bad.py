import numpy as np
import pandas as pd
import pytest

import occ
from occ import AutoOneClass, OccError
from occ.data.tables import as_table
from occ.model.labels import split_off_labels
from tests.model.test_commands import printed
from tests.model.verdicts import noise


def rows(count, seed, shift=0.0):
    """Among twenty columns, a small shift of three is hard to see without examples."""
    table = noise(np.random.default_rng(seed), count, 20).round(3)
    table[["v0", "v1", "v2"]] += shift
    return table


GOOD, BAD, FRESH, FAULTY = rows(600, 0), rows(15, 1, 2.0), rows(3000, 2), rows(300, 3, 2.0)


@pytest.fixture(scope="module")
def taught():
    return AutoOneClass().fit(pd.concat([GOOD, BAD]), np.repeat([1, -1], [600, 15]))


def flagged(model, table):
    return (model.predict(table) == -1).mean()


def test_bad_rows_raise_recall_and_keep_the_rate(taught):
    assert flagged(taught, FAULTY) > flagged(AutoOneClass().fit(GOOD), FAULTY) + 0.2
    assert flagged(taught, FRESH) <= 0.02
    assert taught.explain(FAULTY).query("is_outlier").reason.str.contains("resembles the known bad rows").mean() > 0.7


def test_a_kind_of_fault_that_was_not_shown_is_still_caught(taught):
    verdicts = taught.explain(FRESH[:100].assign(v9=-7.0))
    assert verdicts.is_outlier.all() and verdicts.reason.str.contains("v9 = -7").all()


def test_a_file_of_bad_rows_and_a_corrected_scores_file_teach_the_same(taught, run):
    GOOD.to_csv("good.csv", index=False)
    BAD.to_csv("bad.csv", index=False)
    run("fit", "good.csv", "--bad", "bad.csv", "--no-mlflow")
    scores = printed(run("score", "good.occ", "good.csv", "bad.csv"))
    scores.assign(is_outlier=np.repeat(["FALSE", "TRUE"], [600, 15])).to_csv(
        "fixed.csv", sep=";", decimal=",", index=False
    )
    run("fit", "fixed.csv", "--label", "is_outlier", "--no-mlflow")
    for path in ("good.occ", "fixed.occ"):
        np.testing.assert_allclose(occ.load(path).outlier_score(FAULTY), taught.outlier_score(FAULTY), rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("label", [0, 1, 0]),
        ("label", [1, -1, 1]),
        ("label", ["", "Bad", ""]),
        ("label", ["normal", "cracked", "Normal"]),
        ("is_fault", [False, True, False]),
        ("passed", ["yes", "no", "yes"]),
    ],
)
def test_labels_as_people_write_them(name, cells):
    rest, is_bad = split_off_labels(as_table(pd.DataFrame({"x": [1, 2, 3], name: cells})), name)
    assert list(rest.columns) == ["x"] and is_bad.tolist() == [False, True, False]


def test_labels_that_could_mean_either_are_refused():
    with pytest.raises(OccError, match="do not say which rows are bad"):
        split_off_labels(as_table(pd.DataFrame({"kind": ["a", "b"]})), "kind")
    with pytest.raises(OccError, match=r"\+1 for each good row"):
        AutoOneClass().fit(GOOD, np.arange(600) % 2)
