"""The three figures of Park 2022 for one text scenario: distances, kNN's sensitivity to k, and running times."""

from collections.abc import Mapping

import pandas as pd

from occ.report import wording
from occ.report.blocks import Block, Figure, Section, TableBlock, Text
from occ.report.charts import dot_chart, line_chart
from occ.report.distances import SAMPLE
from occ.report.findings import compare, method_names, method_scores
from occ.report.scenario_results import ScenarioResults, gaps_by, neighbour_sweep, single_detectors
from occ.study.spec import StudySpec


def _distance_blocks(scenario: ScenarioResults, by_corpus: Mapping[str, dict[str, float] | str]) -> list[Block]:
    blocks: list[Block] = [
        Text(f"No distances for {corpus}, whose documents could not be loaded or measured: {reason}", "warning")
        for corpus, reason in by_corpus.items()
        if isinstance(reason, str)
    ]
    values = pd.DataFrame({corpus: means for corpus, means in by_corpus.items() if not isinstance(means, str)}).T
    if values.empty:
        return blocks
    values, name = values.sort_index().rename_axis("corpus"), f"{scenario.key}-distances"
    further = (values["nearest, outlying"] > values["nearest, normal"]).sum()
    corpora = wording.counted(len(values), "corpus", "corpora")
    words = f"Outliers lie further from their nearest neighbour than normal documents do in {further} of {corpora}."
    caption = (
        f"Mean distance to the nearest and the farthest training document, for up to {SAMPLE} documents of each kind "
        "in the first split of each corpus (compare Park 2022, Figure 1). Documents that share no term are 1.414 "
        "apart. Empty documents are left out."
    )
    return [
        Text(words),
        *blocks,
        Figure(name, caption, dot_chart(values, "Euclidean distance")),
        TableBlock(name, f"{scenario.title}: mean nearest and farthest distances", values, folded=True),
    ]


def _sensitivity_blocks(spec: StudySpec, scenario: ScenarioResults, cells: pd.DataFrame) -> list[Block]:
    sweep = neighbour_sweep(spec)
    cells = cells[(cells["scenario"] == scenario.key) & (cells["criterion"] == "fixed")]
    if not cells["detector"].isin(list(sweep)).any():
        return []
    for entry in spec.detectors:
        if entry.name == (entry.base or "knn") == "knn" and entry.source is None:
            from occ.study.plan import build_detector

            sweep[entry.name] = build_detector(entry).get_params()["k"]
    comparison = compare(cells[cells["detector"].isin(list(sweep))], "roc_auc")
    if comparison is None:
        return [Text(wording.NO_RESULTS)]
    values = comparison.scores.T.groupby(sweep).mean().rename_axis("k")
    means, name = values.mean(axis=1), f"{scenario.key}-neighbours"
    if values.shape[1] > 1:
        values["mean of all"] = means
    words = f"Mean ROC AUC is highest at k = {means.idxmax()} ({means.max():.3f})"
    words += f" and lowest at k = {means.idxmin()} ({means.min():.3f})." if means.min() < means.max() else "."
    omitted = wording.omissions(comparison)
    chart = line_chart(values, ("k", "ROC AUC"))
    return [
        Text(words),
        *([Text(omitted, "warning")] if omitted else []),
        Figure(name, "kNN's ROC AUC at each number of neighbours (compare Park 2022, Figure 2).", chart),
        TableBlock(name, f"{scenario.title}: kNN's ROC AUC at each k", values, folded=True),
    ]


def _time_blocks(scenario: ScenarioResults) -> list[Block]:
    cells, as_pairs = single_detectors(scenario.cells), len(scenario.criteria) > 1
    if cells["seconds"].isna().all():
        return []
    times = method_scores(cells, "seconds", as_pairs).T.rename_axis("detector")
    times = times.loc[times.mean(axis=1).sort_values(kind="stable").index]
    marks, hints = gaps_by(cells.assign(method=method_names(cells, as_pairs)), "seconds", "method", "source")
    name, title = f"{scenario.key}-seconds", f"{scenario.title}: mean seconds for one split"
    caption = "Mean seconds to fit and score one split of each corpus (compare Park 2022, Figure 3)."
    return [
        Text(wording.SHARED_WORK),
        Figure(name, caption, dot_chart(times, "seconds (log scale)", log=True)),
        TableBlock(name, title, times, wording.seconds, marks=marks, hints=hints, folded=marks.empty),
    ]


def text_sections(
    spec: StudySpec, scenario: ScenarioResults, cells: pd.DataFrame, distances: Mapping[str, dict[str, float] | str]
) -> list[Block]:
    """`cells` are the whole study's, since `scenario` leaves out the sweep over k."""
    sections = {
        "Nearest and farthest distances": _distance_blocks(scenario, distances),
        "kNN's sensitivity to k": _sensitivity_blocks(spec, scenario, cells),
        "Running times": _time_blocks(scenario),
    }
    return [Section(title, blocks) for title, blocks in sections.items() if blocks]
