"""Small matrix products."""

from typing import Any

import numpy as np

from ...ir import Op, TensorType, Value
from ...ir.ops import Loop
from ..emit import emit_one
from ..state import Untraceable
from ..tracer import Kind, rank_of, rule, value_of, wrap
from .integers import sizes_of
from .loops import INT64, cast, compute, find_loop, number, require_numbers, select
from .views import along, broadcast_to, contiguous, flattened, with_new_axis

_MATMUL = Op(
    "matmul",
    lambda a, b, **_: TensorType(a.dtype, (*a.dims[:-1], b.dims[-1])),
    ("loop", "by_element"),
)
#: Past this many values in the right-hand matrix, NumPy's BLAS is worth the GIL.
_LARGEST_MATRIX = 1 << 16


def _broadcast_batches(a: Value, b: Value) -> tuple[Value, Value]:
    rank = max(a.rank, b.rank)
    first, second = ([number(1)] * (rank - v.rank) + sizes_of(v) for v in (a, b))
    stack = [select(compute(np.equal, x, 1), y, x) for x, y in zip(first[:-2], second[:-2])]
    return broadcast_to(a, [*stack, *first[-2:]]), broadcast_to(b, [*stack, *second[-2:]])


def _product(a: Value, b: Value, by_element: bool) -> Value:
    """Of matrices, or stacks of them."""
    inner, columns = b.shape[-2:]
    if (inner or 1) * (columns or 1) > _LARGEST_MATRIX:
        raise Untraceable(f"a product with a matrix of over {_LARGEST_MATRIX} values")
    if b.rank > 2:
        a, b = _broadcast_batches(a, b)
    dtype = np.promote_types(a.dtype, b.dtype)
    # Integers wrap alike at any width.
    working = np.promote_types(dtype, np.float32) if dtype.kind == "f" else INT64
    inputs = [contiguous(cast(cast(value, dtype), working)) for value in (a, b)]
    loop = find_loop(np.matmul, (dtype,) * 3) if dtype == working != INT64 else Loop("", 0)
    return cast(emit_one(_MATMUL, *inputs, loop=loop, by_element=by_element), dtype)


def _multiplied(left: Any, right: Any, *, by_element: bool = False) -> Any:
    a, b = value_of(left), value_of(right)
    require_numbers(a.dtype, b.dtype)
    if not a.shape or not b.shape:
        raise ValueError("matmul: an operand does not have enough dimensions")
    is_row, is_column = a.rank == 1, b.rank == 1
    product = _product(
        with_new_axis(a, 0) if is_row else a,
        with_new_axis(b, 1) if is_column else b,
        by_element,
    )
    for axis in [-2] * is_row + [-1] * is_column:
        product = along(axis, number(0), product.rank).get(product)
    return wrap(product)


rule(np.matmul, "__matmul__")(lambda left, right, /: _multiplied(left, right))
rule("__rmatmul__")(lambda right, left: _multiplied(left, right))


@rule(np.dot, "dot")
def _dot(a: Any, b: Any, /) -> Any:
    if not rank_of(a) or rank_of(b) not in (1, 2):
        raise Untraceable("`dot` with a scalar, or with more than two axes on the right")
    return _multiplied(a, b, by_element=rank_of(a) > 2)


@rule(np.outer)
def _outer(a: Any, b: Any, /) -> Any:
    left, right = (wrap(flattened(value_of(operand)), Kind.ARRAY) for operand in (a, b))
    return left[:, None] * right
