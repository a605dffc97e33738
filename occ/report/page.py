"""Puts the parts of a study's report in order."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from occ.metrics import MEASURES
from occ.report.answers import answers, is_untuned_text, leader_table
from occ.report.blocks import Block, Tabs, Text, exhibits
from occ.report.coverage import coverage_blocks, status_line
from occ.report.exports import exported_files
from occ.report.findings import Findings, findings_of
from occ.report.grids import grid_sections
from occ.report.paper import paper_files
from occ.report.published import CITATIONS
from occ.report.scenario import measure_page
from occ.report.scenario_results import SUBSETS, ScenarioResults, single_detectors, split_by_scenario
from occ.report.text import text_sections
from occ.report.trend import latest_night, trend_blocks
from occ.report.wording import MEASURE_NAMES, TIE, counted, level, tuning
from occ.study.scenarios import shares_of
from occ.study.spec import StudySpec
from occ.study.standings import BATCH_NOTE, task_cells, with_batch_marks
from occ.study.store import Study
from occ.study.winner import entries_of, leader, outside_names


def _protocol(spec: StudySpec, scenario: ScenarioResults) -> str:
    """How the rows were split, as a paper would state it."""
    test_share, outlier_share = shares_of(scenario.results["scenario"].iloc[0], spec)
    normal = "all normal rows" if test_share is None else f"{level(test_share)} of the normal rows"
    parts = [f"Each split scores {normal} and {level(outlier_share)} of the outliers."]
    caps = {"normal rows": spec.max_normal_rows, "outliers": spec.max_outliers}
    if capped := " and ".join(f"{most:,} {kind}" for kind, most in caps.items() if most):
        parts.append(f"Those are shares of a random sample of at most {capped}.")
    if spec.contamination:
        share = (
            "at the dataset's own rate"
            if spec.contamination == "natural"
            else f"to make up {level(spec.contamination)}"
        )
        parts.append(f"Outliers join the training rows, {share}, and those are not scored.")
    if not scenario.is_text:
        parts.append(f"Repeated rows are {'kept' if spec.keep_duplicates else 'dropped'}.")
    return " ".join(parts)


def _scenario_page(spec: StudySpec, by_measure: dict[str, Findings]) -> list[Block]:
    scenario = by_measure["roc_auc"].scenario
    tasks, datasets = scenario.cells["task_number"].nunique(), scenario.cells["source"].nunique()
    size = f"This study has {counted(tasks, 'task')} on {counted(datasets, 'dataset')}."
    intro = Text(f"{scenario.description} {_protocol(spec, scenario)} {size}")
    if scenario.cells[list(MEASURES)].isna().all(axis=None):
        return [intro, Text("None of them has a result. The reasons are under Coverage.", "warning")]
    panes = {MEASURE_NAMES[measure]: measure_page(spec, found) for measure, found in by_measure.items()}
    return [intro, Tabs("Measure", panes), *grid_sections(scenario, with_curves=scenario.key not in SUBSETS)]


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
        f"Of all methods that need no labels, ensembles included, {found[0]} {tuning(found[1])} has the best mean rank."
    )
    if outside := outside_names(entries_of(study.spec, *found)):
        return f"{words} It cannot go into a model file, since {outside[0]} is an outside class.", ""
    name = study.name if study.is_current else study.reference
    return f"{words} To fit it to your own good rows:", f"occ fit good.csv --from-study {name}"


def compose(
    study: Study, results: pd.DataFrame, nights: pd.DataFrame | None, distances: Mapping[str, Any], paper: str
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """What the template shows, and the exported files by name."""
    spec, marked = study.spec, with_batch_marks(results)
    scenarios = split_by_scenario(spec, marked)
    everything = [{measure: findings_of(spec, scenario, measure) for measure in MEASURES} for scenario in scenarios]
    findings = [by_measure["roc_auc"] for by_measure in everything]
    opening = next((by_measure for by_measure in everything if by_measure["roc_auc"].has_results), everything[0])
    pages = {}
    for scenario, by_measure in zip(scenarios, everything, strict=True):
        pages[scenario.title] = _scenario_page(spec, by_measure)
        if scenario.is_text:
            cells = task_cells(marked[marked["scenario"] == scenario.key])
            pages[scenario.title] += text_sections(spec, scenario, cells, distances.get(scenario.key, {}))
    basis, answered = answers(findings, opening)
    status = [status_line(results), *(Text(note, "warning") for note in study.notes)]
    overview = [leader_table(findings)] if answered and len(findings) > 1 and not is_untuned_text(findings) else []
    chapters: dict[str, list[Block]] = {}
    if nights is not None and len(nights):
        chapters["Nights"] = trend_blocks(nights)
        status.insert(0, latest_night(nights))
    chapters["Results"] = [Tabs("Scenario", pages)]
    chapters["Coverage"] = coverage_blocks(results, study.name)
    first = opening["roc_auc"].scenario
    method = [first.description, _protocol(spec, first), f"Repeats: {spec.repeats}.", *study.notes]
    files = paper_files(paper, study.name, method, opening)
    for exhibit in exhibits([*overview, *(block for blocks in chapters.values() for block in blocks)]):
        files |= exported_files(exhibit)
    context = {
        "study": study,
        "facts": _facts(study, scenarios),
        "status": status,
        "basis": f"{basis} {BATCH_NOTE if results['scores_batch'].any() else ''}".strip(),
        "answers": answered,
        "overview": overview,
        "shipping": _shipping(study, results),
        "chapters": chapters,
        "opening": opening["roc_auc"],
        "citations": CITATIONS.values(),
        "level": level(spec.alpha),
        "tie": TIE,
        "measures": MEASURES.values(),
        "paper": paper,
    }
    return context, files
