"""Counting values into bins."""

from typing import Any

import numpy as np

from ...ir import Op, TensorType, Value
from ..emit import emit_one
from ..state import Untraceable
from ..tracer import Kind, dtype_of, is_array, rank_of, rule, value_of, wrap
from .conversions import as_array, promotion_sample
from .creation import linspace
from .integers import as_count, require_sizes, sizes_of
from .loops import (
    FLOAT16,
    FLOAT64,
    INT64,
    cast,
    compute,
    require,
    require_numbers,
    require_within,
    within,
)
from .reductions import all_of
from .views import contiguous, flattened
from .weak import LARGEST


def _counts_type(weights: tuple[Value, ...], size: int | None) -> TensorType:
    return TensorType(FLOAT64 if weights else INT64, [size])


_BINCOUNT = Op("bincount", lambda bins, fewest, *weights: _counts_type(weights, None))
_HISTOGRAM = Op(
    "histogram",
    lambda values, edges, *weights, is_even: _counts_type(
        weights, edges.shape[0] and edges.shape[0] - 1
    ),
    ("is_even",),
)


def _weights_for(value: Value, weights: Any) -> list[Value]:
    if weights is None:
        return []
    given = cast(value_of(weights), FLOAT64)
    return [contiguous(flattened(require_sizes(given, sizes_of(given), sizes_of(value))))]


@rule(np.bincount)
def _bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    value = value_of(x)
    if value.rank != 1 or not np.can_cast(value.dtype, INT64):
        raise Untraceable("`bincount` of something other than a vector that fits int64")
    if weights is not None:  # for no values, NumPy gives integers
        value = require(value, compute(np.greater, sizes_of(value)[0], 0))
    numbers = value if value.dtype == np.uint8 else cast(value, INT64)
    inputs = contiguous(numbers), as_count(minlength), *_weights_for(value, weights)
    return wrap(emit_one(_BINCOUNT, *inputs))


def _even_edges(a: Any, bins: Any, limits: Any) -> Any:
    low, high = (a.min(), a.max()) if limits is None else limits
    if is_array(low) or is_array(high):
        raise Untraceable("a `range` of arrays")
    dtype = np.result_type(promotion_sample(low), promotion_sample(high), a.dtype)
    dtype = dtype if dtype.kind == "f" else FLOAT64
    # NumPy widens an empty range. That makes floats of integers, which `linspace` does anyway.
    margin = wrap(cast(value_of(low == high), FLOAT64), Kind.WEAK) * 0.5
    count = wrap(require_within(as_count(bins), 1, LARGEST - 1), Kind.WEAK)
    return linspace(low - margin, high + margin, count + 1, dtype=dtype)


@rule(np.histogram_bin_edges)
def _bin_edges(a: Any, bins: Any = 10, range: Any = None) -> Any:
    array = as_array(a)
    require_numbers(array.dtype)
    if isinstance(bins, str) or array.dtype in (bool, FLOAT16) or rank_of(bins) > 1:
        raise Untraceable("a histogram of bools or float16, or one whose bins are estimated")
    return as_array(bins) if rank_of(bins) else _checked(_even_edges(array, bins, range), np.less)


def _checked(edges: Any, in_order: np.ufunc) -> Any:
    """Rows go to Python if the edges are out of order, or too large for float64 to be exact."""
    value = value_of(edges)
    is_usual = all_of(value_of(in_order(edges[:-1], edges[1:])))
    is_exact = all_of(within(cast(value, FLOAT64), -LARGEST, LARGEST))
    needs_bounds = in_order is np.less or value.dtype.kind != "f"
    return wrap(
        require(require(value, is_usual), is_exact) if needs_bounds else require(value, is_usual)
    )


@rule(np.histogram)
def _histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    value, edges, is_even = value_of(a), _bin_edges(a, bins, range), not rank_of(bins)
    if weights is not None and not (is_even and dtype_of(weights).kind == "f"):
        raise Untraceable("a histogram with integer weights, or with weights and given edges")
    checked = value_of(edges if is_even else _checked(edges, np.less_equal))
    inputs = (contiguous(flattened(cast(each, FLOAT64))) for each in (value, checked))
    found = emit_one(_HISTOGRAM, *inputs, *_weights_for(value, weights), is_even=is_even)
    counts = wrap(found if weights is None else cast(found, dtype_of(weights)))
    return (counts / np.diff(edges).astype(FLOAT64) / counts.sum() if density else counts), edges
