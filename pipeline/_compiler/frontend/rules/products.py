"""Small matrix products."""

from typing import Any

import numpy as np

from ... import ir
from ...ir import Value
from ..emit import emit_one
from ..state import Untraceable
from ..tracer import Kind, rank_of, rule, value_of, wrap
from .integers import sizes_of
from .loops import INT64, cast, compute, find_loop, number, require_numbers, select
from .views import along, contiguous, flattened, stretched, with_new_axis

_MATMUL = ir.Op("matmul")
#: Past this many values in the right-hand matrix, NumPy's BLAS is worth the GIL.
_LARGEST_MATRIX = 1 << 16


def _stacked_alike(a: Value, b: Value) -> tuple[Value, Value]:
    rank = max(len(a.form.shape), len(b.form.shape))
    first, second = ([number(1)] * (rank - len(v.form.shape)) + sizes_of(v) for v in (a, b))
    stack = [select(compute(np.equal, x, 1), y, x) for x, y in zip(first[:-2], second[:-2])]
    return stretched(a, [*stack, *first[-2:]]), stretched(b, [*stack, *second[-2:]])


def _product(a: Value, b: Value, by_element: bool) -> Value:
    """Of matrices, or stacks of them."""
    inner, columns = b.form.shape[-2:]
    if (inner or 1) * (columns or 1) > _LARGEST_MATRIX:
        raise Untraceable(f"a product with a matrix of over {_LARGEST_MATRIX} values")
    if len(b.form.shape) > 2:
        a, b = _stacked_alike(a, b)
    dtype = np.promote_types(a.form.dtype, b.form.dtype)
    # Integers wrap alike at any width.
    working = np.promote_types(dtype, np.float32) if dtype.kind == "f" else INT64
    inputs = [contiguous(cast(cast(value, dtype), working)) for value in (a, b)]
    form = ir.TensorType(working, (*a.form.shape[:-1], columns))
    loop = find_loop(np.matmul, (dtype,) * 3) if dtype == working != INT64 else ir.Loop("", 0)
    return cast(emit_one(_MATMUL, inputs, [loop.address, loop.data, by_element], form), dtype)


def _multiplied(left: Any, right: Any, *, by_element: bool = False) -> Any:
    a, b = value_of(left), value_of(right)
    require_numbers(a.form.dtype, b.form.dtype)
    if not a.form.shape or not b.form.shape:
        raise ValueError("matmul: an operand does not have enough dimensions")
    is_row, is_column = len(a.form.shape) == 1, len(b.form.shape) == 1
    product = _product(
        with_new_axis(a, 0) if is_row else a,
        with_new_axis(b, 1) if is_column else b,
        by_element,
    )
    for axis in [-2] * is_row + [-1] * is_column:
        product = along(axis, number(0), len(product.form.shape)).get(product)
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
