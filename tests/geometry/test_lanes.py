"""The compiled products against NumPy's, at sizes on both sides of a tile and of a lane."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from occ.geometry import lanes


def padded_copy(matrix):
    copy = lanes.padded(*matrix.shape, matrix)
    copy[:, : matrix.shape[1]] = matrix
    return copy


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-4), (np.float64, 1e-12)])
@given(rows=st.integers(1, 11), depth=st.integers(1, 9), columns=st.integers(1, 140))
def test_products_equal_numpy(dtype, error, rows, depth, columns):
    rng = np.random.default_rng(0)
    left, right = (rng.normal(size=shape).astype(dtype) for shape in ((rows, depth), (depth, columns)))
    product = lanes.padded(rows + 1, columns, right)
    lanes.multiply(left, padded_copy(right), product, columns)
    assert_allclose(product[:rows, :columns], left @ right, atol=error)
    assert not product[rows].any() and not product[:, columns:].any()

    sums = left.copy()
    lanes.add_row_products(product, padded_copy(right), sums, columns)
    assert_allclose(sums, left + left @ right @ right.T, atol=error * columns)


@given(count=st.integers(1, 70), size=st.integers(1, 40))
def test_blocks_hold_the_rows_and_then_zeros(count, size):
    rows = np.random.default_rng(0).normal(size=(count, 3))
    blocks = lanes.transposed_blocks(rows, size)
    assert np.concatenate(blocks[:, :, :size].mT)[:count].tolist() == rows.tolist()
    assert np.count_nonzero(blocks) == rows.size


def test_exp_has_twelve_digits_and_never_underflows():
    exponents = -np.geomspace(1e-9, 600, 500)
    assert_allclose([lanes.exp(exponent) for exponent in exponents], np.exp(exponents), rtol=1e-12)
    assert lanes.exp(0.0) == 1 and lanes.exp(-np.inf) == lanes.exp(-600.0)
