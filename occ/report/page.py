"""Puts the parts of a study's report in order."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from occ.report.answers import answers, answers_each_view, leader_table
from occ.report.blocks import Block, Tabs, Text, exhibits
from occ.report.coverage import coverage_blocks, status_line
from occ.report.exports import exported_files
from occ.report.findings import Findings, findings_of
from occ.report.published import CITATIONS
from occ.report.scenario import measure_page
from occ.report.text import text_sections
from occ.report.trend import trend_blocks
from occ.report.views import View, single_detectors, task_cells, views_of
from occ.report.wording import LEVEL, MEASURE_NAMES, counted
from occ.study.spec import StudySpec
from occ.study.store import MEASURES, Study


def _view_page(spec: StudySpec, view: View, by_roc_auc: Findings) -> list[Block]:
    tasks, datasets = view.cells["task_number"].nunique(), view.cells["source"].nunique()
    intro = Text(f"{view.description} This study has {counted(tasks, 'task')} on {counted(datasets, 'dataset')}.")
    if view.cells[MEASURES].isna().all(axis=None):
        return [intro, Text("None of them has a result. The reasons are under Coverage.", "warning")]
    found = [by_roc_auc, *(findings_of(spec, view, measure) for measure in MEASURES[1:])]
    return [intro, Tabs("Measure", {MEASURE_NAMES[each.measure]: measure_page(spec, each) for each in found})]


def _facts(study: Study, views: list[View]) -> list[str]:
    splits, cells = study.units.drop_duplicates("split"), single_detectors(pd.concat(view.cells for view in views))
    return [
        counted(cells["source"].nunique(), "dataset"),
        counted(int((splits["repeat"] == 0).sum()), "task"),
        counted(cells["detector"].nunique(), "detector"),
        counted(cells["criterion"].nunique(), "criterion", "criteria"),
        counted(int(splits["repeat"].max()) + 1, "repeat"),
    ]


def compose(
    study: Study, results: pd.DataFrame, nights: pd.DataFrame | None, distances: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """What the template shows, and the exported files by name."""
    spec, cells = study.spec, task_cells(results)
    views = views_of(spec, cells)
    by_view = [findings_of(spec, view, "roc_auc") for view in views]
    pages = {}
    for found in by_view:
        view = found.view
        pages[view.title] = _view_page(spec, view, found)
        if view.is_text:
            pages[view.title] += text_sections(spec, view, cells, distances.get(view.key, {}))
    basis, answered = answers(by_view)
    overview = [leader_table(by_view)] if answered and len(views) > 1 and not answers_each_view(by_view) else []
    chapters: dict[str, list[Block]] = {}
    if nights is not None and len(nights):
        chapters["Nights"] = trend_blocks(nights)
    chapters["Results"] = [Tabs("Scenario", pages)]
    chapters["Coverage"] = coverage_blocks(results, study.name)
    files: dict[str, bytes] = {}
    for exhibit in exhibits([*overview, *(block for blocks in chapters.values() for block in blocks)]):
        files |= exported_files(exhibit)
    context = {
        "study": study,
        "facts": _facts(study, views),
        "status": status_line(results),
        "basis": basis,
        "answers": answered,
        "overview": overview,
        "chapters": chapters,
        "opening": next((found for found in by_view if found.has_results), by_view[0]),
        "citations": CITATIONS.values(),
        "level": LEVEL,
    }
    return context, files
