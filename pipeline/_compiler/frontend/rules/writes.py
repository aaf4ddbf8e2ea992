"""Writes to arrays. A write gives the storage a new value, from which its views are derived."""

from collections.abc import Sequence
from functools import reduce
from itertools import takewhile
from typing import Any

import numpy as np

from ...ir import Value
from ..state import Untraceable
from ..tracer import Tracer, View, is_array, value_of
from .integers import require_sizes, sizes_of
from .loops import cast
from .views import Indexed, Transposed, put_through


def _put(base: Value, views: Sequence[View], part: Value) -> Value:
    if not views:
        return part
    chain: list[Any] = list(takewhile(lambda view: isinstance(view, Indexed | Transposed), views))
    outer = chain or views[:1]
    if inner := views[len(outer) :]:
        part = _put(reduce(lambda value, view: view.get(value), outer, base), inner, part)
    return put_through(base, chain, part) if chain else views[0].put(base, part)


def write(target: Any, value: Value) -> None:
    """`value` has the target's dtype and shape, or broadcasts to it if the target is indexed."""
    if not isinstance(target, Tracer) or not is_array(target):
        raise TypeError("only an array can be written to")
    storage = target._traced_storage
    for alias in storage.aliases:
        if alias.frozen_because:
            raise Untraceable(f"writing to {alias.frozen_because}")
    value_of(target)  # which refuses if it is stale
    for alias in storage.aliases:
        alias.is_stale = alias is not storage
    storage.value = _put(storage.value, target._traced_views, value)
    storage.written_through = target._traced_views


def overwrite(target: Any, value: Value) -> None:
    """For the result of a ufunc, whose shape must be the target's."""
    old = value_of(target)
    if not np.can_cast(value.dtype, old.dtype, "same_kind"):
        raise TypeError(f"cannot cast a result of {value.dtype} to {old.dtype}")
    write(target, cast(require_sizes(value, sizes_of(value), sizes_of(old)), old.dtype))


def may_share_memory(first: object, second: object) -> bool:
    return (
        isinstance(first, Tracer)
        and isinstance(second, Tracer)
        and first._traced_storage.aliases is second._traced_storage.aliases
    )


def stride_tokens(array: Tracer) -> tuple[object, ...]:
    storage = array._traced_storage
    strides: tuple[object, ...] = tuple((storage, axis) for axis in range(storage.value.rank))
    for view in array._traced_views:
        strides = view.strides(strides)
    return strides
