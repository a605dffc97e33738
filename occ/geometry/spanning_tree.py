"""The Euclidean minimum spanning tree, by Boruvka's rounds over the neighbour table."""

import numpy as np

from occ.geometry.jit import jit
from occ.geometry.space import Geometry


@jit
def find_root(shortcuts: np.ndarray, row: int) -> int:
    while shortcuts[row] != row:
        shortcuts[row] = shortcuts[shortcuts[row]]
        row = shortcuts[row]
    return row


@jit
def _nearest_outside(table: tuple, labels: np.ndarray, targets: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Updates each row's shortest link out of its component, and lists rows whose table may miss a better one.

    Where no link is known the target is -1, and the length a lower bound.
    """
    starts, rows, distances = table
    shortest = np.full(len(labels), np.inf)
    for i in range(len(labels)):
        if targets[i] < 0 or labels[targets[i]] == labels[i]:
            targets[i], lengths[i] = -1, max(lengths[i], distances[starts[i + 1] - 1])
            for place in range(starts[i], starts[i + 1]):
                if labels[rows[place]] != labels[i]:
                    targets[i], lengths[i] = rows[place], distances[place]
                    break
        if targets[i] >= 0:
            shortest[labels[i]] = min(shortest[labels[i]], lengths[i])
    return np.array([i for i in range(len(labels)) if targets[i] < 0 and lengths[i] < shortest[labels[i]]])


@jit
def _join(labels: np.ndarray, targets: np.ndarray, lengths: np.ndarray, resting: int) -> np.ndarray:
    """Merges each component but the resting one along its shortest link. Returns the rows that link."""
    best, shortcuts = np.full(len(labels), -1), labels.copy()
    for i in range(len(labels)):
        if targets[i] >= 0 and (best[labels[i]] < 0 or lengths[i] < lengths[best[labels[i]]]):
            best[labels[i]] = i
    linked = []
    for label in range(len(labels)):
        if best[label] >= 0 and label != resting:
            root, other = find_root(shortcuts, label), find_root(shortcuts, targets[best[label]])
            if root != other:
                shortcuts[root] = other
                linked.append(best[label])
    for i in range(len(labels)):
        labels[i] = find_root(shortcuts, i)
    return np.array(linked)


def spanning_tree(geometry: Geometry) -> tuple[np.ndarray, np.ndarray]:
    """The two ends of each edge, as two rows of an array, and the edges' lengths."""
    count = geometry.count
    table = geometry.itself.neighbours(1).parts
    labels, targets, lengths = np.arange(count), np.full(count, -1), np.zeros(count)
    edges, edge_lengths = [], []
    while (sizes := np.bincount(labels)).max() < count:
        # The largest component would be the dearest to search, and the others will come to it.
        resting = sizes.argmax()
        unsure = _nearest_outside(table, labels, targets, lengths)
        unsure = unsure[labels[unsure] != resting]
        for chosen in np.array_split(unsure, 1 + len(unsure) * count // (1 << 20)) if len(unsure) else ():
            squared = geometry.between(chosen)
            squared[labels[chosen, None] == labels] = np.inf
            targets[chosen] = squared.argmin(axis=1)
            lengths[chosen] = np.sqrt(squared[np.arange(len(chosen)), targets[chosen]])
        linked = _join(labels, targets, lengths, resting)
        edges.append([linked, targets[linked]])
        edge_lengths.append(lengths[linked])
    return np.concatenate(edges, axis=1), np.concatenate(edge_lengths)
