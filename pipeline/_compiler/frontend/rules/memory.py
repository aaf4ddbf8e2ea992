"""The strides that NumPy would give a traced array, where the trace can tell."""

from functools import partial, reduce
from typing import Any

import numpy as np

from ...ir import Value
from ..tracer import Tracer, is_array, is_c_order, maybe_view_of, value_of, wrap
from .integers import sizes_of
from .loops import BOOL, compute, number
from .views import Indexed, Reshaped, Slice, Transposed


def c_strides(value: Value) -> list[Value]:
    strides = [number(value.dtype.itemsize)]
    for size in sizes_of(value)[:0:-1]:
        strides.insert(0, compute(np.multiply, strides[0], size))
    return strides[: value.rank]


def _indexed_strides(view: Indexed, of_base: list[Value]) -> list[Value]:
    remaining, strides = iter(of_base), []
    for entry in view.entries:
        stride = number(0) if entry is None else next(remaining)
        if isinstance(entry, Slice) and entry.step is not None:
            stride = compute(np.multiply, stride, entry.step)
        strides += [] if isinstance(entry, Value) else [stride]
    return strides


def strides_of(array: Tracer) -> list[Value] | None:
    """They hold for axes longer than 1, in an array that is not empty."""
    if not array._traced_storage.is_c_order:
        return None
    strides = c_strides(value := array._traced_storage.value)
    for view in array._traced_views:
        value = view.get(value)
        if isinstance(view, Indexed):
            strides = _indexed_strides(view, strides)
        elif isinstance(view, Transposed):
            strides = [strides[axis] for axis in view.axes]
        elif isinstance(view, Reshaped):
            strides = c_strides(value)
        else:
            return None
    return strides


def is_contiguous(array: Any, order: str = "C") -> Value | None:
    """NumPy's flag for that order, or None if it is not known."""
    value = value_of(array)
    if is_c_order(array) and (order == "C" or value.rank < 2):
        return number(True, BOOL)
    if (strides := strides_of(array)) is None:
        return None
    sizes, span, fits = sizes_of(value), number(value.dtype.itemsize), [number(True, BOOL)]
    for size, stride in list(zip(sizes, strides))[:: -1 if order == "C" else 1]:
        is_packed = compute(np.equal, stride, span)
        fits.append(compute(np.logical_or, compute(np.equal, size, 1), is_packed))
        span = compute(np.multiply, span, size)
    all_fit = reduce(partial(compute, np.logical_and), fits)
    return compute(np.logical_or, all_fit, compute(np.equal, span, 0))


def is_sure_to_be_contiguous(array: Any) -> bool | None:
    """The answer, if it is the same for every row."""
    flag = is_contiguous(array) if isinstance(array, Tracer) and is_array(array) else None
    return None if flag is None or flag.array is None else bool(flag.array)


def packed(array: Any, value: Value) -> Any:
    """`value` in C order. NumPy copies `array` for it, unless that is contiguous."""
    is_copied = is_sure_to_be_contiguous(array) is False
    result = wrap(value, array._traced_kind) if is_copied else maybe_view_of(array, value)
    result._traced_storage.is_c_order, result._traced_storage.may_run_backwards = True, False
    return result
