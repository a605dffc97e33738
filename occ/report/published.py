"""This study's figures beside those of the two papers, on the datasets and detectors that both have."""

from functools import cache
from pathlib import Path

import pandas as pd

from occ.data.catalogue import catalogue
from occ.report.blocks import WHOLE, Block, TableBlock, Text, styled
from occ.report.findings import Findings, method_scores
from occ.report.scenario_results import gaps_by
from occ.report.wording import MEASURE_NAMES, counted, listed, signed, tuning
from occ.study.results import ENSEMBLES
from occ.study.spec import StudySpec, load_spec

PAPERS = Path(__file__).with_name("papers")
CITATIONS = {
    "marques2023": (
        "H. O. Marques, L. Swersky, J. Sander, R. J. G. B. Campello and A. Zimek (2023). On the evaluation of outlier "
        "detection and one-class classification: a comparative study of algorithms, model selection, and ensembles. "
        "Data Mining and Knowledge Discovery."
    ),
    "park2022": ("C. H. Park (2022). A comparative study for outlier detection methods in high dimensional text data."),
}
OTHER_EDITIONS = ("20ng", "reuters")
TOLERANCE = 0.03
EFFORT = {"cv": ("folds",), "perturbation": ("folds", "perturbed_copies"), "uniform": ("folds", "uniform_objects")}


@cache
def published_figures() -> pd.DataFrame:
    """A row for each published cell. The second paper tunes nothing, which is the criterion `fixed`."""
    tables = [pd.read_csv(PAPERS / f"{paper}.csv").assign(paper=paper) for paper in CITATIONS]
    return pd.concat(tables, ignore_index=True).fillna({"criterion": "fixed"})


def _departures(spec: StudySpec, cells: pd.DataFrame, paper: StudySpec) -> list[str]:
    """How this study differs from the paper's preset, where that can move a figure."""
    departures = [f"at most {counted(spec.max_tasks, 'task')} a dataset"] if spec.max_tasks else []
    departures += [f"{field} = {value}" for field, value in spec.changed_rules.items()]
    sources = pd.Series({name: entries[0].source for name, entries in catalogue().items()})
    for source, count in cells.groupby("source")["dataset"].nunique().items():
        if count < (total := (sources == source).sum()):
            departures.append(f"{count} of the {total} {source} sets")
    criterion = cells["criterion"].iloc[0]
    for field in ("repeats", *EFFORT.get(criterion, ())):
        if getattr(spec, field) != getattr(paper, field):
            departures.append(f"{field} = {getattr(spec, field):,} in place of {getattr(paper, field):,}")
    if spec.grid_values and criterion != "fixed":
        departures.append(f"grids thinned to {spec.grid_values} values")
    present, theirs = set(cells["detector"].unique()), _methods(paper)
    if changed := [name for name, method in _methods(spec).items() if name in present and method != theirs.get(name)]:
        departures.append(f"its own settings for {listed(changed)}")
    if present & set(ENSEMBLES) and {entry.name for entry in spec.detectors if entry.in_ensembles} != set(theirs):
        departures.append("other ensemble members")
    return departures


def _methods(spec: StudySpec) -> dict[str, dict]:
    return {entry.name: entry.model_dump(exclude={"criteria", "repeats", "in_ensembles"}) for entry in spec.detectors}


def _side_by_side(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for source in ours.index:
        edition = " (other edition)" if source in OTHER_EDITIONS else ""
        rows[f"{source}{edition}"], rows[f"{source}, published"] = ours.loc[source], theirs.loc[source]
    return pd.DataFrame(rows).T.rename_axis("dataset")


def _summary(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    both = ours.notna() & theirs.notna()
    summary = pd.DataFrame({"this study": ours.where(both).mean(), "published": theirs.where(both).mean()})
    summary["difference"] = summary["this study"] - summary["published"]
    summary["datasets"] = both.sum()
    return summary.dropna().sort_values("published", ascending=False, kind="stable").rename_axis("detector")


def _summary_blocks(name: str, what: str, summary: pd.DataFrame, marks: pd.DataFrame) -> list[Block]:
    if summary.empty:
        return []
    gap = summary["difference"].round(3)
    words = f"Within {TOLERANCE} of the published mean: {(gap.abs() <= TOLERANCE).sum()} of {len(gap)}."
    for side, names in (("below", gap.index[gap < -TOLERANCE]), ("above", gap.index[gap > TOLERANCE])):
        words += f" Further {side}: {listed(names.tolist(), 16)}." if len(names) else ""
    starred = (marks == "*").any().to_frame("this study")
    note = "Both means are over the same datasets."
    if starred.any(axis=None):
        note += " * Some of their tasks or repeats have no result here."
    table = TableBlock(
        name,
        f"Means beside the published ones: {what}",
        summary,
        column_formats={"difference": signed, "datasets": WHOLE},
        styles=styled((gap.abs() > TOLERANCE).to_frame(), "strong"),
        marks=styled(starred, "*"),
        note=note,
    )
    return [Text(words), table]


def _credit(figures: pd.DataFrame) -> Text:
    numbers, paper = [str(number) for number in sorted(set(figures["table"]))], figures["paper"].iloc[0]
    tables = ("supplementary table" if paper == "marques2023" else "Table") + ("s" if len(numbers) > 1 else "")
    return Text(f"Published figures: {tables} {listed(numbers)} of {CITATIONS[paper]}", "note")


def published_blocks(spec: StudySpec, found: Findings, criterion: str) -> list[Block]:
    """Empty where the papers have nothing on these datasets, as for the subsets of tasks in Types IV and V."""
    figures, scenario, cells = published_figures(), found.scenario, found.cells(criterion)
    figures = figures[figures["scenario"] == scenario.key]
    figures = figures[(figures["criterion"] == criterion) & (figures["metric"] == found.measure)]
    if scenario.key == "type3":
        cells = cells.assign(source="synthetic")
    cells = cells[cells["source"].isin(figures["dataset"].unique())]
    cells = cells[cells["detector"].isin(figures["detector"].unique())]
    if cells[found.measure].isna().all():
        return []
    ours = method_scores(cells, found.measure)
    theirs = figures.pivot(index="dataset", columns="detector", values="value").reindex_like(ours)
    marks, hints = gaps_by(cells, found.measure, "source", "detector")
    name = found.file_name(criterion, "published")
    what = f"{scenario.title}, {MEASURE_NAMES[found.measure]}, {tuning(criterion)}"

    same_edition = ours.index.difference(OTHER_EDITIONS)
    blocks = _summary_blocks(name, what, _summary(ours.loc[same_edition], theirs.loc[same_edition]), marks)
    if departures := _departures(spec, cells, load_spec(figures["paper"].iloc[0])):
        blocks.append(Text(f"This study departs from the paper's protocol: {'; '.join(departures)}.", "warning"))
    if editions := ours.index.intersection(OTHER_EDITIONS).tolist():
        words = f"The paper used another edition of {listed(editions)}. Those rows are no reproduction"
        blocks.append(Text(f"{words}, and stay out of the comparison of means.", "warning"))
    pairs = _side_by_side(ours, theirs)
    labels = dict(zip(ours.index, pairs.index[::2], strict=True))
    by_dataset = TableBlock(
        f"{name}-datasets",
        f"Each dataset beside its published figure: {what}",
        pairs,
        styles=pd.DataFrame("quiet", pairs.index[1::2], pairs.columns),
        marks=marks.rename(index=labels),
        hints=hints.rename(index=labels),
        folded=not scenario.is_text,
    )
    return [*blocks, by_dataset, _credit(figures[figures["detector"].isin(ours.columns)])]
