"""The detectors, one method a file. All are scikit-learn estimators."""

import inspect
import pkgutil
from typing import Any

from occ.detectors.base import Detector
from occ.detectors.density.gmm import GMM
from occ.detectors.density.hbos import HBOS
from occ.detectors.density.pca import PCA
from occ.detectors.density.tails import Tails, WorstColumn
from occ.detectors.external import External, pyod_class, wrap
from occ.detectors.kernel.lp import LP
from occ.detectors.kernel.ocsvm import OCSVM
from occ.detectors.kernel.parzen import Parzen
from occ.detectors.kernel.svdd import SVDD
from occ.detectors.neighbours.abod import ABOD
from occ.detectors.neighbours.bagged_knn import BaggedKNN
from occ.detectors.neighbours.bagged_lof import BaggedLOF
from occ.detectors.neighbours.fast_abod import FastABOD
from occ.detectors.neighbours.glosh import GLOSH
from occ.detectors.neighbours.knn import KNN
from occ.detectors.neighbours.knn_local import LocalKNN
from occ.detectors.neighbours.local import DensityRatio, LocalHull, LocalProcess
from occ.detectors.neighbours.loci import LOCI
from occ.detectors.neighbours.lof import LOF
from occ.detectors.neighbours.sod import SOD
from occ.detectors.neural.autoencoder import AutoEncoder
from occ.detectors.neural.deep_autoencoder import DeepAutoEncoder
from occ.detectors.neural.deep_svdd import DeepSVDD
from occ.detectors.trees.iforest import IForest
from occ.detectors.trees.kurtosis_iforest import KurtosisIForest
from occ.errors import unknown_name

REGISTRY: dict[str, type[Detector]] = {
    "gmm": GMM,
    "parzen": Parzen,
    "svdd": SVDD,
    "lp": LP,
    "knn_local": LocalKNN,
    "autoencoder": AutoEncoder,
    "deep_svdd": DeepSVDD,
    "knn": KNN,
    "lof": LOF,
    "loci": LOCI,
    "glosh": GLOSH,
    "iforest": IForest,
    "abod": ABOD,
    "sod": SOD,
    "fast_abod": FastABOD,
    "hbos": HBOS,
    "ocsvm": OCSVM,
    "pca": PCA,
    "bagged_lof": BaggedLOF,
    "bagged_knn": BaggedKNN,
    "deep_autoencoder": DeepAutoEncoder,
    "kurtosis_iforest": KurtosisIForest,
    "local_process": LocalProcess,
    "local_hull": LocalHull,
    "density_ratio": DensityRatio,
    "tails": Tails,
    "worst_column": WorstColumn,
}
# These are made of the detectors above, so they live in higher layers and are loaded when asked for.
COMPOSITES = {"auto": "occ.ensemble.auto:Auto", "occ_fit": "occ.model.as_detector:ShippedPipeline"}
__all__ = ["REGISTRY", "Detector", "External", "make_detector"]


def make_detector(name: str, /, **settings: Any) -> Detector:
    """An unfitted detector.

    Parameters
    ----------
    name : str
        An id such as "lof", or "pyod:" and the name of one of PyOD's classes.
    **settings
        Its constructor's arguments. `rejection` is the share of new normal rows that `predict` flags.

    Examples
    --------
    >>> import numpy as np
    >>> model = make_detector("lof", k=10).fit(np.random.default_rng(0).normal(size=(100, 2)))
    >>> model.predict([[0.0, 0.0], [9.0, 9.0]]).tolist()
    [1, -1]
    """
    if name.startswith("pyod:"):
        return wrap(pyod_class(name.removeprefix("pyod:")), **settings)
    if name not in REGISTRY and name not in COMPOSITES:
        raise unknown_name("detector", name, [*REGISTRY, *COMPOSITES])
    maker = REGISTRY.get(name) or pkgutil.resolve_name(COMPOSITES[name])
    known = inspect.signature(maker).parameters
    for setting in settings.keys() - known.keys():
        raise unknown_name(f"{name} setting", setting, known)
    return maker(**settings)
