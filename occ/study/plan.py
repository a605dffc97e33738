"""From a spec to its units of work: one (task, repeat, detector) each."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from occ.data.dataset import Dataset
from occ.data.library import expand_names, load_each
from occ.detectors import Detector, External, make_detector
from occ.detectors.external import imported_class, wrap
from occ.errors import OccError, listed, unknown_name
from occ.features.encoder import Encoder
from occ.features.views import VIEWS
from occ.seeds import derive_seed, digest
from occ.selection.cost import estimated_seconds
from occ.selection.space import check_space
from occ.study.code import code_digest, search_also
from occ.study.scenarios import SCENARIOS, Task, split_of, tasks_of
from occ.study.spec import DetectorSpec, StudySpec

REVISION = 1  # raise it when splits or criteria change, so that units are computed again
VIEWS_REVISION = 1  # and this when a view or the shipped pipeline changes
MAX_UNITS = 2_000_000


def _detector(entry: DetectorSpec) -> Detector:
    if entry.source is None:
        return make_detector(entry.base or entry.name, **entry.settings)
    if entry.folder:
        search_also(entry.folder, entry.source)
    source = imported_class(entry.source)
    if not (isinstance(source, type) and hasattr(source, "fit") and hasattr(source, "get_params")):
        raise OccError(
            f"{entry.source} is not an estimator class: it needs fit, and the get_params of sklearn.base.BaseEstimator."
        )
    if not issubclass(source, Detector):
        return wrap(source, **entry.settings)
    for name in entry.settings.keys() - source().get_params():
        raise unknown_name(f"{source.__name__} setting", name, source().get_params())
    return source().set_params(**entry.settings)


def build_detector(entry: DetectorSpec) -> Detector:
    detector = _detector(entry)
    return detector.set_params(allow_batch=True) if isinstance(detector, External) else detector


def check_detector(entry: DetectorSpec) -> None:
    prototype = build_detector(entry)
    prototype.check_settings()
    if entry.view and entry.view not in VIEWS:
        raise unknown_name("view", entry.view, VIEWS)
    check_space(entry.space, prototype, entry.trials)


def code_of(entry: DetectorSpec) -> str:
    """A digest of the detector's code. Empty for one of ours that states a `revision`."""
    detector = build_detector(entry)
    kind = type(detector.estimator if isinstance(detector, External) else detector)
    if entry.source is None and kind.__module__.startswith("occ.") and "revision" in vars(kind):
        return ""
    return code_digest(kind.__module__, *([entry.source.partition(":")[0]] if entry.source else []))


def _settings_digest(spec: StudySpec, entry: DetectorSpec, code: str) -> str:
    """All that shapes this detector's results, and nothing else, so that studies share units."""
    check_detector(entry)
    prototype, criteria = build_detector(entry), spec.criteria_of(entry)
    effort = [
        spec.folds if {"cv", "perturbation", "uniform"} & set(criteria) else None,
        spec.perturbed_copies if "perturbation" in criteria else None,
        spec.uniform_objects if "uniform" in criteria else None,
        spec.grid_values if criteria != ["fixed"] else None,
    ]
    own = entry.model_dump(exclude={"criteria", "repeats", "in_ensembles", "folder", *([] if entry.view else ["view"])})
    return digest(
        REVISION, [prototype.revision, code] if code else prototype.revision, own, criteria, effort, spec.seed
    )


def _views_facts(entry: DetectorSpec, dataset: Dataset) -> list[object]:
    """What else decides a result that goes through the pipeline's views. The encoder is fetched if it is needed."""
    if not (entry.is_pipeline or entry.view):
        return []
    is_embedded = dataset.texts and (entry.is_pipeline or entry.view == "embeddings")
    encoder = _encoder(entry.settings.get("embeddings"), os.environ.get("OCC_EMBEDDINGS")) if is_embedded else None
    return [VIEWS_REVISION, encoder and encoder.weights]


@cache
def _encoder(name: str | None, default: str | None) -> Encoder | None:
    return Encoder.named(name or default)


def _datasets(spec: StudySpec, tell: Callable[[str], None]) -> Iterator[Dataset]:
    unfetched: dict[str, OccError] = {}

    def on_unfetched(name: str, error: OccError) -> None:
        if not spec.skip_unavailable:
            raise type(error)(f"{error} To go on without it, set skip_unavailable.") from error
        unfetched[name] = error

    names = expand_names(spec.datasets)
    for dataset in load_each(names, on_unfetched):
        yield dataset if spec.keep_duplicates else dataset.without_copies()
    for error in list(unfetched.values())[:1]:
        if len(unfetched) == len(names):
            raise error
        tell(
            f"Left out {len(unfetched)} of {len(names)} datasets, which could not be fetched: "
            f"{listed(list(unfetched), 50)}. {error}"
        )


def _tasks(spec: StudySpec, dataset: Dataset) -> Iterator[Task]:
    for scenario in dict.fromkeys(spec.scenarios):
        tasks = tasks_of(dataset, scenario)
        order = np.random.default_rng(derive_seed(spec.seed, dataset.name, scenario)).permutation(len(tasks))
        yield from (tasks[place] for place in sorted(order[: spec.max_tasks]))


def plan_units(spec: StudySpec, tell: Callable[[str], None] = lambda note: None) -> pd.DataFrame:
    """A row for each unit. Datasets that are missing are fetched, since tasks depend on their classes.

    `tell` hears where the plan falls short of the spec.
    """
    code = {entry.name: code_of(entry) for entry in spec.detectors}
    settings = {entry.name: _settings_digest(spec, entry, code[entry.name]) for entry in spec.detectors}
    if unsearched := [entry.name for entry in spec.detectors if entry.space and spec.criteria_of(entry) == ["fixed"]]:
        tell(f'The space of {listed(unsearched)} is not searched under `fixed`. Give it criteria = ["sds"] to tune it.')
    rows: list[dict[str, Any]] = []
    taskless, cleaner = [], dict[str, float]()
    for dataset in _datasets(spec, tell):
        count, columns = dataset.rows.shape
        if not (tasks := list(_tasks(spec, dataset))):
            taskless.append(dataset.name)
        for task in tasks:
            split = split_of(dataset, task, 0, spec.seed, spec)
            if split.lower_contamination is not None:
                cleaner[dataset.name] = min(split.lower_contamination, cleaner.get(dataset.name, 1.0))
            facts: dict[str, Any] = {"scenario": task.scenario, "dataset": dataset.name, "task": task.name}
            identity = digest(facts | spec.changed_rules, dataset.digest)
            facts |= {"source": dataset.source, "dataset_hash": dataset.digest}
            facts |= {"train_rows": len(split.train), "columns": columns}
            for entry in spec.detectors:
                method, criteria = entry.base or entry.name, spec.criteria_of(entry)
                cost = estimated_seconds(method, len(split.train), dataset.rows.size / count, criteria, spec.folds)
                cost *= min(spec.grid_values or 25, 25) / 25
                for repeat in range(min(spec.repeats, entry.repeats or spec.repeats)):
                    key = digest(identity, repeat, settings[entry.name], *_views_facts(entry, dataset))
                    rows.append({"key": key, **facts, "repeat": repeat, "detector": entry.name, "cost": cost})
            if len(rows) > MAX_UNITS:
                raise OccError(f"The study has over {MAX_UNITS:,} units. Split it, or lower `repeats`.")
    needs = "; ".join(f"{name} needs {SCENARIOS[name].needs}" for name in dict.fromkeys(spec.scenarios))
    if not rows:
        raise OccError(f"No dataset here has a task: {needs}. Choose other datasets or scenarios.")
    if taskless:
        tell(f"Left out for want of a task: {listed(taskless, 50)} ({needs}).")
    if cleaner:
        shares = ", ".join(f"{name} {share:.1%}" for name, share in cleaner.items())
        tell(f"Some datasets have too few outliers for that contamination, and get less: {shares}.")
    units = pd.DataFrame(rows)
    units["code"] = units["detector"].map(code)
    # Units of one split share its geometry, and form its ensembles.
    units["split"] = units.groupby(["dataset", "scenario", "task", "repeat"], sort=False).ngroup()
    return units.sort_values("split", kind="stable", ignore_index=True)
