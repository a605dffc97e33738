import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from occ import make_detector
from occ.geometry import Geometry, Queries
from occ.geometry.cells import CellGeometry
from occ.geometry.neighbours import MAX_TIES
from occ.geometry.spanning_tree import spanning_tree

seeds = st.integers(0, 2**31)


def all_squared(queries):
    return np.concatenate([block for _, block in queries.blocks()])


@given(seed=seeds, columns=st.sampled_from([1, 5, 150]), offset=st.sampled_from([0, 1e8]), shared=st.booleans())
def test_dense_distances_survive_offsets_and_far_clusters(seed, columns, offset, shared):
    rng = np.random.default_rng(seed)
    X = offset + rng.normal(size=(80, columns)) + 1e6 * rng.integers(2, size=(80, 1))
    queries = np.r_[X[:3], X[3:20] + 1e-3]
    squared = all_squared(Queries(Geometry(X, shared=shared), queries))
    assert_allclose(squared, cdist(queries, X, "sqeuclidean"), rtol=1e-8)


@given(seed=seeds)
def test_sparse_distances(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((60, 40)) * (rng.random((60, 40)) < np.linspace(0, 0.5, 40))
    X[5] = 0
    expected = cdist(X, X, "sqeuclidean") + np.diag(np.full(60, np.inf))
    assert_allclose(all_squared(Geometry(sparse.csr_array(X)).itself), expected, rtol=1e-8)


@given(seed=seeds, count=st.sampled_from([2, 9, 70, 600, 2500]), k=st.integers(1, 50), on_grid=st.booleans())
def test_neighbour_table_holds_the_nearest_and_their_ties(seed, count, k, on_grid):
    rng, k = np.random.default_rng(seed), min(k, count - 1)
    X = rng.integers(0, 6, (count, 4)).astype(float) if on_grid else rng.normal(size=(count, 4))
    table = Geometry(X).itself.neighbours(k)
    for row in rng.integers(count, size=15):
        apart = np.where(np.arange(count) == row, np.inf, cdist(X[row, None], X)[0])
        order = np.argsort(apart, kind="stable")
        expected = order[apart[order] <= apart[order[k - 1]]]
        found = slice(table.starts[row], table.starts[row + 1])
        assert table.rows[found].tolist() == expected.tolist()
        assert_allclose(table.distances[found], apart[expected], rtol=1e-8)


@given(seed=seeds, k=st.integers(1, 30), digits=st.sampled_from([1, 2, 9]))
def test_a_tree_gives_the_table_that_products_give(seed, k, digits):
    X, queries = np.split(np.random.default_rng(seed).normal(size=(3200, 2)).round(digits), [3000])
    with_tree, without = Geometry(X), Geometry(np.c_[X, np.zeros((3000, 20))])
    assert (with_tree.tree_pays(k), without.tree_pays(k)) == (True, False)
    padded = np.c_[queries, np.zeros((200, 20))]
    for ours, expected in ((with_tree.itself, without.itself), (Queries(with_tree, queries), Queries(without, padded))):
        for part, expected_part in zip(ours.neighbours(k).parts, expected.neighbours(k).parts, strict=True):
            assert_allclose(part, expected_part, rtol=1e-8)


def test_decimal_ties_stay_ties():
    X = np.arange(1, 40)[:, None] / 10
    assert np.diff(Geometry(X).itself.neighbours(1).starts).tolist() == [1, *[2] * 37, 1]


def test_ties_are_capped():
    assert np.diff(Geometry(np.zeros((1000, 2))).itself.neighbours(3).starts).max() == 3 + MAX_TIES


@given(seed=seeds, k=st.integers(1, 8))
def test_spanning_tree_has_the_least_length(seed, k):
    rng = np.random.default_rng(seed)
    X = np.unique(np.round(rng.normal(size=(120, 2)) + 9 * rng.integers(3, size=(120, 2)), 1), axis=0)
    geometry = Geometry(X)
    cores = geometry.itself.neighbours(k).kth_distance(k)
    edges, lengths = spanning_tree(geometry, cores)
    links = np.maximum(cdist(X, X), np.maximum.outer(cores, cores))
    assert edges.shape == (2, len(X) - 1)
    assert_allclose(lengths, cdist(X, X)[tuple(edges)])
    assert links[tuple(edges)].sum() == pytest.approx(minimum_spanning_tree(links).sum())


def test_copies_are_grouped_in_order_of_appearance():
    X = np.array([[1, 0], [2, 0], [1, -0.0], [0, 2], [2, 0]])
    for rows in (X, sparse.csr_array(X)):
        assert Geometry(rows).copy_groups.tolist() == [0, 1, 0, 2, 1]
        assert Geometry(rows).distinct.count == 3


@pytest.mark.parametrize("name", ["knn", "lof", "parzen", "svdd", "glosh", "loci", "sod"])
def test_no_full_distance_matrix_is_held(name):
    X = np.random.default_rng(0).normal(size=(5000, 10))
    make_detector(name).fit(X[:300])  # compile first
    tracemalloc.start()
    make_detector(name).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 5000**2 / 4


def test_the_budget_bounds_what_is_kept_and_gets_it_back():
    X = np.random.default_rng(0).normal(size=(100, 3))
    geometry = Geometry(X)
    geometry.budget.free = 8 * 100 * 150
    first, second = Queries(geometry, X), Queries(geometry, X)
    first.keep(), second.keep()
    assert (first.kept is not None, second.kept is not None) == (True, False)
    del first
    second.keep()
    assert second.kept is not None


@given(seed=seeds, count=st.integers(2, 500), columns=st.sampled_from([1, 3, 21]), manhattan=st.booleans())
def test_cells_give_the_true_neighbours_when_all_are_read(seed, count, columns, manhattan):
    rng = np.random.default_rng(seed)
    X = 1e8 + rng.normal(size=(count, columns))
    geometry, k = CellGeometry(X, manhattan, probes=8), min(count - 1, 24)
    slow = cdist(X, X, "cityblock" if manhattan else "sqeuclidean")
    assert_allclose(geometry.itself.neighbours(k).first(k)[1] ** 2, np.sort(slow)[:, 1 : k + 1], rtol=1e-3)
    assert (Queries(geometry, 1e30 * X[:1]).neighbours(k).first(k)[0] < count).all()


def test_a_few_cells_hold_the_neighbours_of_rows_in_dense_and_in_sparse_parts():
    rows = np.random.default_rng(0).standard_t(2, size=(21_000, 4))
    queries, X = rows[:1000], rows[1000:]
    slow = cdist(queries, X, "cityblock")
    is_found = Queries(CellGeometry(X, True, probes=8), queries).neighbours(1).first(1)[0][:, 0] == slow.argmin(axis=1)
    assert is_found.mean() > 0.97 and is_found[np.argsort(slow.min(axis=1))[-50:]].mean() > 0.85


def test_wide_cells_do_not_draw_rows_away_from_their_own_tight_one():
    rng = np.random.default_rng(0)
    rare_levels = 14.0 * np.eye(30)[rng.integers(30, size=3000)] * (rng.random((3000, 1)) < 0.25)
    rows = np.c_[rng.normal(size=(3000, 3)) / 100, rare_levels]
    queries, X = rows[:500][~rare_levels[:500].any(axis=1)], rows[500:]
    assert Queries(CellGeometry(X, False, probes=4), queries).neighbours(24).first(24)[1].max() < 0.1


def test_a_row_that_misses_its_cluster_looks_again():
    rng = np.random.default_rng(0)
    rows = rng.normal(0, 10, (300, 8))[rng.integers(300, size=12_000)] + rng.normal(0, 0.3, (12_000, 8))
    once, again = (CellGeometry(rows[3000:], False, probes=4, widening=each) for each in (1, 8))
    missed = [(Queries(each, rows[:3000]).neighbours(1).first(1)[1] > 3).sum() for each in (once, again)]
    assert missed[0] > 5 and missed[1] == 0
