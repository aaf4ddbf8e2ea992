"""Python lists of numbers or text, whose length depends on the data.

Such a list is a `Tracer` whose kind is in `ITEM_KINDS`. Its storage holds a vector, and a change to
the list gives the storage a new one.
"""

from typing import Any, NoReturn

import numpy as np

from ...ir import Value
from ..state import Untraceable
from ..tracer import (
    ITEM_KINDS,
    LIST_KINDS,
    Family,
    Kind,
    Storage,
    Tracer,
    family_of,
    kind_of,
    rule,
    value_of,
    wrap,
)
from . import weak
from .conversions import concatenated, stacked
from .indexing import count_up
from .integers import as_index, size_of
from .loops import (
    BOOL,
    FLOAT64,
    INT64,
    cast,
    compute,
    number,
    require,
    require_all,
    require_numbers,
    run_named,
    within,
)
from .strings import bytes_of, characters_of, is_str, is_text, text_value
from .views import Indexed, Reshaped, Slice, broadcast_to, pick

_rule = Family.LIST.rule


def item_value(item: Any) -> Value:
    if kind_of(item) not in LIST_KINDS:
        raise Untraceable("a list of run-time length can hold only numbers or text")
    return text_value(item, kind_of(item)) if is_text(item) else weak.weak_value(item)


def items_of(iterable: Any) -> tuple[Value, Kind]:
    """What iterating gives: a vector, and the kind of each item."""
    if is_text(iterable):
        if is_str(iterable):
            return characters_of(iterable), Kind.STR
        return cast(bytes_of(value_of(iterable)), INT64), Kind.WEAK
    if family_of(iterable) is Family.LIST:
        return iterable._traced_storage.value, ITEM_KINDS[iterable._traced_kind]
    if isinstance(iterable, Tracer):
        if (vector := value_of(iterable)).rank != 1:
            raise Untraceable("a list of run-time length can hold only numbers or text")
        return vector, Kind.STRING if vector.dtype.hasobject else Kind.SCALAR
    items = list(iterable)
    values = list(map(item_value, items))
    if len({(kind_of(item), value.dtype) for item, value in zip(items, values)}) != 1:
        raise Untraceable("a list of run-time length whose items differ in type")
    return stacked(values), kind_of(items[0])


def as_list(items: Value, item_kind: Kind) -> Any:
    return wrap(items, LIST_KINDS[item_kind])


def traced_sequence(sequence: Any) -> Tracer:
    """A real string or list as a tracer, so that its methods take traced arguments."""
    if isinstance(sequence, Tracer):
        return sequence
    if is_text(sequence):
        return Tracer(Storage(text_value(sequence, kind_of(sequence))), kind_of(sequence))
    items, kind = items_of(sequence)
    return Tracer(Storage(items), LIST_KINDS[kind])


def repeated(sequence: Any, count: Any) -> Any:
    """`sequence * count`, for a list or a string."""
    return traced_sequence(sequence) * wrap(as_index(count))


def range_list(*bounds: Any) -> Any:
    """`list(range(*bounds))`."""
    given = [weak.as_int(as_index(bound)) for bound in bounds]
    if len(given) == 1:
        return as_list(count_up(given[0]), Kind.WEAK)
    start, stop, step = given if len(given) == 3 else (*given, number(1))
    count = compute(
        np.negative, weak.binary(np.floor_divide, compute(np.subtract, start, stop), step)
    )
    return as_list(compute(np.add, start, compute(np.multiply, count_up(count), step)), Kind.WEAK)


@rule("tolist")
def _to_list(array: Any) -> Any:
    value = value_of(array)
    if not value.shape:
        return wrap(value) if value.dtype.hasobject else array.item()
    if value.shape != (None,):
        return [_to_list(wrap(value_of(row), Kind.ARRAY)) for row in array]
    if value.dtype.hasobject:
        return as_list(value, Kind.STRING)
    require_numbers(value.dtype)
    if value.dtype.kind in "iu" and value.dtype.itemsize == 8:
        value = require_all(value, within(cast(value, FLOAT64), -weak.LARGEST, weak.LARGEST))
    return as_list(cast(value, {"b": BOOL, "f": FLOAT64}.get(value.dtype.kind, INT64)), Kind.WEAK)


def _vector(items: Any) -> Value:
    return items_of(items)[0]


def _length(items: Any) -> Value:
    return size_of(_vector(items), 0)


def _like(items: Any, vector: Value) -> Any:
    return as_list(vector, items_of(items)[1])


def _part(items: Any, start: Value | None, stop: Value | None) -> Any:
    return _like(items, Indexed((Slice(start, stop),)).get(_vector(items)))


def become(target: Tracer, items: Any) -> Tracer:
    if reason := target._traced_storage.frozen_because:
        raise Untraceable(f"changing {reason}")
    target._traced_storage.value = _vector(items)
    return target


def _joined(*iterables: Any) -> Any:
    given = (each if isinstance(each, Tracer) else list(each) for each in iterables)
    parts = [items_of(each) for each in given if isinstance(each, Tracer) or each]
    if len({(vector.dtype, kind) for vector, kind in parts}) != 1:
        raise Untraceable("a list of run-time length whose items differ in type")
    vectors = [vector for vector, _ in parts]
    return as_list(concatenated(vectors, 0) if vectors[1:] else vectors[0], parts[0][1])


def _add(left: Any, right: Any) -> Any:
    are_lists = all(isinstance(x, list) or family_of(x) is Family.LIST for x in (left, right))
    return _joined(left, right) if are_lists else NotImplemented


_rule("__add__")(_add)
_rule("__radd__")(lambda right, left: _add(left, right))


@_rule("__mul__", "__rmul__")
def _repeat(items: Any, count: Any) -> Any:
    if kind_of(count) is Kind.ARRAY:
        return NotImplemented
    times, size = compute(np.maximum, as_index(count), 0), _length(items)
    if size.constant_int() == 1:
        return _like(items, broadcast_to(_vector(items), [times]))
    total = weak.binary(np.multiply, times, size)
    return _like(items, Reshaped((total,)).get(broadcast_to(_vector(items), [times, size])))


@_rule("__getitem__")
def _get_item(items: Any, index: Any) -> Any:
    vector, kind = items_of(items)
    if isinstance(index, slice):
        return as_list(value_of(wrap(vector)[index]), kind)
    return wrap(pick(vector, as_index(index), 0), kind)


def _position(items: Any, index: Any) -> Value:
    """An index that must be in range, counted from the start."""
    at, size = as_index(index), _length(items)
    is_inside = compute(np.less, compute(np.maximum, at, compute(np.invert, at)), size)
    return compute(np.remainder, require(at, is_inside), size)


def _splice(items: Any, start: Value, stop: Value, new: Any) -> None:
    become(items, _joined(_part(items, None, start), new, _part(items, stop, None)))


@_rule("__setitem__")
def _set_item(items: Any, index: Any, item: Any) -> None:
    at = _position(items, index)
    _splice(items, at, compute(np.add, at, 1), [item])


@_rule("pop")
def _pop(items: Any, index: Any = -1, /) -> Any:
    at, item = _position(items, index), _get_item(items, index)
    _splice(items, at, compute(np.add, at, 1), [])
    return item


@_rule("insert")
def _insert(items: Any, index: Any, item: Any, /) -> None:
    _splice(items, as_index(index), as_index(index), [item])


@_rule("extend")
def _extend(items: Any, more: Any, /) -> None:
    become(items, _joined(items, more))


@_rule("reverse")
def _reverse(items: Any, /) -> None:
    become(items, items[::-1])


def _matches(items: Any, item: Any) -> Any:
    """Where the list equals `item`, as an array of bools."""
    (vector, kind), wanted = items_of(items), item_value(item)
    if vector.dtype.hasobject:
        return wrap(run_named("same_string", [vector, text_value(item, kind)], BOOL))
    is_rounded = wanted.dtype.kind == "f" and wanted.dtype != FLOAT64  # as Python's numbers adapt
    if kind is Kind.WEAK and is_rounded:
        raise Untraceable(f"looking for a {wanted.dtype} in a list of Python numbers")
    # NaN is found by its identity.
    return wrap(require(vector, compute(np.equal, wanted, wanted))) == item


@_rule("index")
def _index(items: Any, item: Any, /) -> Any:
    return wrap(value_of(np.flatnonzero(_matches(items, item))[0]), Kind.WEAK)


@_rule("__neg__", "__pos__", "__abs__", "__invert__", "__round__")
def _refuse(items: Any, *others: Any) -> NoReturn:
    raise TypeError("a list is not a number")


_rule("append")(lambda items, item, /: _extend(items, [item]))
_rule("copy")(lambda items, /: _like(items, _vector(items)))
_rule("count")(lambda items, item, /: wrap(value_of(_matches(items, item).sum()), Kind.WEAK))
_rule("__contains__")(lambda items, item: wrap(value_of(_matches(items, item).any()), Kind.WEAK))
_rule("__iadd__")(lambda items, more: become(items, _joined(items, more)))
_rule("__imul__")(lambda items, count: become(items, items * wrap(as_index(count))))
_rule(len)(lambda items: wrap(_length(items), Kind.WEAK))
_rule(bool)(lambda items: wrap(cast(_length(items), BOOL), Kind.WEAK))
_rule("__bool__")(lambda items: bool(wrap(cast(_length(items), BOOL), Kind.WEAK)))


@rule("list as array")
def _as_array(items: Tracer, dtype: Any = None) -> Value:
    """As `np.array(items, dtype)`."""
    vector = _vector(items)
    if dtype is None:  # NumPy makes float64 of an empty list
        return vector if vector.dtype == FLOAT64 else require(vector, cast(_length(items), BOOL))
    if dtype.kind in "iu" and vector.dtype not in (BOOL, dtype):
        limits = np.iinfo(dtype)
        low, high = max(limits.min, -weak.LARGEST), min(limits.max, weak.LARGEST)
        vector = require_all(vector, within(cast(vector, FLOAT64), low, high))
    return cast(vector, dtype)


@rule("unpack")
def _unpack(iterable: Tracer, count: int) -> list[Any]:
    """The items for `a, b = iterable`."""
    vector, kind = items_of(iterable)
    vector = require(vector, compute(np.equal, size_of(vector, 0), count))
    return [wrap(pick(vector, number(at), 0), kind) for at in range(count)]
