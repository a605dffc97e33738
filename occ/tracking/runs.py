"""Makes an experiment show given runs, each exactly once, however often it is asked or interrupted.

The caller holds a lock on the experiment. Runs are found by a hashed tag, so no user's text enters a query.
"""

import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from occ.seeds import digest

IDENTITY_TAG, FINGERPRINT_TAG = "occ.identity", "occ.content"


@dataclass(frozen=True)
class MetricPoint:
    """One value of a metric. With its own `milliseconds`, logging it again adds nothing."""

    name: str
    value: float
    step: int = 0
    milliseconds: int | None = None


@dataclass(frozen=True)
class RunContents:
    params: dict[str, Any] = field(default_factory=dict)
    metrics: list[MetricPoint] = field(default_factory=list)
    tags: dict[str, str] = field(default_factory=dict)
    dataset: tuple[str, str] | None = None  # name and hash
    failed: bool = False


@dataclass(frozen=True)
class RunSpec:
    """A run that the experiment should hold. MLflow's parameters never change, so a new `fingerprint` replaces it.

    `describe` is called only if the run must be written, with a folder to put its artifacts in.
    """

    identity: tuple[str, ...]
    fingerprint: str
    name: str
    describe: Callable[[Path], RunContents]
    rewrite: bool = False


def _our_runs(client: Any, experiment: str, condition: str = "") -> Iterator[Any]:
    token = None
    while True:
        page = client.search_runs([experiment], condition, max_results=5000, page_token=token)
        yield from (run for run in page if IDENTITY_TAG in run.data.tags)
        if not (token := page.token):
            return


def _discard(client: Any, run: Any) -> None:
    if run.info.status == "RUNNING":
        client.set_terminated(run.info.run_id, "KILLED")
    client.delete_run(run.info.run_id)


def _fill(client: Any, run_id: str, spec: RunSpec) -> None:
    from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag

    with tempfile.TemporaryDirectory() as folder:
        contents, now = spec.describe(Path(folder)), int(time.time() * 1000)
        client.log_artifacts(run_id, folder)
    client.log_batch(
        run_id,
        [Metric(point.name, float(point.value), point.milliseconds or now, point.step) for point in contents.metrics],
        [Param(name, str(value)) for name, value in contents.params.items()],
        [RunTag(name, value) for name, value in contents.tags.items()],
    )
    if contents.dataset:
        name, dataset_hash = contents.dataset
        client.log_inputs(run_id, [DatasetInput(Dataset(name, dataset_hash[:32], "code", "{}"))])
    client.set_terminated(run_id, "FAILED" if contents.failed else "FINISHED")


def show_runs(
    client: Any,
    experiment: str,
    specs: Sequence[RunSpec],
    progress: Callable[[list], Iterable] = iter,
    only: Iterable[tuple[str, ...]] | None = None,
) -> list[str]:
    """The id of each run. One that an earlier call left half written is completed.

    With `only`, our runs of any other identity are deleted, which in MLflow hides them and can be undone.
    """
    shown, wanted = defaultdict(list), None if only is None else set(map(digest, only))
    for run in list(_our_runs(client, experiment)):
        if wanted is None or run.data.tags[IDENTITY_TAG] in wanted:
            shown[run.data.tags[IDENTITY_TAG]].append(run)
        else:
            _discard(client, run)
    ids, to_write = {}, []
    for spec in specs:
        found = shown[digest(spec.identity)]
        kept = next((run for run in found if run.data.tags[FINGERPRINT_TAG] == spec.fingerprint), None)
        for run in found:
            if run is not kept:
                _discard(client, run)
        if kept is not None:
            ids[spec.identity] = kept.info.run_id
        if kept is None or kept.info.status == "RUNNING" or spec.rewrite:
            to_write.append(spec)
    for spec in progress(to_write):
        if spec.identity not in ids:
            tags = {IDENTITY_TAG: digest(spec.identity), FINGERPRINT_TAG: spec.fingerprint}
            ids[spec.identity] = client.create_run(experiment, tags=tags, run_name=spec.name).info.run_id
        _fill(client, ids[spec.identity], spec)
    for run in list(_our_runs(client, experiment, "attributes.status = 'RUNNING'")):
        _discard(client, run)  # begun for another plan, or by a request that was sent twice
    return [ids[spec.identity] for spec in specs]
