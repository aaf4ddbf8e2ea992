"""Writes to arrays. A write gives the storage a new value, from which its views are derived."""

from typing import Any

import numpy as np

from ..._compile import ir
from ..._compile.ir import Value
from ..emit import SIZE, emit_one
from ..state import Untraceable
from ..tracer import Tracer, rule, value_of
from .loops import cast, compute, number, require


def size_of(value: Value, axis: int) -> Value:
    size = value.form.shape[axis]
    return number(size) if size is not None else emit_one(ir.DIMENSION, [value], [axis], SIZE)


def overwrite(target: Tracer, value: Value) -> None:
    """`target[...] = value`, where `value` was computed elementwise from `target`."""
    storage = target._traced_storage
    if storage.frozen_because:
        raise Untraceable(f"writing to {storage.frozen_because}")
    if target._traced_views:
        raise Untraceable("writing through a view")
    old = value_of(target)
    if len(value.form.shape) != len(old.form.shape):
        raise ValueError("the result does not fit the array that it is written to")
    for axis, size in enumerate(old.form.shape):
        if size is None or size != value.form.shape[axis]:
            value = require(value, compute(np.equal, size_of(old, axis), size_of(value, axis)))
    storage.value = cast(value, old.form.dtype)


@rule("__setitem__")
def _assign(target: Tracer, index: Any, value: Any) -> None:
    reason = target._traced_storage.frozen_because
    raise Untraceable(f"writing to {reason or 'part of an array'}")
