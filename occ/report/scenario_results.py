"""The results cut into the scenarios that the report shows: those of the study, and Types IV and V."""

from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import pandas as pd

from occ.metrics import MEASURES
from occ.study.results import ENSEMBLES, source_means
from occ.study.scenarios import SCENARIOS
from occ.study.spec import Criterion, StudySpec
from occ.study.standings import GRAVITY, METHOD, task_cells

WIDE_COLUMNS = 200
LARGE_ROWS = 600
CRITERIA = get_args(Criterion)
SUBSETS = {
    "type4": ("Type IV", f"High dimensions: the Type I tasks with over {WIDE_COLUMNS} columns."),
    "type5": ("Type V", f"Larger samples: the Type I tasks with over {LARGE_ROWS} training rows."),
}


@dataclass(frozen=True)
class ScenarioResults:
    key: str
    title: str
    description: str
    is_text: bool
    results: pd.DataFrame

    @cached_property
    def cells(self) -> pd.DataFrame:
        return task_cells(self.results)

    @cached_property
    def spreads(self) -> pd.DataFrame:
        """The standard deviation over repeats of each source's mean, for each method."""
        by_repeat = self.results.groupby(["source", *METHOD, "repeat"])[list(MEASURES)].mean()
        return by_repeat.groupby(["source", *METHOD]).std().reset_index()

    @property
    def criteria(self) -> list[str]:
        present = set(self.cells["criterion"].unique())
        return [criterion for criterion in CRITERIA if criterion in present]


def neighbour_sweep(spec: StudySpec) -> dict[str, int]:
    """The detectors that exist only to show kNN's sensitivity to k on text, each with its k."""
    return {
        entry.name: entry.settings["k"]
        for entry in spec.detectors
        if entry.base == "knn" and "k" in entry.settings and not entry.in_ensembles
    }


def split_by_scenario(spec: StudySpec, results: pd.DataFrame) -> list[ScenarioResults]:
    is_text = results["scenario"].isin([key for key, scenario in SCENARIOS.items() if scenario.is_text])
    in_sweep = is_text & (results["criterion"] == "fixed") & results["detector"].isin(list(neighbour_sweep(spec)))
    if not in_sweep[is_text].all():  # a sweep with nothing beside it is the study
        results = results[~in_sweep]
    # The synthetic sets are one source, which could never be tested; the paper ranks on each set too.
    results = results.assign(source=results["source"].mask(results["scenario"] == "type3", results["dataset"]))
    parts = [
        ScenarioResults(
            key, scenario.title, scenario.description, scenario.is_text, results[results["scenario"] == key]
        )
        for key, scenario in SCENARIOS.items()
    ]
    type1 = results[results["scenario"] == "type1"]
    for key, chosen in (("type4", type1["columns"] > WIDE_COLUMNS), ("type5", type1["train_rows"] > LARGE_ROWS)):
        parts.append(ScenarioResults(key, *SUBSETS[key], False, type1[chosen]))
    return sorted((part for part in parts if len(part.results)), key=lambda part: part.is_text)


def single_detectors(cells: pd.DataFrame) -> pd.DataFrame:
    return cells[~cells["detector"].isin(ENSEMBLES)]


def by_source(cells: pd.DataFrame, measure: str) -> pd.DataFrame:
    """A row for each source, and a column for each (criterion, detector)."""
    return source_means(cells, measure).pivot(index="source", columns=METHOD, values=measure).sort_index(axis=1)


def gaps_by(cells: pd.DataFrame, measure: str, index: str, columns: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Marks and hints for a table of means: why a cell is empty, or a star where it lacks some results."""
    has_value = cells[measure].notna()
    gap = cells["gap"].mask(~has_value & (cells["gap"] == ""), "undefined")
    flawed = cells.assign(gap=gap, any_value=has_value.groupby([cells[index], cells[columns]]).transform("any"))
    flawed = flawed[gap != ""].sort_values("gap", key=lambda gap: gap.map(GRAVITY), kind="stable")
    flawed = flawed.drop_duplicates([index, columns])
    flawed["mark"] = flawed["gap"].mask(flawed["any_value"], "*")
    flawed["hint"] = (flawed["gap"] + ": " + flawed["reason"].str.slice(0, 200)).str.removesuffix(": ")
    return (
        flawed.pivot(index=index, columns=columns, values="mark"),
        flawed.pivot(index=index, columns=columns, values="hint"),
    )
