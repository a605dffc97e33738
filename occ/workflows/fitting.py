"""Fitting files: what `occ fit` and its DAG call."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from occ.data.tables import ReadOptions, Table, read_table
from occ.data.tables.reading import Paths, path_list
from occ.errors import OccError
from occ.files import Place, checked_name, on_disk, place
from occ.model.comparison import Comparison, compare
from occ.model.description import describe, text_of
from occ.model.estimator import chosen_method
from occ.model.labels import split_off_labels
from occ.model.pipeline import Model, Settings
from occ.model.storage import save_model
from occ.model.storage.packing import check_storable
from occ.model.training import Training, train
from occ.tracking.client import Synced, survive_outage
from occ.tracking.registry import versions_in_use
from occ.workflows.corrections import with_corrections
from occ.workflows.named_models import model_digest, open_model
from occ.workflows.targets import DATA_SUFFIXES, check_target

MAX_FIT_BYTES = 700_000_000


@dataclass(frozen=True)
class FitResult:
    """The model file is there even if MLflow was not. `model_uri` is such as models:/NAME/3."""

    model: Model
    path: Place
    run_id: str | None = None
    model_uri: str | None = None
    comparison: Comparison | None = None
    synced: Synced = Synced()

    @property
    def text(self) -> str:
        return "\n\n".join([describe(self.model), *([text_of(self.comparison.section())] if self.comparison else [])])


def _good_and_bad(
    sources: list[Place],
    corrected: Place | None,
    bad: Place | None,
    label: str | None,
    roles: dict[str, str],
    options: ReadOptions,
) -> tuple[Table, tuple[Table, np.ndarray] | None]:
    table = read_table(sources, options, max_bytes=MAX_FIT_BYTES)
    alike = ReadOptions(usual=table.form, decimal=options.decimal)
    if corrected:
        table = with_corrections(table, read_table(corrected, alike), label, roles)
    if label:
        table, is_bad = split_off_labels(table, label)
        return table.take(np.flatnonzero(~is_bad)), (table, np.flatnonzero(is_bad)) if is_bad.any() else None
    if bad:
        rows = read_table(bad, alike, max_bytes=MAX_FIT_BYTES)
        return table, (rows, np.arange(len(rows)))
    return table, None


def _beside_current(
    name: str, version: str, training: Training, good: Table, known_bad: tuple[Table, np.ndarray] | None
) -> Comparison | None:
    """None for the first version of a name."""
    current, notes = {}, []
    for number, aliases in versions_in_use(name, version).items():
        try:
            label = " @".join([f"version {number}", *aliases])
            current[label] = open_model(f"models:/{name}/{number}").model
        except OccError as error:  # a version that no longer opens is one reason to fit again
            notes.append(str(error))
    if not (current or notes):
        return None
    found = compare(training, f"version {version} (new)", current, good, known_bad)
    return replace(found, notes=[*found.notes, *notes])


def fit_file(
    source: Paths,
    output: Place | str,
    *,
    roles: Mapping[str, str] | None = None,
    detector: str | None = None,
    from_study: str | None = None,
    corrected: Place | None = None,
    bad: Place | None = None,
    label: str | None = None,
    options: ReadOptions | None = None,
    track: bool = True,
    register: str | None = None,
    **given: Any,
) -> FitResult:
    """Learns from tables or texts, saves the model, and only then tells MLflow. `given` are fields of Settings."""
    sources, output, settings, chosen = path_list(source), place(output), Settings(**given), detector or "auto"
    check_target(
        output,
        [*sources, *filter(None, [corrected, bad])],
        (".csv", ".txt", *DATA_SUFFIXES),
        "Name the model like model.occ.",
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
    good, known_bad = _good_and_bad(sources, corrected, bad, label, dict(roles or {}), options or ReadOptions())
    training = train(good, roles or {}, replace(settings, detector=name), method, known_bad)
    save_model(training.model, output)
    result = FitResult(training.model, output)
    if not track and register is None:
        return result
    from occ.tracking.models import log_comparison, log_fit

    files = {"file": ", ".join(path.name for path in [*sources, *filter(None, [corrected])])}

    def sync() -> str | None:
        nonlocal result
        with on_disk(output) as file:
            link, run_id, version = log_fit(result.model, files | {"model_digest": model_digest(file)}, file, register)
        result = replace(result, run_id=run_id, model_uri=version and f"models:/{register}/{version}")
        if not (register and version and (comparison := _beside_current(register, version, training, good, known_bad))):
            return link
        from occ.report.comparison import comparison_page

        result = replace(result, comparison=comparison)
        return log_comparison(run_id, comparison, comparison_page(comparison, f"{register}, version {version}"))

    synced = survive_outage(sync, "The model is saved.")
    if synced.outage and register and not result.model_uri:
        synced = Synced(outage=f"{synced.outage.removesuffix('.')} but not registered.")
    return replace(result, synced=synced)
