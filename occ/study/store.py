"""What studies keep under OCC_STORE. Every file appears whole, and carries a format version.

units/KEY.parquet           one unit: a row for each criterion, with its trials and raw test scores
studies/NAME/ID.parquet     one plan, with its spec and notes; its units never change
studies/NAME/ID.worked      empty; its time is when the plan was last worked on
studies/NAME/current        the ID that NAME stands for
studies/NAME/failures/KEY   why a unit last failed; it is tried again on the next run
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from occ.errors import OccError, unknown_name
from occ.files import NAME_PATTERN, ObjectPath, Place, atomic_file, checked_name, store, write_text
from occ.metrics import MEASURES
from occ.seeds import digest
from occ.study.spec import StudySpec

FORMAT_VERSION = 1
READERS = 16
# Readers take measures from the scores, never from their columns here. A column may be absent from an older unit.
UNIT_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("scenario", "dataset", "task", "detector", "criterion")]
    + [("repeat", pa.int64())]
    + [(name, pa.string()) for name in ("status", "reason", "params", "trials")]  # the last two are JSON
    + [(name, pa.float64()) for name in ("loss", *MEASURES, "regret", "seconds", "threshold")]
    + [("scores_batch", pa.bool_()), ("trial_roc_auc", pa.list_(pa.float64()))]
    + [("outlier_score", pa.list_(pa.float64())), ("is_outlier", pa.list_(pa.bool_()))]
)


def write_table(path: Place, table: pa.Table, **facts: str) -> None:
    marked = table.replace_schema_metadata({"occ_format": str(FORMAT_VERSION), **facts})
    with atomic_file(path) as file:
        # Scores hardly compress, and a decompressor for each column slows the reading of many units by half.
        compression = {"trials": "zstd"} if "trials" in table.column_names else "zstd"
        pq.write_table(marked, file, compression=compression, write_statistics=False)


def read_table(path: Place, columns: list[str] | None = None) -> pa.Table | None:
    """None for a file that is absent or damaged. One that cannot be read just now is an error, and not damage."""
    for _ in range(2):  # an object that is replaced while it is read seems cut short
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            return None
        try:
            table = pq.ParquetFile(pa.BufferReader(content)).read(columns, use_threads=False)
            version = int(table.schema.metadata[b"occ_format"])
        except MemoryError:
            raise
        except (OSError, pa.ArrowException, LookupError, TypeError, ValueError):
            continue
        if version != FORMAT_VERSION:
            raise OccError(f"{path} has format {version}, and this occ reads {FORMAT_VERSION}. Upgrade occ.")
        return table
    return None


def unit_path(key: str) -> Place:
    return store("units") / f"{key}.parquet"


def read_units(keys: Iterable[str], columns: list[str]) -> Iterator[pa.Table | None]:
    """In order. An object store is asked for several at once, since most of a request's time is waiting."""
    folder, read = store("units"), partial(read_table, columns=columns)
    paths = (folder / f"{key}.parquet" for key in keys)
    if not isinstance(folder, ObjectPath):
        yield from map(read, paths)
        return
    with ThreadPoolExecutor(READERS) as pool:
        while batch := list(islice(paths, 2 * READERS)):
            yield from pool.map(read, batch)


def written_at(keys: pd.Series) -> np.ndarray:
    """When each unit was stored, in nanoseconds, or 0. A Parquet file that was cut short lacks its closing mark."""
    folder, names = store("units"), (f"{key}.parquet" for key in keys.tolist())
    if isinstance(folder, ObjectPath):  # no crash cuts an object short, so the listing is enough
        # Less its size, so that two writes within one second differ.
        times = {path.name: path.stat().st_mtime_ns - path.stat().st_size for path in folder.glob("*")}
        return np.array([times.get(name, 0) for name in names], np.int64)
    stored = {entry.name for entry in os.scandir(folder)}

    def if_whole(name: str) -> int:
        descriptor = os.open(f"{folder}/{name}", os.O_RDONLY)
        try:
            facts = os.fstat(descriptor)
            is_whole = facts.st_size > 12 and os.pread(descriptor, 4, facts.st_size - 4) == b"PAR1"
            return max(facts.st_mtime_ns, 1) if is_whole else 0
        finally:
            os.close(descriptor)

    return np.array([if_whole(name) if name in stored else 0 for name in names], np.int64)


def write_unit(path: Place, rows: list[dict[str, Any]]) -> None:
    write_table(path, pa.Table.from_pylist(rows, UNIT_SCHEMA))


@dataclass(frozen=True, eq=False)
class Study:
    spec: StudySpec
    plan_id: str
    units: pd.DataFrame
    notes: Sequence[str] = ()  # where the plan falls short of the spec

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def reference(self) -> str:
        """Names this very plan, even after the study is run again with other settings."""
        return f"{self.name}@{self.plan_id}"

    @property
    def folder(self) -> Place:
        return store("studies", self.name)

    @property
    def plan_path(self) -> Place:
        return self.folder / f"{self.plan_id}.parquet"

    @property
    def worked_path(self) -> Place:
        return self.folder / f"{self.plan_id}.worked"

    @property
    def is_current(self) -> bool:
        return (self.folder / "current").read_text() == self.plan_id

    @property
    def outline(self) -> str:
        counts = self.units[["dataset", "detector", "repeat"]].nunique()
        return ", ".join(f"{count:,} {kind}{'s' * (count != 1)}" for kind, count in counts.items())

    def earlier_plans(self) -> list["Study"]:
        """The name's other plans, the latest first."""
        paths = list[Place](self.folder.glob("[0-9a-f]" * 12 + ".parquet"))
        paths.sort(key=lambda path: -path.stat().st_mtime)
        return [open_study(f"{self.name}@{path.stem}") for path in paths if path != self.plan_path]

    def failure_notes(self) -> dict[str, Place]:
        return {path.name: path for path in (self.folder / "failures").glob("[!.]*")}

    def states(self) -> pd.DataFrame:
        """For each unit: when it was `written`, or 0 if it is yet to compute, and its `failure` since then."""
        written = pd.Series(written_at(self.units["key"]), self.units.index)
        failure = pd.Series(None, self.units.index, "str")
        for at, path in self.units["key"].map(self.failure_notes()).dropna().items():
            with suppress(FileNotFoundError):  # a running study has just mended it
                if path.stat().st_mtime_ns >= written[at]:
                    failure[at], written[at] = path.read_text(encoding="utf-8"), 0
        return pd.DataFrame({"written": written, "failure": failure})

    def pending(self) -> pd.DataFrame:
        return self.units[self.states()["written"] == 0]

    def failure_path(self, key: str) -> Place:
        return store("studies", self.name, "failures") / key

    def set_failure(self, key: str, reason: str | None) -> None:
        path = self.failure_path(key)
        if reason is None:
            path.unlink(missing_ok=True)
        else:
            write_text(path, reason)


def save_study(spec: StudySpec, units: pd.DataFrame, notes: Sequence[str] = ()) -> Study:
    """Stores the plan and makes it the one that the study's name stands for."""
    study = Study(spec, digest(spec.model_dump(), units["key"].tolist())[:12], units, notes)
    table = pa.Table.from_pandas(units, preserve_index=False)
    write_table(study.plan_path, table, spec=spec.model_dump_json(), notes=json.dumps(notes))
    write_text(study.folder / "current", study.plan_id)
    return study


def replacement_note(spec: StudySpec, units: pd.DataFrame) -> str | None:
    """What the name would stop showing, if this plan were saved."""
    if not _is_study(spec.name):
        return None
    try:
        earlier = open_study(spec.name)
    except OccError:
        return None  # a damaged plan shows nothing
    if hidden := np.count_nonzero(written_at(earlier.units["key"][~earlier.units["key"].isin(units["key"])])):
        return (
            f"This replaces the plan that {spec.name} stood for ({earlier.outline}), and leaves out {hidden:,} of "
            f"its finished units. They stay: see `occ results {earlier.reference}`."
        )
    return None


def _is_study(name: str) -> bool:
    return bool(re.fullmatch(NAME_PATTERN, name)) and (store("studies") / name / "current").exists()


def study_names() -> list[str]:
    return sorted(path.parent.name for path in store("studies").glob("*/current"))


def open_study(reference: str) -> Study:
    """By NAME, or by NAME@ID for one plan."""
    name, _, plan_id = reference.partition("@")
    if not _is_study(name):
        raise unknown_name("study", name, study_names())
    folder = store("studies", name)
    plan_id = checked_name("plan", plan_id or (folder / "current").read_text())
    table = read_table(folder / f"{plan_id}.parquet")
    if table is None:
        raise OccError(f"The plan of {reference} is missing or damaged. Run the study again; its units are kept.")
    facts = table.schema.metadata
    spec, notes = StudySpec.model_validate_json(facts[b"spec"]), json.loads(facts.get(b"notes", "[]"))
    return Study(spec, plan_id, table.to_pandas(), notes)
