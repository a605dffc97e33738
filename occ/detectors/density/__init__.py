"""Detectors that fit a distribution."""
