"""Matrix products."""

import ctypes
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from ...._types.spec import DType
from ...ir import Op, TensorType, Value, ops
from ...ir.ops import Loop
from ...ir.types import broadcast_dims
from ..emit import emit_one
from ..state import Untraceable
from ..tracer import Kind, rank_of, rule, value_of, wrap
from .loops import (
    INT64,
    cast,
    check_broadcast,
    compute,
    find_loop,
    number,
    require_all,
    require_numbers,
)
from .views import along, contiguous, flattened, moved, with_new_axis
from .writes import overwrite


def _product_type(a: Value, b: Value, transposed: tuple[bool, bool], **_: Any) -> TensorType:
    stack = broadcast_dims([a.dims[:-2], b.dims[:-2]])
    return TensorType(a.dtype, (*stack, a.dims[-2 + transposed[0]], b.dims[-1 - transposed[1]]))


_MATMUL = Op("matmul", _product_type, ("loop", "transposed", "most_products", "by_element"))
#: OpenBLAS starts no threads for a product with fewer multiplications than this.
_MOST_ON_ONE_THREAD = 250_000
_THREAD_COUNTERS = (
    *("scipy_openblas_get_num_threads64_", "scipy_openblas_get_num_threads"),
    *("openblas_get_num_threads64_", "openblas_get_num_threads", "MKL_Get_Max_Threads"),
)


@cache
def _blas_thread_counter() -> Callable[[], int]:
    """A library's symbols include those of the libraries that it links to."""
    library = ctypes.CDLL(import_module("numpy._core._multiarray_umath").__file__)
    found = (getattr(library, name) for name in _THREAD_COUNTERS if hasattr(library, name))
    return next(found, lambda: 1)


def _as_stored(value: Value, dtype: DType) -> tuple[Value, bool]:
    """A contiguous array, and whether `value` is its transpose, which BLAS reads as it lies."""
    swapped = (*range(value.rank - 2), value.rank - 1, value.rank - 2)
    if value.node.op is ops.TRANSPOSE and value.node.attrs["axes"] == swapped:
        return contiguous(cast(value.node.inputs[0], dtype)), True
    if (memory := value.memory) is not None and not memory.flags.c_contiguous:
        return contiguous(cast(moved(value, -1, -2), dtype)), True
    return contiguous(cast(value, dtype)), False


def _product(a: Value, b: Value, by_element: bool) -> Value:
    """Of matrices, or stacks of them."""
    check_broadcast([a.shape[:-2], b.shape[:-2]])
    dtype = np.promote_types(a.dtype, b.dtype)
    # Integers wrap alike at any width.
    working = np.promote_types(dtype, np.float32) if dtype.kind == "f" else INT64
    inputs, transposed = zip(*(_as_stored(value, working) for value in (a, b)))
    loop = Loop("", 0) if working == INT64 else find_loop(np.matmul, (working,) * 3)
    if working != INT64 and not loop.address:
        raise Untraceable("this NumPy does not share its `matmul`")
    # BLAS's threads would compete with the pool's, and serve one caller at a time.
    most = _MOST_ON_ONE_THREAD if _blas_thread_counter()() > 1 else 0
    settings = {"transposed": transposed, "most_products": most, "by_element": by_element}
    return cast(emit_one(_MATMUL, *inputs, loop=loop, **settings), dtype)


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


@rule("__imatmul__")
def _multiply_in_place(left: Any, right: Any) -> Any:
    if rank_of(right) < 2:
        raise ValueError("in-place matrix multiplication needs a matrix on the right")
    overwrite(left, value_of(_multiplied(left, right)))
    return left


@rule(np.dot, "dot")
def _dot(a: Any, b: Any, /) -> Any:
    arrays = [wrap(value_of(operand), Kind.ARRAY) for operand in (a, b)]
    if not rank_of(a) or not rank_of(b):
        product = value_of(arrays[0] * arrays[1])
        return wrap(require_all(product, compute(np.isfinite, product)))  # BLAS makes 0 of 0 * NaN
    if rank_of(b) > 2:
        return wrap(value_of(np.tensordot(arrays[0], arrays[1], (-1, -2))))
    return _multiplied(a, b, by_element=rank_of(a) > 2)


@rule(np.outer)
def _outer(a: Any, b: Any, /) -> Any:
    left, right = (wrap(flattened(value_of(operand)), Kind.ARRAY) for operand in (a, b))
    return left[:, None] * right
