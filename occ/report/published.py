"""This study's figures beside those of the two papers, on the datasets and detectors that both have."""

from functools import cache
from pathlib import Path

import pandas as pd

from occ.data.catalogue import catalogue
from occ.report.blocks import WHOLE, Block, Table, Text, styled
from occ.report.findings import Findings, method_scores
from occ.report.views import gaps_by
from occ.report.wording import MEASURE_NAMES, counted, listed, signed, tuning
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


@cache
def published_figures() -> pd.DataFrame:
    """A row for each published cell. The second paper tunes nothing, which is the criterion `fixed`."""
    tables = [pd.read_csv(PAPERS / f"{paper}.csv").assign(paper=paper) for paper in CITATIONS]
    return pd.concat(tables, ignore_index=True).fillna({"criterion": "fixed"})


def _departures(spec: StudySpec, cells: pd.DataFrame, is_text: bool) -> list[str]:
    """How this study's protocol differs from the paper's, where that can move a figure."""
    departures = [f"at most {counted(spec.max_tasks, 'task')} a dataset"] if spec.max_tasks else []
    sources = pd.Series({name: entries[0].source for name, entries in catalogue().items()})
    for source, count in cells.groupby("source")["dataset"].nunique().items():
        if count < (total := (sources == source).sum()):
            departures.append(f"{count} of the {total} {source} sets")
    if is_text:
        return departures
    paper = load_spec("marques2023")
    for field in ("repeats", "folds", "perturbed_copies", "uniform_objects"):
        if getattr(spec, field) != getattr(paper, field):
            departures.append(f"{field} = {getattr(spec, field):,} in place of {getattr(paper, field):,}")
    if spec.grid_values:
        departures.append(f"grids thinned to {spec.grid_values} values")
    present = set(cells["detector"].unique())
    changed = [
        entry.name
        for entry in spec.detectors
        if entry.name in present and (entry.base or entry.source or entry.settings or entry.space or entry.standardise)
    ]
    if changed:
        departures.append(f"its own settings for {listed(changed)}")
    if "rrf_selected" in present and {e.name for e in spec.detectors if e.in_ensembles} != {
        entry.name for entry in paper.detectors
    }:
        departures.append("other ensemble members")
    return departures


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


def published_blocks(spec: StudySpec, found: Findings, criterion: str) -> list[Block]:
    """Empty where the papers have nothing on these datasets. They give no figures by dataset for Types IV and V."""
    figures, view, measure = published_figures(), found.view, MEASURE_NAMES[found.measure]
    figures = figures[
        (figures["scenario"] == view.key) & (figures["criterion"] == criterion) & (figures["metric"] == found.measure)
    ]
    cells = found.cells(criterion)
    if view.key == "type3":
        cells = cells.assign(source="synthetic")
    cells = cells[
        cells["source"].isin(figures["dataset"].unique()) & cells["detector"].isin(figures["detector"].unique())
    ]
    if cells[found.measure].isna().all():
        return []
    ours = method_scores(cells, found.measure)
    theirs = figures.pivot(index="dataset", columns="detector", values="value").reindex_like(ours)
    same_edition = ours.index.difference(OTHER_EDITIONS)
    summary = _summary(ours.loc[same_edition], theirs.loc[same_edition])
    marks, hints = gaps_by(cells, found.measure, "source", "detector")
    name, what = found.file_name(criterion, "published"), f"{view.title}, {measure}, {tuning(criterion)}"

    blocks: list[Block] = []
    if len(summary):
        far = summary[["difference"]].round(3).abs() > TOLERANCE
        below, above = (summary.index[far["difference"] & (sign * summary["difference"] > 0)] for sign in (-1, 1))
        words = f"Within {TOLERANCE} of the published mean: {(~far).sum().item()} of {counted(len(far), 'detector')}."
        for side, names in (("Further below", below), ("Further above", above)):
            words += f" {side}: {listed(names.tolist(), 16)}." if len(names) else ""
        starred = pd.DataFrame({"this study": (marks == "*").any()})
        note = "Both means are over the same datasets." + " * Some results are lacking." * bool(starred.any(axis=None))
        formats = {"difference": signed, "datasets": WHOLE}
        styles, stars = styled(far, "strong"), styled(starred, "*")
        caption = f"Means beside the published ones: {what}"
        blocks += [
            Text(words),
            Table(name, caption, summary, column_formats=formats, styles=styles, marks=stars, note=note),
        ]
    if departures := _departures(spec, cells, view.is_text):
        blocks.append(Text(f"This study departs from the paper's protocol: {'; '.join(departures)}.", "warning"))
    if editions := ours.index.intersection(OTHER_EDITIONS).tolist():
        words = f"The paper used another edition of {listed(editions)}. Those rows are no reproduction"
        blocks.append(Text(f"{words}, and stay out of the comparison of means.", "warning"))
    pairs = _side_by_side(ours, theirs)
    labels = dict(zip(ours.index, pairs.index[::2], strict=True))
    tables = listed(
        [str(number) for number in sorted(set(figures.loc[figures["detector"].isin(ours.columns), "table"]))]
    )
    where = f"Table {tables} of" if view.is_text else f"supplementary table{'s' * (' ' in tables)} {tables} of"
    return [
        *blocks,
        Table(
            f"{name}-datasets",
            f"Each dataset beside its published figure: {what}",
            pairs,
            styles=pd.DataFrame("quiet", pairs.index[1::2], pairs.columns),
            marks=marks.rename(index=labels),
            hints=hints.rename(index=labels),
            folded=not view.is_text,
            grid=True,
        ),
        Text(f"Published figures: {where} {CITATIONS[figures['paper'].iloc[0]]}", "note"),
    ]
