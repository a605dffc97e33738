"""Views that learn what the user's known bad rows look like. Each is one column: how much a row resembles them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from occ.features.arrays import Features
from occ.features.views.base import View
from occ.geometry import Queries, Rows
from occ.geometry.distances import stack_rows
from occ.geometry.manhattan import ManhattanGeometry
from occ.steps import step


class _KnownBad(View):
    part = "known bad"
    is_score = True

    def fit(self, features: Features, rows: Rows) -> bool:
        return features.known_bad is not None

    def reason(self, features: Features, row: int, column: int) -> str:
        return "it resembles the known bad rows"


@step("known_bad_nearness", learnt="normal_ bad_ weights_")
@dataclass
class KnownBadNearness(_KnownBad):
    """The log of the distance to the three nearest normal rows over a soft least distance to the bad ones.

    If `weighted`, columns count by how far out in their tails the bad rows lie.
    """

    source: str = "compressed"
    weighted: bool = True

    def fit_against(self, rows: Rows, bad: Rows) -> None:
        columns = zip(np.sort(rows, axis=0).T, bad.T, strict=True)
        ranks = np.array(
            [own.searchsorted(values) + own.searchsorted(values, "right") for own, values in columns]
        ) / len(rows)
        surprise = -np.log(np.minimum(ranks, 2 - ranks).clip(1 / len(rows))).mean(axis=1)
        self.weights_ = surprise**1.5 + 0.1 if self.weighted else np.ones(rows.shape[1])
        self.normal_, self.bad_ = (ManhattanGeometry(each * self.weights_) for each in (rows, bad))

    def __call__(self, features: Features, rows: Rows) -> Rows:
        rows, k = rows * self.weights_, min(3, self.normal_.count)
        to_normal, to_bad = Queries(self.normal_, rows).neighbours(k).first(k)[1] ** 2, self.bad_.distances.to(rows)
        floor = 0.05 * self.normal_.spread
        return np.log((to_normal.mean(axis=1) + floor) * ((to_bad + floor / 10) ** -4).mean(axis=1) ** 0.25 + 1e-300)[
            :, None
        ]


@step("known_bad_line", learnt="weights_")
@dataclass
class KnownBadLine(_KnownBad):
    """A logistic model's log odds. It sees the sizes of dense values too, since a fault may lie on either side."""

    source: str = "compressed"

    def _terms(self, rows: Rows) -> Rows:
        return rows if sparse.issparse(rows) else np.c_[rows, np.abs(rows)]

    def fit_against(self, rows: Rows, bad: Rows) -> None:
        from sklearn.linear_model import LogisticRegression

        both = self._terms(stack_rows([rows, bad]))
        model = LogisticRegression(class_weight="balanced", C=300 / rows.shape[0])
        self.weights_ = model.fit(both, np.arange(both.shape[0]) >= rows.shape[0]).coef_.T

    def __call__(self, features: Features, rows: Rows) -> Rows:
        return self._terms(rows) @ self.weights_


@step("known_bad_trees", learnt="roots_ columns_ cuts_ children_ shares_")
@dataclass
class KnownBadTrees(_KnownBad):
    """The mean share of bad rows in a row's leaves of extremely randomised trees (Geurts et al. 2006)."""

    source: str = "compressed"

    def fit_against(self, rows: Rows, bad: Rows) -> None:
        from sklearn.ensemble import ExtraTreesClassifier

        model = ExtraTreesClassifier(50, min_samples_leaf=3, max_features=0.5, class_weight="balanced", random_state=0)
        trees = [each.tree_ for each in model.fit(np.r_[rows, bad], np.arange(len(rows) + len(bad)) >= len(rows))]
        self.roots_ = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        self.columns_, self.cuts_ = (
            np.concatenate([t.feature for t in trees]),
            np.concatenate([t.threshold for t in trees]),
        )
        self.children_ = np.concatenate(
            [np.c_[t.children_left, t.children_right] + root for t, root in zip(trees, self.roots_, strict=True)]
        )
        self.shares_ = np.concatenate([tree.value[:, 0, 1] for tree in trees])

    def __call__(self, features: Features, rows: Rows) -> Rows:
        nodes = np.tile(self.roots_, len(rows))
        moving = np.flatnonzero(self.columns_[nodes] >= 0)
        while len(moving):
            at = nodes[moving]
            nodes[moving] = self.children_[
                at, 1 * (rows[moving // len(self.roots_), self.columns_[at]] > self.cuts_[at])
            ]
            moving = moving[self.columns_[nodes[moving]] >= 0]
        return self.shares_[nodes].reshape(len(rows), -1).mean(axis=1, keepdims=True)
