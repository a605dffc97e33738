"""`auto`: the detector behind `occ fit`. docs/auto.md says what each part adds."""

from occ.detectors.auto.estimator import Auto

__all__ = ["Auto"]
