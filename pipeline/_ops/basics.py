"""`cond` and `one_hot`, which NumPy lacks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._compiler.frontend.arguments import integer_within
from .._compiler.frontend.control.joins import switch
from .._compiler.frontend.emit import as_operand
from .._compiler.frontend.rules.arithmetic import truth_of
from .._compiler.frontend.rules.loops import INT64, cast
from .._compiler.frontend.state import accepts_proxies, traceable
from .._compiler.frontend.tracer import Kind, Tracer, dtype_of, kind_of, rank_of, value_of, wrap
from .._types.spec import as_dtype
from .arrays import numbers_below


@accepts_proxies
def cond(
    pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any], name: str | None = None
) -> Any:
    """`true_fn() if pred else false_fn()`.

    In a compiled function it does what `if` does: each row computes only its own side.

    >>> halve_even = lambda x: pipeline.cond(x % 2 == 0, lambda: x // 2, lambda: x)
    >>> print(*Dataset.range(5).map(halve_even))
    0 1 1 3 2
    """
    if not callable(true_fn) or not callable(false_fn):
        raise TypeError("true_fn and false_fn must be functions that take no arguments")
    if isinstance(pred, Tracer):
        return switch(cast(truth_of(pred), INT64), [false_fn, true_fn])
    return true_fn() if pred else false_fn()


def _default_dtype(*values: Any) -> Any:
    """As in TensorFlow, a Python number means 32 bits."""
    given = [value for value in values if value is not None]
    typed = [dtype_of(value) for value in given if kind_of(value) is not Kind.WEAK]
    if typed:
        return np.result_type(*typed)
    kinds = {dtype_of(value).kind for value in given}
    return np.float32 if "f" in kinds or not kinds else np.int32 if "i" in kinds else bool


def _as(operand: Any, dtype: Any) -> Any:
    is_traced = isinstance(operand, Tracer)
    return (wrap(value_of(operand), Kind.ARRAY) if is_traced else operand).astype(dtype)


@traceable
def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Any:
    """A new axis of `depth`, last by default, that is `on_value` (1) at each index.

    The rest, and all of it for an index out of range, is `off_value` (0). `dtype` is float32
    unless those values say otherwise.

    >>> pipeline.one_hot([0, 2], 3)
    array([[1., 0., 0.],
           [0., 0., 1.]], dtype=float32)
    """
    indices = as_operand(indices, "indices")
    if dtype_of(indices).kind not in "iu":
        raise TypeError(f"indices must be integers, got {dtype_of(indices)}")
    count = integer_within("depth", depth, 0)
    resolved = as_dtype(_default_dtype(on_value, off_value) if dtype is None else dtype)
    hot = _as(indices, INT64)[..., None] == numbers_below(count)
    if on_value is None and off_value is None:
        result = hot.astype(resolved)
    else:
        pair = (("on_value", on_value, 1), ("off_value", off_value, 0))
        on, off = (_as(as_operand(d if v is None else v, n), resolved) for n, v, d in pair)
        if rank_of(on) or rank_of(off):
            raise ValueError("on_value and off_value must be scalars")
        result = np.where(hot, on, off)
    return result if axis in (None, -1) else np.moveaxis(result, -1, axis).copy()
