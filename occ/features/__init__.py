"""From a table's columns to the views that detectors learn from."""

from occ.features.arrays import Features

__all__ = ["Features"]
