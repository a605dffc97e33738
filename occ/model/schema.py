"""Turns a table into arrays, in the same way when fitting and when scoring."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse

from occ.data.roles import Column
from occ.data.tables import FileForm, Table
from occ.data.tables.table import name_key
from occ.errors import OccError, listed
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
    strays: np.ndarray | None = None
    """For each row, the words on a cell that should be a number and is not, or "". Such a cell counts as blank."""

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: np.ndarray) -> "Rows":
        strays = None if self.strays is None else self.strays[rows]
        return replace(
            self, numbers=self.numbers[rows], codes=self.codes[rows], counts=self.counts[rows], strays=strays
        )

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
    form: FileForm = FileForm()

    @cached_property
    def learnt(self) -> list[Column]:
        """Sorted so that the order of a file's columns changes nothing."""
        ordered = sorted(self.columns, key=lambda column: (name_key(column.name), column.name))
        return [column for role in ("number", "category", "text") for column in ordered if column.role == role]

    @cached_property
    def names(self) -> dict[str, list[str]]:
        """Features by role. Each place in a list of numbers is a feature."""
        names: dict[str, list[str]] = {"number": [], "category": [], "text": []}
        for column in self.learnt:
            names[column.role] += [f"{column.name}[{at}]" for at in range(column.length)] or [column.name]
        return names

    @property
    def features(self) -> list[str]:
        return [name for names in self.names.values() for name in names]

    @property
    def takes_documents(self) -> bool:
        return len(self.features) == len(self.names["text"]) == 1

    @property
    def usual_form(self) -> FileForm:
        """A lone text file is a document, unless the training file was itself lines of text."""
        names = self.form.names or tuple(column.name for column in self.columns)
        return replace(self.form, names=names, is_documents=self.takes_documents and not self.form.is_lines)

    def locate(self, table: Table) -> dict[str, str]:
        """The table's own name for each feature."""
        if self.takes_documents and (table.form.is_documents or len(table.columns) == 1):
            return {self.features[0]: list(table.columns)[-1]}
        found = {column.name: table.find(column.name) for column in self.learnt}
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
        parts, strays = [np.empty((len(data), 0))], np.full(len(data), "", object)
        for column in self.learnt:
            if column.role == "number":
                values = data.measurements(own[column.name], column.length)
                wanted = f"a list of {column.length} numbers" if column.length else "a number"
                for row in np.flatnonzero(np.isinf(values).any(axis=1) & (strays == "")).tolist():
                    strays[row] = f"{column.name} = {data.cell(own[column.name], row)!r} is not {wanted}"
                parts.append(np.where(np.isinf(values), np.nan, values))
        numbers, codes, levels = np.hstack(parts), np.empty((len(data), len(self.levels)), dtype=np.int64), []
        for at, (name, known) in enumerate(zip(self.names["category"], self.levels, strict=True)):
            seen, codes[:, at] = data.levels(own[name], known)
            levels.append(tuple(seen))
        texts = zip(*(data.texts(own[name]) for name in self.names["text"]), strict=True)
        counts, terms = count_all_terms(map(" ".join, texts), self.vocabulary)
        counts.resize((len(data), len(terms)))
        return Rows(numbers, codes, counts, tuple(levels), terms, strays)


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
    levels, level_counts, ranges = [], [], list[tuple[float, float]]()
    for name in names["category"]:
        seen, indices = data.levels(name)
        counts = np.bincount(indices)
        order = np.argsort(-counts, kind="stable")
        levels.append(tuple(seen[at] for at in order))
        level_counts.append(counts[order])
    for column in Schema(columns).learnt:
        if column.role == "number":
            values = data.numbers(column.name, column.length)
            ranges += zip(np.fmin.reduce(values), np.fmax.reduce(values), strict=True)
    low, high = np.nan_to_num(np.reshape(ranges, (-1, 2))).T
    schema = Schema(columns, tuple(levels), form=data.form)
    rows = schema.read(data.take(sample))
    return replace(schema, vocabulary=rows.terms), replace(rows, strays=None), Census(tuple(level_counts), low, high)
