"""Small models of each row's own neighbourhood, in Manhattan or Euclidean distance. `auto` is built of them."""

from functools import partial
from typing import ClassVar

import numpy as np

from occ.detectors.base import Detector, Grid
from occ.errors import unknown_name
from occ.geometry import Geometry, Queries
from occ.geometry.cells import CellGeometry
from occ.geometry.distances import squared_lengths
from occ.geometry.local_models import hull_distance, local_scores, process_surprise
from occ.geometry.manhattan import ManhattanGeometry
from occ.steps import step

METRICS = ("manhattan", "euclidean")


class _Local(Detector):
    """Copies count once. The score is raised to `power`, which sets how fast it grows and changes no order.

    With `probes`, neighbours are sought in only so many cells of rows, which is approximate and far faster.
    """

    collapses_copies = True
    leaves_rows_out = True
    row_limit = 1_000_000
    whole_settings = {"k": 1, "probes": 0}
    positive_settings: ClassVar[tuple[str, ...]] = ("power",)
    k: int
    metric: str
    probes: int

    def grid(self, geometry: Geometry) -> Grid:
        return {"k": [k for k in (8, 16, 32, 64) if k < self.basis(geometry).count] or [1]}

    def basis(self, geometry: Geometry) -> Geometry:
        if self.metric not in METRICS:
            raise unknown_name("metric", str(self.metric), METRICS)
        basis = super().basis(geometry)
        if self.probes and not basis.is_sparse:
            make = partial(CellGeometry, basis.rows, self.metric == "manhattan", self.probes)
            return basis.memo((self.metric, self.probes), make)
        return basis.memo("manhattan", lambda: ManhattanGeometry(basis.dense)) if self.metric == "manhattan" else basis

    def _most(self, queries: Queries) -> int:
        return min(self.k, queries.geometry.count - (queries.own is not None))

    def _learn(self, geometry: Geometry) -> None:
        """The unit is the geometric mean of the middle half of distances. A median jumps where rows form clusters."""
        rows = geometry.rows
        pairs = int(np.clip(2e6 * geometry.count / max(rows.size, 1), 100, 8000))
        first, second = np.random.default_rng(0).integers(geometry.count, size=(2, pairs))
        gaps = rows[first] - rows[second]
        apart = abs(gaps).sum(axis=1) if geometry.manhattan else squared_lengths(gaps)
        logs = np.sort(np.log(apart[apart > 0]))
        self.unit_ = float(np.exp(logs[len(logs) // 4 : len(logs) - len(logs) // 4].mean())) if len(logs) else 1.0


@step("local_process", learnt="training_rows=geometry_ unit_")
class LocalProcess(_Local):
    """Minus the log of the variance that a Gaussian process on the `k` nearest rows explains (Kemmler et al. 2013).

    The kernel's `width` is in typical distances between rows; squared ones, if they are Euclidean.
    """

    revision = 1
    positive_settings = ("power", "width", "noise")

    def __init__(
        self,
        k: int = 32,
        metric: str = "manhattan",
        width: float = 4.0,
        noise: float = 0.003,
        power: float = 0.5,
        probes: int = 0,
        rejection: float = 0.05,
    ) -> None:
        self.k = k
        self.metric = metric
        self.width = width
        self.noise = noise
        self.power = power
        self.probes = probes
        self.rejection = rejection

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        return (
            local_scores(queries, self._most(queries), self.width * self.unit_, process_surprise, self.noise)
            ** self.power
        )


@step("local_hull", learnt="training_rows=geometry_ unit_")
class LocalHull(_Local):
    """The distance to the best blend of the `k` nearest rows, with a `penalty` on leaning on far ones."""

    revision = 1
    positive_settings = ("power", "penalty")

    def __init__(
        self,
        k: int = 32,
        metric: str = "manhattan",
        penalty: float = 0.1,
        power: float = 1.0,
        probes: int = 0,
        rejection: float = 0.05,
    ) -> None:
        self.k = k
        self.metric = metric
        self.penalty = penalty
        self.power = power
        self.probes = probes
        self.rejection = rejection

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        return local_scores(queries, self._most(queries), self.unit_, hull_distance, self.penalty) ** self.power


@step("density_ratio", learnt="training_rows=geometry_ spacing_")
class DensityRatio(_Local):
    """The mean distance to the `k` nearest rows, over the mean of their own (Schubert et al. 2014)."""

    revision = 1

    def __init__(
        self, k: int = 10, metric: str = "manhattan", power: float = 1.0, probes: int = 0, rejection: float = 0.05
    ) -> None:
        self.k = k
        self.metric = metric
        self.power = power
        self.probes = probes
        self.rejection = rejection

    def _nearest(self, queries: Queries) -> tuple[np.ndarray, np.ndarray]:
        near, apart = queries.neighbours(self._most(queries)).first(self._most(queries))
        return near, (apart**2 if self.metric == "manhattan" else apart).mean(axis=1)

    def _learn(self, geometry: Geometry) -> None:
        self.spacing_ = self._nearest(geometry.itself)[1]

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        near, reach = self._nearest(queries)
        ratios = reach / (self.spacing_[near].mean(axis=1) + 1e-9 * self.spacing_.max() + 1e-100)
        return np.minimum(ratios, 1e30) ** self.power
