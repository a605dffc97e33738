"""A study's leading label-free method, and that method as `occ fit` takes it."""

from typing import Any

import pandas as pd

from occ.errors import OccError
from occ.study.results import ENSEMBLES, source_means, study_results
from occ.study.spec import DetectorSpec, StudySpec
from occ.study.standings import METHOD, common_cells, task_cells
from occ.study.store import open_study


def leader(spec: StudySpec, results: pd.DataFrame) -> tuple[str, str] | None:
    """The detector and criterion of best mean rank in the first scenario, among those with results on most tasks."""
    cells = task_cells(results[results["criterion"] != "cv"]).dropna(subset="roc_auc")
    scenario = next((name for name in spec.scenarios if name in set(cells["scenario"])), None)
    if scenario is None:
        return None
    cells = cells[cells["scenario"] == scenario]
    tasks = cells.groupby(METHOD)["task_number"].transform("size")
    means = source_means(common_cells(cells[tasks == tasks.max()], "roc_auc"), "roc_auc")
    scores = means.pivot_table("roc_auc", "source", ["detector", "criterion"])
    merits = pd.DataFrame({"rank": scores.rank(axis=1).mean(), "roc_auc": scores.mean()})
    return merits.sort_values(["rank", "roc_auc"], ascending=False, kind="stable").index[0]


def entries_of(spec: StudySpec, name: str, criterion: str) -> list[DetectorSpec]:
    if name not in ENSEMBLES:
        return [spec.detector(name)]
    return [entry for entry in spec.detectors if entry.in_ensembles and criterion in spec.criteria_of(entry)]


def outside_names(entries: list[DetectorSpec]) -> list[str]:
    return [entry.name for entry in entries if entry.source or (entry.base or entry.name).startswith("pyod:")]


def shippable_winner(reference: str, seed: int) -> tuple[Any, str | None]:
    """A `detector` and a `criterion` for the pipeline. They are tuned again, on the user's rows."""
    from occ.ensemble.tuning import Candidate, Method
    from occ.selection import Effort
    from occ.study.plan import build_detector

    study = open_study(reference)
    spec, found = study.spec, leader(study.spec, study_results(study))
    if found is None:
        raise OccError(
            f"{study.name} has no result that was reached without labels. Run it with a criterion such as sds."
        )
    entries, criterion = entries_of(spec, *found), found[1]
    if outside := outside_names(entries):  # refused before its code is imported, since a form may ask for this
        raise OccError(
            f"{found[0]} leads {study.name}, but {outside[0]} is an outside class, which only a pickle could hold, "
            "and loading a pickle runs code. Choose built-in detectors with --detector."
        )
    if len(entries) == 1 and (entries[0].base or entries[0].name) in ("auto", "occ_fit"):
        return entries[0].settings.get("detector", "auto"), entries[0].settings.get("criterion")
    candidates = (
        Candidate(e.base or e.name, build_detector(e).seeded(seed), criterion, e.view, e.space, e.trials)
        for e in entries
    )
    effort = Effort(spec.folds, spec.perturbed_copies, spec.uniform_objects)
    return Method(tuple(candidates), found[0] != "rrf_all", effort, spec.grid_values), criterion
