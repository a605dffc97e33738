"""Detectors whose score is a weighted sum of kernels."""
