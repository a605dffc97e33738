"""Standardises the members' scores on held-out rows, weighs them without labels, and fuses them."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from occ.detectors.auto.table_members import TableMembers
from occ.detectors.auto.text_members import TextMembers, are_documents
from occ.detectors.base import Detector, fixed_seed
from occ.geometry import Geometry, Queries, Rows, as_dense
from occ.geometry.distances import stack_rows
from occ.metrics import roc_auc

FOLDS = 5
PSEUDO_PAIRS = 100  # in each fold
WEIGHT_SLOPE = 10.0  # a member's weight grows e-fold with each 0.1 of its estimate
ALARM_POWER = 6.0
BLOCK_ENTRIES = 1 << 21
FUSION = ("middles_", "spreads_", "estimates_", "weights_", "threshold_")


def _pseudo_outliers(held: Rows, others: Rows, rng: np.random.Generator) -> tuple[Rows, Rows]:
    """Rows halfway to another, which fall in any gap between clusters, and rows pushed by a typical difference."""
    first, second = (others[rng.integers(others.shape[0], size=held.shape[0])] for _ in range(2))
    return (held + first) / 2, held + (first - second)


class Auto(Detector):
    """Local models in several views of the rows, fused so that any one of them can raise the alarm.

    It scales columns itself, and learns from at most `max_rows` distinct rows. Rows of length 1 that are
    mostly zeros are taken as documents, as are sparse rows too large to make dense. `training_scores_` are
    held out. `leaderboard_` lists the members with their weights. `whiten=False` drops the two members
    that cost most on wide rows.
    """

    revision = 1
    collapses_copies = True
    sublinear_counts = True
    row_limit = 4_000_000
    whole_settings = {"max_rows": 10}
    members_: TableMembers | TextMembers

    def __init__(
        self, max_rows: int = 12_000, whiten: bool = True, rejection: float = 0.05, random_state: int | None = 0
    ) -> None:
        self.max_rows = max_rows
        self.whiten = whiten
        self.rejection = rejection
        self.random_state = random_state

    def _learn(self, geometry: Geometry) -> None:
        rng = np.random.default_rng(fixed_seed(self.random_state))
        self.learned_ = rng.permutation(geometry.count)[: self.max_rows]
        rows, count = geometry.rows[self.learned_], len(self.learned_)
        fit: Callable[[Rows], TableMembers | TextMembers]
        if are_documents(rows):
            fit, rows = TextMembers.fit, sparse.csr_array(rows)
        else:
            fit, rows = partial(TableMembers.fit, whiten=self.whiten), as_dense(rows)
        self.members_ = fit(rows)
        held_out, pseudo = np.empty((len(self.members_.names), count)), []
        for fold in range(min(FOLDS, count)):
            held, rest = np.arange(fold, count, FOLDS), np.flatnonzero(np.arange(count) % FOLDS != fold)
            made_up = _pseudo_outliers(rows[held[:PSEUDO_PAIRS]], rows[rest], rng)
            scores = fit(rows[rest]).scores(stack_rows([rows[held], *made_up]))
            held_out[:, held] = scores[:, : len(held)]
            pseudo.append(scores[:, len(held) :])
        both = np.concatenate([held_out, *pseudo], axis=1)
        self.estimates_ = np.array([roc_auc(scores, np.arange(len(scores)) >= count) for scores in both])
        weights = np.exp(WEIGHT_SLOPE * self.estimates_)
        self.weights_ = weights / weights.sum()
        # Scaled by their upper tails, the members stand alike where alarms are decided.
        self.middles_, high = np.quantile(held_out, [0.5, 0.97], axis=1)
        self.spreads_ = 2 * (high - self.middles_ + self.members_.least_spread * self.middles_) + 1e-9
        self.held_out_ = self.fused(held_out)

    def fused(self, scores: np.ndarray) -> np.ndarray:
        """A soft maximum, which far from the training rows grows as the log of the distance."""
        standard = np.arcsinh((scores.T - self.middles_) / self.spreads_)
        total = np.logaddexp.reduce(ALARM_POWER * standard + np.log(self.weights_), axis=1)
        return total / (ALARM_POWER * self.members_.growth)

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        scores, wanted = np.empty(queries.count), np.arange(queries.count)
        if queries.own is not None:
            scores[self.learned_] = self.held_out_
            wanted = np.delete(wanted, self.learned_)
        size = (
            4096 if isinstance(self.members_, TextMembers) else max(128, BLOCK_ENTRIES // (queries.rows.shape[1] + 256))
        )
        for chosen in (wanted[start : start + size] for start in range(0, len(wanted), size)):
            scores[chosen] = self.fused(self.members_.scores(queries.rows[chosen]))
        return scores

    @property
    def leaderboard_(self) -> list[dict[str, Any]]:
        lines = zip(self.members_.names, self.weights_.tolist(), self.estimates_.tolist(), strict=True)
        board = [{"member": name, "weight": weight, "estimate": estimate} for name, weight, estimate in lines]
        return sorted(board, key=lambda line: -line["weight"])

    def to_arrays(self) -> dict[str, np.ndarray]:
        """All that scoring needs, as plain arrays."""
        arrays = {name: getattr(self, name) for name in FUSION}
        arrays |= {field.name: getattr(self.members_, field.name) for field in fields(self.members_)}
        if isinstance(self.members_, TextMembers):
            rows = arrays.pop("rows")
            arrays |= {name: getattr(rows, name) for name in ("data", "indices", "indptr", "shape")}
        return {name: np.asarray(value) for name, value in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        model = cls()
        for name in FUSION:
            setattr(model, name, arrays[name][()])
        if "rows" in arrays:
            model.members_ = TableMembers(**{field.name: arrays[field.name] for field in fields(TableMembers)})
        else:
            parts = arrays["data"], arrays["indices"], arrays["indptr"]
            model.members_ = TextMembers(sparse.csr_array(parts, tuple(arrays["shape"])), arrays["topicality"])
        model.geometry_, model.training_scores_ = Geometry(model.members_.rows), np.empty(0)
        model.n_features_in_ = model.geometry_.columns
        return model
