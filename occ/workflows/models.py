"""Fitting and scoring files: what `occ fit`, `occ score` and their DAGs all call."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from occ.data.roles import RESULT_COLUMNS
from occ.data.tables import ReadOptions, Table, cells, csv_bytes, read_chunks, read_table
from occ.data.tables.reading import Paths, path_list
from occ.errors import OccError
from occ.files import atomic_file, checked_name
from occ.model.batch import Batch
from occ.model.fitted import Model, Verdicts
from occ.model.schema import Schema
from occ.model.storage import load_model, save_model
from occ.model.training import Settings, train
from occ.tracking.client import Synced, survive_outage

MAX_FIT_BYTES = 700_000_000
_DATA_SUFFIXES = (".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".jsonl", ".json")


@dataclass(frozen=True)
class FitResult:
    model: Model
    path: Path
    run_id: str | None = None
    model_uri: str | None = None
    """Such as models:/NAME/3, if the model was registered."""
    synced: Synced = Synced()


@dataclass(frozen=True)
class ScoreResult:
    rows: int
    flagged: int
    expected: float
    beyond_chance: bool
    shifted_columns: tuple[str, ...]
    summary: tuple[str, ...]
    """Sentences for people: notes on reading the file, alarms against chance, and shifts."""


def _check_target(target: Path, inputs: Sequence[Path], refused_suffixes: Sequence[str], advice: str) -> None:
    """Runs before any work, so that a slip of the hand costs neither data nor time."""
    for source in inputs:
        if target.resolve() == source.resolve() or (target.exists() and source.exists() and target.samefile(source)):
            raise OccError(f"Writing to {target} would overwrite {source}. Choose another name.")
        if source.is_dir() and target.exists() and target.resolve().is_relative_to(source.resolve()):
            raise OccError(f"Writing to {target} would overwrite a file of {source}. Choose another folder.")
    if target.suffix.lower() in refused_suffixes:
        raise OccError(f"{target} is the wrong kind of name. {advice}")
    if target.exists() and not target.is_file():
        raise OccError(f"{target} is not a plain file. {advice}")
    if not target.parent.is_dir():
        raise OccError(f"The folder {target.parent} does not exist. Create it, or write elsewhere.")


def fit_file(
    source: Paths,
    output: Path | str,
    *,
    false_alarm_rate: float = 0.01,
    roles: Mapping[str, str] | None = None,
    time_budget: float = 60.0,
    keep_suspects: bool = False,
    seed: int = 0,
    options: ReadOptions | None = None,
    track: bool = True,
    register: str | None = None,
) -> FitResult:
    """Learns from a table or a folder of texts, saves the model, and only then tells MLflow."""
    sources, output = path_list(source), Path(output)
    settings = Settings(false_alarm_rate, time_budget, keep_suspects, seed)
    _check_target(output, sources, (".csv", ".txt", *_DATA_SUFFIXES), "Name the model like model.occ.")
    if register is not None:
        checked_name("registered model", register)
    model = train(read_table(sources, options, max_bytes=MAX_FIT_BYTES), roles or {}, settings)
    save_model(model, settings, output)
    if not track and register is None:
        return FitResult(model, output)
    from occ.tracking.models import log_fit

    record: list[Any] = [None, None]

    def sync() -> str | None:
        link, *record[:] = log_fit(model, settings, sources[0], output, register)
        return link

    synced = survive_outage(sync, f"The model is saved{' but not registered' * bool(register)}.")
    return FitResult(model, output, record[0], record[1], synced)


def _output_columns(table: Table, schema: Schema, verdicts: Verdicts) -> dict[str, pa.Array]:
    columns = dict(table.columns)
    if table.form.is_documents:
        del columns["text"]
    own_names = schema.locate(table)
    for name in (own_names[column.name] for column in schema.learnt if column.role == "number"):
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


def score_file(
    model_path: Path | str,
    source: Paths,
    output: Path | str | None = None,
    *,
    options: ReadOptions | None = None,
    report: Path | str | None = None,
) -> ScoreResult:
    """Streams verdicts as CSV to `output`, or to standard output. A file appears only when it is complete."""
    model_path, sources = Path(model_path), path_list(source)
    target, page = (None if path is None else Path(path) for path in (output, report))
    if target:
        _check_target(target, [*sources, model_path], (".occ", *_DATA_SUFFIXES), "Name it like scores.csv.")
    if page:
        taken = [*sources, model_path, *([target] if target else [])]
        _check_target(page, taken, (".occ", ".csv", *_DATA_SUFFIXES), "Name it like report.html.")
    model = load_model(model_path)[0]
    if model.schema.is_matrix:
        raise OccError(f"{model_path} was fitted to a sparse matrix. Score it in Python, with occ.load.")
    batch = Batch(model)
    notes: list[str] = []
    with _sink(target) as sink:
        for table in read_chunks(sources, replace(options or ReadOptions(), usual=model.schema.usual_form)):
            rows = model.read(table)
            verdicts = model.judge(rows)
            sink.write(csv_bytes(_output_columns(table, model.schema, verdicts), header=not batch.rows))
            batch.add(rows, verdicts, table.row_labels())
            notes = [*notes, *table.notes][:10]
    if page:
        from occ.report.batch import write_batch_report

        write_batch_report(batch, sources[0].name, page)
    summary = (*notes, *batch.summary())
    return ScoreResult(batch.rows, batch.flagged, batch.expected, batch.beyond_chance, tuple(batch.shifts()), summary)
