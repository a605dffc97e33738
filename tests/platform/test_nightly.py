import os
import subprocess
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from occ.errors import OccError
from occ.metrics import WATCHED
from occ.study import nights
from occ.study.drift import ROTA_NIGHTS, drift_sample
from occ.study.regressions import find_regressions, with_later_measures
from occ.workflows import nightly
from tests.platform.lab import UNITS


def results(rng, repeats=10):
    """Forty (detector, dataset) pairs, whose measures vary by 0.02 from one run to the next."""
    names = {"detector": list("abcd"), "dataset": list("0123456789"), "repeat": range(repeats)}
    table = pd.MultiIndex.from_product(names.values(), names=names).to_frame(index=False)
    same = {"scenario": "type1", "task": "t", "criterion": "sds", "dataset_hash": "h", "status": "ok", "reason": ""}
    return table.assign(**same, **{name: rng.normal(0.85, 0.02, len(table)) for name in WATCHED})


def test_noise_seldom_counts_as_a_regression():
    rng = np.random.default_rng(0)
    assert sum(bool(find_regressions(results(rng), results(rng))) for _ in range(40)) <= 1


def test_a_fall_is_found_amid_noise_and_a_rise_is_not():
    rng = np.random.default_rng(1)
    baseline, tonight = results(rng), results(rng)
    tonight.loc[tonight.eval("detector == 'b' and dataset == '3'"), "roc_auc"] -= 0.1
    tonight.loc[tonight["detector"] == "c", "roc_auc"] += 0.1
    assert [(found.detector, found.dataset) for found in find_regressions(tonight, baseline)] == [("b", "3")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("repeats", "drop", "count"), [(10, 0.005, 0), (10, 0.02, 40), (1, 0.1, 0), (1, 0.3, 40)])
def test_a_steady_fall_must_be_large_enough(repeats, drop, count):
    baseline = results(np.random.default_rng(2), repeats)
    assert len(find_regressions(baseline.assign(roc_auc=baseline["roc_auc"] - drop), baseline)) == count


@pytest.mark.parametrize(("measure", "title"), [("average_precision", "average precision"), ("recall_at_1pct", "1%")])
def test_a_fall_in_another_measure_counts_even_against_a_baseline_that_is_older_than_it(measure, title):
    stored = results(np.random.default_rng(2))
    tonight, old = stored.copy(), stored.drop(columns=["average_precision", "recall_at_1pct"])
    tonight.loc[:9, measure] -= 0.05
    [found] = find_regressions(tonight, with_later_measures(old, stored))
    assert f"{title} fell from" in found.evidence and "ROC AUC" not in found.evidence
    assert not find_regressions(tonight, with_later_measures(old, stored.assign(roc_auc=0.99)))


def test_every_run_of_a_date_is_kept_in_order_and_can_be_pinned():
    table = results(np.random.default_rng(0), 1).assign(source="s", drifted=False).reindex(columns=nights.COLUMNS)
    names = [nights.save_night("x", date(2027, 3, 1), table.assign(regressed=run == 1)) for run in range(11)]
    assert names[:3] == ["2027-03-01", "2027-03-01.2", "2027-03-01.3"] and nights.recorded_nights("x") == names
    assert nights.trend("x").query("detector == 'a'")["regressions"].tolist() == [0, 10, *[0] * 9]
    pinned = [nights.pin_baseline("x", night) for night in (None, "2027-03-01", "2027-03-01.1", "2027-03-01.2")]
    assert pinned == [names[-1], names[-1], names[0], names[1]]


def test_a_lost_result_is_a_regression_but_other_data_is_not_compared():
    baseline = results(np.random.default_rng(3))
    tonight = baseline.copy()
    tonight.loc[0, ["status", "reason", "roc_auc"]] = "failed", "It broke.", np.nan
    assert list(map(str, find_regressions(tonight, baseline))) == ["a on 0: 1 of 10 results are lost (It broke)"]
    assert not find_regressions(tonight.assign(dataset_hash="other"), baseline)


def test_the_sample_holds_every_detector_and_rotates_over_every_unit():
    units = pd.DataFrame({"detector": ["many"] * 140 + ["few"] * 3, "key": range(143)})
    samples = [drift_sample(units, date(2027, 3, 1) + timedelta(days)) for days in range(ROTA_NIGHTS)]
    assert all(sample["detector"].value_counts().to_dict() == {"many": 10, "few": 1} for sample in samples)
    assert set(pd.concat(samples)["key"]) == set(units["key"])


def test_a_worse_detector_fails_each_night_until_the_baseline_moves(lab, monkeypatch):
    for name in ("SABOTAGE", "PYTHONPATH"):
        monkeypatch.setenv(name, lab.environment[name])
    assert "drift in: none" in lab.occ("nightly", "run", lab.spec).stdout
    [first], units = nights.recorded_nights("small"), lab.units()
    # Each detector has 12 units, the last 6 on wine. Find a night that samples wine, before one that does not.
    dates = (date.fromisoformat(first) + timedelta(days) for days in range(1, 13))
    seen = next(night for night in dates if night.toordinal() % 12 == 6)
    with lab.sabotage("worse"):
        for night in (seen, seen + timedelta(1)):
            with pytest.raises(OccError, match=f"baseline of {first}: knn on sklearn-wine: ROC AUC fell from"):
                nightly.check_night("small", night, jobs=1).raise_on_regression()
        assert lab.runs()[0].data.metrics["nightly/regressions"] == 1
    undone = nightly.check_night("small", night, jobs=1)
    top = lab.runs()[0].data
    assert (
        top.metrics["nightly/regressions"] == 0 and f"{night}.2, the latest night: 0" in top.tags["mlflow.note.content"]
    )
    assert f"No regression on {night}.2" in undone.report.read_text().partition("</header>")[0]
    with lab.sabotage("worse"):
        assert str(night) in lab.occ("nightly", "baseline", "small", "--night", f"{night}.1").stderr
        accepted = nightly.check_night("small", night := seen + timedelta(12), jobs=1)
    assert not accepted.regressions and "drift in: knn." in accepted.summary
    assert lab.units() == units
    trend = nights.trend("small").query("detector == 'knn'")
    assert trend["regressions"].tolist() == [0, 1, 1, 0, 0]
    [summary] = [run for run in lab.runs() if run.info.run_name == "Summary and report"]
    history = lab.mlflow().get_metric_history(summary.info.run_id, "nightly/roc_auc/knn")
    assert [point.value for point in sorted(history, key=lambda point: point.step)] == trend["roc_auc"].tolist()
    assert f"No regression on {night}" in accepted.report.read_text()


def test_prune_deletes_only_what_is_old_and_unused(lab):
    lab.occ("run", lab.spec)
    lab.occ("run", lab.spec, "--datasets", "sklearn-iris")
    before, scrap = lab.results(), lab.home / "units" / ".killed.partial"
    scrap.touch()
    assert "Deleted 0 files" in lab.occ("prune", "--yes").stderr
    for path in lab.home.rglob("*"):
        os.utime(path, (0, 0))
    unasked = lab.launch([*lab.command, "prune"], stdin=subprocess.DEVNULL)
    assert unasked.wait() == 1 and len(lab.units()) == UNITS
    lab.occ("prune", "--yes")
    assert len(lab.units()) == UNITS / 2 and not scrap.exists()
    pd.testing.assert_frame_equal(lab.results(), before)
