"""One scenario's pages: means, detectors, criteria, ensembles and cost, for each measure."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from occ.metrics import MEASURES
from occ.report import wording
from occ.report.blocks import SCORE, WHOLE, Block, Figure, Section, TableBlock, Tabs, Text, shaded, styled
from occ.report.charts import point_chart
from occ.report.findings import ALL_PAIRS, Findings, method_names, method_scores
from occ.report.published import published_blocks
from occ.report.ranks import ranked_blocks
from occ.report.scenario_results import gaps_by
from occ.report.wording import MEASURE_NAMES, signed, tuning
from occ.stats import PairTest
from occ.study.results import ENSEMBLES
from occ.study.spec import StudySpec
from occ.study.standings import common_cells, is_lacking, standings

STAR = "* Some results are lacking."
MEAN_RANK, LACKING = "mean rank", "tasks lacking results"  # the spaces keep them apart from the names of datasets


def _star_note(marks: pd.DataFrame) -> str:
    return STAR if (marks == "*").any(axis=None) else ""


def _mean_table(found: Findings) -> TableBlock:
    cells = found.cells(ALL_PAIRS)
    board = standings(cells, found.measure)
    means = board.means.reindex(
        index=sorted(board.means.index, key=lambda name: name in ENSEMBLES), columns=found.scenario.criteria
    )
    best = means.round(3) == means.drop(index=list(ENSEMBLES), errors="ignore").max().round(3)
    best.loc[best.index.isin(ENSEMBLES)] = False
    gaps, hints = (layer.reindex_like(means) for layer in gaps_by(cells, found.measure, "detector", "criterion"))
    marks = styled(board.lacking, "*").reindex_like(means).where(means.notna(), gaps.replace("*", "too few"))
    return TableBlock(
        found.file_name("means"),
        f"{found.scenario.title}: mean {MEASURE_NAMES[found.measure]} by detector and criterion",
        means.assign(note=board.notes.reindex(means.index, fill_value="")) if len(board.notes) else means,
        styles=styled(best, "strong"),
        marks=marks,
        hints=hints,
        note=" ".join(
            filter(None, [board.basis, "The best single detector of each column is in bold.", _star_note(marks)])
        ),
    )


def heat_map(found: Findings, criterion: str) -> TableBlock:
    """Each dataset's mean and spread over the repeats, and below them the means and ranks on the common tasks."""
    measure, as_pairs, comparison = found.measure, criterion == ALL_PAIRS, found.detectors[criterion]
    cells, spreads = found.cells(criterion), found.scenario.spreads
    names = method_names(cells, as_pairs)
    scores = method_scores(cells, measure, as_pairs)
    ranks = comparison.ranking.mean_ranks if comparison else pd.Series(dtype=float)
    scores = scores[[*ranks.index, *scores.columns.difference(ranks.index)]]
    spreads = spreads if as_pairs else spreads[spreads["criterion"] == criterion]
    spreads = spreads.assign(method=method_names(spreads, as_pairs)).pivot(
        index="source", columns="method", values=measure
    )
    marks, hints = gaps_by(cells.assign(method=names), measure, "source", "method")
    footer, floor = {}, MEASURES[measure].floor
    notes = ["The best of each row is in bold.", _star_note(marks)]
    if has_spreads := spreads.notna().any(axis=None):
        notes.insert(0, "Means and standard deviations over the repeats.")
    if comparison:
        common = method_scores(common_cells(cells, measure), measure, as_pairs)
        footer = {f"mean of {len(common)}": common.mean(), MEAN_RANK: ranks}
        if (lacking := is_lacking(cells, measure).groupby(names).sum()).any():
            footer[LACKING] = lacking
            notes.append("The mean and the rank are over the tasks on which all that show one have a result.")
    values = pd.concat([scores, pd.DataFrame(footer, scores.columns).T]).astype(float).rename_axis("dataset")
    merits = values.drop(index=LACKING, errors="ignore").round(3)
    merits.loc[merits.index == MEAN_RANK] *= -1
    shades = shaded(scores, floor, 1.0).reindex_like(merits).fillna("")
    return TableBlock(
        found.file_name(criterion, "datasets"),
        f"{found.scenario.title}: {MEASURE_NAMES[measure]} on each dataset, {tuning(criterion)}",
        values,
        styles=shades + styled(merits.eq(merits.max(axis=1), axis=0), " strong"),
        marks=marks,
        hints=hints,
        note=" ".join(filter(None, notes)),
        spreads=spreads if has_spreads else None,
        footer=len(footer),
        row_formats={MEAN_RANK: "{:.2f}".format, LACKING: WHOLE},
    )


def _detector_blocks(found: Findings, criterion: str) -> list[Block]:
    plural = "pairs of detector and criterion" if criterion == ALL_PAIRS else "detectors"
    ranked = ranked_blocks(found.detectors[criterion], found, found.file_name(criterion), tuning(criterion), plural)
    return [*ranked, heat_map(found, criterion)]


def _contrast_table(name: str, caption: str, tests: dict[str, PairTest]) -> TableBlock:
    rows = [(test.mean_difference, test.wins, test.ties, test.losses, test.p_value) for test in tests.values()]
    columns = ["difference", "better", "tied", "worse", "p"]
    values = pd.DataFrame(rows, pd.Index(list(tests), name="comparison"), columns, dtype=float)
    note, alpha = "The mean difference, then counts of datasets. ", next(iter(tests.values())).alpha
    if values["p"].isna().all():
        values, note = values.drop(columns="p"), note + wording.no_wilcoxon(alpha)
    else:
        note += "p is from Wilcoxon's signed-rank test, with no correction for the number of tests."
    styles = styled(values.filter(["p"]) < alpha, "strong")
    return TableBlock(
        name,
        caption,
        values,
        WHOLE,
        {"difference": signed, "p": partial(wording.p_figure, alpha=alpha)},
        styles,
        note=note,
    )


def _criteria_blocks(found: Findings) -> list[Block]:
    criteria, what = found.criteria, f"{found.scenario.title}, {MEASURE_NAMES[found.measure]}"
    if criteria is None:
        return []
    detectors = wording.listed(criteria.by_detector.index.tolist(), 16)
    blocks = ranked_blocks(criteria.label_free, found, found.file_name("criteria"), "criteria", "label-free criteria")
    blocks.insert(1, Text(f"A criterion's score on a dataset is its mean over {detectors}.", "note"))
    if criteria.against_cv:
        tests = {f"{criterion} against cv": test for criterion, test in criteria.against_cv.items()}
        blocks.append(_contrast_table(found.file_name("against_cv"), f"What each criterion loses to cv: {what}", tests))
        means = criteria.by_detector.sort_values("cv", ascending=False, kind="stable")
        changes = means.drop(columns="cv").sub(means["cv"], axis=0)
        blocks.append(
            TableBlock(
                found.file_name("against_cv", "detectors"),
                f"Each detector's mean under cv, and its change without labels: {what}",
                pd.concat([means["cv"], changes], axis=1),
                signed,
                {"cv": SCORE},
                shaded(-changes, 0.0, 0.2, "loss"),
                note="A negative figure is a loss. The darkest shade is a loss of 0.18 or more.",
            )
        )
    return blocks


def _ensemble_blocks(found: Findings, criterion: str) -> list[Block]:
    if criterion not in found.ensembles:
        return []
    ensembles, name = found.ensembles[criterion], found.file_name(criterion, "ensembles")
    tests = {f"{first} against {second}": test for (first, second), test in ensembles.contrasts.items()}
    caption = (
        f"Ensembles against their members: {found.scenario.title}, {MEASURE_NAMES[found.measure]}, {tuning(criterion)}"
    )
    hindsight = f"{ensembles.best_member} is the member with the best mean rank, which is known only in hindsight."
    subject = f"ensembles and members {tuning(criterion)}"
    return [
        *ranked_blocks(ensembles.comparison, found, name, subject, "members and ensembles"),
        _contrast_table(name, caption, tests),
        Text(hindsight, "note"),
    ]


def _cost_blocks(found: Findings, criterion: str) -> list[Block]:
    comparison = found.detectors[criterion]
    if comparison is None:
        return []
    measure, name = MEASURE_NAMES[found.measure], found.file_name(criterion, "cost")
    costs = method_scores(comparison.cells, "seconds", criterion == ALL_PAIRS).mean().sort_values(kind="stable")
    scores = comparison.scores.mean()[costs.index]
    unbeaten = scores.index[scores > scores.cummax().shift(fill_value=-2)]
    caption = "Mean seconds to tune, fit and score one split. Those in bold have a higher mean than all cheaper ones."
    values = pd.DataFrame({"seconds": costs, measure: scores}).rename_axis("detector")
    title = f"Seconds and mean {measure}: {found.scenario.title}, {tuning(criterion)}"
    return [
        Text(wording.SHARED_WORK),
        Figure(name, caption, point_chart(costs, scores, ("seconds (log scale)", f"mean {measure}"), unbeaten)),
        TableBlock(name, title, values, column_formats={"seconds": wording.seconds}, folded=True),
    ]


def measure_page(spec: StudySpec, found: Findings) -> list[Block]:
    def by_criterion(build: Callable[[Findings, str], list[Block]]) -> list[Block]:
        panes = {criterion: blocks for criterion in found.detectors if (blocks := build(found, criterion))}
        if found.scenario.criteria == ["fixed"]:
            return panes.get("fixed", [])
        return [Tabs("Criterion", panes)] if panes else []

    ensembles = by_criterion(_ensemble_blocks)
    if MEASURES[found.measure].needs_threshold and found.scenario.cells["detector"].isin(ENSEMBLES).any():
        ensembles = [
            Text(f"Ensembles rank the rows and set no threshold, so they have no {MEASURE_NAMES[found.measure]}.")
        ]
    sections: dict[str, list[Block]] = {
        "Detectors": by_criterion(_detector_blocks),
        "Means": [_mean_table(found)],
        "Beside the published figures": by_criterion(lambda found, name: published_blocks(spec, found, name)),
        "Tuning without labels": _criteria_blocks(found),
        "Ensembles": ensembles,
        "Cost against accuracy": by_criterion(_cost_blocks),
    }
    return [Section(title, blocks) for title, blocks in sections.items() if blocks]
