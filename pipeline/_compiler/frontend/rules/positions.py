"""Making and converting indices, and choosing values by them."""

from typing import Any

import numpy as np

from ...ir import Value
from ..state import Untraceable
from ..tracer import dtype_of, opaque_view, rank_of, rule, value_of, wrap
from .conversions import as_array, promoted
from .indexing import gather, index_array, nonzero
from .integers import as_sizes
from .loops import BOOL, FLOAT64, INT64, cast, compute, number, require, require_within, select
from .reductions import all_of
from .views import flat_or_along
from .weak import LARGEST


def _below(index: Value, size: Value) -> Value:
    inside = compute(
        np.logical_and, compute(np.greater_equal, index, 0), compute(np.less, index, size)
    )
    return require(index, all_of(inside))


def _extent(shape: Any) -> tuple[list[Value], Value]:
    """The sizes, and their product. Rows in which one is 0, or that is huge, go to Python."""
    sizes, total = (
        [require_within(size, 1, LARGEST) for size in as_sizes(shape)],
        number(1, FLOAT64),
    )
    if not sizes:
        raise Untraceable("indices into an array without axes")
    for size in sizes:
        total = compute(np.multiply, total, size)
    return sizes, cast(require(total, compute(np.less, total, LARGEST)), INT64)


@rule(np.unravel_index)
def _unravel_index(indices: Any, shape: Any) -> Any:
    sizes, total = _extent(shape)
    rest, found = _below(index_array(indices), total), []
    for size in reversed(sizes):
        outer = compute(np.floor_divide, rest, size)
        found.append(compute(np.subtract, rest, compute(np.multiply, outer, size)))
        rest = outer
    # NumPy gives the columns of one table.
    return tuple(opaque_view(v, None, backwards=False) if v.shape else wrap(v) for v in found[::-1])


@rule(np.ravel_multi_index)
def _ravel_multi_index(multi_index: Any, dims: Any, mode: str = "raise") -> Any:
    (sizes, total), flat = _extent(dims), number(0)
    for given, size in zip(multi_index, sizes, strict=True):
        index = index_array(given)
        if mode == "clip":
            index = compute(
                np.maximum, compute(np.minimum, index, compute(np.subtract, size, 1)), 0
            )
        else:
            index = {"raise": _below, "wrap": _wrapped}[mode](index, size)
        flat = compute(np.add, compute(np.multiply, flat, size), index)
    return wrap(require(flat, cast(total, BOOL)))


def _wrapped(index: Value, size: Value) -> Value:
    return compute(np.remainder, index, size)


@rule(np.ix_)
def _open_mesh(*vectors: Any) -> Any:
    if any(rank_of(v) != 1 or (isinstance(v, list | tuple | range) and not v) for v in vectors):
        raise Untraceable("`ix_` of an empty list, or of something that is not a vector")
    found = [as_array(v).nonzero()[0] if dtype_of(v) == BOOL else as_array(v) for v in vectors]
    axes = range(len(found))
    return tuple(
        v[tuple(slice(None) if at == own else None for at in axes)] for own, v in enumerate(found)
    )


@rule(np.compress)
def _compress(condition: Any, a: Any, axis: int | None = None) -> Any:
    if rank_of(condition) != 1:
        raise ValueError("condition must be a 1-d array")
    value, at = flat_or_along(value_of(as_array(a)), axis)
    return wrap(gather(value, nonzero(value_of(condition)), at))


rule("compress")(lambda a, condition, axis=None: _compress(condition, a, axis))
rule(np.extract)(lambda condition, arr: _compress(as_array(condition).flatten(), arr))


@rule(np.choose, "choose")
def _choose(a: Any, choices: Any) -> Any:
    index = cast(value_of(a), INT64) if dtype_of(a) == BOOL else index_array(a)
    options = promoted(*choices)
    index, result = _below(index, number(len(options))), options[0]
    for at, option in enumerate(options):
        result = select(compute(np.equal, index, at), option, result)
    return wrap(result)
