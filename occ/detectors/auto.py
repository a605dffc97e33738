"""`auto`: the detector behind `occ fit`."""

from typing import Any, Self

import numpy as np

from occ.detectors.base import Detector, fixed_seed
from occ.detectors.mixture import Mixture, fit_mixture, nearest_component
from occ.geometry import Geometry, Queries, as_dense


class Auto(Detector):
    """Averages standardised held-out scores of a neighbour member and, for tables, a mixture."""

    collapses_copies = True
    whole_settings = {"max_rows": 10}

    def __init__(self, max_rows: int = 2000, rejection: float = 0.05, random_state: int | None = 0) -> None:
        self.max_rows = max_rows
        self.rejection = rejection
        self.random_state = random_state

    def _learn(self, geometry: Geometry) -> None:
        seed = fixed_seed(self.random_state)
        self.chosen_ = np.sort(np.random.default_rng(seed).permutation(geometry.count)[: self.max_rows])
        rows = geometry.rows[self.chosen_]
        self.mixture_ = None
        if not geometry.is_sparse:
            self.centre_, scale = rows.mean(axis=0), rows.std(axis=0)
            self.scale_ = np.where(np.ptp(rows, axis=0) > 0, scale, 0.3 * np.median(scale) or 1.0)
            rows = (rows - self.centre_) / self.scale_
            self.mixture_ = fit_mixture(rows, int(np.clip(len(rows) // (20 * rows.shape[1]), 1, 5)), 0.01, 50, seed)
        self.view_ = Geometry(rows)
        raw = self._members(self.view_.itself)
        self.middle_, self.spread_ = np.median(raw, axis=1), raw.std(axis=1) + 1e-12
        self.held_out_ = self._fused(raw)
        names = ["knn", "gmm"][: len(raw)]
        self.leaderboard_ = [{"member": name, "weight": 1 / len(raw), "estimate": 0.5} for name in names]

    def _members(self, queries: Queries) -> np.ndarray:
        k = min(5, self.view_.count - 1)
        members = [queries.neighbours(k).first(k)[1].mean(axis=1)]
        if self.mixture_ is not None:
            members.append(np.sqrt(nearest_component(np.ascontiguousarray(queries.rows.T), self.mixture_)))
        return np.array(members)

    def _fused(self, raw: np.ndarray) -> np.ndarray:
        return ((raw.T - self.middle_) / self.spread_).mean(axis=1)

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        rows = queries.rows if self.view_.is_sparse else (as_dense(queries.rows) - self.centre_) / self.scale_
        scores = self._fused(self._members(Queries(self.view_, rows)))
        if queries.own is not None:
            scores[self.chosen_] = self.held_out_
        return scores

    def to_arrays(self) -> dict[str, np.ndarray]:
        rows = self.view_.rows
        arrays: dict[str, Any] = {
            "middle": self.middle_,
            "spread": self.spread_,
            "threshold": self.threshold_,
        }
        if self.mixture_ is None:
            arrays |= {"data": rows.data, "indices": rows.indices, "indptr": rows.indptr, "shape": rows.shape}
        else:
            arrays |= {"rows": rows, "centre": self.centre_, "scale": self.scale_, **self.mixture_._asdict()}
        return {name: np.asarray(value) for name, value in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        from scipy import sparse

        model = cls()
        model.middle_, model.spread_, model.threshold_ = (
            arrays["middle"],
            arrays["spread"],
            float(arrays["threshold"]),
        )
        if "rows" in arrays:
            rows, model.centre_, model.scale_ = arrays["rows"], arrays["centre"], arrays["scale"]
            model.mixture_ = Mixture(*(arrays[name] for name in Mixture._fields[:-1]), float(arrays["ridge"]))
        else:
            rows = sparse.csr_array((arrays["data"], arrays["indices"], arrays["indptr"]), tuple(arrays["shape"]))
            model.mixture_ = None
        model.geometry_ = model.view_ = Geometry(rows)
        model.n_features_in_, model.training_scores_ = rows.shape[1], np.empty(0)
        return model
