"""Feature bagging of a neighbour detector (Lazarevic and Kumar 2005; Park 2022, section 2.7)."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from occ.detectors.base import Grid, fit_together, fixed_seed, positions_by, score_together
from occ.detectors.neighbours.base import NeighbourDetector
from occ.geometry import Geometry, Queries, Rows


def _in_subspace(rows: Rows, columns: np.ndarray) -> Rows:
    return rows.take(columns, axis=1) if isinstance(rows, np.ndarray) else rows[:, columns]


class BaggedDetector(NeighbourDetector):
    """The mean score of `members` detectors, each on a random half to all of the columns."""

    whole_settings = {"k": 1, "members": 1}
    row_limit = 100_000
    member_class: ClassVar[type[NeighbourDetector]]
    members: int
    random_state: int | None
    members_: list[NeighbourDetector]
    subspaces_: list[np.ndarray]

    def grid(self, geometry: Geometry) -> Grid:
        return {"k": [k for k in (2, 5, 10, 20, 35, 50) if k < self.basis(geometry).count] or [1]}

    @classmethod
    def _draw_subspace(cls, geometry: Geometry, rng: np.random.Generator) -> tuple[np.ndarray, Geometry]:
        """Draws again where a member that needs distinct rows would see only copies of one."""
        while True:
            size = rng.integers(max(1, geometry.columns // 2), geometry.columns, endpoint=True)
            columns = np.sort(rng.permutation(geometry.columns)[:size])
            subspace = Geometry(_in_subspace(geometry.rows, columns))
            if not cls.collapses_copies or subspace.copy_groups.any():
                return columns, subspace

    @classmethod
    def _learn_together(cls, models: Sequence[Self], geometry: Geometry) -> None:
        for model in models:
            model.members_, model.subspaces_ = [], []
        for (count, seed), positions in positions_by([(model.members, model.random_state) for model in models]).items():
            rng, sharing = np.random.default_rng(fixed_seed(seed)), [models[position] for position in positions]
            for _ in range(count):
                columns, subspace = cls._draw_subspace(geometry, rng)
                members = [cls.member_class().with_settings({"k": model.k, "rejection": 0.0}) for model in sharing]
                fit_together(members, subspace)
                subspace.release()
                for model, member in zip(sharing, members, strict=True):
                    model.members_.append(member)
                    model.subspaces_.append(columns)

    @classmethod
    def _scores_together(cls, models: Sequence[Self], queries: Queries) -> np.ndarray:
        if queries.own is not None:
            means = [np.mean([member.training_scores_ for member in model.members_], axis=0) for model in models]
            return np.array(means)[:, queries.own]
        scores = np.zeros((len(models), queries.count))
        for positions in positions_by([id(model.subspaces_[0]) for model in models]).values():
            subspaces = models[positions[0]].subspaces_
            for number, columns in enumerate(subspaces):
                members = [models[position].members_[number] for position in positions]
                projected = Queries(members[0].geometry_, _in_subspace(queries.rows, columns))
                scores[positions] += score_together(members, projected) / len(subspaces)
        return scores
