"""NumPy's objects that build an array by indexing: `r_`, `c_`, `mgrid` and `ogrid`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..state import Untraceable
from ..tracer import (
    Kind,
    apply_rule,
    dtype_of,
    kind_of,
    rank_of,
    rule,
    wrap,
)
from .conversions import as_array, converted, promotion_sample
from .loops import FLOAT64, INT64


def _entries(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def _bounds(span: Any) -> tuple[Any, Any, Any]:
    if not isinstance(span, slice) or span.stop is None:
        raise Untraceable("a grid without a stop for each axis")
    return 0 if span.start is None else span.start, span.stop, 1 if span.step is None else span.step


def _spread(span: slice) -> Any:
    start, stop, step = _bounds(span)
    if type(step) is complex:
        return apply_rule(np.linspace, start, stop, int(abs(step)))
    return apply_rule(np.arange, start, stop, step)


def _concatenated(as_columns: bool, key: Any) -> Any:
    if any(isinstance(entry, str) for entry in _entries(key)):
        raise Untraceable("a string in `r_` or `c_`; use `np.concatenate`")
    parts = [_spread(entry) if isinstance(entry, slice) else entry for entry in _entries(key)]
    dtype = np.result_type(*map(promotion_sample, parts))
    arrays = [
        wrap(converted(part, dtype), Kind.ARRAY) if kind_of(part) is Kind.WEAK else as_array(part)
        for part in parts
    ]
    arrays = [array if rank_of(array) else array[None] for array in arrays]
    if as_columns:
        arrays = [array if rank_of(array) > 1 else array[:, None] for array in arrays]
    return np.concatenate(arrays, -1 if as_columns else 0, dtype=dtype)


def _grid_axis(span: slice, dtype: Any) -> Any:
    start, stop, step = _bounds(span)
    if type(step) is complex:
        count = int(abs(step))
        step = 1 if count == 1 else (stop - start) / float(count - 1)
    else:
        count = apply_rule(int, np.ceil(np.float64(1) * (stop - start) / step))
    return (apply_rule(np.arange, count).astype(dtype) * step + start).astype(dtype)


def _grid(sparse: bool, key: Any) -> Any:
    numbers = [number for span in _entries(key) for number in _bounds(span)]
    dtypes = {FLOAT64 if type(number) is complex else dtype_of(number) for number in numbers}
    if dtypes - {INT64, FLOAT64} or any(map(rank_of, numbers)):
        raise Untraceable("a grid whose bounds are not int64 or float64")
    if isinstance(key, slice):
        return _grid_axis(key, FLOAT64) if type(key.step) is complex else _spread(key)
    axes = [_grid_axis(span, np.result_type(*dtypes)) for span in key]
    grids = np.meshgrid(*axes, sparse=sparse, indexing="ij")
    return grids if sparse else np.stack(grids)


_LOOKUPS: dict[int, Callable[[Any], Any]] = {
    id(np.r_): partial(_concatenated, False),
    id(np.c_): partial(_concatenated, True),
    id(np.mgrid): partial(_grid, False),
    id(np.ogrid): partial(_grid, True),
}


@rule("build by index")
def _build(key: Any, builder_id: int) -> Any:
    if builder_id not in _LOOKUPS:
        raise Untraceable("an object like `np.r_` or `np.mgrid`, but not NumPy's own")
    return _LOOKUPS[builder_id](key)
