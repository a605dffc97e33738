"""The results cut into the scenarios that the report shows: those of the study, and Types IV and V."""

from dataclasses import dataclass

import pandas as pd

from occ.study.results import ENSEMBLES, source_means
from occ.study.spec import StudySpec
from occ.study.store import MEASURES

WIDE_COLUMNS = 200
LARGE_ROWS = 600
CRITERIA = ("sds", "perturbation", "uniform", "cv", "fixed")
GAPS = ("failed", "skipped", "missing")
GRAVITY = {status: place for place, status in enumerate((*GAPS, "undefined", "ok"))}  # the gravest first
METHOD = ["criterion", "detector"]
SCENARIOS = {
    "type1": ("Type I", "One class is normal, and all the others are outliers."),
    "type2": ("Type II", "One class is the outliers, and all the others together are normal."),
    "type3": (
        "Type III",
        "Synthetic clusters with local outliers. Each set is ranked as a dataset of its own. "
        "All come from one generator, so a significant difference speaks for that generator alone.",
    ),
    "type4": ("Type IV", f"High dimensions: the Type I tasks with over {WIDE_COLUMNS} columns."),
    "type5": ("Type V", f"Larger samples: the Type I tasks with over {LARGE_ROWS} training rows."),
    "text_multi": (
        "Text, many normal classes",
        "Unsupervised: a tenth of one class is hidden among all the other classes, and the same documents are scored.",
    ),
    "text_single": (
        "Text, one normal class",
        "Unsupervised: a twentieth of one class is hidden in one other class, and the same documents are scored.",
    ),
    "text_semi": (
        "Text, semi-supervised",
        "Detectors learn from half of each normal class, and score the other half with half of the outlying class.",
    ),
}


@dataclass(frozen=True)
class ScenarioResults:
    """`cells` has a row for each planned (task, criterion, detector): see `task_cells`."""

    key: str
    cells: pd.DataFrame

    @property
    def title(self) -> str:
        return SCENARIOS[self.key][0]

    @property
    def description(self) -> str:
        return SCENARIOS[self.key][1]

    @property
    def is_text(self) -> bool:
        return self.key.startswith("text")

    @property
    def criteria(self) -> list[str]:
        present = set(self.cells["criterion"].unique())
        return [criterion for criterion in CRITERIA if criterion in present]


def task_cells(results: pd.DataFrame) -> pd.DataFrame:
    """Repeats folded into means and counts, so that the rest of the report works on few rows.

    `gap` is the gravest status among the repeats that are not ok, or empty; `reason` is that repeat's.
    """
    task = ["scenario", "source", "dataset", "task", "train_rows", "columns"]
    groups = results.groupby([*task, *METHOD], sort=False)
    cells = groups[[*MEASURES, "seconds"]].mean().reset_index()
    gravity = results["status"].map(GRAVITY).to_numpy(int)
    gravest = results.iloc[pd.Series(gravity).groupby(groups.ngroup().to_numpy()).idxmin()]
    cells["gap"] = gravest["status"].replace("ok", "").to_numpy()
    cells["reason"] = gravest["reason"].to_numpy()
    cells["task_number"] = cells.groupby(task, sort=False).ngroup()
    return cells


def neighbour_sweep(spec: StudySpec) -> dict[str, int]:
    """The detectors that exist only to show kNN's sensitivity to k on text, each with its k."""
    return {
        entry.name: entry.settings["k"]
        for entry in spec.detectors
        if entry.base == "knn" and "k" in entry.settings and not entry.in_ensembles
    }


def split_by_scenario(spec: StudySpec, cells: pd.DataFrame) -> list[ScenarioResults]:
    is_text, is_type1 = cells["scenario"].str.startswith("text"), cells["scenario"] == "type1"
    in_sweep = is_text & (cells["criterion"] == "fixed") & cells["detector"].isin(list(neighbour_sweep(spec)))
    ranked = ~in_sweep | in_sweep[is_text].all()  # a sweep with nothing beside it is the study
    # The synthetic sets are one source, which could never be tested; the paper ranks on each set too.
    cells = cells.assign(source=cells["source"].mask(cells["scenario"] == "type3", cells["dataset"]))
    subsets = {"type4": cells["columns"] > WIDE_COLUMNS, "type5": cells["train_rows"] > LARGE_ROWS}
    chosen = {key: is_type1 & subsets[key] if key in subsets else cells["scenario"] == key for key in SCENARIOS}
    return [ScenarioResults(key, cells[rows & ranked]) for key, rows in chosen.items() if (rows & ranked).any()]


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
