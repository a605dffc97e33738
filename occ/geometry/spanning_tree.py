"""The minimum spanning tree under max(distance, both rows' cores), by Boruvka's rounds over the neighbour table."""

import numpy as np

from occ.geometry.distances import round_in_place, squared_lengths
from occ.geometry.jit import jit
from occ.geometry.space import Geometry


@jit
def find_root(shortcuts: np.ndarray, row: int) -> int:
    while shortcuts[row] != row:
        shortcuts[row] = shortcuts[shortcuts[row]]
        row = shortcuts[row]
    return row


@jit
def _links_from_table(
    table: tuple, cores: np.ndarray, labels: np.ndarray, targets: np.ndarray, lengths: np.ndarray, floors: np.ndarray
) -> np.ndarray:
    """Updates each row's shortest known link out of its component, and lists rows that may have a better one.

    `floors` bounds from below the links that a row's table does not show.
    """
    starts, rows, distances = table
    shortest = np.full(len(labels), np.inf)
    for i in range(len(labels)):
        if labels[targets[i]] == labels[i]:
            lengths[i] = np.inf
            for place in range(starts[i], starts[i + 1]):
                length = max(distances[place], cores[i], cores[rows[place]])
                if length < lengths[i] and labels[rows[place]] != labels[i]:
                    targets[i], lengths[i] = rows[place], length
        shortest[labels[i]] = min(shortest[labels[i]], lengths[i])
    return floors < shortest[labels]


@jit
def _links_from_distances(
    squared: np.ndarray, chosen: np.ndarray, cores: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    targets, lengths, squared_cores = np.empty(len(chosen), np.int64), np.empty(len(chosen)), cores**2
    for i in range(len(chosen)):
        row, label = squared[i], labels[chosen[i]]
        for j in range(len(row)):
            row[j] = np.inf if labels[j] == label else max(row[j], squared_cores[j])
        target, least = 0, np.inf
        for j in range(len(row)):
            if row[j] < least:
                target, least = j, row[j]
        targets[i], lengths[i] = target, max(np.sqrt(least), cores[chosen[i]])
    return targets, lengths


@jit
def _join(labels: np.ndarray, targets: np.ndarray, lengths: np.ndarray, resting: int) -> np.ndarray:
    """Merges each component but the resting one along its shortest link. Returns the rows that link."""
    best, shortcuts = np.arange(len(labels)), labels.copy()
    for i in range(len(labels)):
        if lengths[i] < lengths[best[labels[i]]]:
            best[labels[i]] = i
    linked = []
    for label in range(len(labels)):
        if labels[label] == label and label != resting:
            root, other = find_root(shortcuts, label), find_root(shortcuts, targets[best[label]])
            if root != other:
                shortcuts[root] = other
                linked.append(best[label])
    for i in range(len(labels)):
        labels[i] = find_root(shortcuts, i)
    return np.array(linked)


def spanning_tree(geometry: Geometry, cores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two ends of each edge, as two rows of an array, and the edges' plain lengths."""
    count, table = geometry.count, geometry.itself.neighbours(1)
    labels, targets, lengths = np.arange(count), np.arange(count), np.zeros(count)
    floors = np.maximum(table.distances[table.starts[1:] - 1], cores)
    edges = []
    while (sizes := np.bincount(labels)).max() < count:
        # The largest component would be the dearest to search, and the others will come to it.
        resting = sizes.argmax()
        is_unsure = _links_from_table(table.parts, cores, labels, targets, lengths, floors)
        unsure, size = np.flatnonzero(is_unsure & (labels != resting)), max(16, (1 << 17) // count)
        for chosen in (unsure[start : start + size] for start in range(0, len(unsure), size)):
            targets[chosen], lengths[chosen] = _links_from_distances(geometry.between(chosen), chosen, cores, labels)
            floors[chosen] = lengths[chosen]
        linked = _join(labels, targets, lengths, resting)
        edges.append([linked, targets[linked]])
    ends = np.concatenate(edges, axis=1)
    squared = squared_lengths(geometry.rows[ends[0]] - geometry.rows[ends[1]])
    round_in_place(squared)
    return ends, np.sqrt(squared)
