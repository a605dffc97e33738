"""Global-local outlier scores from hierarchies (Campello et al. 2015; Marques et al. 2023, section 3.2.3)."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from occ.detectors.neighbours.base import NeighbourDetector
from occ.geometry import Geometry, Queries
from occ.geometry.jit import jit
from occ.geometry.spanning_tree import find_root, spanning_tree
from occ.steps import step


@step("cluster_tree", learnt="cores parents levels entries scores")
class Hierarchy(NamedTuple):
    """Row j's component joins that of `parents[j]` at `levels[j]`. A root is its component's densest row."""

    cores: np.ndarray
    parents: np.ndarray
    levels: np.ndarray
    entries: np.ndarray  # the level at which each row first lies in a cluster
    scores: np.ndarray


@jit
def _densest_level(parents: np.ndarray, levels: np.ndarray, entries: np.ndarray, row: int, below: float) -> float:
    while levels[row] < below:
        row = parents[row]
    return entries[row]


@jit
def _hierarchy(edges: np.ndarray, weights: np.ndarray, order: np.ndarray, cores: np.ndarray, m: int) -> Hierarchy:
    count = len(cores)
    parents, shortcuts, sizes = np.arange(count), np.arange(count), np.ones(count, np.int64)
    levels, entries = np.full(count, np.inf), np.full(count, np.inf)
    absorbed, merges = np.empty(count, np.int64), 0
    for edge in order:
        root, other = find_root(shortcuts, edges[0, edge]), find_root(shortcuts, edges[1, edge])
        if root == other:
            continue
        if entries[other] < entries[root]:
            root, other = other, root
        parents[other] = shortcuts[other] = root
        levels[other] = weights[edge]
        sizes[root] += sizes[other]
        if sizes[root] >= m:
            entries[root] = min(entries[root], weights[edge])
        absorbed[merges] = other
        merges += 1
    for row in absorbed[:merges][::-1]:
        entries[row] = min(entries[row], max(levels[row], entries[parents[row]]))
    scores = np.zeros(count)
    for row in range(count):
        if entries[row] > 0:
            densest = _densest_level(parents, levels, entries, row, np.nextafter(entries[row], np.inf))
            scores[row] = 1 - densest / entries[row]
    return Hierarchy(cores, parents, levels, entries, scores)


@jit
def _query_scores(squared: np.ndarray, table: tuple, first: int, m: int, hierarchy: Hierarchy) -> np.ndarray:
    starts, rows, distances = table
    cores, parents, levels, entries, training_scores = hierarchy
    scores = np.empty(len(squared))
    everyone = np.arange(len(cores)).astype(np.uint32)
    for i in range(len(squared)):
        start, end = starts[first + i], starts[first + i + 1]
        core = distances[start + m - 2]
        link = nearest = np.inf
        near, apart = rows[start:end], distances[start:end]
        for _ in range(2):
            for place in range(len(near)):
                j, weight = near[place], max(apart[place], core, cores[near[place]])
                if weight > link or (weight == link and apart[place] > nearest):
                    continue
                score = training_scores[j]
                if weight > entries[j]:
                    score = 1 - _densest_level(parents, levels, entries, j, weight) / weight
                if weight < link or apart[place] < nearest or score < scores[i]:
                    link, nearest, scores[i] = weight, apart[place], score
            # A row outside the table is farther than its last entry, so it can only win over a longer link.
            if link <= distances[end - 1]:
                break
            near, apart = everyone, np.sqrt(squared[i])
    return scores


@step("glosh", learnt="training_rows=geometry_ k_ hierarchy_")
class GLOSH(NeighbourDetector):
    """How much sparser a row is than the densest part of the cluster that it joins.

    `k` is both minPts and the least cluster size, and counts the row itself. Among equally good links a
    query takes the nearest row, then the lowest score. Copies count once.
    """

    revision = 1
    collapses_copies = True
    min_rows = 3
    row_limit = 50_000
    whole_settings = {"k": 2}
    hierarchy_: Hierarchy

    def __init__(self, k: int = 10, rejection: float = 0.05) -> None:
        self.k = k
        self.rejection = rejection

    @classmethod
    def _learn_together(cls, models: Sequence[Self], geometry: Geometry) -> None:
        super()._learn_together(models, geometry)
        # The tree for any k lies within the neighbour graph and the tree of the largest k.
        largest = max(model.k_ for model in models)
        table = geometry.itself.neighbours(largest)
        near, apart = table.first(largest - 1)
        widest = table.kth_distance(largest - 1)
        tree_edges, tree_lengths = spanning_tree(geometry, widest)
        # Of two rows that list each other, one is enough.
        sources, places = np.nonzero((apart >= widest[near]) | (near > np.arange(len(near))[:, None]))
        edges = np.concatenate([[sources, near[sources, places]], tree_edges], axis=1)
        lengths = np.concatenate([apart[sources, places], tree_lengths])
        for model in models:
            cores = table.kth_distance(model.k_ - 1)
            weights = np.maximum(lengths, np.maximum(cores[edges[0]], cores[edges[1]]))
            model.hierarchy_ = _hierarchy(edges, weights, np.argsort(weights), cores, model.k_)

    @classmethod
    def _scores_together(cls, models: Sequence[Self], queries: Queries) -> np.ndarray:
        if queries.own is not None:
            return np.array([model.hierarchy_.scores[queries.own] for model in models])
        scores = np.empty((len(models), queries.count))
        table = queries.neighbours(max(model.k_ for model in models)).parts
        for part, squared in queries.blocks():
            for position, model in enumerate(models):
                scores[position, part] = _query_scores(squared, table, part.start, model.k_, model.hierarchy_)
        return scores
