import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from occ.data.dataset import Dataset
from occ.data.library import save_user_dataset
from occ.report import study as report_module
from occ.report.study import write_report
from occ.study.compute import UnitComputer
from occ.study.plan import plan_units
from occ.study.results import study_results
from occ.study.spec import StudySpec
from occ.study.standings import leaderboard
from occ.study.store import save_study, unit_path, write_unit
from occ.study.trials import searches
from tests.platform.lab import program
from tests.report.fabricated import Report, lacking, planned, scored

MARKUP = '</script><img src=x onerror="document.title=1"> $\\frac{$ & 100%'


def test_a_real_study_from_no_results_to_all():
    labels = np.repeat([0, 1], 30)
    rows = np.random.default_rng(0).normal(size=(60, 3)) + labels[:, None]
    save_user_dataset(Dataset("blobs", rows, labels, (MARKUP, "plain")))
    spec = StudySpec(name="real", datasets=["blobs"], detectors=["knn", "lof"], criteria=["sds", "cv"], grid_values=2)
    study = save_study(spec, plan_units(spec))
    units, compute = study.units.to_dict("records"), UnitComputer(spec)

    report = Report(study)
    assert report.answers == []
    assert "0 computed and 16 missing" in report.text

    for unit in units[:2]:
        write_unit(unit_path(unit["key"]), compute(unit))
    study.set_failure(units[2]["key"], "MemoryError: no room")
    report = Report(study)
    assert "The study is unfinished" in report.text
    assert report.shown("gaps")["failed"] == ["2", "MemoryError: no room", "knn under cv and sds, on blobs"]
    assert "1 of 2 tasks" in report.answers[0]

    for unit in units[2:]:
        write_unit(unit_path(unit["key"]), compute(unit))
    report = Report(study)
    assert "All 16 planned results are in." in report.text
    assert "too few datasets" in report.answers[0]
    expected, means = leaderboard(study_results(study))["type1"].means, report.table("type1-roc_auc-means")
    np.testing.assert_allclose(means.loc[expected.index, expected.columns], expected, atol=1e-6)
    assert not (report.files / "gaps.csv").exists()

    searched = [search for search in searches(study_results(study)) if search[:2] == ("knn", "sds")]
    grid, regrets = report.table("type1-grid-knn-k"), report.table("type1-regret")
    by_k = pd.DataFrame(trial | trial["params"] | {"task": each.task} for each in searched for trial in each.trials)
    best = by_k.groupby(["k", "task"]).agg({"loss": "min", "test_roc_auc": "max"}).groupby("k").mean()
    np.testing.assert_allclose(grid[["sds loss", "test ROC AUC"]], best, atol=1e-6)
    assert grid.index.tolist() == best.index.tolist() and "cv loss" in grid
    expected = by_k.groupby("task")["test_roc_auc"].max().mean() - means.loc["knn", "sds"]
    assert regrets.loc["knn", "sds"] == pytest.approx(expected, abs=1e-5)


def test_a_result_with_one_class_is_undefined_and_not_dropped():
    study = planned(["knn"], 2)
    report = Report(study, scored(study, lambda row: np.nan if row.dataset == "set1" else 0.8))
    assert list(report.shown("type1-roc_auc-sds-datasets").values())[:3] == [["0.800"], ["undefined"], ["0.800"]]
    assert "only one class" in report.shown("gaps")["undefined"][1]


def test_it_is_built_again_only_when_something_has_changed(monkeypatch):
    study = planned(["knn"], 1)
    results = scored(study, lambda row: 0.8)
    path = write_report(study, results)

    def rebuilds(*arguments):
        before = path.stat().st_ino, path.stat().st_mtime_ns
        return (write_report(*arguments).stat().st_ino, path.stat().st_mtime_ns) != before

    assert not rebuilds(study, results.copy())
    shutil.rmtree(path.with_name("report_files"))
    assert rebuilds(study, results)
    path.write_bytes(path.read_bytes()[:2000])
    assert rebuilds(study, results)
    monkeypatch.setattr(report_module, "_code_digest", lambda: "newer")
    assert rebuilds(study, results)
    results["mcc"] = 0.1
    assert rebuilds(study, results)
    assert rebuilds(planned(["knn"], 1, description="Reworded."), results)


def test_the_trend_over_nights():
    study = planned(["knn"], 1)
    rows = [("2027-01-03", "knn", 0.7, 2), ("2027-01-01", "knn", 0.9, 0), ("2027-01-03", "lof", 0.8, 0)]
    nights = pd.DataFrame(rows, columns=["night", "detector", "roc_auc", "regressions"])
    assert "Nights" not in Report(study, nights=nights[:0]).text
    assert "No regression on 2027-01-01" in Report(study, nights=nights[1:2]).text
    report = Report(study, nights=nights)
    assert "On 2027-01-03: 2 regressions, in knn." in report.text
    assert report.shown("nights") == {"2027-01-03": ["0.700", "0.800", "2"], "2027-01-01": ["0.900", "", "0"]}
    assert "lof: 0.800 at night 2027-01-03" in (report.files / "nights.svg").read_text()


@pytest.fixture
def hostile_report():
    study = planned(["knn", "gmm", "lof"], [MARKUP, *"abcdef"], description=MARKUP, criteria=["sds", "cv"])
    results = scored(study, lambda row: 0.5 + row.Index % 7 / 20)
    return Report(study, lacking(results, results.index == 0, "failed", f"={MARKUP}"))


def test_users_words_stay_text(hostile_report):
    assert "<img" not in hostile_report.html
    assert MARKUP in hostile_report.shown("type1-roc_auc-sds-datasets")
    assert hostile_report.table("gaps").loc["failed", "reason"] == f"'={MARKUP}"
    assert r"\$\textbackslash{}frac\{\$ \& 100\%" in (hostile_report.files / "gaps.tex").read_text()


@pytest.mark.services
def test_in_a_browser_alone_and_in_a_narrow_sandboxed_frame(hostile_report):
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("no chromium on PATH")
    means = "type1-mcc-means.csv"
    expected = (hostile_report.files / means).read_text()
    shutil.rmtree(hostile_report.files)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1400, "height": 900})
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(hostile_report.path.as_uri())
        expect(page.locator("#type1-mcc-means")).to_be_hidden()
        page.get_by_role("button", name="MCC").click()
        with page.expect_download() as download:
            page.locator(f'a[download="{means}"]').click()
        assert download.value.path().read_text() == expected
        page.get_by_role("button", name="Wilcoxon with Holm").first.click()
        page.reload()
        expect(page.locator("#type1-mcc-means")).to_be_visible()
        expect(page.locator("#type1-mcc-sds-p_values-holm")).to_be_visible()
        assert page.title() == "made-up: study report"
        assert {url.partition("#")[0] for url in requests} == {hostile_report.path.as_uri()}

        page.set_content('<iframe sandbox="allow-scripts" width="600" height="800"></iframe>')
        show = "(frame, html) => frame.src = URL.createObjectURL(new Blob([html], {type: 'text/html'}))"
        page.locator("iframe").evaluate(show, hostile_report.html)
        frame = page.frame_locator("iframe")
        expect(frame.locator("article").last).to_be_in_viewport()
        assert frame.locator("html").evaluate("root => root.scrollWidth <= root.clientWidth")
        frame.get_by_role("link", name="Coverage").click()
        expect(frame.locator("#gaps")).to_be_in_viewport()
        frame.get_by_role("button", name="MCC").click()
        frame.locator(f'a[download="{means}"]').click()
        expect(frame.locator("textarea")).to_have_value(expected)
        assert errors == []


@pytest.mark.services
def test_a_wide_table_prints_whole_and_a_reload_keeps_the_scenario(tmp_path):
    from playwright.sync_api import expect, sync_playwright

    names = [f"detector{number}" for number in range(30)]
    entries = [{"name": name, "in_ensembles": False} for name in names]
    study = planned(entries, ["a-rather-long-name-of-a-dataset"], repeats=2, scenarios=["type1", "type2"])
    report = Report(study, scored(study, lambda row: 0.1 * int(row.scenario[-1]) + int(row.detector[8:]) / 1000))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        page.goto(report.path.as_uri())
        page.get_by_role("button", name="Type II").click()
        page.reload()
        expect(page.locator("#type2-roc_auc-sds-datasets")).to_be_visible()
        page.pdf(path=tmp_path / "printed.pdf", format="A4", margin=dict.fromkeys(["left", "right"], "1cm"))
    printed = subprocess.check_output([program("pdftotext"), "-raw", tmp_path / "printed.pdf", "-"], text=True)
    assert " ".join(f"0.2{number:02}" for number in reversed(range(30))) in printed
