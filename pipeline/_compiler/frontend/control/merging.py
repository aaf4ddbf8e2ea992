"""Merges the states in which several paths end into one, whose values depend on the row."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from types import CellType
from typing import Any, NoReturn

import numpy as np

from ...._runtime.core import leaves
from ... import ir
from ...ir import Value
from .. import allowlist
from ..proxies import MISSING, UNKNOWN, Proxy
from ..rules import weak
from ..rules.lists import as_item, is_appendable, items_of
from ..rules.strings import text_value
from ..state import FALSE, TRUE, Retrace, Untraceable, or_else, this_path
from ..tracer import (
    ITEM_KINDS,
    LIST_KINDS,
    Kind,
    Storage,
    Tracer,
    is_c_order,
    may_run_backwards,
    value_of,
    wrap,
)
from .snapshot import Snapshot, are_same, is_mutable, set_contents

#: Stands for a value that its rows never read.
UNREAD: Any = object()
_KINDS = {**dict.fromkeys((bool, int, float), Kind.WEAK), bytes: Kind.STRING, str: Kind.STR}

Build = Callable[[], Any]
#: What each path has in one place, by the path's number. Those that have UNREAD are left out.
Versions = dict[int, Any]


class Unmergeable(Exception):
    pass


def _kind_of(item: Any) -> Kind | None:
    """None if it cannot become a traced value. This does not fork the trace."""
    if isinstance(item, Tracer):
        return item._traced_kind
    if isinstance(item, np.generic) and allowlist.is_constant(item):
        return Kind.SCALAR if item.dtype.kind in "biufcmM" else None
    return None if type(item) is int and abs(item) > weak.LARGEST else _KINDS.get(type(item))


def _constant_key(item: Any) -> Hashable:
    """The same for things that no code can tell apart."""
    is_number = _kind_of(item) is not None and not isinstance(item, Tracer)
    return (id(type(item)), repr(item)) if is_number else id(item)


def placeholder(like: Value) -> Value:
    shape = tuple(size or 0 for size in like.shape)
    if like.dtype.hasobject:
        return ir.constant(leaves.object_array([b""] * int(np.prod(shape)), shape))
    return ir.constant(np.zeros(shape, like.dtype))


def _share_memory(storages: Sequence[Storage]) -> list[Storage]:
    """Makes them aliases of one another, and returns that group."""
    group = storages[0].aliases
    for storage in storages[1:]:
        if (others := storage.aliases) is not group:
            group += others
            for other in others:
                other.aliases = group
    return group


def _traced_list(versions: Sequence[Any]) -> tuple[Value, Kind]:
    """An empty stack of items, and their kind, for lists that hold one type of item."""
    types: set[tuple[Kind, Any, Any]] = set()
    for items in versions:
        if isinstance(items, Tracer):
            stack = items._traced_storage.value
            types.add((ITEM_KINDS[items._traced_kind], stack.dtype, stack.shape[1:]))
        else:
            types.update(map(_item_type, items))
    if len(types) != 1:
        raise Unmergeable
    ((kind, dtype, shape),) = types
    if None in shape or kind is Kind.WIDENED:
        raise Unmergeable
    return ir.constant(np.empty((0, *shape), dtype)), kind


def _item_type(item: Any) -> tuple[Kind, Any, Any]:
    if getattr(item, "_traced_weak_if", None) is not None:
        raise Unmergeable
    value, kind = or_else(partial(as_item, item), _unmergeable)
    if not is_appendable(value):
        raise Unmergeable
    return kind, value.dtype, value.shape


def _unmergeable() -> NoReturn:
    raise Unmergeable


def retrace_with_traced_list(items: list[Any], versions: Sequence[Any]) -> None:
    """If a display made `items`, starts again with a list whose length may depend on the data."""
    context = this_path().context
    if (display := context.displays.get(id(items))) is not None:
        with suppress(Unmergeable):
            empty = _traced_list(versions)
            if display[1] not in context.revisions.traced_lists:
                context.revisions.traced_lists[display[1]] = empty
                raise Retrace


@dataclass
class _Array:
    """What is known of the memory of a merged array."""

    sources: list[Storage]
    is_c_order: bool
    may_run_backwards: bool
    frozen_because: str | None
    is_stale: bool

    def tracer(self, value: Value) -> Tracer:
        storage = Storage(value, self.frozen_because)
        storage.is_c_order, storage.may_run_backwards = self.is_c_order, self.may_run_backwards
        storage.is_stale = self.is_stale
        _share_memory([*self.sources, storage])
        return Tracer(storage, Kind.ARRAY)


class Merger:
    """Plans the merge of `afters`, which are later snapshots of `before`, and of their results."""

    def __init__(self, before: Snapshot, afters: Sequence[Snapshot], results: Sequence[Any]):
        self._before, self._afters = before, afters
        self._returned = this_path().context.returned
        #: For each value that must be chosen at run time, what it is on each path.
        self.leaves: list[list[Value]] = []
        self._chosen: Sequence[Value] = ()
        self._plans: dict[Hashable, Build] = {}
        self._places: dict[tuple[int, int], Hashable] = {}
        self._arrays: list[_Array] = []
        self._layout: list[Hashable] = []
        #: The variables whose values cannot be merged, which is harmless unless they are read.
        self.unbound: list[tuple[str, str]] = []
        self.has_merged_constants = False
        self._result = self._plan(dict(enumerate(results)))
        # Variables come last, since only they can do without a list or dict that another holds.
        keys = sorted(before.contents, key=before.variables.__contains__)
        self._updates = [(before.reached[key], self._plan_update(key)) for key in keys]

    def install(self, chosen: Sequence[Value]) -> Any:
        """Sets the merged state, given a value for each leaf, and returns the merged result."""
        self._chosen = chosen
        self._before.restore()
        for thing, build in self._updates:
            if build is not None:
                set_contents(thing, build())
        return self._result()

    def signature(self) -> Hashable:
        """The same for two merges whose states differ only in the values of their leaves."""
        old = (thing for thing in self._before.reached.values() if isinstance(thing, Storage))
        numbers: dict[int, int] = {}
        storages = *old, *(storage for array in self._arrays for storage in array.sources[:1])
        groups = [numbers.setdefault(id(each.aliases), len(numbers)) for each in storages]
        return tuple(self._layout), tuple(groups)

    def add_leaf(self, versions: dict[int, Value]) -> Callable[[], Value]:
        first = next(iter(versions.values()))
        if any((v.dtype, v.rank) != (first.dtype, first.rank) for v in versions.values()):
            raise Unmergeable
        at, paths = len(self.leaves), range(len(self._afters))
        self.leaves.append([versions.get(path) or placeholder(first) for path in paths])
        self._layout.append((first.dtype, ir.common_type([v.type for v in self.leaves[at]]).shape))
        return lambda: self._chosen[at]

    def _plan_value(self, versions: dict[int, Value]) -> Callable[[], Value]:
        # A value that only some paths give must not be computed for the others.
        if len(versions) == len(self._afters) and len(set(versions.values())) == 1:
            return lambda: versions[0]
        return self.add_leaf(versions)

    def _plan_update(self, key: int) -> Build | None:
        thing, versions = self._before.reached[key], [a.contents[key] for a in self._afters]
        if all(are_same(contents, self._before.contents[key]) for contents in versions):
            return None
        self._layout.append(key)
        if isinstance(thing, Storage):
            value = self._plan_value({at: value for at, (value, _) in enumerate(versions)})
            self._layout.append(is_stale := any(is_stale for _, is_stale in versions))
            return lambda: [value(), is_stale]
        if not isinstance(thing, CellType):
            if isinstance(thing, list) and len(set(map(len, versions))) > 1:
                retrace_with_traced_list(thing, versions)
            return self._plan_contents(type(thing), dict(enumerate(versions)))
        file, _ = self._before.variables.get(key, ("", ""))
        is_set_on_some = any(held is not MISSING for (held,) in versions)
        if is_set_on_some and file in this_path().context.well_bound_files:
            versions = [[UNREAD if held is MISSING else held] for (held,) in versions]
        try:
            return self._plan_contents(CellType, dict(enumerate(versions)))
        except Unmergeable:
            if key not in self._before.variables:
                raise
            self._layout.append("unbound")
            variable, unbound = self._before.variables[key], this_path().context.unbound
            # If an earlier merge left it unbound, then that one is the cause.
            if variable not in unbound or not any(held is MISSING for (held,) in versions):
                self.unbound.append(variable)
            return lambda: [MISSING]

    def _plan_contents(self, kind: type, versions: Versions) -> Build:
        if issubclass(kind, set) or len(set(map(len, versions.values()))) > 1:
            raise Unmergeable
        columns = [dict(zip(versions, column)) for column in zip(*versions.values())]
        for keys in columns[: len(columns) // 2] if issubclass(kind, dict) else ():
            if len(set(map(_constant_key, keys.values()))) > 1:
                raise Unmergeable
        builds = list(map(self._plan, columns))
        return lambda: [build() for build in builds]

    def _is_new(self, thing: Any) -> bool:
        return id(thing) not in self._before.reached or id(thing) in self._returned

    def _plan(self, versions: Versions) -> Build:
        versions = {path: item for path, item in versions.items() if item is not UNREAD}
        items = list(versions.values())
        if not items or any(item is UNKNOWN for item in items):
            return lambda: UNKNOWN if items else UNREAD
        if len(set(map(_constant_key, items))) == 1 and (
            len(versions) == len(self._afters) or not self._is_computed(items[0])
        ):
            self._layout.append("same")
            return lambda: items[0]
        key = tuple((path, _constant_key(item)) for path, item in versions.items())
        if key in self._plans:
            self._layout.append(("as", list(self._plans).index(key)))
        else:
            self._plans[key] = _holds_itself
            try:
                self._plans[key] = cache(self._plan_differing(key, versions))
            except Unmergeable:
                del self._plans[key]
                raise
        if self._plans[key] is _holds_itself:
            raise Unmergeable
        return self._plans[key]

    def _is_computed(self, item: Any) -> bool:
        """Whether it may hold a value that only its own path computes."""
        if isinstance(item, Tracer) or type(item) is tuple:
            return True
        is_captured = isinstance(item, Proxy) and not item._traced_holds
        is_constant = is_captured or allowlist.is_constant(item) or type(item) is object
        return not is_constant and self._is_new(item) and not hasattr(item, "_traced_read_only")

    def _claim(self, key: Hashable, versions: Versions) -> None:
        """A merged container replaces new ones only, and only if nothing else refers to them."""
        for path, thing in versions.items():
            if not is_mutable(thing) or not self._is_new(thing):
                raise Unmergeable
            if self._places.setdefault((path, id(thing)), key) != key:
                raise Unmergeable

    def _plan_differing(self, key: Hashable, versions: Versions) -> Build:
        items = list(versions.values())
        kinds, types = set(map(_kind_of, items)), set(map(type, items))
        self._layout.append(frozenset(kinds))
        if kinds <= {Kind.WEAK, Kind.SCALAR} or kinds in ({Kind.STRING}, {Kind.STR}):
            return self._plan_scalar(versions, kinds)
        if kinds == {Kind.ARRAY}:
            return self._plan_array(versions)
        if types <= {list, Tracer} and (Tracer in types or len(set(map(len, items))) > 1):
            return self._plan_traced_list(key, versions)
        if len(types) > 1:
            raise Unmergeable
        kind = type(first := items[0])
        if kind is slice:
            bounds = {path: (s.start, s.stop, s.step) for path, s in versions.items()}
            contents = self._plan_contents(tuple, bounds)
            return lambda: slice(*contents())
        if kind is tuple or (isinstance(first, tuple) and hasattr(kind, "_fields")):
            contents = self._plan_contents(tuple, versions)
            return lambda: tuple.__new__(kind, contents())
        if isinstance(first, Proxy) and hasattr(kind, "_traced_with_fields"):
            if len({type(item._traced_real) for item in items}) > 1:
                raise Unmergeable
            fields = self._plan({path: item._traced_holds[0] for path, item in versions.items()})
            return cache(lambda: first._traced_with_fields(fields()))
        if kind not in (list, dict):
            raise Unmergeable
        self._claim(key, versions)
        held = {path: self._afters[path].contents[id(item)] for path, item in versions.items()}
        contents = self._plan_contents(kind, held)

        def build() -> Any:
            container: Any = kind()
            set_contents(container, contents())
            if len(versions) < len(self._afters):
                self._returned[id(container)] = container
            return container

        return build

    def _value(self, path: int, item: Any) -> Value:
        """What it was at the end of that path."""
        if not isinstance(item, Tracer):
            return text_value(item, Kind.STR) if type(item) is str else value_of(item)
        value: Value = self._afters[path].contents[id(item._traced_storage)][0]
        if item._traced_seen is not None and item._traced_seen[0] == value:
            return item._traced_seen[1]
        for view in item._traced_views:
            value = view.get(value)
        return value

    def _values(self, versions: Versions) -> Callable[[], Value]:
        return self._plan_value({path: self._value(path, item) for path, item in versions.items()})

    def _plan_scalar(self, versions: Versions, kinds: set[Kind | None]) -> Build:
        value = self._values(versions)
        are_constant = not any(isinstance(item, Tracer) for item in versions.values())
        self.has_merged_constants |= are_constant and set(map(type, versions.values())) != {bool}
        if kinds.isdisjoint((Kind.WEAK, Kind.SCALAR)):
            return lambda: wrap(value(), *kinds)
        flags = {
            path: getattr(item, "_traced_weak_if", None)
            or (TRUE if _kind_of(item) is Kind.WEAK else FALSE)
            for path, item in versions.items()
        }
        if set(flags.values()) in ({TRUE}, {FALSE}):
            return lambda: wrap(value(), *kinds)
        is_weak = self._plan_value(flags)
        return lambda: weak.either(value(), is_weak())

    def _plan_array(self, versions: Versions) -> Build:
        value, tracers = self._values(versions), versions.values()
        storages = {path: tracer._traced_storage for path, tracer in versions.items()}
        reasons = [alias.frozen_because for each in storages.values() for alias in each.aliases]
        if not all(view.is_writable for tracer in tracers for view in tracer._traced_views):
            reasons.append("what may be a read-only view")
        array = _Array(
            [s for s in storages.values() if not any(a.frozen_because for a in s.aliases)],
            all(map(is_c_order, tracers)),
            any(map(may_run_backwards, tracers)),
            next(filter(None, reasons), None),
            any(self._afters[path].contents[id(each)][1] for path, each in storages.items()),
        )
        if array.frozen_because:  # they cannot join its group, so a write to one would go unseen
            for storage in storages.values():
                storage.freeze("an array that a branch may have passed on")
        elif array.sources:
            _share_memory(array.sources)
        self._arrays.append(array)
        flags = array.is_c_order, array.may_run_backwards, array.frozen_because, array.is_stale
        self._layout.append(tuple(map(bool, flags)))
        return lambda: array.tracer(value())

    def _plan_traced_list(self, key: Hashable, versions: Versions) -> Build:
        held: Versions = {}
        shared = []
        for path, item in versions.items():
            if isinstance(item, list):
                self._claim(key, {path: item})
                held[path] = self._afters[path].contents[id(item)]
            elif item._traced_kind in ITEM_KINDS:
                held[path] = Tracer(Storage(self._value(path, item)), item._traced_kind)
                storage = item._traced_storage
                is_own = self._places.setdefault((path, id(storage)), key) == key
                if not is_own:
                    raise Unmergeable
                shared += [storage] * (not self._is_new(storage) or bool(storage.frozen_because))
            else:
                raise Unmergeable
        empty, kind = _traced_list(list(held.values()))
        if empty.rank > 1 and any(items for items in held.values() if isinstance(items, list)):
            raise Unmergeable  # their items may have changed since the end of that path
        vectors = {
            path: items_of(items)[0] if isinstance(items, Tracer) or items else empty
            for path, items in held.items()
        }
        value = self.add_leaf(vectors)
        reason = "a list that a branch may have passed on" if shared else None
        for storage in shared:
            storage.freeze(str(reason))
        self._layout.append(reason)
        return lambda: Tracer(Storage(value(), reason), LIST_KINDS[kind])


def _holds_itself() -> NoReturn:
    raise Untraceable("a container that holds itself")
