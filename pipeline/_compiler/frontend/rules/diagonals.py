"""The diagonals of matrices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...ir import Op, TensorType, Value
from ..emit import emit_one
from ..state import Untraceable, lose_c_order
from ..tracer import rank_of, rule, value_of, view_of
from .axes import normalize_axis_tuple
from .conversions import as_array, in_c_order, numeric_dtype
from .indexing import count_up, scatter
from .integers import as_index, require_sizes, size_of, sizes_of
from .loops import compute, number
from .views import Transposed, broadcast_to


def _diagonal_type(array: Value, offset: Value) -> TensorType:
    (rows, columns), above = array.shape[-2:], offset.constant_int()
    if rows is None or columns is None or above is None:
        return TensorType(array.dtype, (*array.dims[:-2], None))
    size = max(0, min(rows + min(above, 0), columns - max(above, 0)))
    return TensorType(array.dtype, (*array.dims[:-2], size))


_DIAGONAL = Op("diagonal", _diagonal_type, is_view=True)


def _corner(offset: Value) -> list[Value]:
    """The row and the column at which a diagonal starts."""
    return [compute(np.maximum, start, 0) for start in (compute(np.negative, offset), offset)]


@dataclass(frozen=True)
class _Diagonal:
    offset: Value
    axes: tuple[int, ...]
    keeps_c_order = keeps_axis_order = may_reverse = is_writable = False

    def get(self, base: Value) -> Value:
        others = [axis for axis in range(base.rank) if axis not in self.axes]
        if others:
            lose_c_order()
        return emit_one(_DIAGONAL, Transposed((*others, *self.axes)).get(base), self.offset)

    def put(self, base: Value, part: Value) -> Value:
        raise Untraceable("writing to a diagonal; use `np.fill_diagonal`")

    def strides(self, of_base: tuple[object, ...]) -> tuple[object, ...]:
        return tuple(object() for _ in of_base[1:])


@rule(np.diagonal, "diagonal")
def _diagonal(a: Any, offset: Any = 0, axis1: int = 0, axis2: int = 1) -> Any:
    axes = normalize_axis_tuple((axis1, axis2), rank_of(a))
    return view_of(as_array(a), _Diagonal(as_index(offset), axes))


@rule(np.trace, "trace")
def _trace(a: Any, offset: Any = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return _diagonal(a, offset, axis1, axis2).sum(-1, dtype)


@rule(np.diag)
def _diag(v: Any, k: Any = 0) -> Any:
    if rank_of(v) == 2:
        return _diagonal(v, k)
    if rank_of(v) != 1:
        raise ValueError("Input must be 1- or 2-d.")
    vector, offset = value_of(v), as_index(k)
    length, zero = size_of(vector, 0), number(0, numeric_dtype(vector.dtype, or_complex=True))
    zeros = broadcast_to(zero, [compute(np.add, length, compute(np.absolute, offset))] * 2)
    places = [compute(np.add, count_up(length), start) for start in _corner(offset)]
    return in_c_order(scatter(zeros, places, vector))


rule(np.diagflat)(lambda v, k=0: _diag(as_array(v).flatten(), k))


@rule(np.diag_indices_from)
def _diagonal_indices_from(arr: Any) -> Any:
    first, second, *others = sizes_of(value_of(arr))
    size = require_sizes(first, [second, *others], [first] * (len(others) + 1))
    return (in_c_order(count_up(size)),) * rank_of(arr)
