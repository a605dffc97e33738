"""Distances and neighbour tables of a training set, computed once and shared by everything above."""

from occ.geometry.distances import Rows, as_dense
from occ.geometry.neighbours import Neighbours
from occ.geometry.space import Geometry, Queries

__all__ = ["Geometry", "Neighbours", "Queries", "Rows", "as_dense"]
