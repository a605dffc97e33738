"""The rows of a batch that are kept in memory: a uniform sample, and the flagged rows that a page lists."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self, cast

import numpy as np
import pyarrow as pa

from occ.data.roles import is_named_like_a_label
from occ.data.tables import Table, cells, csv_bytes
from occ.features import Features
from occ.features.schema import Schema
from occ.model.causes import Cause, Reason
from occ.model.pipeline import Verdicts

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS, _MOST_BYTES = 5000, 200, 500_000, 5_000_000
_EXCERPT = 160


@dataclass(frozen=True)
class Sample:
    """Some rows of a batch. `levels` are spelt out, since the codes of new ones differ from chunk to chunk."""

    numbers: np.ndarray
    levels: np.ndarray
    texts: np.ndarray
    times: np.ndarray
    scores: np.ndarray
    positions: np.ndarray

    @classmethod
    def of(cls, features: Features, scores: np.ndarray, first: int, rows: np.ndarray) -> Self:
        levels = np.empty((len(rows), len(features.levels)), object)
        for at, names in enumerate(features.levels):
            levels[:, at] = [names[code] for code in features.codes[rows, at]]
        texts = np.full(len(rows), "", object) if features.texts is None else features.texts[rows]
        times = np.full(len(rows), np.nan) if features.times is None else features.times[rows]
        return cls(features.numbers[rows], levels, texts, times, scores[rows], first + rows)

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(part[rows] for part in vars(self).values()))

    def after(self, earlier: Self | None) -> Self:
        if earlier is None:
            return self
        return type(self)(*map(np.concatenate, zip(vars(earlier).values(), vars(self).values(), strict=True)))


@dataclass(frozen=True)
class FlaggedRow:
    """`name` is the user's own id, such as "id 7152", or else the `place`. `line` is the row as CSV."""

    name: str
    time: str
    place: str
    outlier_score: float
    p_value: float
    reason: str
    cause: Cause
    excerpt: str  # of its text
    line: str


def most_kept(schema: Schema) -> int:
    width = len(schema.number_names) + len(schema.level_names)
    return int(np.clip(_MOST_CELLS // max(width, 1), _FEWEST_ROWS, _MOST_ROWS))


def naming_columns(table: Table, schema: Schema) -> tuple[list[str], list[str]]:
    """The table's columns that say which row is meant, and those that say when."""
    roles = {table.find(column.name): column.role for column in schema.columns}
    ids = [name for name in table.columns if roles.get(name, "id" * is_named_like_a_label(name)) == "id"]
    groups = [name for name in table.columns if roles.get(name) == "group"]
    times = schema.clock.columns if schema.clock else [column.name for column in schema.of_role("time")[:1]]
    naming = sorted(ids, key=lambda name: not is_named_like_a_label(name))[:2] or groups
    return [] if table.form.is_documents else naming, list(filter(None, map(table.find, times)))


def _spelt(table: Table, names: list[str], with_name: bool) -> list[list[str]]:
    columns = [(name, cells.without_blanks(table.columns[name]).to_pylist()) for name in names]
    return [[f"{name} " * with_name + own[row][:80] for name, own in columns if own[row]] for row in range(len(table))]


def _worth_keeping(scores: np.ndarray, causes: list[Cause], most: int) -> np.ndarray:
    """The worst rows of all and the worst of each cause, so that a flood of one kind hides no other. Worst first."""
    order, seen, urgency = np.argsort(-scores, kind="stable"), Counter[Cause](), []
    for rank, at in enumerate(order.tolist()):
        urgency.append(min(rank, 10 * seen[causes[at]]))
        seen[causes[at]] += 1
    return order[np.sort(np.argsort(urgency, kind="stable")[:most])]


class Flagged:
    """Counts every flagged row by its cause, and keeps those most worth a look. `sample` holds the same rows."""

    sample: Sample

    def __init__(self, schema: Schema) -> None:
        self.counts, self.rows, self.header = Counter[Cause](), list[FlaggedRow](), ""
        self._schema = schema

    def add(
        self, table: Table, features: Features, verdicts: Verdicts, first: int, output: Mapping[str, pa.Array]
    ) -> None:
        """`output` has the columns that `occ score` writes for the table."""
        flagged, most = np.flatnonzero(verdicts.is_outlier), most_kept(self._schema)
        causes = [cast(Reason, verdicts.reason[at]).cause for at in flagged]
        self.counts.update(causes)
        chosen = _worth_keeping(verdicts.outlier_score[flagged], causes, most)
        picked = flagged[chosen]
        own, (ids, times) = table.take(picked), naming_columns(table, self._schema)
        written = csv_bytes({name: column.take(picked) for name, column in output.items()}, header=True).decode()
        self.header, *lines = re.findall(r'(?:"[^"]*"|[^"\n]+)*+\n', written)
        places = [f"row {label}" if isinstance(label, int) else label for label in own.row_labels()]
        named = zip(picked, chosen, places, _spelt(own, ids, True), _spelt(own, times, False), lines, strict=True)
        self.rows += [
            FlaggedRow(
                ", ".join(name) or place,
                " ".join(time),
                place,
                float(verdicts.outlier_score[at]),
                float(verdicts.p_value[at]),
                str(verdicts.reason[at]),
                causes[which],
                ""
                if features.texts is None
                else features.texts[at][:_EXCERPT] + "…" * (len(features.texts[at]) > _EXCERPT),
                line,
            )
            for at, which, place, name, time, line in named
        ]
        sample = Sample.of(features, verdicts.outlier_score, first, picked).after(self.sample if first else None)
        fitting = _MOST_BYTES * len(self.rows) // max(sum(len(row.line) for row in self.rows), 1)
        kept = _worth_keeping(sample.scores, [row.cause for row in self.rows], min(most, max(fitting, 20)))
        self.sample, self.rows = sample.take(kept), [self.rows[at] for at in kept]

    def csv(self) -> str:
        return self.header + "".join(row.line for row in self.rows)
