"""For each detector, the fastest library that does its job, at our settings.

A peer fits, and returns its training scores and a function that gives outlier scores of new rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import hdbscan
import numpy as np
from pyod.models.abod import ABOD
from pyod.models.deep_svdd import DeepSVDD
from pyod.models.gmm import GMM
from pyod.models.iforest import IForest
from pyod.models.kde import KDE
from pyod.models.knn import KNN
from pyod.models.loci import LOCI
from pyod.models.lof import LOF
from pyod.models.ocsvm import OCSVM
from pyod.models.sod import SOD
from scipy.optimize import linprog
from sklearn.ensemble import IsolationForest
from sklearn.metrics import euclidean_distances
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity, LocalOutlierFactor, NearestNeighbors
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import OneClassSVM

Scorer = Callable[[Any], np.ndarray]
Fitted = tuple[np.ndarray, Scorer]


def _from_pyod(model: Any, X: Any) -> Fitted:
    return model.fit(X).decision_scores_, model.decision_function


def _rescored(score: Scorer, X: Any) -> Fitted:
    return score(X), score


def knn(X: Any, ours: Any) -> Fitted:
    index = NearestNeighbors(n_neighbors=ours.k).fit(X)
    return index.kneighbors()[0][:, -1], lambda rows: index.kneighbors(rows)[0][:, -1]


def knn_local(X: Any, ours: Any) -> Fitted:
    index = NearestNeighbors(n_neighbors=ours.k).fit(X)
    apart, near = index.kneighbors()

    def ratio(distances: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return distances[:, -1] / apart[rows[:, -1], -1]

    return ratio(apart, near), lambda rows: ratio(*index.kneighbors(rows))


def lof(X: Any, ours: Any) -> Fitted:
    model = LocalOutlierFactor(ours.k, novelty=True).fit(X)
    return -model.negative_outlier_factor_, lambda rows: -model.score_samples(rows)


def parzen(X: Any, ours: Any) -> Fitted:
    model = KernelDensity(bandwidth=ours.width).fit(X)
    return _rescored(lambda rows: -model.score_samples(rows), X)


def svdd(X: Any, ours: Any) -> Fitted:
    """Its own boundary needs no training scores, so the threshold stands in for them."""
    model = OneClassSVM(gamma=1 / ours.width**2, nu=max(ours.rejection, 1 / X.shape[0])).fit(X)
    return -model.offset_, lambda rows: -model.score_samples(rows)


def lp(X: Any, ours: Any) -> Fitted:
    def dissimilarities(rows: Any, prototypes: Any) -> np.ndarray:
        return np.tanh(euclidean_distances(rows, prototypes, squared=True) / (2 * ours.width**2))

    count = X.shape[0]
    ones = np.ones(count)
    solution = linprog(
        np.r_[0 * ones, ones / max(ours.rejection * count, 1), 1],
        A_ub=np.c_[dissimilarities(X, X), -np.eye(count), -ones],
        b_ub=0 * ones,
        A_eq=[np.r_[ones, 0 * ones, 0]],
        b_eq=[1],
    ).x
    held = np.flatnonzero(solution[:count] > 1e-10)
    return solution[-1:], lambda rows: dissimilarities(rows, X[held]) @ solution[held]


def _to_convergence(X: Any, ours: Any) -> dict[str, Any]:
    """Our tolerance is a share of the log likelihood; theirs is absolute, for one row."""
    tolerance = 1e-6 * abs(np.log(2 * np.pi * np.e * (X.var(axis=0) + ours.ridge)).sum() / 2)
    return {"reg_covar": ours.ridge, "max_iter": ours.max_iterations, "tol": tolerance, "random_state": 0}


def gmm(X: Any, ours: Any) -> Fitted:
    model = GaussianMixture(ours.components, init_params="k-means++", **_to_convergence(X, ours)).fit(X)

    def nearest(rows: np.ndarray) -> np.ndarray:
        whitened = ((rows - mean) @ root for mean, root in zip(model.means_, model.precisions_cholesky_, strict=True))
        return np.min([np.vecdot(part, part) for part in whitened], axis=0)

    return _rescored(nearest, X)


def iforest(X: Any, ours: Any) -> Fitted:
    size = ours.subsample if isinstance(ours.subsample, float) else min(ours.subsample, X.shape[0])
    model = IsolationForest(n_estimators=ours.trees, max_samples=size, random_state=0).fit(X)
    return _rescored(lambda rows: -model.score_samples(rows), X)


def glosh(X: Any, ours: Any) -> Fitted:
    model = hdbscan.HDBSCAN(ours.k, ours.k - 1, prediction_data=True, core_dist_n_jobs=1, allow_single_cluster=True)
    training_scores = np.nan_to_num(model.fit(X).outlier_scores_)
    return training_scores, lambda rows: np.nan_to_num(hdbscan.approximate_predict_scores(model, rows))


def autoencoder(X: Any, ours: Any) -> Fitted:
    """The same network and optimiser, several times faster than PyOD's AutoEncoder."""
    scaler = MinMaxScaler((-1, 1)).fit(X)
    settings = {"activation": "tanh", "solver": "lbfgs", "alpha": 0, "max_iter": ours.epochs, "max_fun": ours.epochs}
    network = MLPRegressor(hidden_layer_sizes=(ours.hidden,), random_state=0, **settings)
    network.fit(mapped := scaler.transform(X), mapped)

    def error(rows: np.ndarray) -> np.ndarray:
        return ((scaler.inverse_transform(network.predict(scaler.transform(rows))) - rows) ** 2).sum(axis=1)

    return _rescored(error, X)


def deep_svdd(X: Any, ours: Any) -> Fitted:
    layers = [ours.hidden, ours.hidden // 2, max(1, min(ours.hidden // 4, X.shape[1] - 2))]
    settings = {"epochs": ours.epochs, "batch_size": 100, "dropout_rate": 0.0, "learning_rate": 1e-3}
    network = DeepSVDD(
        X.shape[1], hidden_neurons=layers, hidden_activation="leaky_relu", verbose=0, random_state=0, **settings
    )
    return _from_pyod(network, X)


@dataclass(frozen=True)
class Peer:
    """A slow peer's rows are capped, and then ours too: for one fit, a grid under sds, and one with folds."""

    library: str
    fit: Callable[[Any, Any], Fitted]
    caps: tuple[int, int, int] = (15_000, 1500, 500)
    takes_sparse: bool = False
    same_scores: bool = False  # the definition is the same, so the ranking must be
    most_columns: int = 10_000


PEERS = {
    "knn": Peer("scikit-learn", knn, takes_sparse=True, same_scores=True),
    "knn_local": Peer("scikit-learn", knn_local, takes_sparse=True, same_scores=True),
    "lof": Peer("scikit-learn", lof, takes_sparse=True, same_scores=True),
    "parzen": Peer("scikit-learn", parzen, (4000, 1500, 300)),
    "svdd": Peer("scikit-learn", svdd, (15_000, 1500, 300), takes_sparse=True, same_scores=True),
    "lp": Peer("SciPy", lp, (600, 150, 60), takes_sparse=True, same_scores=True),
    "gmm": Peer("scikit-learn", gmm, (15_000, 1500, 150), most_columns=2000),
    "iforest": Peer("scikit-learn", iforest, (15_000, 1500, 150), takes_sparse=True),
    "glosh": Peer("hdbscan", glosh, (6000, 600, 100)),
    "abod": Peer("PyOD", lambda X, ours: _from_pyod(ABOD(method="default"), X), (120, 60, 24), same_scores=True),
    "loci": Peer("PyOD", lambda X, ours: _from_pyod(LOCI(alpha=ours.alpha), X), (100, 40, 24)),
    "sod": Peer("PyOD", lambda X, ours: _from_pyod(SOD(n_neighbors=ours.k + 1, ref_set=ours.k), X), (1500, 150, 60)),
    "autoencoder": Peer("scikit-learn", autoencoder, (15_000, 1500, 150)),
    "deep_svdd": Peer("PyOD", deep_svdd, (600, 200, 100)),
}
PYTHON_LOOPS = ["abod", "loci", "sod"]  # in PyOD, so that their ratios would swamp any mean


def pyod_svdd(X: Any, ours: Any) -> Fitted:
    model = OCSVM(gamma=1 / ours.width**2, nu=max(ours.rejection, 1 / X.shape[0])).fit(X)
    return np.zeros(1), model.decision_function


def pyod_iforest(X: Any, ours: Any) -> Fitted:
    return _from_pyod(IForest(n_estimators=ours.trees, max_samples=ours.subsample, random_state=0), X)


PYOD = {
    "knn": Peer("PyOD", lambda X, ours: _from_pyod(KNN(n_neighbors=ours.k), X), same_scores=True),
    "lof": Peer("PyOD", lambda X, ours: _from_pyod(LOF(n_neighbors=ours.k), X), same_scores=True),
    "parzen": Peer("PyOD", lambda X, ours: _from_pyod(KDE(bandwidth=ours.width), X)),
    "svdd": Peer("PyOD", pyod_svdd),
    "gmm": Peer("PyOD", lambda X, ours: _from_pyod(GMM(ours.components, **_to_convergence(X, ours)), X)),
    "iforest": Peer("PyOD", pyod_iforest),
}
