"""From a spec to its units of work: one (task, repeat, detector) each."""

import os
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from occ.data.dataset import Dataset
from occ.data.library import expand_names, load_dataset
from occ.detectors import Detector, External, make_detector
from occ.detectors.external import imported_class, wrap
from occ.errors import OccError, unknown_name
from occ.features.encoder import Encoder
from occ.features.views import VIEWS
from occ.seeds import derive_seed, digest
from occ.selection.cost import estimated_seconds
from occ.selection.space import check_space
from occ.study.code import code_digest
from occ.study.scenarios import split_of, tasks_of
from occ.study.spec import DetectorSpec, StudySpec

REVISION = 1  # raise it when splits, criteria or measures change, so that units are computed again
VIEWS_REVISION = 1  # and this when a view or the shipped pipeline changes
MAX_UNITS = 2_000_000


def build_detector(entry: DetectorSpec) -> Detector:
    if entry.source is None:
        return make_detector(entry.base or entry.name, **entry.settings)
    source = imported_class(entry.source)
    if not (isinstance(source, type) and hasattr(source, "fit") and hasattr(source, "get_params")):
        raise OccError(f"{entry.source} is not an estimator class: it needs fit and get_params.")
    return source().set_params(**entry.settings) if issubclass(source, Detector) else wrap(source, **entry.settings)


def code_of(entry: DetectorSpec) -> str:
    """A digest of the detector's code. Empty for one of ours that states a `revision`."""
    detector = build_detector(entry)
    kind = type(detector.estimator if isinstance(detector, External) else detector)
    if entry.source is None and kind.__module__.startswith("occ.") and "revision" in vars(kind):
        return ""
    return code_digest(kind.__module__, *([entry.source.partition(":")[0]] if entry.source else []))


def _settings_digest(spec: StudySpec, entry: DetectorSpec, code: str) -> str:
    """All that shapes this detector's results, and nothing else, so that studies share units."""
    prototype, criteria = build_detector(entry), spec.criteria_of(entry)
    prototype.check_settings()
    if entry.view and entry.view not in VIEWS:
        raise unknown_name("view", entry.view, VIEWS)
    check_space(entry.space, prototype, entry.trials)
    effort = [
        spec.folds if {"cv", "perturbation", "uniform"} & set(criteria) else None,
        spec.perturbed_copies if "perturbation" in criteria else None,
        spec.uniform_objects if "uniform" in criteria else None,
        spec.grid_values if criteria != ["fixed"] else None,
    ]
    own = entry.model_dump(exclude={"criteria", "repeats", "in_ensembles", *([] if entry.view else ["view"])})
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


def plan_units(spec: StudySpec) -> pd.DataFrame:
    """A row for each unit. Datasets that are missing are fetched, since tasks depend on their classes."""
    names = expand_names(spec.datasets)
    code = {entry.name: code_of(entry) for entry in spec.detectors}
    settings = {entry.name: _settings_digest(spec, entry, code[entry.name]) for entry in spec.detectors}
    rows: list[dict[str, Any]] = []
    for dataset in map(load_dataset, names):
        count, columns = dataset.rows.shape
        for scenario in dict.fromkeys(spec.scenarios):
            tasks = tasks_of(dataset, scenario)
            order = np.random.default_rng(derive_seed(spec.seed, dataset.name, scenario)).permutation(len(tasks))
            for task in (tasks[place] for place in sorted(order[: spec.max_tasks])):
                train_rows = len(split_of(dataset, task, 0, spec.seed).train)
                facts = {"scenario": scenario, "dataset": dataset.name, "task": task.name}
                identity = digest(facts, dataset.digest)
                facts |= {"source": dataset.source, "dataset_hash": dataset.digest}
                facts |= {"train_rows": train_rows, "columns": columns}
                for entry in spec.detectors:
                    method, criteria = entry.base or entry.name, spec.criteria_of(entry)
                    cost = estimated_seconds(method, train_rows, dataset.rows.size / count, criteria, spec.folds)
                    cost *= min(spec.grid_values or 25, 25) / 25
                    for repeat in range(min(spec.repeats, entry.repeats or spec.repeats)):
                        key = digest(identity, repeat, settings[entry.name], *_views_facts(entry, dataset))
                        rows.append({"key": key, **facts, "repeat": repeat, "detector": entry.name, "cost": cost})
                if len(rows) > MAX_UNITS:
                    raise OccError(f"The study has over {MAX_UNITS:,} units. Split it, or lower `repeats`.")
    if not rows:
        raise OccError(
            f"No dataset here has a task in {', '.join(spec.scenarios)}. type1 needs a table, type2 one of three "
            "classes or more, type3 a synthetic set, and the text scenarios a corpus of two classes or more."
        )
    units = pd.DataFrame(rows)
    units["code"] = units["detector"].map(code)
    # Units of one split share its geometry, and form its ensembles.
    units["split"] = units.groupby(["dataset", "scenario", "task", "repeat"], sort=False).ngroup()
    return units.sort_values("split", kind="stable", ignore_index=True)
