"""Python lists whose length depends on the data, and long ones.

Such a list is a `Tracer` whose kind is in `ITEM_KINDS`. Its storage holds the items, stacked along
the first axis, and a change to the list gives the storage a new value.
"""

import math
from functools import partial, reduce
from itertools import groupby
from typing import Any, NoReturn

import numpy as np

from ...ir import Value
from ..proxies import Proxy
from ..state import Untraceable, lose_c_order, this_path
from ..tracer import (
    HELD,
    ITEM_KINDS,
    LIST_KINDS,
    MOST_LISTED,
    RULES,
    Family,
    Kind,
    Storage,
    Tracer,
    dtype_of,
    family_of,
    is_array,
    kind_of,
    rank_of,
    rule,
    value_of,
    wrap,
)
from . import weak
from .conversions import concatenated, stacked
from .integers import as_index, require_sizes, size_of, sizes_of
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
from .views import Reshaped, Slice, along, broadcast_to, pick

_rule = Family.LIST.rule


#: Each `append` copies the list, so Python does better with items of more values than this.
_LARGEST_APPENDED = 64
_SIMPLE_KINDS = (Kind.SCALAR, Kind.WEAK, Kind.STRING, Kind.STR)


def is_long(count: int | None) -> bool:
    """Whether to trace so many items as one value. If that fails, a later trace lists them."""
    context = this_path().context
    if count is None or count <= MOST_LISTED:
        return count is None
    context.revisions.has_joined = True
    return context.may_join


def item_value(item: Any) -> Value:
    if kind_of(item) not in _SIMPLE_KINDS:
        raise Untraceable(f"a {kind_of(item).value} where a number or text is needed")
    return text_value(item, kind_of(item)) if is_text(item) else weak.weak_value(item)


def _is_row(item: Any) -> bool:
    """Whether it is a real sequence of numbers."""
    return type(item) in (list, tuple) and bool(item) and all(map(_is_number, item))


def _is_number(item: Any) -> bool:
    if isinstance(item, Tracer):
        return family_of(item) is Family.NUMBER
    return type(item) in (bool, int, float) or isinstance(item, np.number | np.bool_)


def as_item(item: Any) -> tuple[Value, Kind]:
    """How a traced list holds it. Nothing may change a real list that is given."""
    if _is_row(item):
        return value_of(item), Kind.MIXED
    if isinstance(item, Tracer) and is_array(item) and rank_of(item):
        require_numbers(dtype_of(item), or_complex=True)
        return value_of(item), Kind.HELD_ARRAY
    if not _is_number(item) and not is_text(item) and family_of(item) is not Family.TIME:
        raise Untraceable("a list of run-time length can hold only numbers, text and arrays")
    return item_value(item), kind_of(item)


def hold(item: Any) -> None:
    if isinstance(item, Tracer) and is_array(item):
        item._traced_storage.freeze(HELD)


def is_appendable(item: Value) -> bool:
    return None not in item.shape and math.prod(item.dims) <= _LARGEST_APPENDED  # type: ignore[arg-type]


def _contents(iterable: Any) -> tuple[Value, Kind]:
    if is_text(iterable):
        if is_str(iterable):
            return characters_of(iterable), Kind.STR
        return cast(bytes_of(value_of(iterable)), INT64), Kind.WEAK
    if family_of(iterable) is Family.LIST:
        return iterable._traced_storage.value, ITEM_KINDS[iterable._traced_kind]
    if isinstance(iterable, Tracer):
        if (rows := value_of(iterable)).rank == 1:
            return rows, Kind.STRING if rows.dtype.hasobject else Kind.SCALAR
        if not rows.rank or rows.dtype.hasobject:
            raise Untraceable("a list of the items of a number, or of arrays of strings")
        hold(iterable)
        return rows, Kind.HELD_ARRAY
    items = list(iterable)
    if list in map(type, items):
        raise Untraceable("a list of run-time length that holds a list; make that a tuple")
    for item in items:
        hold(item)
    runs = groupby(map(as_item, items), lambda item: (item[1], item[0].dtype, item[0].shape))
    return _together([(stacked([value for value, _ in run]), key[0]) for key, run in runs])


def items_of(iterable: Any) -> tuple[Value, Kind]:
    """What iterating gives: the items, stacked, and their kind."""
    items, kind = _contents(iterable)
    if kind is Kind.WIDENED:
        raise Untraceable("a part of a list of run-time length whose items differ in dtype")
    return items, kind


def _together(parts: list[tuple[Value, Kind]]) -> tuple[Value, Kind]:
    vectors, kinds = [vector for vector, _ in parts], {kind for _, kind in parts}
    if len(parts) == 1:
        return parts[0]
    shapes, dtypes = {vector.shape[1:] for vector in vectors}, {vector.dtype for vector in vectors}
    if len(shapes) != 1 or None in shapes.pop():
        raise Untraceable("a list of run-time length whose items may differ in shape")
    if len(kinds) == len(dtypes) == 1:
        return concatenated(vectors, 0), kinds.pop()
    if any(dtype.kind not in "biuf" for dtype in dtypes) or np.result_type(*dtypes) not in dtypes:
        raise Untraceable("a list of run-time length whose items differ in type")
    widest = np.result_type(*dtypes)
    whole = concatenated([cast(vector, widest) for vector in vectors], 0)
    if len(dtypes) == 1:
        return whole, Kind.WIDENED if Kind.WIDENED in kinds else Kind.MIXED
    counts = (size_of(vector, 0) for vector in vectors if vector.dtype == widest)
    return require(whole, cast(reduce(partial(compute, np.add), counts), BOOL)), Kind.WIDENED


def as_list(items: Value, item_kind: Kind) -> Any:
    return wrap(items, LIST_KINDS[item_kind])


def traced_sequence(sequence: Any) -> Tracer:
    """A real string or list as a tracer, so that its methods take traced arguments."""
    if isinstance(sequence, Tracer):
        return sequence
    if is_text(sequence):
        return Tracer(Storage(text_value(sequence, kind_of(sequence))), kind_of(sequence))
    items, kind = _contents(sequence)
    return Tracer(Storage(items), LIST_KINDS[kind])


def repeated(sequence: Any, count: Any) -> Any:
    """`sequence * count`, for a list or a string."""
    return traced_sequence(sequence) * wrap(as_index(count))


@rule("tolist")
def _to_list(array: Any) -> Any:
    value = value_of(array)
    if not value.shape:
        return wrap(value) if value.dtype.hasobject else array.item()
    is_traced = is_long(value.shape[0]) and value.memory is None
    if not is_traced or value.rank > 2 or (value.rank > 1 and value.dtype.hasobject):
        return [_to_list(wrap(value_of(row), Kind.ARRAY)) for row in array]
    if value.dtype.hasobject:
        return as_list(value, Kind.STRING)
    return as_list(as_python_numbers(value), Kind.WEAK if value.rank == 1 else Kind.HELD_LIST)


def as_python_numbers(array: Value) -> Value:
    require_numbers(array.dtype)
    if array.dtype.kind in "iu" and array.dtype.itemsize == 8:
        array = require_all(array, within(cast(array, FLOAT64), -weak.LARGEST, weak.LARGEST))
    return cast(array, {"b": BOOL, "f": FLOAT64}.get(array.dtype.kind, INT64))


def _vector(items: Any) -> Value:
    return _contents(items)[0]


def _length(items: Any) -> Value:
    return size_of(_vector(items), 0)


def _like(items: Any, vector: Value) -> Any:
    return as_list(vector, items_of(items)[1])


def _part(items: Any, start: Value | None, stop: Value | None) -> Any:
    return _like(items, along(0, Slice(start, stop), _vector(items).rank).get(_vector(items)))


def become(target: Tracer, items: Any) -> Tracer:
    if reason := target._traced_storage.frozen_because:
        raise Untraceable(f"changing {reason}")
    vector, kind = _contents(items)
    if (LIST_KINDS[kind], vector.dtype) != (target._traced_kind, _vector(target).dtype):
        raise Untraceable("giving a list of run-time length an item of another type; use `+`")
    target._traced_storage.value = vector
    return target


def _joined(*iterables: Any) -> Any:
    given = (each if isinstance(each, Tracer) else list(each) for each in iterables)
    return as_list(*_together([_contents(x) for x in given if isinstance(x, Tracer) or x]))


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
    vector = _vector(items)
    item_sizes = sizes_of(vector)[1:]
    if size.constant_int() == 1:
        return _like(items, broadcast_to(vector, [times, *item_sizes]))
    total = weak.binary(np.multiply, times, size)
    copies = broadcast_to(vector, [times, size, *item_sizes])
    return _like(items, Reshaped((total, *item_sizes)).get(copies))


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
    before = [] if start == number(0) else _part(items, None, start)
    after = items if stop == number(0) else _part(items, stop, None)
    become(items, _joined(before, new, after))


def _span(items: Any, index: Any) -> tuple[Value, Value]:
    if not isinstance(index, slice):
        at = _position(items, index)
        return at, compute(np.add, at, 1)
    if index.step is not None:
        raise Untraceable("changing a list of run-time length through a slice with a step")
    start = number(0) if index.start is None else _length(_part(items, None, as_index(index.start)))
    return start, compute(np.add, start, _length(items[index]))


@_rule("__setitem__")
def _set_item(items: Any, index: Any, item: Any) -> None:
    _splice(items, *_span(items, index), item if isinstance(index, slice) else [item])


@_rule("__delitem__")
def _delete(items: Any, index: Any) -> None:
    _splice(items, *_span(items, index), [])


@_rule("pop")
def _pop(items: Any, index: Any = -1, /) -> Any:
    item = _get_item(items, wrap(as_index(index)))
    if as_index(index) == number(-1):
        become(items, _part(items, None, _position(items, index)))
    else:
        _delete(items, index)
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


def _comparable(items: Any) -> tuple[Value, Kind]:
    vector, kind = items_of(items)
    if kind not in _SIMPLE_KINDS:
        raise Untraceable(f"comparing the items of a {LIST_KINDS[kind].value}")
    return vector, kind


def _equals(left: Any, right: Any) -> Any:
    if isinstance(right, Proxy):
        raise Untraceable("comparing a list of run-time length with an object")
    if not isinstance(right, list) and family_of(right) is not Family.LIST:
        return NotImplemented if isinstance(right, Tracer | np.generic) else False
    if isinstance(right, list) and not right:
        return wrap(compute(np.equal, _length(left), 0), Kind.WEAK)
    (first, kind), (second, other_kind) = _comparable(left), _comparable(right)
    if (first.dtype, kind) != (second.dtype, other_kind):
        raise Untraceable("comparing lists of run-time length whose items differ in type")
    count = compute(np.minimum, _length(left), _length(right))
    first, second = (_vector(_part(traced_sequence(x), None, count)) for x in (left, right))
    if first.dtype.hasobject:
        same = run_named("same_string", [first, second], BOOL)
    else:  # NaN equals itself by its identity
        same = compute(np.equal, require_all(first, compute(np.equal, first, first)), second)
    is_as_long = compute(np.equal, _length(left), _length(right))
    return wrap(compute(np.logical_and, value_of(wrap(same).all()), is_as_long), Kind.WEAK)


_rule("__eq__")(_equals)
_rule("__ne__")(lambda *lists: same if (same := _equals(*lists)) is NotImplemented else same ^ True)


def _matches(items: Any, item: Any) -> Any:
    """Where the list equals `item`, as an array of bools."""
    (vector, kind), wanted = _comparable(items), item_value(item)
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


@_rule("append")
def _append(items: Any, item: Any, /) -> None:
    if not is_appendable(as_item(item)[0]):
        raise Untraceable(
            "appending a large array to a list of run-time length; use a comprehension"
        )
    _extend(items, [item])


def _check_joinable(fewest_axes: int, arrays: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Arrays of unequal length could be joined, but a traced list cannot hold them."""
    shape = _vector(arrays).shape[1:] if family_of(arrays) is Family.LIST else ()
    if len(shape) >= fewest_axes and None in shape:
        raise Untraceable("joining a run-time number of arrays whose sizes depend on the data")
    return NotImplemented


_rule(np.concatenate, np.hstack)(partial(_check_joinable, 1))
_rule(np.vstack, np.column_stack)(partial(_check_joinable, 2))
_rule("clear")(lambda items, /: _delete(items, slice(None)))
_rule("remove")(lambda items, item, /: _delete(items, _index(items, item)))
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
    if vector.rank > 1:  # an empty list has only one axis
        vector = require(vector, cast(reduce(partial(compute, np.minimum), sizes_of(vector)), BOOL))
    if vector.rank > 2:  # NumPy's layout may follow the items'
        lose_c_order()
    if items._traced_kind is Kind.ARRAY_LIST:
        return vector if dtype is None else cast(vector, dtype)
    if dtype is None:  # NumPy makes float64 of an empty list
        return vector if vector.dtype == FLOAT64 else require(vector, cast(_length(items), BOOL))
    if vector.dtype.hasobject:
        vector = RULES["parse numbers"](vector, dtype)
    if dtype.kind in "iu" and vector.dtype not in (BOOL, dtype):
        limits = np.iinfo(dtype)
        low, high = max(limits.min, -weak.LARGEST), min(limits.max, weak.LARGEST)
        vector = require_all(vector, within(cast(vector, FLOAT64), low, high))
    return cast(vector, dtype)


@rule("unpack")
def _unpack(iterable: Tracer, count: int) -> list[Any]:
    """The items for `a, b = iterable`."""
    if is_array(iterable) and rank_of(iterable):
        first = require_sizes(number(0), [size_of(value_of(iterable), 0)], [number(count)])
        return [iterable[wrap(compute(np.add, first, at))] for at in range(count)]
    vector, kind = items_of(iterable)
    vector = require(vector, compute(np.equal, size_of(vector, 0), count))
    return [wrap(pick(vector, number(at), 0), kind) for at in range(count)]
