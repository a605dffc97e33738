"""What studies keep under OCC_HOME. Every file is written by atomic rename and carries a format version.

units/KEY.parquet           one unit: a row for each criterion, with its trials and raw test scores
studies/NAME/ID.parquet     one plan, with its spec; it never changes
studies/NAME/current        the ID that NAME stands for
studies/NAME/failures/KEY   why a unit last failed; it is tried again on the next run
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from occ.errors import OccError, unknown_name
from occ.files import atomic_path, checked_name, home
from occ.seeds import digest
from occ.study.spec import StudySpec

FORMAT_VERSION = 1
MEASURES = ["roc_auc", "adjusted_precision", "mcc"]
UNIT_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("scenario", "dataset", "task", "detector", "criterion")]
    + [("repeat", pa.int64())]
    + [(name, pa.string()) for name in ("status", "reason", "params", "trials")]  # the last two are JSON
    + [(name, pa.float64()) for name in ("loss", *MEASURES, "seconds", "threshold")]
    + [("outlier_score", pa.list_(pa.float64())), ("is_outlier", pa.list_(pa.bool_()))]
)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_table(path: Path, table: pa.Table, **facts: str) -> None:
    marked = table.replace_schema_metadata({"occ_format": str(FORMAT_VERSION), **facts})
    with atomic_path(path) as scratch:
        pq.write_table(marked, scratch, compression="zstd", write_statistics=False)


def read_table(path: Path, columns: list[str] | None = None) -> pa.Table | None:
    """None for a file that is absent or damaged."""
    try:
        with pq.ParquetFile(path) as file:
            table = file.read(columns, use_threads=False)
    except (OSError, pa.ArrowException):
        return None
    version = int(table.schema.metadata[b"occ_format"])
    if version != FORMAT_VERSION:
        raise OccError(f"{path} has format {version}, and this occ reads {FORMAT_VERSION}. Upgrade occ.")
    return table


def unit_path(key: str) -> Path:
    return home("units") / f"{key}.parquet"


def finished(keys: pd.Series) -> np.ndarray:
    """Which units are stored whole. A Parquet file that was cut short lacks its closing mark."""
    folder = home("units")
    stored = {entry.name for entry in os.scandir(folder)}

    def is_whole(name: str) -> bool:
        descriptor = os.open(f"{folder}/{name}", os.O_RDONLY)
        try:
            size = os.fstat(descriptor).st_size
            return size > 12 and os.pread(descriptor, 4, size - 4) == b"PAR1"
        finally:
            os.close(descriptor)

    names = (f"{key}.parquet" for key in keys.tolist())
    return np.array([name in stored and is_whole(name) for name in names], bool)


def write_unit(path: Path, rows: list[dict[str, Any]]) -> None:
    write_table(path, pa.Table.from_pylist(rows, UNIT_SCHEMA))


@dataclass(frozen=True)
class Study:
    spec: StudySpec
    plan_id: str
    units: pd.DataFrame

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def reference(self) -> str:
        """Names this very plan, even after the study is run again with other settings."""
        return f"{self.name}@{self.plan_id}"

    @property
    def folder(self) -> Path:
        return home("studies", self.name)

    @property
    def plan_path(self) -> Path:
        """Its modification time is when the plan was last worked on."""
        return self.folder / f"{self.plan_id}.parquet"

    def failures(self) -> dict[str, str]:
        paths = home("studies", self.name, "failures").glob("[!.]*")
        return {path.name: path.read_text(encoding="utf-8") for path in paths}

    def set_failure(self, key: str, reason: str | None) -> None:
        path = home("studies", self.name, "failures") / key
        if reason is None:
            path.unlink(missing_ok=True)
        else:
            write_text(path, reason)


def save_study(spec: StudySpec, units: pd.DataFrame) -> Study:
    """Stores the plan and makes it the one that the study's name stands for."""
    study = Study(spec, digest(spec.model_dump(), units["key"].tolist())[:12], units)
    table = pa.Table.from_pandas(units, preserve_index=False)
    write_table(study.plan_path, table, spec=spec.model_dump_json())
    write_text(study.folder / "current", study.plan_id)
    return study


def study_names() -> list[str]:
    return sorted(path.parent.name for path in home("studies").glob("*/current"))


def open_study(reference: str) -> Study:
    """By NAME, or by NAME@ID for one plan."""
    name, _, plan_id = reference.partition("@")
    if name not in study_names():
        raise unknown_name("study", name, study_names())
    folder = home("studies", name)
    plan_id = checked_name("plan", plan_id or (folder / "current").read_text())
    table = read_table(folder / f"{plan_id}.parquet")
    if table is None:
        raise OccError(f"The plan of {reference} is missing or damaged. Run the study again; its units are kept.")
    return Study(StudySpec.model_validate_json(table.schema.metadata[b"spec"]), plan_id, table.to_pandas())
