"""The ways in which outlier tools fail their users, one test for each."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from occ import AutoOneClass, OccError, load
from occ.ensemble import members
from tests.model.production_line import FAULT_COLUMNS, faulty_rows, good_rows


def normal(count, columns=3, seed=0):
    return np.random.default_rng(seed).normal(size=(count, columns))


def flagged(model, rows):
    return (model.predict(rows) == -1).mean()


@pytest.fixture(scope="module")
def plain_model():
    return AutoOneClass().fit(normal(200))


@pytest.mark.parametrize("fault", FAULT_COLUMNS)
def test_each_fault_of_the_line_is_caught_and_its_columns_named(line_model, fault):
    verdicts = line_model.explain(faulty_rows(fault))
    first_reasons = verdicts.reason[verdicts.is_outlier].str.split(";").str[0]
    assert verdicts.is_outlier.mean() >= 0.9
    assert all(first_reasons.str.contains(name).all() for name in FAULT_COLUMNS[fault])


def test_repeated_rows_give_finite_scores_in_a_sensible_order():
    rows = normal(200)
    model = AutoOneClass().fit(np.vstack([rows, np.tile(rows[0], (30, 1))]))
    copy, near, far = model.outlier_score(rows[0] + np.array([[0], [0.01], [9]]))
    assert np.isfinite([copy, near, far, model.threshold_]).all()
    assert max(copy, near) < model.threshold_ < far


def test_copies_do_not_leak_into_calibration():
    model = AutoOneClass(0.05).fit(np.repeat(normal(200, 10), 4, axis=0))
    assert flagged(model, normal(2000, 10, seed=1)) < 0.1


@pytest.mark.parametrize("count", [1, 2, 9])
def test_too_little_data_is_refused_with_the_minimum(count):
    with pytest.raises(OccError, match="at least 10"):
        AutoOneClass().fit(normal(count))


def test_too_few_rows_for_the_rate_are_told_and_still_flag_the_obvious():
    with pytest.warns(UserWarning, match="10 rows are too few .* needs 99"):
        model = AutoOneClass().fit(normal(10))
    assert model.false_alarm_rate_ == 1 / 11
    assert model.predict([[50, 50, 50]]) == -1
    assert "too few" in model.summarise(normal(5))[-1]


def test_a_column_that_never_varied_is_named_when_it_does():
    model = AutoOneClass().fit(pd.DataFrame(normal(200), columns=list("abc")).assign(valve=1))
    verdicts = model.explain(pd.DataFrame({"a": 0, "b": 0, "c": 0, "valve": [1, 1.001, 1000]}))
    assert verdicts.is_outlier.tolist() == [False, True, True]
    assert verdicts.reason[2] == "valve = 1000, but it was always 1 in training"


def test_a_verdict_does_not_depend_on_the_batch(line_model):
    batch = pd.concat([faulty_rows("bore", 500), good_rows(60, 3)], ignore_index=True)
    together = line_model.explain(batch)
    assert together.is_outlier[:500].all()
    for row in [0, 520, *batch.index[batch.vib_g.isna()][:2]]:
        pd.testing.assert_frame_equal(line_model.explain(batch.loc[[row]]), together.loc[[row]])


def test_scores_keep_rising_and_stay_finite(plain_model):
    rows = [[5, 5, 5], [5e6, 5e6, 5e6], [1e308, -1e308, 0]]
    scores = plain_model.outlier_score(rows)
    assert plain_model.threshold_ < scores[0] < scores[1] < scores[2] < np.inf
    assert plain_model.explain(rows).reason.str.contains("training range").all()


def test_fresh_rows_in_twenty_columns_are_flagged_at_about_the_rate():
    rates = [flagged(AutoOneClass().fit(normal(200, 20, seed)), normal(1500, 20, 99)) for seed in range(4)]
    assert 0.002 < np.mean(rates) < 0.022


@pytest.mark.parametrize("distinct", [1, 2, 5, 30])
def test_with_few_distinct_rows_ties_pass_and_clear_outliers_do_not(distinct):
    kinds = normal(distinct)
    model = AutoOneClass().fit(np.tile(kinds, (300 // distinct, 1)))
    assert flagged(model, kinds) == 0
    assert model.predict([[20, 20, 20]]) == -1


def test_columns_are_matched_by_name(line_model):
    batch = good_rows(20, 1)
    changed = batch.drop(columns="id").iloc[:, ::-1].rename(columns=lambda name: name.upper().replace("_", " "))
    np.testing.assert_array_equal(line_model.outlier_score(changed.assign(note="x")), line_model.outlier_score(batch))
    with pytest.raises(OccError, match="lacks the column 'bore_m'"):
        line_model.predict(batch.drop(columns="bore_m"))


def test_ids_and_times_are_set_aside_and_a_clean_batch_is_called_chance(line_model):
    batch = good_rows(3000, 2, first_id=50_000)
    [summary] = line_model.summarise(batch)
    assert (line_model.roles_["id"], line_model.roles_["ts"]) == ("id", "time")
    assert 0.002 < flagged(line_model, batch) < 0.022
    assert "no more than chance gives: about 30 expected" in summary


def test_a_change_of_unit_is_named(line_model):
    batch = good_rows(200, 1)
    headline, shift, blamed = line_model.summarise(batch.assign(pressure_pa=batch.pressure_pa / 1000))
    assert "more than chance explains" in headline
    assert "'pressure_pa' has shifted" in shift and "1,000 times smaller" in shift
    assert blamed == "The reasons most often begin with 'pressure_pa' (200)."


def test_shifts_of_levels_and_blanks_are_named(line_model):
    batch = good_rows(400, 1)
    assert any("'line' has shifted: it is 'C' in 100%" in s for s in line_model.summarise(batch[batch.line == "C"]))
    assert "'bore_m' is blank in 100%" in line_model.summarise(batch.assign(bore_m=np.nan))[1]


def test_a_reason_gives_the_column_in_its_own_units_against_the_training_range(line_model):
    reason = line_model.explain(good_rows(1, 5).assign(pressure_pa=224_000.0)).reason[0]
    seen = good_rows(1200).pressure_pa
    assert reason == f"pressure_pa = 224000 is above the training range {seen.min():.0f} to {seen.max():.0f}"


def test_new_levels_are_no_alarm_where_they_are_common():
    def rows(seed):
        return pd.DataFrame(normal(400, seed=seed)).assign(town=np.random.default_rng(seed).zipf(1.5, 400))

    model = AutoOneClass(roles={"town": "category"}).fit(rows(0))
    assert flagged(model, rows(1)) < 0.03
    assert any("New levels of 'town' are common" in note for note in model.notes_)


def test_a_blank_is_an_alarm_only_where_there_never_was_one(line_model):
    batch = good_rows(3, 1).assign(vib_g=np.nan)
    batch.iloc[1, 2:], batch.loc[2, "torque_nm"] = np.nan, np.nan
    reasons = line_model.explain(batch).reason.str.split(";").str[0]
    assert reasons.tolist() == ["", "the row has no values", "torque_nm = blank, but it never was in training"]


@pytest.mark.parametrize("fault", ["bore", "mismatch", "temperature"])
def test_bad_rows_among_the_good_are_listed_and_do_not_blind_the_model(fault):
    model = AutoOneClass(keep_suspects=False).fit(pd.concat([good_rows(1200), faulty_rows(fault, 8, seed=4)]))
    assert {suspect["row"] for suspect in model.suspects_ if suspect["set_aside"]} >= set(range(1200, 1208))
    assert flagged(model, faulty_rows(fault)) >= 0.9
    assert flagged(model, good_rows(1000, 1)) < 0.03


@pytest.mark.parametrize("columns", [3, 20])
def test_two_bad_rows_do_not_blind_a_small_model(columns):
    shift = 8 * np.eye(columns)[0]
    model = AutoOneClass(keep_suspects=False).fit(np.vstack([normal(200, columns), normal(2, columns, seed=1) + shift]))
    assert flagged(model, normal(100, columns, seed=2) + shift) >= 0.9


def test_suspects_are_listed_in_full_and_kept_unless_asked():
    rows = np.vstack([normal(400), normal(15) + 30])[np.random.default_rng(0).permutation(415)]
    model, far = AutoOneClass().fit(rows), rows[:, 0] > 20
    assert {suspect["row"] for suspect in model.suspects_} == set(np.flatnonzero(far))
    assert "--no-keep-suspects would drop them" in model.model_.summary.suspects_note
    assert flagged(model, rows[far]) < 0.5 and flagged(AutoOneClass(keep_suspects=False).fit(rows), rows[far]) == 1


def test_a_small_line_of_its_own_is_not_taken_for_bad_rows():
    small = good_rows(20, 1).assign(line="D", pressure_pa=lambda rows: rows.pressure_pa * 2)
    model = AutoOneClass(keep_suspects=False).fit(pd.concat([good_rows(500), small]).drop(columns="id"))
    assert not any(suspect["set_aside"] for suspect in model.suspects_ if suspect["row"] >= 500)


def test_a_large_table_is_subsampled_says_so_and_needs_no_distance_matrix():
    rows = normal(60_000, 5)
    tracemalloc.start()
    model = AutoOneClass(time_budget=1).fit(rows)
    share = flagged(model, normal(20_000, 5, seed=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert any("To keep within 1 s" in note and "of the 60,000 rows" in note for note in model.notes_)
    assert peak < 300e6
    assert 0.005 < share < 0.016


@pytest.mark.parametrize(("columns", "spread"), [(3, 1.0), (12, 1.0), (12, 0.0)])
def test_a_rare_normal_kind_is_learnt_and_hides_no_fault(columns, spread, tmp_path):
    def kind(count, seed):
        return 12 + spread * normal(count, columns, seed)

    rows = np.random.default_rng(0).permutation(np.vstack([normal(15_000, columns), kind(20, 1)]))
    AutoOneClass().fit(rows).save(tmp_path / "m.occ")
    model = load(tmp_path / "m.occ")
    assert flagged(model, kind(200, 2)) <= 0.1 and len(model.suspects_) == 20
    assert flagged(model, kind(200, 3) - 16 * np.eye(columns)[0]) == 1
    assert 0.005 < flagged(model, normal(10_000, columns, 4)) < 0.015


def test_a_tight_budget_drops_the_costly_members_and_says_so(tmp_path):
    AutoOneClass(time_budget=0.4).fit(normal(400, 100)).save(tmp_path / "lean.occ")
    model = load(tmp_path / "lean.occ")
    assert "To keep within 0.4 s, the two whitened members were dropped." in model.notes_
    assert len(model.leaderboard_) > 3 and not any("whitened" in line["member"] for line in model.leaderboard_)
    assert flagged(model, normal(50, 100, seed=1) + 2) == 1


def test_calibration_scores_come_from_members_that_never_saw_the_row(monkeypatch):
    scored, honest = [], members.Ensemble.member_scores

    def watched(ensemble, features):
        learnt = ensemble.members[0].detector.geometry_.rows
        assert not set(learnt[:, 0]) & set(features.design[:, 0])
        scored.extend(features.numbers[:, 0])
        return honest(ensemble, features)

    monkeypatch.setattr(members.Ensemble, "member_scores", watched)
    monkeypatch.setattr("occ.model.training.listed_suspects", lambda *_: ((), ""))
    monkeypatch.setattr("occ.model.judging.learn_habits", lambda *_: None)  # these two only word reasons
    rows = np.vstack([normal(120), normal(120)[:40]])
    AutoOneClass(detector="knn").fit(rows)
    assert sorted(scored) == sorted(rows[:, 0])


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"false_alarm_rate": 1}, "For 1%, use 0.01"),
        ({"time_budget": 0}, "time budget"),
        ({"roles": {"x0": "numbr"}}, "Did you mean 'number'"),
        ({"roles": {"bore": "id"}}, "no column 'bore'"),
    ],
)
def test_settings_that_make_no_sense_are_refused(setting, message):
    with pytest.raises(OccError, match=message):
        AutoOneClass(**setting).fit(normal(100))


def test_the_rate_and_the_seed_do_something(plain_model):
    fresh = normal(1000, seed=1)
    assert 0.1 < flagged(AutoOneClass(0.2).fit(normal(200)), fresh) < 0.3
    assert (AutoOneClass(random_state=1).fit(normal(200)).p_value(fresh) != plain_model.p_value(fresh)).any()
