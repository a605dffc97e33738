"""Choosing a detector's settings, without labels or with them."""

from occ.selection.estimator import OneClassSearch
from occ.selection.problem import Effort, Problem
from occ.selection.search import CRITERIA, LABEL_FREE, Choice, Search

__all__ = ["CRITERIA", "LABEL_FREE", "Choice", "Effort", "OneClassSearch", "Problem", "Search"]
