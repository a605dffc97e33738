"""Scoring and evaluating files: what `occ score`, `occ evaluate` and the DAGs call."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from occ.calibration.conformal import discovery_limit
from occ.data.roles import RESULT_COLUMNS
from occ.data.tables import ReadOptions, Table, cells, csv_bytes, read_chunks, read_table
from occ.data.tables.reading import Paths, path_list
from occ.errors import OccError
from occ.features import Features
from occ.features.schema import Schema
from occ.features.timeline import History
from occ.files import atomic_file
from occ.model.batch import Batch
from occ.model.evaluation import Evaluation, evaluate
from occ.model.labels import split_off_labels
from occ.model.pipeline import Assessment, Model, Verdicts, checked_share
from occ.model.storage import load_model
from occ.workflows.targets import DATA_SUFFIXES, check_target


@dataclass(frozen=True)
class ScoreResult:
    rows: int
    flagged: int
    expected: float
    beyond_chance: bool
    shifted_columns: tuple[str, ...]
    summary: tuple[str, ...]
    """Sentences for people: notes on reading the file, alarms against chance, and shifts."""


def _output_columns(table: Table, schema: Schema, verdicts: Verdicts) -> dict[str, pa.Array]:
    columns = dict(table.columns)
    if table.form.is_documents:
        del columns["text"]
    own_names = schema.locate(table)
    for name in (own_names[column.name] for column in schema.of_role("number")):
        columns[name] = cells.plainly_spelt(columns[name])
    if set(RESULT_COLUMNS) <= set(columns):
        columns = {name: column for name, column in columns.items() if name not in RESULT_COLUMNS}
    kept: dict[str, pa.Array] = {}
    for name, column in columns.items():
        free = name
        while free in RESULT_COLUMNS or (free != name and free in columns):
            free = f"input_{free}"
        kept[free] = column
    # Rounded past the digits that the order of a sum can change.
    results = (verdicts.outlier_score.round(9), verdicts.p_value, verdicts.is_outlier, verdicts.reason)
    return kept | {name: pa.array(values) for name, values in zip(RESULT_COLUMNS, results, strict=True)}


@contextmanager
def _sink(output: Path | None) -> Iterator[BinaryIO]:
    if output is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with atomic_file(output) as file:
        yield file


def _opened(path: Path, rate: float | None, options: ReadOptions | None) -> tuple[Model, ReadOptions]:
    model = load_model(path).at_rate(rate)
    if model.schema.matrix:
        raise OccError(f"{path} was fitted to a sparse matrix. Score it in Python, with occ.load.")
    return model, replace(options or ReadOptions(), usual=model.schema.usual_form)


def _assessed(model: Model, tables: Iterator[Table]) -> Iterator[tuple[Table, Features, Assessment]]:
    history = History()
    for table in tables:
        features = model.read(table)
        yield table, features, model.assess(features, history)


def _check_page(page: Path | None, taken: list[Path]) -> None:
    if page:
        check_target(page, taken, (".occ", ".csv", *DATA_SUFFIXES), "Name it like report.html.")


def score_file(
    model_path: Path | str,
    source: Paths,
    output: Path | str | None = None,
    *,
    options: ReadOptions | None = None,
    report: Path | str | None = None,
    false_alarm_rate: float | None = None,
    false_discovery_rate: float | None = None,
) -> ScoreResult:
    """Streams verdicts as CSV to `output`, or to standard output. A file appears only when it is complete."""
    model_path, sources = Path(model_path), path_list(source)
    target, page = (None if path is None else Path(path) for path in (output, report))
    if target:
        check_target(target, [*sources, model_path], (".occ", *DATA_SUFFIXES), "Name it like scores.csv.")
    _check_page(page, [*sources, model_path, *([target] if target else [])])
    if false_alarm_rate is not None and false_discovery_rate is not None:
        raise OccError("Ask for a false-alarm rate or a false discovery rate, not both.")
    model, options = _opened(model_path, false_alarm_rate, options)
    chunks, limit, notes = _assessed(model, read_chunks(sources, options)), None, list[str]()
    if false_discovery_rate is not None:  # the threshold depends on the whole batch
        rate, whole = checked_share(false_discovery_rate, "false discovery rate"), list(chunks)
        chunks, limit = iter(whole), discovery_limit(np.concatenate([found.p_value for *_, found in whole]), rate)
    batch = Batch(model, false_discovery_rate)
    with _sink(target) as sink:
        for table, features, found in chunks:
            verdicts = found.verdicts(limit)
            sink.write(csv_bytes(_output_columns(table, model.schema, verdicts), header=not batch.rows))
            batch.add(features, verdicts, table.row_labels())
            notes = [*notes, *table.notes][:10]
    if page:
        from occ.report.batch import write_batch_report

        write_batch_report(batch, sources[0].name, page)
    summary = (*notes, *batch.summary())
    return ScoreResult(batch.rows, batch.flagged, batch.expected, batch.beyond_chance, tuple(batch.shifts()), summary)


def evaluate_file(
    model_path: Path,
    source: Paths,
    label: str,
    *,
    options: ReadOptions | None = None,
    report: Path | None = None,
    false_alarm_rate: float | None = None,
) -> Evaluation:
    sources = path_list(source)
    _check_page(report, [*sources, model_path])
    model, options = _opened(model_path, false_alarm_rate, options)
    table, is_bad = split_off_labels(read_table(sources, options), label)
    found = model.assess(model.read(table))
    measures = evaluate(model, found.outlier_score, found.p_value, is_bad)
    if report:
        from occ.report.evaluation import write_evaluation_report

        write_evaluation_report(
            measures, found.outlier_score, is_bad, f"{model_path.name} on {sources[0].name}", report
        )
    return measures
