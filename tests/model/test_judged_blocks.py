"""Scoring on several threads."""

import threading
import time

import numpy as np
import pytest

import occ
from occ.data.tables import as_table
from occ.features.timeline import History
from occ.workflows import judged_blocks as blocks
from tests.model import arranged
from tests.model.production_line import good_rows


@pytest.fixture(autouse=True)
def three_cores_and_small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "cpu_count", lambda: 3)
    monkeypatch.setattr(blocks, "_MOST_ROWS", 7)


def test_blocks_that_end_out_of_turn_give_the_verdicts_of_one_pass_in_time_order():
    good, new, _ = arranged.random_walk_without_a_clock(np.random.default_rng(0))
    model, table = occ.AutoOneClass().fit(good[:500]).model_, as_table(new[:200])
    ours, whole, threads, pauses = History(), History(), set(), iter([0.03, 0, 0] * 10)

    def finish(found):
        threads.add(threading.get_ident())
        time.sleep(next(pauses))
        return found.outlier_score

    scores = np.concatenate([own for *_, own in blocks.judged_blocks(model, [table], ours, finish)])
    assert model.timeline and len(threads) > 1
    np.testing.assert_allclose(scores, model.assess(model.read(table), whole).outlier_score)
    np.testing.assert_array_equal(ours.numbers, whole.numbers)


def test_only_a_few_blocks_are_read_ahead_and_a_failure_leaves_no_thread(line_model):
    table, left, threads = as_table(good_rows(7)), iter(range(100)), threading.active_count()
    found = blocks.judged_blocks(line_model.model_, (table for _ in left), History(), lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        next(found)
    assert next(left) < 10 and threading.active_count() == threads
