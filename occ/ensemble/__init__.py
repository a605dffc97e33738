"""Ensembles by reciprocal rank fusion."""

from occ.ensemble.estimator import RankEnsemble

__all__ = ["RankEnsemble"]
