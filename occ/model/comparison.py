"""A new model beside those in use, on the rows that it was fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from occ.data.tables import Table
from occ.errors import OccError
from occ.model.notebook import Section
from occ.model.pipeline import Model
from occ.model.training import Training

_MOST_PARTS = 20


@dataclass(frozen=True)
class Scored:
    scores: np.ndarray
    threshold: float

    @property
    def flagged(self) -> np.ndarray:
        return self.scores > self.threshold


@dataclass(frozen=True)
class Comparison:
    """`parts` says for each row which part of the input it came from."""

    name: str
    new: Scored
    current: dict[str, Scored]
    parts: np.ndarray
    notes: list[str]

    def section(self) -> Section:
        versions = self.current | {self.name: self.new}
        table = [("rows", "count", *versions)]
        for part in dict.fromkeys(self.parts.tolist()):
            flagged = [each.flagged[self.parts == part] for each in versions.values()]
            table.append((part, f"{len(flagged[0]):,}", *(f"{own.sum():,} ({own.mean():.1%})" for own in flagged)))
        changes = [
            f"Against {name}, {(then.flagged & ~self.new.flagged).sum():,} rows are no longer flagged, and "
            f"{(~then.flagged & self.new.flagged).sum():,} are newly flagged."
            for name, then in self.current.items()
        ]
        fairness = (
            "The new version scored each good row as if it were new, but was fitted knowing any bad ones. "
            "An earlier version flags fewer of the rows that it learnt from than it would of others. "
            "No alias was moved."
        )
        return "Rows flagged by each version", table, [*changes, *self.notes, fairness]


def _choices(model: Model) -> dict[str, object]:
    return vars(model.settings) | {f"the role of {each.name!r}": each.role for each in model.schema.columns}


def compare(
    training: Training,
    name: str,
    current: Mapping[str, Model],
    good: Table,
    known_bad: tuple[Table, np.ndarray] | None,
) -> Comparison:
    """On the good rows that have a held-out score, which the time budget bounds, and on the known bad ones."""
    places, model = np.sort(training.places), training.model

    def scores_of(model: Model, table: Table, rows: np.ndarray) -> np.ndarray:
        if model.timeline:  # a row needs those before it
            return model.assess(model.read(table)).outlier_score[rows]
        return model.assess(model.read(table.take(rows))).outlier_score

    def scored(model: Model, of_good: np.ndarray) -> Scored:
        return Scored(np.append(of_good, scores_of(model, *known_bad) if known_bad else []), model.threshold)

    others, notes, now = {}, [], _choices(model)
    for label, other in current.items():
        try:
            others[label] = scored(other, scores_of(other, good, places))
        except OccError as error:
            notes.append(f"These rows cannot be scored by {label}: {error}")
        changed = [
            f"{key} was {then}, and is {now[key]}"
            for key, then in _choices(other).items()
            if now.get(key, then) != then
        ]
        notes += [f"Since {label}: {'; '.join(changed[:12])}."] * bool(changed)
    bad = ["known bad"] * (len(known_bad[1]) if known_bad else 0)
    new = scored(model, training.held_out[np.argsort(training.places)])
    files = [good.source] * len(places) if good.row_files is None else good.row_files[places].tolist()
    names = {file: PurePath(file).name for file in files}
    if len(names) > _MOST_PARTS:
        names = dict.fromkeys(names, "good")
    return Comparison(name, new, others, np.array([*map(names.get, files), *bad], object), notes)
