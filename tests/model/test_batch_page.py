"""The page on a batch, in a real browser."""

import re
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import occ
from occ.features.timeline import History
from occ.report import batch_pictures
from occ.workflows.scoring import model_for_files, score_file, score_rows
from tests.model.production_line import FAULT_COLUMNS, faulty_rows, good_rows
from tests.model.verdicts import noise
from tests.platform.lab import program

pytestmark = pytest.mark.services

HOSTILE = '=1+"<img src=x onerror=alert(1)>",\n$a$\x01'


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


def opened(browser, path, width=390):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto(path.as_uri())
    return page


@pytest.fixture(scope="module")
def report(line_model_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    rows = pd.concat([good_rows(600, 1), *(faulty_rows(fault, 20) for fault in FAULT_COLUMNS)], ignore_index=True)
    rows = rows.assign(id=rows.index + 2000, note=HOSTILE).replace({"line": {"Z": HOSTILE}})
    (folder / "in").mkdir()
    rows.to_csv(folder / "in/rows.csv", index=False)
    rows[:0].to_csv(folder / "in/z-empty.csv", index=False)
    for at in range(5):
        (folder / f"in/photo{at}.png").touch()
    score_file(line_model_file, folder / "in", folder / "scores.csv", report=folder / "report.html")
    return folder / "report.html"


def test_each_fault_has_a_picture_and_its_rows_by_the_users_own_id_and_time(browser, report):
    page, firsts = opened(browser, report), set()
    for card in page.locator(".card").all()[:4]:
        ids = list(map(int, re.findall(r"id (\d+) 2026-03-04 \d\d:\d\d:00", " ".join(card.inner_text().split()))))
        assert len(ids) == 3 and card.locator("img").evaluate("image => image.naturalWidth") > 0
        firsts |= {each // 20 * 20 for each in ids}
    assert firsts == {2600, 2620, 2640, 2660}
    assert {int(name.split()[1]) // 20 * 20 for name in page.locator("#listed b").all_inner_texts()[:4]} == firsts
    text = page.inner_text("body")
    assert "line.occ (version " in text and f"Scored: {datetime.now(UTC):%Y}-" in text
    assert all(name in text for name in ("6 files were left out", "photo4.png", "z-empty.csv"))
    assert not page.locator("img[src=x]").count()


def test_rows_are_filtered_and_downloaded_as_the_command_writes_them(browser, report):
    page, scores = opened(browser, report), pd.read_csv(report.with_name("scores.csv"))
    page.locator(".card", has_text="never seen").get_by_role("link").click()
    assert page.locator("#listed li:visible").count() == 20
    page.get_by_label("Find").fill("id 267")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    saved = pd.read_csv(download.value.path()).sort_values("id", ignore_index=True)
    pd.testing.assert_frame_equal(saved, scores[scores.id >= 2670].reset_index(drop=True))
    assert saved.note[0].startswith("'=")


def test_it_fits_a_phone_and_paper(browser, report):
    page = opened(browser, report)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("#listed li").first.bounding_box()["width"] > 340
    assert page.locator(".causes td").first.bounding_box()["width"] > 220
    assert page.locator(".scores:visible").get_attribute("class") == "scores narrow"
    page.emulate_media(media="print")
    assert page.locator(".scores:visible").get_attribute("class") == "scores wide"
    assert page.locator(".causes tr:visible").count() == page.locator(".causes tr").count() > 6
    assert not page.locator("button:visible, input:visible").count() and page.locator("#listed li").first.is_visible()


def test_the_chart_keeps_the_worst_rows_and_a_flood_hides_no_other_cause(line_model_file, tmp_path):
    rows = good_rows(9000, 1)
    rows.loc[::1500, "pressure_pa"] = 9e6
    rows.loc[rows.index % 1500 > 500, "line"] = "Z"
    rows.loc[7, "bore_m"] = 0.02508
    rows.to_csv(tmp_path / "new.csv", index=False)
    named, options = model_for_files(line_model_file, None, None)
    batch = score_rows(named, [tmp_path / "new.csv"], options, tmp_path / "out.csv", History()).batch
    minutes = batch_pictures.along(batch, batch.flagged.sample, "", None, 9).collections[1].get_offsets()[:, 0] * 1440
    drawn = np.round(minutes - pd.Timestamp("2026-01-01").timestamp() / 60)
    assert len(drawn) < batch.flagged.counts.total() and {7, *range(0, 9000, 1500)} <= set(drawn)


def test_every_shifted_column_is_named_and_no_shift_is_denied_untested(browser, tmp_path):
    def text_on(rows):
        rows.to_csv(tmp_path / "new.csv", index=False)
        score_file(tmp_path / "m.occ", tmp_path / "new.csv", tmp_path / "out.csv", report=tmp_path / "page.html")
        return opened(browser, tmp_path / "page.html")

    good = noise(np.random.default_rng(0), 400, 14).assign(kind=np.random.default_rng(0).choice(["a", "b"], 400))
    occ.AutoOneClass().fit(good[:300]).save(tmp_path / "m.occ")
    page = text_on((good[300:].drop(columns="kind") + 1.2).assign(kind="a", v0=50.0).replace({"kind": {"a": "c"}}))
    assert all(f"Column {name!r} has shifted" in page.inner_text("body") for name in good)
    assert page.get_by_alt_text("kind in training and in this batch").count() == 1
    text = text_on(good[300:302]).inner_text("body")
    assert "Not tested for a shift" in text and "No column has shifted" not in text and "No shift" not in text
