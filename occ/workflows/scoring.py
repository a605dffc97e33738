"""Scoring and evaluating files: what `occ score`, `occ evaluate` and the DAGs call."""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

import numpy as np

from occ.calibration.conformal import discovery_limit
from occ.data.tables import ReadOptions, csv_bytes, read_chunks, read_table
from occ.data.tables.reading import Paths, path_list
from occ.data.tables.sources import files_in
from occ.errors import OccError
from occ.features.timeline import History
from occ.files import Place, atomic_file, place, write_text
from occ.model.batch import Batch
from occ.model.batch_summary import BatchSummary
from occ.model.evaluation import Evaluation, evaluate
from occ.model.labels import split_off_labels
from occ.model.pipeline import Assessment, checked_share
from occ.tracking.batches import FLAGGED, PAGE, BatchRecord, log_batch
from occ.tracking.client import Synced, survive_outage
from occ.workflows.judged_blocks import judged_blocks
from occ.workflows.named_models import NamedModel, open_model
from occ.workflows.targets import DATA_SUFFIXES, check_target

_MOST_NOTES, _TOLD_NOTES = 200, 10


@dataclass(frozen=True)
class ScoreResult:
    """`notes` are on reading the files."""

    summary: BatchSummary
    notes: tuple[str, ...]
    synced: Synced = Synced()

    @property
    def lines(self) -> list[str]:
        return [*self.notes[:_TOLD_NOTES], *self.summary]


@dataclass(frozen=True)
class ScoredBatch:
    named: NamedModel
    batch: Batch
    summary: BatchSummary
    notes: tuple[str, ...]
    left_out: list[str]
    scored_at: float = field(default_factory=time.time)

    def record(self, title: str) -> BatchRecord:
        named = self.named
        return BatchRecord(title, named.name, named.version, named.digest, self.scored_at, self.summary.to_dict())

    def write_artifacts(self, title: str, folder: Path) -> None:
        """The PAGE, and the FLAGGED rows if there are any."""
        from occ.report.batch import batch_page

        facts = {
            "Model": self.named.label,
            "Scored": f"{datetime.fromtimestamp(self.scored_at, UTC):%Y-%m-%d %H:%M} UTC",
        }
        write_text(folder / PAGE, batch_page(self.batch, self.summary, title, facts, self.notes, self.left_out))
        if self.summary.flagged:
            write_text(folder / FLAGGED, self.batch.flagged.csv())


@contextmanager
def _sink(output: Place | None) -> Iterator[BinaryIO]:
    if output is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with atomic_file(output) as file:
        yield file


def model_for_files(
    name: str | Place, rate: float | None, options: ReadOptions | None
) -> tuple[NamedModel, ReadOptions]:
    named = open_model(name)
    if named.model.schema.matrix:
        raise OccError(f"{name} was fitted to a sparse matrix. Score it in Python, with occ.load.")
    usual = named.model.schema.usual_form
    return replace(named, model=named.model.at_rate(rate)), replace(options or ReadOptions(), usual=usual)


def score_rows(
    named: NamedModel,
    sources: list[Place],
    options: ReadOptions,
    output: Place | None,
    history: History,
    false_discovery_rate: float | None = None,
) -> ScoredBatch:
    """Streams verdicts as CSV to `output`, or to standard output, and moves the `history` on."""
    tables, discovery = read_chunks(sources, options), None
    if false_discovery_rate is None:
        blocks = judged_blocks(named.model, tables, history, Assessment.verdicts)
    else:  # the threshold depends on the whole batch
        rate = checked_share(false_discovery_rate, "false discovery rate")
        whole = list(judged_blocks(named.model, tables, history, lambda found: found))
        limit = discovery_limit(np.concatenate([found.p_value for *_, found in whole]), rate)
        blocks = ((table, features, found.verdicts(limit)) for table, features, found in whole)
        discovery = rate, limit
    batch, notes, read = Batch(named.model, discovery), list[str](), set[str]()
    with _sink(output) as sink, closing(blocks):
        for table, features, verdicts in blocks:
            is_first = not batch.rows
            columns = batch.add(table, features, verdicts)
            sink.write(csv_bytes(columns, header=is_first))
            notes = list(dict.fromkeys([*notes, *table.notes]))[:_MOST_NOTES]
            read.update(table.row_labels() if table.form.is_documents else [table.source])  # type: ignore[arg-type]
    folders = [path for path in sources if path.is_dir() or path.suffix.lower() == ".zip"]
    left_out = [
        str(file.path) for path in folders for file in files_in(path) if read.isdisjoint([file.name, str(file.path)])
    ]
    left_out += [
        str(path) for path in sources if sources[1:] and path not in folders and read.isdisjoint([str(path), path.name])
    ]
    return ScoredBatch(named, batch, batch.summary(), tuple(notes), left_out)


def _check_page(page: Place | None, taken: list[Place]) -> None:
    if page:
        check_target(page, taken, (".occ", ".csv", *DATA_SUFFIXES), "Name it like report.html.")


def title_of(sources: list[Place]) -> str:
    first = "Standard input" if str(sources[0]) == "-" else sources[0].absolute().name
    return first + f" and {len(sources) - 1:,} more" * (len(sources) > 1)


def score_file(
    model: Place | str,
    source: Paths,
    output: Place | str | None = None,
    *,
    options: ReadOptions | None = None,
    report: Place | str | None = None,
    false_alarm_rate: float | None = None,
    false_discovery_rate: float | None = None,
    track: bool = False,
) -> ScoreResult:
    """A file appears only when it is complete. MLflow is told last, so that its outage costs only the record."""
    sources = path_list(source)
    target, page = (None if path is None else place(path) for path in (output, report))
    if target:
        check_target(target, [*sources, place(model)], (".occ", *DATA_SUFFIXES), "Name it like scores.csv.")
    _check_page(page, [*sources, place(model), *([target] if target else [])])
    if false_alarm_rate is not None and false_discovery_rate is not None:
        raise OccError("Ask for a false-alarm rate or a false discovery rate, not both.")
    named, options = model_for_files(model, false_alarm_rate, options)
    scored, title = score_rows(named, sources, options, target, History(), false_discovery_rate), title_of(sources)
    result = ScoreResult(scored.summary, scored.notes)
    if not (page or track):
        return result
    with tempfile.TemporaryDirectory() as scratch:
        scored.write_artifacts(title, artifacts := Path(scratch))
        if page:
            write_text(page, (artifacts / PAGE).read_bytes().decode())
        if not track:
            return result
        synced = survive_outage(lambda: log_batch(scored.record(title), artifacts), "The rows are scored.")
    return replace(result, synced=synced)


def evaluate_file(
    name: Place | str,
    source: Paths,
    label: str,
    *,
    options: ReadOptions | None = None,
    report: Place | None = None,
    false_alarm_rate: float | None = None,
) -> Evaluation:
    sources = path_list(source)
    _check_page(report, [*sources, place(name)])
    named, options = model_for_files(name, false_alarm_rate, options)
    table, is_bad = split_off_labels(read_table(sources, options), label)
    found = named.model.assess(named.model.read(table))
    measures = evaluate(named.model, found.outlier_score, found.p_value, is_bad)
    if report:
        from occ.report.evaluation import write_evaluation_report

        write_evaluation_report(measures, found.outlier_score, is_bad, f"{named.label}, on {title_of(sources)}", report)
    return measures
