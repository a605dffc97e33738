"""Fitting files: what `occ fit` and its DAG call."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from occ.data.tables import ReadOptions, Table, read_table
from occ.data.tables.reading import Paths, path_list
from occ.errors import OccError
from occ.files import checked_name
from occ.model.estimator import chosen_method
from occ.model.labels import split_off_labels
from occ.model.pipeline import Model, Settings
from occ.model.storage import save_model
from occ.model.storage.packing import check_storable
from occ.model.training import train
from occ.tracking.client import Synced, survive_outage
from occ.workflows.targets import DATA_SUFFIXES, check_target

MAX_FIT_BYTES = 700_000_000


@dataclass(frozen=True)
class FitResult:
    """The model file is there even if MLflow was not. `model_uri` is such as models:/NAME/3."""

    model: Model
    path: Path
    run_id: str | None = None
    model_uri: str | None = None
    synced: Synced = Synced()


def _good_and_bad(
    sources: list[Path], bad: Path | None, label: str | None, options: ReadOptions
) -> tuple[Table, tuple[Table, np.ndarray] | None]:
    table = read_table(sources, options, max_bytes=MAX_FIT_BYTES)
    if label:
        table, is_bad = split_off_labels(table, label)
        return table.take(np.flatnonzero(~is_bad)), (table, np.flatnonzero(is_bad)) if is_bad.any() else None
    if bad:
        rows = read_table(bad, ReadOptions(usual=table.form, decimal=options.decimal), max_bytes=MAX_FIT_BYTES)
        return table, (rows, np.arange(len(rows)))
    return table, None


def fit_file(
    source: Paths,
    output: Path | str,
    *,
    roles: Mapping[str, str] | None = None,
    detector: str | None = None,
    from_study: str | None = None,
    bad: Path | None = None,
    label: str | None = None,
    options: ReadOptions | None = None,
    track: bool = True,
    register: str | None = None,
    **given: Any,
) -> FitResult:
    """Learns from tables or texts, saves the model, and only then tells MLflow. `given` are fields of Settings."""
    sources, output, settings, chosen = path_list(source), Path(output), Settings(**given), detector or "auto"
    check_target(
        output, [*sources, *([bad] if bad else [])], (".csv", ".txt", *DATA_SUFFIXES), "Name the model like model.occ."
    )
    if register is not None:
        checked_name("registered model", register)
    if (bad and label) or (from_study and (detector or settings.criterion)):
        raise OccError(
            "Give --bad or --label, not both."
            if bad and label
            else "A study's winner comes with its own detectors and criterion. Leave those out."
        )
    if from_study:
        from occ.study.winner import shippable_winner

        chosen, criterion = shippable_winner(from_study, settings.seed)
        settings = replace(settings, criterion=criterion)
    method, name = chosen_method(chosen, settings.criterion, settings.seed)
    for candidate in method.candidates if method else ():
        check_storable(candidate.prototype)
    good, known_bad = _good_and_bad(sources, bad, label, options or ReadOptions())
    model = train(good, roles or {}, replace(settings, detector=name), method, known_bad).model
    save_model(model, output)
    if not track and register is None:
        return FitResult(model, output)
    from occ.tracking.models import log_fit

    record: list[Any] = [None, None]

    def sync() -> str | None:
        link, *record[:] = log_fit(model, sources[0], output, register)
        return link

    synced = survive_outage(sync, f"The model is saved{' but not registered' * bool(register)}.")
    return FitResult(model, output, record[0], record[1], synced)
