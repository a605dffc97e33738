"""The steps of a study as Airflow's tasks take them. Each is safe to repeat, and passes on only names."""

import logging
from collections.abc import Callable, Iterable
from typing import TypedDict

import numpy as np

from occ.data.dataset import Dataset
from occ.data.library import fetch_all, load_dataset
from occ.errors import OccError, Unavailable
from occ.study.plan import plan_units
from occ.study.results import require_a_result, study_results
from occ.study.run import Unit, is_begun, run_units, shard_numbers
from occ.study.spec import StudySpec
from occ.study.store import Study, open_study, replacement_note, save_study
from occ.tracking.client import Synced, survive_outage
from occ.tracking.studies import sync_datasets, sync_study
from occ.workflows.publishing import CAUGHT_UP_LATER, publish

# A look at what is done costs an object store a request for each thousand units. So that a thousand shards do not
# each pay that, a study is given one shard between looks for each so many units.
UNITS_FOR_A_LOOK = 2000

log = logging.getLogger(__name__)


class Shard(TypedDict):
    study: str
    number: int
    count: int | None
    force: bool
    left: str | None  # in a large study, a bit for each of its units that was yet to compute, in hexadecimal
    syncs: bool


def ingest(names: Iterable[str]) -> Synced:
    """What could be fetched is recorded in MLflow, even where the rest then fails the task."""
    stored = []

    def on_dataset(dataset: Dataset) -> None:
        log.info("%s: %d rows, %d columns", dataset.name, *dataset.rows.shape)
        stored.append(dataset.name)

    try:
        fetch_all(names, on_dataset)
    finally:
        advice = "The datasets are stored, and studies can use them. To list them in MLflow, ingest them again."
        synced = survive_outage(lambda: sync_datasets(map(load_dataset, stored)), advice) if stored else Synced()
    return synced


def start_study(spec: StudySpec, tell: Callable[[str], None]) -> Study:
    notes: list[str] = []
    units = plan_units(spec, notes.append)
    for note in filter(None, [*notes, replacement_note(spec, units)]):
        tell(note)
    return save_study(spec, units, notes)


def plan_shards(spec: StudySpec, count: int | None = None, force: bool = False) -> list[Shard]:
    """Fetches what is missing and stores the plan. Lists the shards that have work left, and at least one."""
    study = start_study(spec, log.warning)
    numbers = shard_numbers(study.units, count).to_numpy()
    is_left = study.units.index.isin((study.units if force else study.pending()).index)
    log.info("%s has %d units, %d to compute.", study.reference, len(study.units), is_left.sum())
    shards, step = [], 1 + len(study.units) // UNITS_FOR_A_LOOK
    for at, number in enumerate(np.unique(numbers[is_left]).tolist() or [0], 1):
        left = np.packbits(is_left[numbers == number]).tobytes().hex() if step > 1 and is_left.any() else None
        shards.append(
            Shard(study=study.reference, number=number, count=count, force=force, left=left, syncs=at % step == 0)
        )
    return shards


def _log_unit(unit: Unit, failure: str | None) -> None:
    outcome = f"failed. {failure}" if failure else "done."
    log.info("%s on %s (%s, repeat %d): %s", unit["detector"], unit["dataset"], unit["task"], unit["repeat"], outcome)


def run_shard(shard: Shard) -> Synced:
    study = open_study(shard["study"])
    numbers = shard_numbers(study.units, shard["count"])
    units, force = study.units[numbers == shard["number"]], shard["force"]
    if shard["left"]:
        units = units[np.unpackbits(np.frombuffer(bytes.fromhex(shard["left"]), np.uint8), count=len(units)) > 0]
        force = force or not is_begun(study, units)
    log.info("%s", run_units(study, units, jobs=1, on_unit=_log_unit, force=force))
    if not shard["syncs"]:
        return Synced()
    results, datasets = study_results(study), set(study.units.loc[numbers <= shard["number"], "dataset"])
    return survive_outage(lambda: sync_study(study, results, datasets=datasets), CAUGHT_UP_LATER)


def check_outcome(reference: str) -> None:
    """A unit that fails leaves its shard green, so a study in which all did must fail here."""
    study = open_study(reference)
    require_a_result(study, study_results(study))


def report_study(reference: str) -> Synced:
    """Here an outage is an error, so that Airflow tries again."""
    study = open_study(reference)
    results = study_results(study)
    report, synced = publish(study, results, afresh=True)
    log.info("The report is %s", report)
    if synced.outage:
        raise Unavailable(synced.outage)
    require_a_result(study, results)
    return synced


def report_studies(references: Iterable[str], on_report: Callable[[Synced], None]) -> None:
    """One that cannot be reported on does not keep the others from it."""
    problems = []
    for reference in (wanted := dict.fromkeys(map(str, references))):
        try:
            on_report(report_study(reference))
        except OccError as error:
            problems.append(error)
    if not wanted:
        log.warning("The event names no study. Give it an extra such as {'study': 'demo'}.")
    if problems:
        is_passing = any(isinstance(error, Unavailable) for error in problems)
        raise (Unavailable if is_passing else OccError)("\n".join(map(str, problems)))
