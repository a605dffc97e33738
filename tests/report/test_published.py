import pytest

from occ.data.catalogue import catalogue
from occ.report.published import published_figures
from tests.report.fabricated import Report, planned, scored


def published(scenario, criterion, detector):
    query = "scenario == @scenario and criterion == @criterion and detector == @detector and metric == 'roc_auc'"
    return published_figures().query(query).set_index("dataset")["value"]


def test_every_published_dataset_is_a_catalogued_source():
    assert set(published_figures()["dataset"]) == {
        entries[0].source for entries in catalogue().values() if entries[0].collection in ("real", "synthetic", "text")
    }
    assert not published_figures().duplicated(["scenario", "criterion", "metric", "dataset", "detector"]).any()


def test_means_are_compared_on_the_sources_that_both_have():
    study = planned(["gmm", "knn", "mine"], ["iris", "wine", "my-own"], repeats=2)
    shift = {"gmm": 0.01, "knn": -0.05}

    def near_published(row):
        return published("type1", "sds", row.detector).get(row.dataset, 0.1) + shift.get(row.detector, 0)

    report = Report(study, scored(study, near_published))
    table = report.table("type1-roc_auc-sds-published")
    assert table.loc[["gmm", "knn"], "difference"].tolist() == pytest.approx([0.01, -0.05])
    assert table.loc["gmm", "published"] == pytest.approx(published("type1", "sds", "gmm")[["iris", "wine"]].mean())
    assert "mine" not in table.index
    for phrase in (
        "Further below: knn.",
        "repeats = 2 in place of 30",
        "other ensemble members",
        "supplementary tables 5",
    ):
        assert phrase in report.text


def test_synthetic_sets_are_ranked_one_by_one_and_published_as_one():
    names = [name for name, entries in catalogue().items() if entries[0].source == "synthetic"][:5]
    facts = {name: {"source": "synthetic"} for name in names}
    study = planned(["gmm"], names, facts=facts, scenarios=["type3"])
    report = Report(study, scored(study, lambda row: 0.5 + names.index(row.dataset) / 10))
    assert report.table("type3-roc_auc-sds-datasets").index[5] == "mean of 5"
    assert report.table("type3-roc_auc-sds-published").loc["gmm", "this study"] == pytest.approx(0.7)
    assert "5 of the 30 synthetic sets" in report.text


def test_other_editions_are_shown_but_not_compared():
    study = planned(["knn"], ["bbc", "reuters"], scenarios=["text_single"], criteria=["fixed"])
    report = Report(study, scored(study, lambda row: {"bbc": 0.9, "reuters": 0.1}[row.dataset]))
    assert report.table("text_single-roc_auc-fixed-published").loc["knn", "this study"] == 0.9
    assert report.shown("text_single-roc_auc-fixed-published-datasets")["reuters (other edition)"] == ["0.100"]
    assert "another edition of reuters" in report.text
    assert "Table 4 of C. H. Park" in report.text
