"""The types of values: a dtype, and for each axis a number or a symbol."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..._types.spec import DType, Shape


class Symbol:
    """A size known only at run time. Axes that share a symbol have the same size in every row."""

    __slots__ = ()


Dim = int | Symbol


class TensorType:
    """Each None in `dims` becomes a new symbol. `shape` is `dims` with None for every symbol."""

    __slots__ = ("dims", "dtype", "shape")

    dims: tuple[Dim, ...]
    shape: Shape

    def __init__(self, dtype: DType, dims: Iterable[Dim | None] = ()) -> None:
        given: tuple[Any, ...] = tuple(dims)
        self.dtype = dtype
        self.dims = tuple([Symbol() if d is None else d for d in given]) if None in given else given
        self.shape = given and tuple([None if type(d) is Symbol else d for d in given])


SIZE = TensorType(np.dtype(np.int64))


def broadcast_dims(shapes: Iterable[tuple[Dim, ...]]) -> Sequence[Dim | None]:
    """NumPy's broadcasting. The size is None where the shapes leave it open, or conflict."""
    distinct = set(shapes) - {()}
    if len(distinct) <= 1:
        return distinct.pop() if distinct else ()
    rank = max(map(len, distinct))
    result = []
    for dims in zip(*((1,) * (rank - len(shape)) + shape for shape in distinct)):
        sizes = set(dims) - {1} or {1}
        sizes = {size for size in sizes if type(size) is not Symbol} or sizes
        result.append(sizes.pop() if len(sizes) == 1 else None)
    return result


def common_type(types: Sequence[TensorType]) -> TensorType:
    """The type of a value that may have any of `types`, which share a dtype and a rank."""
    by_axis = zip(*[each.dims for each in types])
    return TensorType(types[0].dtype, [d[0] if len(set(d)) == 1 else None for d in by_axis])
