"""Finds a traced key among constant keys, and reads the value at a traced position."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from itertools import repeat
from operator import itemgetter
from typing import Any

import numpy as np

from ...._runtime.core import leaves
from ... import ir
from ...ir import SIZE, Op, Value
from ..emit import emit_one
from ..proxies import ValueProxy
from ..state import PathRaises, Untraceable, this_path
from ..tracer import (
    Kind,
    Tracer,
    dtype_of,
    is_array,
    may_run_backwards,
    opaque_view,
    value_of,
    wrap,
)
from .integers import as_index
from .lists import as_list
from .loops import INT64, cast, compute, number, select
from .string_ops import LOOKUP, hash_table
from .views import Indexed, Reshaped, Slice, pick
from .weak import LARGEST

_INTEGER_LOOKUP = Op("integer_lookup", lambda key, *table: SIZE)
_NUMPY_NUMBERS = {dtype.type for dtype in leaves.NUMERIC_DTYPES}
_INTEGERS = {bool, int, *(kind for kind in _NUMPY_NUMBERS if np.dtype(kind).kind != "f")}
_FLOATS, _BYTES, _STRS = {float, np.float64}, {bytes, np.bytes_}, {str, np.str_}
#: The types whose equality with an integer or a string is known.
_KEY_TYPES = {*_INTEGERS, *_FLOATS, *_BYTES, *_STRS, type(None)}
_KINDS: dict[object, Kind] = {
    **dict.fromkeys((bool, int, float), Kind.WEAK),
    **dict.fromkeys(_NUMPY_NUMBERS, Kind.SCALAR),
    **{bytes: Kind.STRING, str: Kind.STR},
}
#: Up to this many integer keys are compared one by one, which is faster than hashing.
_MOST_COMPARED = 4
#: A longer dict, or list of unlike items, is not taken for a record.
_MOST_FIELDS = 64
_OUTSIDE = "a value from outside the function"

Reader = Callable[[Value], Any]


def is_key(operand: object) -> bool:
    """Whether it is a traced integer, bool or string."""
    if not isinstance(operand, Tracer):
        return False
    is_number = operand._traced_kind in (Kind.WEAK, Kind.SCALAR)
    is_text = operand._traced_kind in (Kind.STRING, Kind.STR)
    return is_text or (is_number and dtype_of(operand).kind in "iub")


def _is_whole(key: Any) -> bool:
    is_float = type(key) in _FLOATS
    is_whole = key.is_integer() if is_float else type(key) in _INTEGERS
    if is_whole and abs(int(key)) > (LARGEST if is_float else 2**63 - 1):
        raise Untraceable(f"a lookup among numbers as large as {key}")
    return bool(is_whole)


class KeyIndex:
    """Where each key first is in a collection."""

    def __init__(self, keys: Collection[Any]) -> None:
        self._keys, self._types = keys, set(map(type, keys))
        self.is_searchable = self._types <= _KEY_TYPES
        self._tables: dict[Kind, tuple[list[Value], Value | None]] = {}

    @cached_property
    def _integers(self) -> dict[int, int]:
        listed = [(int(key), at) for at, key in enumerate(self._keys) if _is_whole(key)]
        return dict(reversed(listed))

    def _tokens(self, kind: Kind) -> dict[bytes, int]:
        if kind is Kind.WEAK:
            packed = np.array(list(self._integers), INT64).view("V8").tolist()
            return dict(zip(packed, self._integers.values()))
        tokens: dict[bytes, int] = {}
        types = _STRS if kind is Kind.STR else _BYTES
        for at, key in enumerate(self._keys):
            if type(key) in types:
                token = key.encode(errors="surrogatepass") if kind is Kind.STR else bytes(key)
                tokens.setdefault(token, at)
        return tokens

    def _table(self, kind: Kind) -> tuple[list[Value], Value | None]:
        """The hash table; and the position for each of its ids, unless they are the same."""
        if kind not in self._tables:
            tokens = self._tokens(kind)
            positions = np.array([*tokens.values(), -1], INT64)
            are_ids = np.array_equal(positions[:-1], np.arange(len(tokens)))
            table = list(map(ir.constant, hash_table(list(tokens))))
            self._tables[kind] = table, None if are_ids else ir.constant(positions)
        return self._tables[kind]

    def position_of(self, key: Tracer) -> Value:
        """-1 for a key that is absent."""
        value, kind = value_of(key), key._traced_kind
        if kind is Kind.STRING and self._types & _STRS and not self._types & _BYTES:
            raise Untraceable("text is `bytes`, so it is never found among `str`; call `.decode()`")
        if value.dtype.hasobject:
            table, positions = self._table(kind)
            found = emit_one(LOOKUP, value, *table, first_other=-1, others=1, dtype=INT64)
            return pick(positions, found, 0) if positions else found
        value = cast(value, INT64) if value.dtype == bool else as_index(key)
        if len(self._integers) <= _MOST_COMPARED:
            found = number(-1)
            for integer, at in self._integers.items():
                found = select(compute(np.equal, value, integer), number(at), found)
            return found
        table, positions = self._table(Kind.WEAK)
        found = emit_one(_INTEGER_LOOKUP, value, *table)
        return pick(positions, found, 0) if positions else found


def _vector(items: Sequence[Any]) -> Value:
    """Of items that have one type from `_KINDS`."""
    if type(items[0]) in (bytes, str):
        encoded = list(map(str.encode, items) if type(items[0]) is str else items)
        return ir.constant(leaves.object_array(encoded, (len(items),)))
    return ir.constant(np.array(items))


def _signature(item: Any) -> object:
    """Items with equal signatures can be read from one table. An id stands for that one object."""
    kind = type(item)
    if kind in _KINDS and (kind is not int or abs(item) <= LARGEST):
        return kind
    if isinstance(item, tuple) and (kind is tuple or hasattr(kind, "_fields")):
        return (kind, *map(_signature, item))
    if isinstance(item, ValueProxy):
        return ValueProxy, kind, type(item._traced_real), _signature(item._traced_holds[0])
    if _is_record(item):
        return (dict, kind, tuple(item), *map(_signature, item.values()))
    if isinstance(item, Tracer) and is_array(item) and item._traced_storage.frozen_because:
        memory = value_of(item).memory
        if memory is not None and memory.nbytes <= ir.LARGEST_COPIED:  # else it is read in place
            return np.ndarray, memory.dtype, memory.ndim
    is_constant_list = isinstance(item, list) and hasattr(kind, "_traced_read_only")
    found = set(map(_signature, item)) if is_constant_list else set()
    if len(found) == 1 and found <= _KINDS.keys():
        return (list, *found)
    is_short = is_constant_list and len(item) <= _MOST_FIELDS
    return (kind, *map(_signature, item)) if is_short else id(item)


def _is_record(item: Any) -> bool:
    is_captured = isinstance(item, dict) and hasattr(item, "_traced_read_only")
    return is_captured and len(item) <= _MOST_FIELDS and set(map(type, item)) <= {str}


def _fields(items: Sequence[Any]) -> Iterator[list[Any]]:
    """The columns of rows that have the same keys or length."""
    base: Any = next(kind for kind in (dict, tuple, list) if isinstance(items[0], kind))
    keys = items[0] if base is dict else range(len(items[0]))
    if type(items[0]) is tuple:
        return (list(map(itemgetter(key), items)) for key in keys)
    return (list(map(base.__getitem__, items, repeat(key))) for key in keys)


def _are_alike(items: Sequence[Any]) -> bool:
    """Whether all have one signature. It is quick, and may say no when they do."""
    if len(kinds := set(map(type, items))) != 1:
        return False
    if (kind := kinds.pop()) in _KINDS:
        return kind is not int or -LARGEST <= min(items) <= max(items) <= LARGEST
    is_record = _is_record(items[0]) and len(set(map(tuple, items))) == 1
    is_tuple = kind is tuple and len(set(map(len, items))) == 1
    return (is_record or is_tuple) and all(map(_are_alike, _fields(items)))


def _part_reader(flat: Value, sizes: Sequence[int]) -> Callable[[Value], Value]:
    ends = np.cumsum(sizes)
    bounds = ir.constant(ends - sizes), ir.constant(ends)
    return lambda at: Indexed((Slice(*(pick(bound, at, 0) for bound in bounds)),)).get(flat)


def _array_reader(items: Sequence[Any]) -> Reader:
    arrays: list[Any] = [value_of(item).array for item in items]
    backwards = any(map(may_run_backwards, items))
    shapes = np.array([array.shape for array in arrays], INT64)
    if (shapes == shapes[0]).all():
        stacked = ir.constant(np.stack(arrays))
        return lambda at: opaque_view(pick(stacked, at, 0), _OUTSIDE, backwards=backwards)
    flat = ir.constant(np.concatenate(arrays, axis=None))
    part_at = _part_reader(flat, [array.size for array in arrays])
    columns = [ir.constant(s[0, ...] if (s == s[0]).all() else s.copy()) for s in shapes.T]

    def read(at: Value) -> Any:
        sizes = tuple(pick(column, at, 0) if column.rank else column for column in columns)
        return opaque_view(Reshaped(sizes).get(part_at(at)), _OUTSIDE, backwards=backwards)

    return read


def _list_reader(items: Sequence[Any]) -> Reader:
    part_at = _part_reader(_vector([x for item in items for x in item]), list(map(len, items)))

    def read(at: Value) -> Any:
        result = as_list(part_at(at), _KINDS[type(items[0][0])])
        result._traced_storage.freeze(_OUTSIDE)
        return result

    return read


def _reader(signature: Any, items: Sequence[Any]) -> Reader:
    if len(items) == 1 or type(signature) is int:
        return lambda at: items[0]
    if signature in _KINDS:
        vector = _vector(items)
        return lambda at: wrap(pick(vector, at, 0), _KINDS[signature])
    if signature[0] in (np.ndarray, list):
        return (_list_reader if signature[0] is list else _array_reader)(items)
    if signature[0] is ValueProxy:
        state = _reader(signature[-1], [item._traced_holds[0] for item in items])
        return lambda at: items[0]._traced_with_fields(state(at))
    if signature[0] is dict:
        _, kind, keys, *signatures = signature
        values = list(map(_reader, signatures, _fields(items)))
        return lambda at: kind(zip(keys, [read(at) for read in values]))
    fields = list(map(_reader, signature[1:], _fields(items)))
    make = partial(tuple.__new__, signature[0]) if issubclass(signature[0], tuple) else signature[0]
    return lambda at: make([read(at) for read in fields])


class ValueTable:
    """Reads a sequence at a traced position. The trace forks once for each type of item."""

    def __init__(self, items: Sequence[Any], *, forks_for_each: bool = False) -> None:
        group_of, place_of = np.zeros(len(items), INT64), np.arange(len(items), dtype=INT64)
        groups: dict[object, Any] = {}
        if not forks_for_each and _are_alike(items):
            groups[_signature(items[0])] = items
        else:
            for at, signature in enumerate(map(id if forks_for_each else _signature, items)):
                groups.setdefault(signature, []).append(at)
            for group, (signature, members) in enumerate(groups.items()):
                group_of[members], place_of[members] = group, np.arange(len(members))
                groups[signature] = [items[at] for at in members]
        self._group_of, self._place_of = ir.constant(group_of), ir.constant(place_of)
        self._readers = list(map(_reader, groups, groups.values()))
        #: The kind of every item, if they are numbers or text of one type.
        self.kind = _KINDS.get(next(iter(groups))) if len(groups) == 1 else None

    def read(self, position: Value) -> Any:
        """A negative position counts from the end. Rows where it is out of range go to Python."""
        group = pick(self._group_of, position, 0)
        if len(self._readers) == 1 and self.kind and self._group_of.shape != (1,):
            return self._readers[0](position)
        for each, read in enumerate(self._readers):
            if this_path().decide(compute(np.equal, group, each)):
                return read(pick(self._place_of, position, 0))
        raise PathRaises
