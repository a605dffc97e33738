"""A user's table or texts in, calibrated verdicts out."""

from occ.model.estimator import AutoOneClass, load

__all__ = ["AutoOneClass", "load"]
