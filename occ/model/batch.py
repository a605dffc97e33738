"""Gathers what a batch says as a whole, from any number of chunks, in constant memory."""

from collections import Counter

import numpy as np
import pyarrow as pa

from occ.data.roles import RESULT_COLUMNS
from occ.data.tables import Table, cells
from occ.features import Features
from occ.features.schema import Schema
from occ.model.batch_summary import AlarmGroup, BatchSummary, Count
from occ.model.causes import Cause
from occ.model.chance import extreme_rate, most_by_chance
from occ.model.habits import design_effect, habits_of
from occ.model.kept_rows import Flagged, Sample, most_kept
from occ.model.pipeline import Model, Verdicts
from occ.model.shifts import find_shifts
from occ.seeds import derive_seed

EXAMPLES = 3


def output_columns(table: Table, schema: Schema, verdicts: Verdicts) -> dict[str, pa.Array]:
    """The table's own columns, and then the results."""
    columns = dict(table.columns)
    if table.form.is_documents:
        del columns["text"]
    own_names = {} if schema.matrix else schema.locate(table)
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


class Batch:
    """With a `discovery` rate, and the highest p-value that it flags, rows are flagged by that.

    Chance is always judged at the model's own rate. `sample` is uniform, and in random order.
    """

    sample: Sample

    def __init__(self, model: Model, discovery: tuple[float, float] | None = None) -> None:
        self.model, self.discovery, self.habits = model, discovery, habits_of(model)
        self.rows = self._alarms = self._extremes = 0
        self.flagged, self.span = Flagged(model.schema), (np.nan, np.nan)
        self._random, self._keys = np.random.default_rng(derive_seed("batch sample")), np.empty(0)

    def add(self, table: Table, features: Features, verdicts: Verdicts) -> dict[str, pa.Array]:
        """Returns the columns that `occ score` writes for these rows."""
        model, scores = self.model, verdicts.outlier_score
        output, most = output_columns(table, model.schema, verdicts), most_kept(model.schema)
        self.flagged.add(table, features, verdicts, self.rows, output)
        self._alarms += int((scores > model.threshold).sum())
        self._extremes += int((verdicts.p_value < 1.001 / (model.calibration.count + 1)).sum())
        keys = self._random.random(len(features))
        chosen = np.argsort(keys)[:most]
        sample = Sample.of(features, scores, self.rows, chosen).after(self.sample if self.rows else None)
        keys = np.append(self._keys, keys[chosen])
        kept = np.argsort(keys)[:most]
        self.sample, self._keys, self.rows = sample.take(kept), keys[kept], self.rows + len(features)
        if features.times is not None:
            times = np.append(features.times, self.span)
            self.span = np.fmin.reduce(times), np.fmax.reduce(times)
        return output

    def _as_one(self, rows: int) -> np.ndarray:
        """The design effect within so many rows, drawn from the batch."""
        model, size = self.model, 1.0
        if model.group is not None:
            sizes = Counter(self.sample.levels[:, model.group])
            pairs = sum(count * (count - 1) for count in sizes.values()) / max(
                len(self.sample) ** 2 - len(self.sample), 1
            )
            # Groups that the batch does not name are taken to be as large as in training.
            as_trained = 1 + (self.habits.group_size - 1) * model.summary.rows / self.habits.rows
            size = as_trained if set(sizes) == {""} else 1 + pairs * (rows - 1)
        return design_effect(model, self.habits, rows / self.rows, size)

    def _count(self, seen: int, rate: float) -> Count:
        most = most_by_chance(self.rows, rate, self.model.calibration.count, self._as_one(self.rows)[-1])
        return Count(seen, self.rows * rate, most)

    def _groups(self) -> tuple[AlarmGroup, ...]:
        """Chance is shared among the causes as it was among the most unusual training rows."""
        counts, rate = self.flagged.counts, self.discovery[1] if self.discovery else self.model.false_alarm_rate
        usual = Counter({Cause(kind, columns): count for kind, columns, count in self.habits.causes})
        usual, examples = usual or Counter(counts.keys()), {cause: list[str]() for cause in counts}
        for row in self.flagged.rows:
            examples[row.cause].append(row.name)
        groups = (
            AlarmGroup(cause, count, self.rows * rate * usual[cause] / usual.total(), tuple(examples[cause][:EXAMPLES]))
            for cause, count in counts.items()
        )
        return tuple(sorted(groups, key=lambda group: (group.expected - group.count, group.cause)))

    def summary(self) -> BatchSummary:
        model = self.model
        return BatchSummary(
            self.rows,
            self.flagged.counts.total(),
            model.false_alarm_rate,
            self.discovery[0] if self.discovery else None,
            self._count(self._alarms, model.false_alarm_rate),
            self._count(self._extremes, extreme_rate(model)),
            self._groups(),
            *find_shifts(model, self.habits, self.sample, self._as_one(len(self.sample))),
            model.shortfall(),
        )
