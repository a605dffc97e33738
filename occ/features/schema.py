"""Turns a table into features, in the same way when fitting and when scoring."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from scipy import sparse

from occ.data.roles import Column
from occ.data.tables import FileForm, Table
from occ.data.tables.table import name_key
from occ.data.text import count_all_terms
from occ.errors import OccError, listed
from occ.features.arrays import Features
from occ.features.clock import Clock
from occ.features.encoder import Encoder
from occ.steps import step

Data: TypeAlias = Table | sparse.csr_array


@step("columns", learnt="levels vocabulary clock encoder")
@dataclass(frozen=True)
class Schema:
    """`matrix` is "" for a table, or what a sparse matrix of terms holds: "counts" or "weights"."""

    columns: tuple[Column, ...]
    form: FileForm = FileForm()
    matrix: str = ""
    levels: tuple[tuple[str, ...], ...] = ()  # for each category and group, the commonest first
    vocabulary: tuple[str, ...] = ()
    clock: Clock | None = None
    encoder: Encoder | None = None

    @classmethod
    def of(cls, data: Data, columns: tuple[Column, ...], embeddings: str | None = None) -> Self:
        """Checks that every number is one. The vocabulary is learnt later, from the rows that are sampled."""
        if not isinstance(data, Table):
            are_counts = (data.data == np.round(data.data)).all() and (data.data > 0).all()
            vocabulary = tuple(f"x{at}" for at in range(data.shape[1]))
            return cls(columns, matrix="counts" if are_counts else "weights", vocabulary=vocabulary)
        schema, levels = cls(columns, data.form), []
        for column in schema.of_role("number"):
            data.numbers(column.name, column.length)
        for column in schema.of_role("category", "group"):
            seen, codes = data.levels(column.name)
            levels.append(tuple(seen[at] for at in np.argsort(-np.bincount(codes), kind="stable")))
        return replace(
            schema,
            levels=tuple(levels),
            clock=Clock.of(data, [c for c in columns if c.role == "time"]),
            encoder=Encoder.named(embeddings) if schema.of_role("text") else None,
        )

    def of_role(self, *roles: str) -> list[Column]:
        """Sorted so that the order of a file's columns changes nothing."""
        return sorted((c for c in self.columns if c.role in roles), key=lambda c: (name_key(c.name), c.name))

    @cached_property
    def number_names(self) -> list[str]:
        """Each place in a list of numbers is a feature."""
        names = ([f"{c.name}[{at}]" for at in range(c.length)] or [c.name] for c in self.of_role("number"))
        return [name for own in names for name in own]

    @cached_property
    def level_names(self) -> list[str]:
        return [column.name for column in self.of_role("category", "group")]

    @property
    def takes_documents(self) -> bool:
        return len(self.of_role("text")) == 1 and not self.number_names and not self.level_names

    @property
    def usual_form(self) -> FileForm:
        """A lone text file is a document, unless the training file was itself lines of text."""
        names = self.form.names or tuple(column.name for column in self.columns)
        return replace(self.form, names=names, is_documents=self.takes_documents and not self.form.is_lines)

    def locate(self, table: Table) -> dict[str, str]:
        """The table's own name for each feature. Groups may be absent, as ids and times may."""
        if self.takes_documents and (table.form.is_documents or len(table.columns) == 1):
            return {self.of_role("text")[0].name: list(table.columns)[-1]}
        found = {column: table.find(column.name) for column in self.of_role("number", "category", "group", "text")}
        if missing := [column.name for column, own in found.items() if own is None and column.role != "group"]:
            raise OccError(
                f"{table.source} lacks the column{'s' * (len(missing) > 1)} {listed(missing)}, which the model "
                f"needs. Add or rename; it has {listed(list(table.columns))}."
            )
        return {column.name: own for column, own in found.items() if own is not None}

    def read(self, data: Data) -> Features:
        """All but what `with_terms` adds for texts. A word among numbers is a blank, and a stray."""
        if not isinstance(data, Table):
            counts = data.copy()
            counts.data = 1 + np.log(counts.data) if self.matrix == "counts" else counts.data
            return replace(
                Features.of_matrix(counts, are_terms=True), terms=self.vocabulary, are_counts=self.matrix == "counts"
            )
        own, parts, strays = self.locate(data), [np.empty((len(data), 0))], np.full(len(data), "", object)
        for column in self.of_role("number"):
            values = data.measurements(own[column.name], column.length)
            wanted = f"a list of {column.length} numbers" if column.length else "a number"
            for row in np.flatnonzero(np.isinf(values).any(axis=1) & (strays == "")).tolist():
                strays[row] = f"{column.name} = {data.cell(own[column.name], row)!r} is not {wanted}"
            parts.append(np.where(np.isinf(values), np.nan, values))
        codes, levels = np.empty((len(data), len(self.levels)), np.int64), []
        for at, (name, known) in enumerate(zip(self.level_names, self.levels, strict=True)):
            seen, codes[:, at] = data.levels(own[name], known) if name in own else ([*known, ""], len(known))
            levels.append(tuple(seen))
        texts = [data.texts(own[column.name]) for column in self.of_role("text")]
        return Features(
            np.hstack(parts),
            codes,
            names=(*self.number_names, *self.level_names),
            levels=tuple(levels),
            texts=np.array(list(map(" ".join, zip(*texts, strict=True))), object) if texts else None,
            strays=strays,
            times=self.clock and self.clock.read(data),
        )

    def with_terms(self, features: Features) -> Features:
        if features.texts is None:
            return features
        counts, terms = count_all_terms(features.texts, self.vocabulary)
        return replace(
            features, counts=counts, terms=terms, embeddings=self.encoder and self.encoder.embed(features.texts)
        )
