"""Growing and walking isolation trees, on dense or sparse rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from occ.geometry import Rows, as_dense
from occ.geometry.distances import csr_parts
from occ.geometry.jit import jit
from occ.steps import step


@step("isolation_trees", learnt="columns cuts children path_lengths depth")
class Forest(NamedTuple):
    """A row of nodes for each tree. A right child follows its left one, and a leaf is its own child."""

    columns: np.ndarray
    cuts: np.ndarray
    children: np.ndarray
    path_lengths: np.ndarray
    depth: int


@jit
def _mean_search_length(size: int) -> float:
    if size <= 2:
        return max(size - 1.0, 0.0)
    return 2.0 * (np.log(size - 1.0) + np.euler_gamma) - 2.0 * (size - 1.0) / size


@jit
def _read_column(dense: np.ndarray, stored: tuple, column: int, members: np.ndarray, out: np.ndarray) -> None:
    if len(dense):
        for place in range(len(members)):
            out[place] = dense[members[place], column]
        return
    starts, holders, values, scratch = stored
    for entry in range(starts[column], starts[column + 1]):
        scratch[holders[entry]] = values[entry]
    for place in range(len(members)):
        out[place] = scratch[members[place]]
    for entry in range(starts[column], starts[column + 1]):
        scratch[holders[entry]] = 0.0


@jit
def _draw(state: np.ndarray) -> float:
    """SplitMix64: uniform on [0, 1), and much cheaper to call from a loop than a NumPy generator."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    mixed = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@jit
def _draw_next(pool: np.ndarray, drawn: int, state: np.ndarray) -> int:
    """One step of a Fisher-Yates shuffle."""
    other = drawn + int(_draw(state) * (len(pool) - drawn))
    pool[drawn], pool[other] = pool[other], pool[drawn]
    return pool[drawn]


@jit
def _grow(
    forest: Forest, dense: np.ndarray, stored: tuple, shape: tuple[int, int], size: int, state: np.ndarray
) -> None:
    sample, column_pool = np.arange(shape[0]).astype(np.uint32), np.arange(shape[1]).astype(np.uint32)
    values, spans = np.empty(size), np.empty((forest.cuts.shape[1], 3), np.int64)
    for tree in range(len(forest.cuts)):
        for drawn in range(size):
            _draw_next(sample, drawn, state)
        spans[0, 0], spans[0, 1], spans[0, 2] = 0, size, 0
        node, used = 0, 1
        while node < used:
            first, last, depth = spans[node, 0], spans[node, 1], spans[node, 2]
            members = sample[first:last]
            low = high = 0.0
            column = 0
            for drawn in range(shape[1] if len(members) > 1 and depth < forest.depth else 0):
                column = _draw_next(column_pool, drawn, state)
                _read_column(dense, stored, column, members, values)
                low = high = values[0]
                for place in range(len(members)):
                    low, high = min(low, values[place]), max(high, values[place])
                if low < high:
                    break
            if low == high:
                forest.children[tree, node] = node
                forest.path_lengths[tree, node] = depth + _mean_search_length(len(members))
            else:
                cut, left = high - _draw(state) * (high - low), 0
                for place in range(len(members)):
                    goes_left = values[place] < cut
                    members[place], members[left] = members[left], members[place]
                    left += goes_left
                forest.columns[tree, node], forest.cuts[tree, node] = column, cut
                forest.children[tree, node] = used
                spans[used, 0], spans[used, 1], spans[used, 2] = first, first + left, depth + 1
                spans[used + 1, 0], spans[used + 1, 1], spans[used + 1, 2] = first + left, last, depth + 1
                used += 2
            node += 1


def grow_forest(rows: Rows, trees: int, size: int, seed: int) -> Forest:
    depth = int(np.ceil(np.log2(size)))
    shape = (trees, 2 ** (depth + 1))
    forest = Forest(
        np.zeros(shape, np.uint32), np.full(shape, np.inf), np.zeros(shape, np.uint32), np.zeros(shape), depth
    )
    if sparse.issparse(rows):
        dense, stored = np.empty((0, 0)), (*csr_parts(rows.tocsc()), np.zeros(rows.shape[0]))
    else:
        dense, stored = rows, (np.empty(0, np.int64), np.empty(0, np.uint32), np.empty(0), np.empty(0))
    _grow(forest, dense, stored, rows.shape, size, np.random.SeedSequence(seed).generate_state(1, np.uint64))
    return forest


@jit
def _walk(forest: Forest, columns: np.ndarray, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    sums, running = np.empty((len(counts), len(rows))), np.zeros(len(rows))
    nodes = np.empty(len(rows), np.uint32)
    for tree in range(counts.max()):
        column, cut, child = columns[tree], forest.cuts[tree], forest.children[tree]
        nodes[:] = 0
        # All rows step together, without a branch, so that their loads overlap.
        for _ in range(forest.depth):
            for i in range(len(rows)):
                node = nodes[i]
                nodes[i] = child[node] + (rows[i, column[node]] >= cut[node])
        for i in range(len(rows)):
            running[i] += forest.path_lengths[tree, nodes[i]]
        for position in range(len(counts)):
            if counts[position] == tree + 1:
                for i in range(len(rows)):
                    sums[position, i] = running[i]
    return sums


def path_length_sums(forest: Forest, rows: Rows, counts: np.ndarray) -> np.ndarray:
    """Each row's total path length over the first `count` trees, for each of the counts."""
    columns = forest.columns
    if sparse.issparse(rows):
        used, renumbered = np.unique(columns, return_inverse=True)
        rows, columns = rows[:, used], renumbered.astype(np.uint32)
    size = int(np.clip((1 << 17) // rows.shape[1], 64, 2048))
    blocks = (np.array(as_dense(rows[start : start + size])) for start in range(0, rows.shape[0], size))
    return np.concatenate([_walk(forest, columns, block, counts) for block in blocks], axis=1)
