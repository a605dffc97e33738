"""Units' stored scores as measures and ensembles. Results that have the same labels are worked out together."""

import itertools
import json
from collections import defaultdict
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from occ.metrics import MEASURES, measured
from occ.study.store import UNIT_SCHEMA

ENSEMBLES = ("rrf_all", "rrf_selected")
STORED = ["params", "seconds", "loss", "regret", "scores_batch", "status", "reason"]
OUTCOME = [STORED[0], *MEASURES, *STORED[1:]]
NEEDED = ["criterion", *STORED, "threshold", "outlier_score", "is_outlier"]  # of a unit's columns
SUMMARY_SCHEMA = pa.schema(
    [("split", pa.int64()), *(UNIT_SCHEMA.field(name) for name in ("detector", "criterion", *OUTCOME))]
)
STACK_CELLS = 2**16  # scores at a time, so that they stay in the processor's cache


def ensembles_under(criterion: str) -> tuple[str, ...]:
    """With no loss, no member can be selected."""
    return ENSEMBLES[: 1 if criterion == "fixed" else 2]


def _as_summary(columns: dict[str, Any]) -> pa.Table:
    count = len(columns["split"])
    return pa.table({name: columns.get(name, pa.nulls(count)) for name in SUMMARY_SCHEMA.names}, SUMMARY_SCHEMA)


def _stacks(count: int, cells_each: int) -> list[slice]:
    step = max(1, STACK_CELLS // cells_each)
    return [slice(start, start + step) for start in range(0, count, step)]


class StoredRows:
    """The rows of some units, each a criterion's, with the `split` and the `detector` of each."""

    def __init__(self, units: list[pa.Table], splits: list[int], detectors: list[str]) -> None:
        own = pa.schema([UNIT_SCHEMA.field(name) for name in NEEDED]).empty_table()  # older units lack some columns
        self.table = pa.concat_tables([own, *units], promote_options="default").combine_chunks()
        unit_of = np.repeat(np.arange(len(units)), [len(unit) for unit in units])
        self.splits, self.detectors = np.array(splits)[unit_of], np.array(detectors, object)[unit_of]
        scores, labels = (self.table[name].combine_chunks() for name in ("outlier_score", "is_outlier"))
        self._scores, self._starts = scores.values.to_numpy(zero_copy_only=False), scores.offsets.to_numpy()
        packed = labels.values.to_numpy(zero_copy_only=False).tobytes()
        # Empty for a row with no result.
        self._labels = [packed[start:end] for start, end in itertools.pairwise(labels.offsets.to_pylist())]

    def _scores_of(self, rows: np.ndarray, count: int) -> np.ndarray:
        return np.lib.stride_tricks.sliding_window_view(self._scores, count)[self._starts[rows]]

    def with_measures(self) -> pa.Table:
        alike, thresholds = defaultdict(list), self.table["threshold"].to_numpy()
        for row, labels in enumerate(self._labels):
            alike[labels].append(row)
        alike.pop(b"", None)
        values = {name: np.full(len(self.table), np.nan) for name in MEASURES}
        for labels, rows in alike.items():
            for stack in (np.array(rows[part]) for part in _stacks(len(rows), len(labels))):
                found = measured(self._scores_of(stack, len(labels)), np.frombuffer(labels, bool), thresholds[stack])
                for name, value in found.items():
                    values[name][stack] = value
        stored = {name: self.table[name] for name in ("criterion", *STORED)}
        return _as_summary({"split": self.splits, "detector": self.detectors, **stored, **values})

    def ensembles(self, members: dict[str, list[str]]) -> list[pa.Table]:
        """On each split and under each criterion, of those of its `members` that have a result."""
        ready: dict[tuple[int, str], list[int]] = {
            pair: [] for pair in itertools.product(np.unique(self.splits).tolist(), members)
        }
        detectors = self.detectors.tolist()
        facts = zip(self.splits.tolist(), self.table["criterion"].to_numpy(), detectors, self._labels, strict=True)
        for row, (split, criterion, detector, labels) in enumerate(facts):
            if labels and detector in members.get(criterion, ()):
                ready[split, criterion].append(row)
        alike, skipped = defaultdict(list), []
        for (split, criterion), rows in ready.items():
            if len(rows) > 1:
                alike[criterion, self._labels[rows[0]], tuple([detectors[row] for row in rows])].append(rows)
            else:
                why = {"status": "skipped", "reason": "Fewer than two members have results."}
                skipped += [
                    {"split": split, "detector": name, "criterion": criterion, **why}
                    for name in ensembles_under(criterion)
                ]
        fused = [
            columns
            for (criterion, labels, names), rows in alike.items()
            for part in _stacks(len(rows), len(labels) * len(names))
            for columns in self._fused(np.array(rows[part]).T, criterion, np.frombuffer(labels, bool), names)
        ]
        joined = {name: np.concatenate([part[name] for part in fused]) for name in (fused[0] if fused else ())}
        return [pa.Table.from_pylist(skipped, SUMMARY_SCHEMA), *([_as_summary(joined)] if fused else [])]

    def _fused(self, rows: np.ndarray, criterion: str, is_outlier: np.ndarray, names: tuple[str, ...]) -> list[dict]:
        """`rows` has a row for each member and a column for each split."""
        from occ.ensemble.fusion import above_average, batch_shares

        shares, parts = batch_shares(self._scores_of(rows, len(is_outlier))), []
        losses, seconds = (self.table[name].to_numpy()[rows] for name in ("loss", "seconds"))
        for name in ensembles_under(criterion):
            kept = above_average(losses) if name == "rrf_selected" else np.ones(rows.shape, bool)
            words = {"detector": name, "criterion": criterion, "status": "ok", "reason": ""}
            parts.append(
                {column: np.array([word], object).repeat(rows.shape[1]) for column, word in words.items()}
                | {"params": np.array([_params(names, tuple(own)) for own in kept.T.tolist()], object)}
                | {"split": self.splits[rows[0]], "seconds": sum(seconds)}
                | measured(shares.sum(axis=0, where=kept[..., None]), is_outlier)
            )
        return parts


@lru_cache(4096)
def _params(names: tuple[str, ...], kept: tuple[bool, ...]) -> str:
    return json.dumps({"members": list(itertools.compress(names, kept))})
