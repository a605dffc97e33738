"""Puts the parts of a study's report in order."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from occ.report.answers import answers, is_untuned_text, leader_table
from occ.report.blocks import Block, Tabs, Text, exhibits
from occ.report.coverage import coverage_blocks, status_line
from occ.report.exports import exported_files
from occ.report.findings import Findings, findings_of
from occ.report.published import CITATIONS
from occ.report.scenario import measure_page
from occ.report.scenario_results import ScenarioResults, single_detectors, split_by_scenario, task_cells
from occ.report.text import text_sections
from occ.report.trend import trend_blocks
from occ.report.wording import LEVEL, MEASURE_NAMES, counted, tuning
from occ.study.spec import StudySpec
from occ.study.store import MEASURES, Study
from occ.study.winner import entries_of, leader, outside_names


def _scenario_page(spec: StudySpec, scenario: ScenarioResults, by_roc_auc: Findings) -> list[Block]:
    tasks, datasets = scenario.cells["task_number"].nunique(), scenario.cells["source"].nunique()
    intro = Text(f"{scenario.description} This study has {counted(tasks, 'task')} on {counted(datasets, 'dataset')}.")
    if scenario.cells[MEASURES].isna().all(axis=None):
        return [intro, Text("None of them has a result. The reasons are under Coverage.", "warning")]
    found = [by_roc_auc, *(findings_of(spec, scenario, measure) for measure in MEASURES[1:])]
    return [intro, Tabs("Measure", {MEASURE_NAMES[each.measure]: measure_page(spec, each) for each in found})]


def _facts(study: Study, scenarios: list[ScenarioResults]) -> list[str]:
    splits, cells = study.units.drop_duplicates("split"), single_detectors(pd.concat(each.cells for each in scenarios))
    return [
        counted(cells["source"].nunique(), "dataset"),
        counted(int((splits["repeat"] == 0).sum()), "task"),
        counted(cells["detector"].nunique(), "detector"),
        counted(cells["criterion"].nunique(), "criterion", "criteria"),
        counted(int(splits["repeat"].max()) + 1, "repeat"),
    ]


def _shipping(study: Study, results: pd.DataFrame) -> tuple[str, str] | None:
    """Words on the leading label-free method, and the command that ships it."""
    if (found := leader(study.spec, results)) is None:
        return None
    words = (
        f"Over all detectors, ensembles and label-free criteria, {found[0]} {tuning(found[1])} has the best mean rank."
    )
    if outside := outside_names(entries_of(study.spec, *found)):
        return f"{words} It cannot go into a model file, since {outside[0]} is an outside class.", ""
    return f"{words} To fit it to your own good rows:", f"occ fit good.csv --from-study {study.name}"


def compose(
    study: Study, results: pd.DataFrame, nights: pd.DataFrame | None, distances: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """What the template shows, and the exported files by name."""
    spec, cells = study.spec, task_cells(results)
    scenarios = split_by_scenario(spec, cells)
    findings = [findings_of(spec, scenario, "roc_auc") for scenario in scenarios]
    pages = {}
    for found in findings:
        scenario = found.scenario
        pages[scenario.title] = _scenario_page(spec, scenario, found)
        if scenario.is_text:
            pages[scenario.title] += text_sections(spec, scenario, cells, distances.get(scenario.key, {}))
    basis, answered = answers(findings)
    overview = [leader_table(findings)] if answered and len(findings) > 1 and not is_untuned_text(findings) else []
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
        "facts": _facts(study, scenarios),
        "status": status_line(results),
        "basis": basis,
        "answers": answered,
        "overview": overview,
        "shipping": _shipping(study, results),
        "chapters": chapters,
        "opening": next((found for found in findings if found.has_results), findings[0]),
        "citations": CITATIONS.values(),
        "level": LEVEL,
    }
    return context, files
