from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import occ
from occ import AutoOneClass
from occ.data.tables import as_table, delimited
from occ.features.timeline import History
from tests.model import arranged
from tests.model.test_commands import printed
from tests.model.verdicts import hours, noise


def case(name):
    good, fresh, faulty = arranged.CASES[name](np.random.default_rng(0))
    return AutoOneClass().fit(good), fresh, faulty


@pytest.fixture(scope="module")
def machines():
    model, fresh, faulty = case("machines_that_each_wander")
    return model, pd.concat([faulty[:60], fresh[200:400]], ignore_index=True)


@given(st.lists(st.integers(0, 260), min_size=1, max_size=4))
def test_blocks_change_nothing_and_later_rows_never_count(machines, cuts):
    estimator, rows = machines
    model, history = estimator.model_, History()
    edges = sorted({0, *cuts})
    blocks = [model.read(as_table(rows[start:end])) for start, end in pairwise(edges)]
    streamed = [score for block in blocks for score in model.assess(block, history).outlier_score]
    np.testing.assert_allclose(streamed, estimator.outlier_score(rows)[: edges[-1]], rtol=1e-6)


def test_a_row_depends_on_its_own_machine_alone(machines):
    model, rows = machines
    is_elm = (rows.machine == "elm").to_numpy()
    np.testing.assert_allclose(model.outlier_score(rows[is_elm]), model.outlier_score(rows)[is_elm], rtol=1e-6)


def test_the_command_streams_a_log_as_python_scores_it(machines, run, monkeypatch):
    model, rows = machines
    model.save("m.occ")
    rows.to_csv("new.csv", index=False)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1500)
    np.testing.assert_allclose(printed(run("score", "m.occ", "new.csv")).p_value, model.p_value(rows))


def test_lone_rows_keep_the_rate():
    model, fresh, _ = case("newest_row_first")
    assert np.mean([model.predict(fresh[at : at + 1])[0] == -1 for at in range(0, 2000, 10)]) <= 0.03


@pytest.mark.parametrize(
    ("name", "words", "found"),
    [
        ("normal_only_at_another_hour", r"load = 60 is high for this hour", "rhythm"),
        ("small_shift_that_lasts", r"flow = \S+ is part of a sustained shift", "in time order, by 'when'"),
    ],
)
def test_fitting_says_what_it_found_and_reasons_say_what_spoke(name, words, found):
    model, _, faulty = case(name)
    assert any(found in note for note in model.notes_)
    assert model.explain(faulty).query("is_outlier").reason.str.contains(words).mean() > 0.7


def test_a_step_in_a_wandering_column_is_called_a_jump():
    model, fresh, _ = case("random_walk_without_a_clock")
    reasons = model.explain(fresh[:200].assign(level=fresh.level[:200] + 9 * (np.arange(200) // 20 % 2))).reason
    assert reasons[20::20].str.match(r"level = \S+ is a jump of").all()
    assert any("judged by their change: 'level'" in note for note in model.notes_)


def test_roles_override_what_is_found(run):
    random = np.random.default_rng(0)
    table = noise(random, 600).assign(shift=np.arange(600) % 60, level=random.normal(size=600).cumsum())
    table.assign(order=np.arange(600) ** 1.1).sample(frac=1, random_state=0).to_csv("good.csv", index=False)
    found = run("fit", "good.csv", "--no-mlflow", "--role", "shift=group", "--role", "order=time").stdout
    assert "belong together by 'shift'" in found and "in time order, by 'order'" in found
    assert occ.load("good.occ").roles == {"shift": "group", "order": "time"}

    good = arranged.CASES["subjects_by_number"](random)[0]
    assert AutoOneClass().fit(good).roles_["subject"] == "group"
    assert AutoOneClass(roles={"subject": "ignore"}).fit(good).model_.group is None


def test_a_file_that_is_still_changing_at_its_end_tells_its_true_rate():
    table = noise(np.random.default_rng(0), 2000).assign(when=hours(0, 2000))
    table["v0"] *= np.exp(np.maximum(np.arange(2000) - 1600, 0) / 60)
    table["v1"] = arranged.smooth(np.random.default_rng(1), 2000, 1, 0.9).v0
    with pytest.warns(UserWarning, match="flagged|false"):
        model = AutoOneClass().fit(table)
    assert model.false_alarm_rate_ > 0.05
    assert any("last fifth of the file" in note for note in model.notes_)
