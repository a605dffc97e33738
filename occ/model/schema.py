"""Turns a table into arrays, in the same way when fitting and when scoring."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse

from occ.data.tables import Table
from occ.data.tables.roles import Column, role_advice
from occ.data.tables.table import listed, name_key
from occ.errors import OccError
from occ.model.terms import count_all_terms

Data: TypeAlias = Table | sparse.csr_array


@dataclass(frozen=True)
class Rows:
    numbers: np.ndarray
    """NaN where blank."""
    codes: np.ndarray
    """Indices into `levels`, one column for each category."""
    counts: sparse.csr_array
    levels: tuple[tuple[str, ...], ...]
    """For each category, the schema's levels followed by any new ones. "" is the blank level."""
    terms: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: np.ndarray) -> "Rows":
        return replace(self, numbers=self.numbers[rows], codes=self.codes[rows], counts=self.counts[rows])

    def has_terms(self) -> np.ndarray:
        return np.diff(self.counts.indptr) > 0

    def is_blank(self) -> np.ndarray:
        blank = np.isnan(self.numbers).all(axis=1) & ~self.has_terms()
        for codes, levels in zip(self.codes.T, self.levels, strict=True):
            blank &= codes == (levels.index("") if "" in levels else -1)
        return blank


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    levels: tuple[tuple[str, ...], ...] = ()
    """For each category, the commonest level first."""
    vocabulary: tuple[str, ...] = ()
    is_matrix: bool = False
    """True for a sparse matrix, whose values are already weighted terms."""

    @cached_property
    def names(self) -> dict[str, list[str]]:
        """Features by role, sorted so that the order of a file's columns changes nothing."""
        ordered = sorted(self.columns, key=lambda column: (name_key(column.name), column.name))
        return {role: [c.name for c in ordered if c.role == role] for role in ("number", "category", "text")}

    @property
    def features(self) -> list[str]:
        return [name for names in self.names.values() for name in names]

    @property
    def takes_documents(self) -> bool:
        return len(self.features) == len(self.names["text"]) == 1

    def locate(self, table: Table) -> dict[str, str]:
        """The table's own name for each feature."""
        if table.is_documents and self.takes_documents:
            return {self.features[0]: "text"}
        found = {name: table.find(name) for name in self.features}
        missing = [name for name, own in found.items() if own is None]
        if missing:
            raise OccError(
                f"{table.source} lacks the column{'s' * (len(missing) > 1)} {listed(missing)}, which the model "
                f"needs. Add or rename; it has {listed(list(table.columns))}."
            )
        return {name: own for name, own in found.items() if own is not None}

    def read(self, data: Data) -> Rows:
        if not isinstance(data, Table):
            count = data.shape[0]
            return Rows(np.empty((count, 0)), np.empty((count, 0), dtype=np.int64), data, (), self.vocabulary)
        own = self.locate(data)
        numbers = np.empty((len(data), len(self.names["number"])))
        for at, name in enumerate(self.names["number"]):
            numbers[:, at] = data.numbers(own[name])
        codes = np.empty((len(data), len(self.levels)), dtype=np.int64)
        levels = []
        for at, (name, known) in enumerate(zip(self.names["category"], self.levels, strict=True)):
            position = {level: code for code, level in enumerate(known)}
            seen, indices = data.levels(own[name])
            codes[:, at] = np.array([position.setdefault(level, len(position)) for level in seen])[indices]
            levels.append(tuple(position))
        texts = zip(*(data.texts(own[name]) for name in self.names["text"]), strict=True)
        counts, terms = count_all_terms(map(" ".join, texts), self.vocabulary)
        counts.resize((len(data), len(terms)))
        return Rows(numbers, codes, counts, tuple(levels), terms)


@dataclass(frozen=True)
class Census:
    """What the whole file holds, where only a sample of it is learnt from."""

    level_counts: tuple[np.ndarray, ...]
    low: np.ndarray
    high: np.ndarray


def survey(data: Data, columns: tuple[Column, ...], sample: np.ndarray) -> tuple[Schema, Rows, Census]:
    """Checks every row, and reads the sampled ones."""
    if not isinstance(data, Table):
        schema = Schema(columns, (), tuple(f"x{at}" for at in range(data.shape[1])), is_matrix=True)
        return schema, schema.read(data[sample]), Census((), np.empty(0), np.empty(0))
    names = Schema(columns).names
    levels, level_counts, ranges = [], [], []
    for name in names["category"]:
        seen, indices = data.levels(name)
        counts = np.bincount(indices)
        order = np.argsort(-counts, kind="stable")
        levels.append(tuple(seen[at] for at in order))
        level_counts.append(counts[order])
    for name in names["number"]:
        values = data.numbers(name, role_advice(name))
        ranges.append((np.fmin.reduce(values), np.fmax.reduce(values)))
    low, high = np.nan_to_num(np.reshape(ranges, (-1, 2))).T
    schema = Schema(columns, tuple(levels))
    rows = schema.read(data.take(sample))
    return replace(schema, vocabulary=rows.terms), rows, Census(tuple(level_counts), low, high)
