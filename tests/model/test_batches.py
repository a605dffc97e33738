"""What a batch says as a whole: chance, causes and shifts."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import beta, binom, fisher_exact, ks_2samp

import occ
from occ.data.tables import delimited
from occ.model.causes import Cause, worded_elsewhere
from occ.model.chance import most_by_chance
from occ.model.shifts import distribution_gaps, fisher_p_value
from occ.workflows.scoring import score_file
from tests.model import arranged
from tests.model.production_line import FAULT_COLUMNS, documents, faulty_rows, good_rows
from tests.model.verdicts import hours, noise

CAUSES = {
    "bore": Cause("high", ("bore_m",)),
    "mismatch": Cause("relation", ("current_a", "torque_nm")),
    "temperature": Cause("for level", ("temp_c", "line")),
    "new line": Cause("new level", ("line",)),
}
SIZES = [1, 2, 5, 10, 30, 60, 100, 300, 600, 2000]


def test_a_hundred_clean_batches_give_at_most_three_alerts(line_model):
    assert sum(line_model.summarise(good_rows(size, 100 + at)).alert for at, size in enumerate(SIZES * 10)) <= 3


def test_the_sample_of_a_large_batch_does_not_follow_the_seed_that_made_its_rows(line_model):
    assert not line_model.summarise(good_rows(12_000, seed=0)).shifts


@given(st.integers(1, 10**7), st.integers(99, 20_000), st.sampled_from([0.01, 0.05, 0.2]))
def test_even_an_unlucky_calibration_seldom_passes_the_limit(rows, calibration_rows, rate):
    """The true rate of a threshold is an order statistic of uniform values. This takes the worst of 100 models."""
    rank = int(rate * (calibration_rows + 1))
    rates = np.random.default_rng(0).beta(rank, calibration_rows + 1 - rank, 2000)
    assert binom.sf(most_by_chance(rows, rate, calibration_rows, 1), rows, np.quantile(rates, 0.99)) <= 0.003


@given(st.integers(1, 10**7), st.sampled_from([0.001, 0.01, 0.2]))
def test_the_limit_is_a_binomial_quantile(rows, rate):
    highest = beta.isf(0.001, 1000 * rate, 1000 * (1 - rate))
    assert most_by_chance(rows, rate, 999, 1) == binom.isf(0.003, rows, highest)


@given(st.lists(st.integers(0, 9) | st.integers(0, 5000), min_size=4, max_size=4))
def test_fishers_p_value_is_scipys(cells):
    table = np.reshape(cells, (2, 2))
    assert fisher_p_value(1.0 * table) == pytest.approx(fisher_exact(table).pvalue, rel=1e-6, abs=1e-200)


@given(*[st.lists(st.integers(0, 12), min_size=3).map(np.array)] * 2)
def test_kolmogorovs_statistics_are_scipys(now, then):
    gaps = distribution_gaps(now, then)
    for ours, side in ((abs(gaps).max(), "two-sided"), (gaps.max(), "less")):
        assert ours == pytest.approx(ks_2samp(now, then, side, "asymp").statistic)


def in_runs(random, count):
    """A column that drifts slowly, and a crew that changes every eight hours."""
    table = arranged.smooth(random, count, 1, 0.97).join(noise(random, count, 3)[["v1", "v2"]])
    return table.assign(when=hours(0, count), crew=random.choice(list("abc"), count // 8 + 1).repeat(8)[:count])


def in_groups(random, count):
    table, ids = arranged.units(random, 1, np.full(count // 20, 20))
    return table.assign(part_id=[f"P{each}" for each in ids])


@pytest.mark.parametrize("make", [in_runs, in_groups])
def test_rows_that_come_in_runs_or_groups_count_as_fewer(make):
    rows = make(np.random.default_rng(0), 8000)
    model = occ.AutoOneClass().fit(rows[:2000])
    batches = [rows[start : start + (20, 60, 100)[start % 3]] for start in range(2000, 8000, 100)]
    assert sum(model.summarise(batch).alert for batch in batches) <= 1
    assert model.summarise(rows[2000:3000].assign(v1=9.0)).alert


def test_alarms_are_grouped_by_cause_with_the_largest_excess_first(line_model):
    faults = [faulty_rows(fault, count) for fault, count in zip(FAULT_COLUMNS, (30, 90, 60, 120), strict=True)]
    summary = line_model.summarise(pd.concat([good_rows(2000, 1), *faults]))
    assert [group.cause for group in summary.groups[:4]] == [
        CAUSES[name] for name in ("new line", "mismatch", "temperature", "bore")
    ]
    assert summary.groups[0].count == 120 and summary.groups[0].expected == 0
    assert all(name.startswith("id 90") for group in summary.groups[:4] for name in group.examples)
    assert sum(group.count for group in summary.groups) == summary.flagged
    assert 0.5 * summary.expected < sum(group.expected for group in summary.groups) <= summary.expected + 1e-9


def test_a_cause_that_is_usual_ranks_below_a_rarer_one_that_is_not():
    def rows(count, seed):
        random = np.random.default_rng(seed)
        return pd.DataFrame({"wild": random.pareto(2, count), "kind": random.choice(["a", "b"], count)})

    new = pd.concat([rows(20_000, 1), rows(50, 2).assign(kind="z")])
    first, *others = occ.AutoOneClass(0.02).fit(rows(3000, 0)).summarise(new).groups
    assert first.cause.kind == "new level" and first.count < max(group.count for group in others)


def test_a_few_rows_beyond_all_training_rows_alert_in_a_large_batch(line_model):
    good = good_rows(5000, 1)
    summary = line_model.summarise(pd.concat([good[line_model.p_value(good) > 0.01], faulty_rows("new line", 70)]))
    assert not summary.alarms.is_beyond_chance and summary.alert and "beyond every training row" in summary[0]


def test_a_cause_names_the_column_and_not_one_whose_name_is_part_of_it():
    reason = worded_elsewhere("fan speed = 3 is high for line = 'A'", "for level", ("speed", "fan speed", "line"))
    assert reason.cause == Cause("for level", ("fan speed", "line"))


def test_what_could_not_be_tested_for_a_shift_is_said(line_model):
    summary = line_model.summarise(good_rows(3, 1))
    assert set(summary.untested) == set(good_rows(1)) - {"id", "ts"} and "too few values" in summary[-1]
    good, new, _ = arranged.random_walk_without_a_clock(np.random.default_rng(0))
    assert occ.AutoOneClass().fit(good[:500]).summarise(new).untested == {
        "level": "they are expected to move with time"
    }


def test_new_levels_are_a_shift_only_where_they_were_not_common():
    def rows(seed, tail):
        random = np.random.default_rng(seed)
        return noise(random, 600, 2).assign(town=[f"t{each}" for each in random.zipf(tail, 600)])

    common, rare = (occ.AutoOneClass(roles={"town": "category"}).fit(rows(0, tail)) for tail in (1.2, 3))
    assert not rows(1, 1.2).town.isin(rows(0, 1.2).town).mean() > 0.8
    assert not common.summarise(rows(1, 1.2)).shifts
    for model in (common, rare):
        assert "a new level in 100%" in model.summarise(rows(1, 3).assign(town="new")).shifts["town"]


def test_texts_and_sparse_matrices_are_summarised():
    summary = occ.AutoOneClass().fit(documents(150)).summarise(documents(60, "farm"))
    assert summary.alert and list(summary.shifts) == ["text"] and summary.groups[0].examples
    terms = sparse.random_array((160, 400), density=0.05, rng=0, format="csr")
    assert occ.AutoOneClass().fit(terms[:120]).summarise(terms[120:]).rows == 40


def test_chunks_change_no_part_of_the_summary(line_model, line_model_file, tmp_path, monkeypatch):
    rows = pd.concat([good_rows(300, 1), *(faulty_rows(fault, 60) for fault in FAULT_COLUMNS)])
    rows.to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 5000)
    assert score_file(line_model_file, tmp_path / "new.csv", tmp_path / "out.csv").summary == line_model.summarise(rows)


def test_a_model_of_format_1_is_summarised(tmp_path):
    stored = Path(__file__).parents[1] / "fixtures/v1/models/line"
    summary = score_file(stored / "model.occ", stored / "rows.csv", tmp_path / "out.csv").summary
    assert sum(group.count for group in summary.groups) == pd.read_csv(stored / "scores.csv").is_outlier.sum() > 0


def test_a_notebook_shows_the_model_and_the_summary_which_is_also_data(line_model):
    summary = line_model.summarise(faulty_rows("bore").assign(line="<b>Z"))
    data = json.loads(json.dumps(summary.to_dict()))
    assert (data["flagged"], data["alert"], data["sentences"]) == (50, True, list(summary))
    assert data["groups"][0]["columns"] == ["line"] and set(data["shifts"]) == {"bore_m", "line"}
    assert "<table>" in summary._repr_html_() and "<b>Z" not in summary._repr_html_()
    assert repr(summary).splitlines() == list(summary)
    assert (
        "pressure_pa" in line_model._repr_mimebundle_()["text/html"]
        and "AutoOneClass" in occ.AutoOneClass()._repr_html_()
    )
    assert list(line_model.feature_names_in_) == list(good_rows(1)) and {"AutoOneClass", "load"} <= set(dir(occ))
