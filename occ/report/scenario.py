"""One scenario's pages: means, detectors, criteria, ensembles and cost, for each measure."""

from collections.abc import Callable

import pandas as pd

from occ.report import wording
from occ.report.blocks import SCORE, WHOLE, Block, Figure, Section, TableBlock, Tabs, Text, shaded, styled
from occ.report.charts import point_chart
from occ.report.findings import ALL_PAIRS, Comparison, Findings, method_names, method_scores
from occ.report.published import published_blocks
from occ.report.rank_diagram import rank_diagram
from occ.report.scenario_results import by_source, gaps_by
from occ.report.wording import MEASURE_NAMES, counted, p_figure, signed, tuning
from occ.stats import ALPHA, PairTest
from occ.study.results import ENSEMBLES
from occ.study.spec import StudySpec

STAR = "* Some results are lacking, so this mean may cover other tasks than its neighbours."
ROUGH_BELOW = 11  # the paper's rule of thumb for Friedman's chi-squared approximation


def _star_note(marks: pd.DataFrame) -> str:
    return STAR if (marks == "*").any(axis=None) else ""


def _mean_table(found: Findings) -> TableBlock:
    cells = found.cells(ALL_PAIRS)
    means = by_source(cells, found.measure).mean().unstack("criterion")[found.scenario.criteria]
    means = means.loc[means.max(axis=1).sort_values(ascending=False, kind="stable").index]
    means = means.loc[sorted(means.index, key=lambda name: name in ENSEMBLES)]
    best = means.round(3) == means.drop(index=list(ENSEMBLES), errors="ignore").max().round(3)
    best.loc[best.index.isin(ENSEMBLES)] = False
    marks, hints = gaps_by(cells, found.measure, "detector", "criterion")
    caption = f"{found.scenario.title}: mean {MEASURE_NAMES[found.measure]} by detector and criterion"
    note = f"The best single detector of each column is in bold. {_star_note(marks)}"
    styles = styled(best, "strong")
    return TableBlock(found.file_name("means"), caption, means, styles=styles, marks=marks, hints=hints, note=note)


def _ranked(comparison: Comparison | None, found: Findings, name: str, subject: str, plural: str) -> list[Block]:
    """The verdict, its diagram and its p-values."""
    blocks: list[Block] = [Text(wording.verdict(comparison, found.measure, plural))]
    if omitted := wording.omissions(comparison):
        blocks.append(Text(omitted, "warning" if comparison and comparison.left_out else "note"))
    if comparison is None or comparison.scores.shape[1] < 3:
        return blocks
    ranking, what = comparison.ranking, f"{found.scenario.title}, {MEASURE_NAMES[found.measure]}, {subject}"
    caption = f"Mean ranks over {counted(ranking.datasets, 'dataset')}; 1 is best. "
    if ranking.p_value is None or ranking.pairwise is None:
        return [*blocks, Figure(f"{name}-ranks", caption + "No bars are drawn without a test.", rank_diagram(ranking))]
    caption += f"Friedman test: {wording.p_clause(ranking.p_value)}"
    caption += ", a rough figure with so few datasets. " if ranking.datasets < ROUGH_BELOW else ". "
    if ranking.significant:
        caption += f"A bar joins {plural} that Nemenyi's test cannot tell apart at {wording.LEVEL}: "
        caption += "their ranks are closer than the critical difference, CD."
    else:
        caption += "It finds no difference, so one bar joins all."
    pairwise = ranking.pairwise.where(ranking.pairwise.index.to_numpy()[:, None] != ranking.pairwise.columns.to_numpy())
    note = "Significant pairs are in bold. The values depend on which others are in the comparison."
    return [
        *blocks,
        Figure(f"{name}-ranks", caption, rank_diagram(ranking)),
        TableBlock(
            f"{name}-p_values",
            f"Nemenyi p-values for each pair: {what}",
            pairwise,
            p_figure,
            styles=styled(ranking.differs, "strong"),
            note=note if ranking.significant else "No pair counts as significant, since Friedman's test is not.",
            folded=True,
        ),
    ]


def _heat_map(found: Findings, criterion: str) -> TableBlock:
    cells, as_pairs, comparison = found.cells(criterion), criterion == ALL_PAIRS, found.detectors[criterion]
    scores = method_scores(cells, found.measure, as_pairs).rename_axis("dataset")
    ranked = comparison.ranking.mean_ranks.index.tolist() if comparison else []
    scores = scores[[*ranked, *scores.columns.difference(ranked)]]
    marks, hints = gaps_by(cells.assign(method=method_names(cells, as_pairs)), found.measure, "source", "method")
    chance = 0.5 if found.measure == "roc_auc" else 0.0
    best = scores.round(3).eq(scores.max(axis=1).round(3), axis=0)
    return TableBlock(
        found.file_name(criterion, "datasets"),
        f"{found.scenario.title}: {MEASURE_NAMES[found.measure]} on each dataset, {tuning(criterion)}",
        scores,
        styles=shaded(scores, chance, 1.0) + styled(best, " strong"),
        marks=marks,
        hints=hints,
        note=f"Shades run from chance ({chance:g}) to 1. The best of each row is in bold. {_star_note(marks)}",
    )


def _detector_blocks(found: Findings, criterion: str) -> list[Block]:
    plural = "pairs of detector and criterion" if criterion == ALL_PAIRS else "detectors"
    ranked = _ranked(found.detectors[criterion], found, found.file_name(criterion), tuning(criterion), plural)
    return [*ranked, _heat_map(found, criterion)]


def _contrast_table(name: str, caption: str, tests: dict[str, PairTest]) -> TableBlock:
    rows = [(test.mean_difference, test.wins, test.ties, test.losses, test.p_value) for test in tests.values()]
    columns = ["difference", "better", "tied", "worse", "p"]
    values = pd.DataFrame(rows, pd.Index(list(tests), name="comparison"), columns, dtype=float)
    note = "The mean difference, then counts of datasets. "
    if values["p"].isna().all():
        values, note = values.drop(columns="p"), note + wording.NO_WILCOXON
    else:
        note += "p is from Wilcoxon's signed-rank test, with no correction for the number of tests."
    styles = styled(values.filter(["p"]) < ALPHA, "strong")
    return TableBlock(name, caption, values, WHOLE, {"difference": signed, "p": p_figure}, styles, note=note)


def _criteria_blocks(found: Findings) -> list[Block]:
    criteria, what = found.criteria, f"{found.scenario.title}, {MEASURE_NAMES[found.measure]}"
    if criteria is None:
        return []
    detectors = wording.listed(criteria.by_detector.index.tolist(), 16)
    blocks = _ranked(criteria.label_free, found, found.file_name("criteria"), "criteria", "label-free criteria")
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
    hindsight = f"{ensembles.best_member} is the member with the highest mean, which is known only in hindsight."
    subject = f"ensembles and members {tuning(criterion)}"
    return [
        *_ranked(ensembles.comparison, found, name, subject, "members and ensembles"),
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
    if found.measure == "mcc" and found.scenario.cells["detector"].isin(ENSEMBLES).any():
        ensembles = [Text("Ensembles rank the rows and set no threshold, so they have no MCC.")]
    sections: dict[str, list[Block]] = {
        "Detectors": by_criterion(_detector_blocks),
        "Means": [_mean_table(found)],
        "Beside the published figures": by_criterion(lambda found, name: published_blocks(spec, found, name)),
        "Tuning without labels": _criteria_blocks(found),
        "Ensembles": ensembles,
        "Cost against accuracy": by_criterion(_cost_blocks),
    }
    return [Section(title, blocks) for title, blocks in sections.items() if blocks]
