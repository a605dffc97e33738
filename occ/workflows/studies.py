"""The steps of a study as Airflow's tasks take them. Each is safe to repeat, and passes on only names."""

import logging
from collections.abc import Iterable
from typing import TypedDict

from occ.data.library import expand_names, load_dataset
from occ.errors import OccError
from occ.study.plan import plan_units
from occ.study.results import study_results
from occ.study.run import Unit, run_units, shard_numbers
from occ.study.spec import StudySpec
from occ.study.store import finished, open_study, save_study
from occ.tracking.studies import sync_datasets, sync_study
from occ.workflows.publishing import Synced, publish, survive_outage

log = logging.getLogger(__name__)


class Shard(TypedDict):
    study: str
    number: int
    count: int | None


def ingest(names: Iterable[str]) -> Synced:
    expanded = expand_names(names)
    for name in expanded:
        log.info("%s: %d rows, %d columns", name, *load_dataset(name).rows.shape)
    return survive_outage(lambda: sync_datasets(map(load_dataset, expanded)))


def plan_shards(spec: StudySpec, count: int | None = None) -> list[Shard]:
    """Fetches what is missing and stores the plan. Lists the shards that have work left, and at least one."""
    study = save_study(spec, plan_units(spec))
    numbers = shard_numbers(study.units, count)[~finished(study.units["key"])]
    log.info("%s has %d units, %d to compute.", study.reference, len(study.units), len(numbers))
    return [Shard(study=study.reference, number=number, count=count) for number in numbers.unique().tolist() or [0]]


def _log_unit(unit: Unit, failure: str | None) -> None:
    outcome = f"failed. {failure}" if failure else "done."
    log.info("%s on %s (%s, repeat %d): %s", unit["detector"], unit["dataset"], unit["task"], unit["repeat"], outcome)


def run_shard(shard: Shard) -> Synced:
    study = open_study(shard["study"])
    units = study.units[shard_numbers(study.units, shard["count"]) == shard["number"]]
    log.info("%s", run_units(study, units, jobs=1, on_unit=_log_unit))
    results = study_results(study)
    return survive_outage(lambda: sync_study(study, results[results["dataset"].isin(units["dataset"])]))


def report_study(reference: str) -> Synced:
    """Here an outage is an error, so that Airflow tries again."""
    study = open_study(reference)
    results = study_results(study)
    report, synced = publish(study, results, afresh=True)
    log.info("The report is %s", report)
    if synced.outage:
        raise ConnectionError(synced.outage)
    if not (results["status"] == "ok").any():
        raise OccError(f"{study.name} has no result at all. The report gives the reasons: {report}")
    return synced
