"""`x[...]` with integers, slices, None and an ellipsis."""

import operator
from functools import partial
from typing import Any

import numpy as np

from ..._compile import ir
from ..._compile.ir import Value
from ..emit import emit_one
from ..state import Untraceable
from ..tracer import Kind, Tracer, kind_of, rule, shape_of, value_of, view_of, wrap
from . import weak
from .loops import INT64, cast, number

PICK = ir.Op("pick", is_view=True)
SLICE = ir.Op("slice", is_view=True)
_FAR = 2**62


def as_index(operand: Any) -> Value:
    """An int64 scalar, for whatever Python would accept as an integer."""
    if not isinstance(operand, Tracer):
        return number(max(-_FAR, min(operator.index(operand), _FAR)))
    value = value_of(operand)
    if value.form.shape or value.form.dtype.kind not in "iu":
        raise Untraceable(f"a {value.form.dtype} of shape {value.form.shape} used as an integer")
    return weak.as_int(value) if value.form.dtype == np.uint64 else cast(value, INT64)


def known(value: Value) -> int | None:
    return None if value.array is None else int(value.array)


def pick(array: Value, index: Value, axis: int) -> Value:
    shape = array.form.shape
    form = array.form._replace(shape=shape[:axis] + shape[axis + 1 :])
    return emit_one(PICK, [array, index], [axis], form)


def expand(array: Value, axis: int) -> Value:
    shape = array.form.shape
    form = array.form._replace(shape=(*shape[:axis], 1, *shape[axis:]))
    return emit_one(ir.EXPAND, [array], [axis], form)


def cut(array: Value, part: slice, axis: int) -> Value:
    step = 1 if part.step is None else operator.index(part.step)
    if not 0 < abs(step) < _FAR:
        raise ValueError("slice step cannot be zero")
    if part.start is None and part.stop is None and step == 1:
        return array
    far = _FAR if step > 0 else -_FAR
    start = as_index(-far if part.start is None else part.start)
    stop = as_index(far if part.stop is None else part.stop)
    shape = list(array.form.shape)
    size = shape[axis]
    fixed = size is not None and start.array is not None and stop.array is not None
    shape[axis] = len(range(size or 0)[known(start) : known(stop) : step]) if fixed else None
    return emit_one(
        SLICE, [array, start, stop], [axis, step], array.form._replace(shape=tuple(shape))
    )


def _is_integer(entry: object) -> bool:
    if isinstance(entry, Tracer):
        return (
            kind_of(entry) in (Kind.WEAK, Kind.SCALAR) and value_of(entry).form.dtype.kind in "iu"
        )
    return type(entry) is int or isinstance(entry, np.integer)


def spell_out(index: object, rank: int) -> list[Any]:
    """The entries of an index, with the ellipsis, written or implied, as whole slices."""
    entries = list(index) if isinstance(index, tuple) else [index]
    dots = [at for at, entry in enumerate(entries) if entry is ...]
    spare = rank - sum(entry is not None and entry is not ... for entry in entries)
    if len(dots) > 1 or spare < 0:
        raise IndexError("too many indices for array")
    at = dots[0] if dots else len(entries)
    return entries[:at] + [slice(None)] * spare + entries[at + 1 :]


def apply_basic(entries: list[Any], array: Value) -> Value:
    axis = 0
    for entry in entries:
        if _is_integer(entry):
            array = pick(array, as_index(entry), axis)
            continue
        array = expand(array, axis) if entry is None else cut(array, entry, axis)
        axis += 1
    return array


@rule("__getitem__")
def _get_item(array: Any, index: object) -> Any:
    if kind_of(array) not in (Kind.ARRAY, Kind.SCALAR):
        raise Untraceable(f"indexing a traced {kind_of(array).value}")
    entries = spell_out(index, len(shape_of(array)))
    if not all(
        entry is None or isinstance(entry, slice) or _is_integer(entry) for entry in entries
    ):
        raise Untraceable("indexing with an array")
    has_dots = any(entry is ... for entry in (index if isinstance(index, tuple) else [index]))
    if all(map(_is_integer, entries)) and not has_dots:
        return wrap(apply_basic(entries, value_of(array)))
    return view_of(array, partial(apply_basic, entries))
