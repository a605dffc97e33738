"""Fitting and scoring files: what `occ fit`, `occ score` and their DAGs all call."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from occ.data.tables import ReadOptions, Table, cells, csv_bytes, read_chunks, read_table
from occ.data.tables.roles import RESULT_COLUMNS
from occ.errors import OccError
from occ.files import atomic_path, checked_name
from occ.model.batch import Batch
from occ.model.fitted import Model, Verdicts
from occ.model.schema import Rows, Schema
from occ.model.storage import load_model, save_model
from occ.model.training import Settings, train

MAX_FIT_BYTES = 700_000_000
_DATA_SUFFIXES = (".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".jsonl", ".json")


@dataclass(frozen=True)
class FitResult:
    model: Model
    path: Path
    run_id: str | None = None
    model_uri: str | None = None
    """Such as models:/NAME/3, if the model was registered."""
    tracking_problem: str | None = None
    """Why MLflow has no record. The model file is there all the same."""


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
    source: Path | str,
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
    source, output = Path(source), Path(output)
    settings = Settings(false_alarm_rate, time_budget, keep_suspects, seed)
    _check_target(output, [source], (".csv", ".txt", *_DATA_SUFFIXES), "Name the model like model.occ.")
    if register is not None:
        checked_name("registered model", register)
    model = train(read_table(source, options, max_bytes=MAX_FIT_BYTES), roles or {}, settings)
    save_model(model, settings, output)
    if not track and register is None:
        return FitResult(model, output)
    from occ.tracking.models import log_fit

    try:
        return FitResult(model, output, *log_fit(model, settings, source, output, register))
    except Exception as error:  # MLflow raises its own errors, and those of any database or HTTP driver
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        return FitResult(model, output, tracking_problem=f"MLflow could not record the fit: {cause}")


def _output_columns(table: Table, schema: Schema, rows: Rows, verdicts: Verdicts) -> dict[str, pa.Array]:
    columns = dict(table.columns)
    if table.is_documents:
        del columns["text"]
    own_names = schema.locate(table)
    for name, values in zip(schema.names["number"], rows.numbers.T, strict=True):
        # 1.234,5 would stop being a number in a comma-separated file.
        column = columns[own_names[name]]
        if cells.is_text(column) and (table.decimal != "." or not _is_plain(column)):
            columns[own_names[name]] = pa.array(values, from_pandas=True)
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


def _is_plain(column: pa.Array) -> bool:
    return not np.any(cells.matches(column, r"[^-+0-9.eE]"))


@contextmanager
def _sink(output: Path | None) -> Iterator[BinaryIO]:
    if output is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with atomic_path(output) as scratch, scratch.open("wb") as file:
        yield file


def score_file(
    model_path: Path | str,
    source: Path | str,
    output: Path | str | None = None,
    *,
    options: ReadOptions | None = None,
    report: Path | str | None = None,
) -> ScoreResult:
    """Streams verdicts as CSV to `output`, or to standard output. A file appears only when it is complete."""
    model_path, source = Path(model_path), Path(source)
    target, page = (None if path is None else Path(path) for path in (output, report))
    if target:
        _check_target(target, [source, model_path], (".occ", *_DATA_SUFFIXES), "Name it like scores.csv.")
    if page:
        taken = [source, model_path, *([target] if target else [])]
        _check_target(page, taken, (".occ", ".csv", *_DATA_SUFFIXES), "Name it like report.html.")
    model = load_model(model_path)[0]
    if model.schema.is_matrix:
        raise OccError(f"{model_path} was fitted to a sparse matrix. Score it in Python, with occ.load.")
    batch = Batch(model)
    notes: list[str] = []
    with _sink(target) as sink:
        for table in read_chunks(source, options, expect_documents=model.schema.takes_documents):
            rows = model.schema.read(table)
            verdicts = model.judge(rows)
            sink.write(csv_bytes(_output_columns(table, model.schema, rows, verdicts), header=not batch.rows))
            batch.add(rows, verdicts, table.row_labels())
            notes = [*notes, *table.notes][:10]
    if page:
        from occ.report.batch import write_batch_report

        write_batch_report(batch, source.name, page)
    summary = (*notes, *batch.summary())
    return ScoreResult(batch.rows, batch.flagged, batch.expected, batch.beyond_chance, tuple(batch.shifts()), summary)
