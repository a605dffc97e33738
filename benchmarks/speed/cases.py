"""Each case times us and a peer on the same rows, and compares what they scored."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse, stats

from benchmarks.speed.inputs import Input
from benchmarks.speed.peer_search import candidates, prepared_points, search_by_refitting
from benchmarks.speed.peers import PEERS, PYOD, Peer
from occ import OneClassSearch, make_detector
from occ.detectors import Detector
from occ.detectors.base import fit_together, score_together
from occ.geometry import Geometry, Queries
from occ.metrics import roc_auc
from occ.selection import Effort, Problem, Search

# For both sides. The peer has no early stopping, so a low limit makes the work equal.
LIMITS = {"autoencoder": {"epochs": 30}}
EFFORT = Effort(uniform_objects=2000)
REPEAT_SECONDS = 0.4

Row = dict[str, Any]


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    """The least CPU time of up to seven runs; a long job runs once."""
    times: list[float] = []
    while len(times) < 7 and sum(times) < REPEAT_SECONDS:
        started = time.process_time()
        result = job()
        times.append(time.process_time() - started)
    return min(times), result


def compared(data: Input, library: str, ours: Callable[[], np.ndarray], theirs: Callable[[], np.ndarray]) -> Row:
    (our_seconds, our_scores), (peer_seconds, peer_scores) = timed(ours), timed(theirs)
    return {
        "rows": data.train.shape[0],
        "peer": library,
        "occ_s": our_seconds,
        "peer_s": peer_seconds,
        "ratio": peer_seconds / our_seconds,
        "occ_auc": roc_auc(our_scores, data.is_outlier),
        "peer_auc": roc_auc(peer_scores, data.is_outlier),
        "rank_agreement": stats.spearmanr(our_scores, peer_scores).statistic,
    }


def applies(peer: Peer, data: Input) -> bool:
    return peer.takes_sparse if sparse.issparse(data.train) else data.train.shape[1] <= peer.most_columns


def prototype_of(name: str) -> Detector:
    return make_detector(name, **LIMITS.get(name, {}))


def single_fit(name: str, data: Input) -> Row:
    peer, model = PEERS[name], prototype_of(name)
    data = data.capped(peer.caps[0])
    if hasattr(model, "width"):
        model.set_params(width=model._default_width(Geometry(data.train)))
    if name == "gmm":
        model.set_params(components=3)
    return {"same_scores": peer.same_scores} | compared(
        data,
        peer.library,
        lambda: model.fit(data.train).outlier_score(data.test),
        lambda: peer.fit(data.train, model)[1](data.test),
    )


def whole_grid(name: str, data: Input, criterion: str, peers: dict[str, Peer] = PEERS) -> Row:
    peer, prototype = peers[name], prototype_of(name)
    data = data.capped(peer.caps[1 if criterion == "sds" else 2])
    problem = Problem(data.train, 0, EFFORT)
    models, points = candidates(prototype, problem), prepared_points(problem, criterion)
    if name == "sod":  # PyOD's needs more than k rows in a batch
        models = [model for model in models if model.k < data.test.shape[0] - 2]
    rows, labels = data.train, None
    if criterion == "cv":
        rows = np.r_[data.train, data.outliers]
        labels = np.where(np.arange(len(rows)) < len(data.train), 1, -1)
    search = OneClassSearch(prototype, criterion, effort=EFFORT)
    return compared(
        data,
        peer.library,
        lambda: search.fit(rows, labels).outlier_score(data.test),
        lambda: search_by_refitting(peer, models, problem, criterion, points, data.outliers)(data.test),
    )


def knn_and_lof_grids(data: Input) -> Row:
    """Both grids under sds on one geometry, against refitting PyOD at each of the 25 values of k."""
    problem = Problem(data.train)
    points, names = prepared_points(problem, "sds"), ["knn", "lof"]

    def ours() -> np.ndarray:
        shared = Problem(data.train)
        chosen = [Search(shared, make_detector(name)).choose("sds").model for name in names]
        return [model.outlier_score(data.test) for model in chosen][-1]

    def theirs() -> np.ndarray:
        scorers = [
            search_by_refitting(PYOD[name], candidates(make_detector(name), problem), problem, "sds", points, None)
            for name in names
        ]
        return [score(data.test) for score in scorers][-1]

    return {"same_scores": True} | compared(data, "PyOD", ours, theirs)


def knn_grid_against_bare_product(data: Input) -> Row:
    """Training and test scores at all 25 values of k, against products and a selection of the 50 nearest."""

    def ours() -> np.ndarray:
        geometry, models = Geometry(data.train), [make_detector("knn").with_settings({"k": k}) for k in range(2, 51, 2)]
        fit_together(models, geometry)
        return score_together(models, Queries(geometry, data.test))[-1]

    def bare() -> np.ndarray:
        half_lengths, found = np.vecdot(data.train, data.train) / 2, []
        for rows in (data.train, data.test):
            for start in range(0, len(rows), 256):
                block = rows[start : start + 256]
                keys = half_lengths - block @ data.train.T
                fiftieth = np.argpartition(keys, 49, axis=1)[:, 49]
                found.append(2 * keys[np.arange(len(block)), fiftieth] + np.vecdot(block, block))
        return np.concatenate(found)[len(data.train) :]

    return {"same_scores": True} | compared(data, "NumPy", ours, bare)
