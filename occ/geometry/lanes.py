"""Products of small matrices, and exp, for compiled loops.

BLAS repacks both matrices at each call and cannot join a product to the next step, so at the sizes of a mixture or a
small network it is several times slower. numba keeps no array in registers, hence `Lanes`: a few vector registers
that act as one number.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

from occ.geometry.jit import jit

# Four sums and an operand must fit in the registers. A padded row holds a whole number of either size.
LANE_BYTES = 256 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 64
PADDING = 256
# Lower exponents give subnormal numbers, which are slow.
LOWEST_EXPONENT = -600.0
EXP_TERMS = tuple(1 / math.factorial(power) for power in range(10, -1, -1))


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        number = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, 8 * LANE_BYTES // lanes.dtype.bitwidth))


def _address(context: Any, builder: Any, kind: Any, matrix: Any, *place: Any) -> Any:
    first = cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, matrix), place)
    return builder.bitcast(first, context.get_value_type(Lanes(kind.dtype)).as_pointer())


@intrinsic
def load(_: Any, matrix: Any, row: Any, start: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, matrix, *values), align=1)

    return Lanes(matrix.dtype)(matrix, types.intp, types.intp), build


@intrinsic
def store(_: Any, matrix: Any, row: Any, start: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, matrix, *values[:3]), align=1)

    return types.void(matrix, types.intp, types.intp, Lanes(matrix.dtype)), build


@intrinsic
def spread(_: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        first = builder.insert_element(kind(ir.Undefined), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), kind.count)(None))

    return Lanes(number)(number), build


@intrinsic
def plus_product(_: Any, total: Any, first: Any, second: Any) -> Any:
    def build(_: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(values[0], builder.fmul(*values[1:], flags=["contract"]), flags=["contract"])

    return total(total, total, total), build


@jit
def padded(rows: int, columns: int, like: np.ndarray) -> np.ndarray:
    """Zeros, with each row starting on a cache line and lengthened to whole lanes."""
    size, spare = -(-columns * like.itemsize // PADDING) * PADDING // like.itemsize, 64 // like.itemsize
    flat = np.zeros(rows * size + spare, like.dtype)
    start = spare - np.int64(flat.ctypes.data) % 64 // like.itemsize
    return flat[start : start + rows * size].reshape(rows, size)


@jit
def transposed_blocks(rows: np.ndarray, size: int) -> np.ndarray:
    """The rows, `size` at a time, each block transposed and padded."""
    blocks, width = -(-len(rows) // size), rows.shape[1]
    columns = padded(blocks * width, size, rows)
    for i in range(len(rows)):
        top, place = i // size * width, i % size
        for j in range(width):
            columns[top + j, place] = rows[i, j]
    return columns.reshape(blocks, width, -1)


@jit
def four_from(first: int, count: int) -> tuple[int, int, int, int]:
    """The last row stands in for those past the end."""
    return first, min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)


@jit
def tile(left: np.ndarray, rows: tuple, right: np.ndarray, start: int, depth: int) -> tuple:
    """Four rows of left[:, :depth] @ right[:depth], in the lanes from `start`."""
    a = b = c = d = spread(right.dtype.type(0))
    for k in range(depth):
        lanes = load(right, k, start)
        a, b = plus_product(a, spread(left[rows[0], k]), lanes), plus_product(b, spread(left[rows[1], k]), lanes)
        c, d = plus_product(c, spread(left[rows[2], k]), lanes), plus_product(d, spread(left[rows[3], k]), lanes)
    return a, b, c, d


@jit
def multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray, count: int, lower: bool = False) -> None:
    """out = left @ right in the first `count` columns, and on to the end of their lanes. Both must be padded.

    With `lower`, what lies above the diagonal may be left out.
    """
    for start in range(0, count, LANE_BYTES // right.itemsize):
        for first in range(start if lower else 0, len(left), 4):
            rows = four_from(first, len(left))
            a, b, c, d = tile(left, rows, right, start, left.shape[1])
            store(out, rows[0], start, a)
            store(out, rows[1], start, b)
            store(out, rows[2], start, c)
            store(out, rows[3], start, d)


@jit
def _plus_scaled(sums: tuple, factor: float, values: tuple) -> tuple:
    a, b, c, d = values
    return sums[0] + factor * a, sums[1] + factor * b, sums[2] + factor * c, sums[3] + factor * d


@jit
def add_row_products(left: np.ndarray, right: np.ndarray, out: np.ndarray, count: int) -> None:
    """out += left[:, :count] @ right[:, :count].T"""
    zero = out.dtype.type(0)
    for top in range(0, out.shape[0], 4):
        i = four_from(top, out.shape[0])
        for first in range(0, out.shape[1], 4):
            j = four_from(first, out.shape[1])
            a = b = c = d = (zero, zero, zero, zero)
            for k in range(count):
                values = right[j[0], k], right[j[1], k], right[j[2], k], right[j[3], k]
                a, b = _plus_scaled(a, left[i[0], k], values), _plus_scaled(b, left[i[1], k], values)
                c, d = _plus_scaled(c, left[i[2], k], values), _plus_scaled(d, left[i[3], k], values)
            for row, sums in enumerate((a, b, c, d)):
                for column, total in enumerate(sums):
                    if top + row < out.shape[0] and first + column < out.shape[1]:
                        out[top + row, first + column] += total


@jit
def exp(exponent: float) -> float:
    """To 12 digits, for an exponent that is at most 0. Unlike NumPy's, it lets a compiled loop vectorise."""
    halvings = (exponent if exponent > LOWEST_EXPONENT else LOWEST_EXPONENT) * (1 / math.log(2))
    whole = np.rint(halvings)
    rest, total = (halvings - whole) * math.log(2), 0.0
    for term in EXP_TERMS:
        total = total * rest + term
    return total * np.int64((np.int64(np.int32(whole)) + 1023) << 52).view(np.float64)
