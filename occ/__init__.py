"""One-class classification: learn what is normal, then flag what is not."""

import importlib
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that `import occ` and `occ --help` are immediate.
_HOMES = {
    "AutoOneClass": "occ.model",
    "OccError": "occ.errors",
    "OneClassSearch": "occ.selection",
    "RankEnsemble": "occ.ensemble.estimator",
    "load": "occ.workflows.named_models",
    "make_detector": "occ.detectors",
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return [*__all__, "detectors", "__version__"]


def __getattr__(name: str) -> Any:
    if name == "detectors":
        return importlib.import_module("occ.detectors")
    if name not in _HOMES:
        raise AttributeError(f"module 'occ' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
