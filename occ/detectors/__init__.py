"""The detectors, one method a file. All are scikit-learn estimators."""

import inspect
from typing import Any

from occ.detectors.abod import ABOD
from occ.detectors.auto import Auto
from occ.detectors.autoencoder import AutoEncoder
from occ.detectors.bagged_knn import BaggedKNN
from occ.detectors.bagged_lof import BaggedLOF
from occ.detectors.base import Detector
from occ.detectors.deep_autoencoder import DeepAutoEncoder
from occ.detectors.deep_svdd import DeepSVDD
from occ.detectors.external import External, pyod_class, wrap
from occ.detectors.fast_abod import FastABOD
from occ.detectors.glosh import GLOSH
from occ.detectors.gmm import GMM
from occ.detectors.hbos import HBOS
from occ.detectors.iforest import IForest
from occ.detectors.knn import KNN
from occ.detectors.knn_local import LocalKNN
from occ.detectors.kurtosis_iforest import KurtosisIForest
from occ.detectors.loci import LOCI
from occ.detectors.lof import LOF
from occ.detectors.lp import LP
from occ.detectors.ocsvm import OCSVM
from occ.detectors.parzen import Parzen
from occ.detectors.pca import PCA
from occ.detectors.sod import SOD
from occ.detectors.svdd import SVDD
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
    "auto": Auto,
}
__all__ = ["REGISTRY", "Detector", "External", "make_detector"]


def make_detector(name: str, /, **settings: Any) -> Detector:
    """A detector by its id, such as "lof" or "pyod:INNE"."""
    if name.startswith("pyod:"):
        return wrap(pyod_class(name.removeprefix("pyod:")), **settings)
    if name not in REGISTRY:
        raise unknown_name("detector", name, REGISTRY)
    known = inspect.signature(REGISTRY[name]).parameters
    for setting in settings.keys() - known.keys():
        raise unknown_name(f"{name} setting", setting, known)
    return REGISTRY[name](**settings)
