"""Carries a segment's values into its trace, and its results and writes back to Python.

A result is described by a template, which is filled from the inputs and the program's outputs.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._types.spec import DType
from ..frontend.state import Untraceable, lose_c_order
from ..frontend.tracer import (
    ITEM_KINDS,
    Kind,
    Tracer,
    is_c_order,
    kind_of,
    opaque_view,
    value_of,
    wrap,
)
from ..ir import Value
from .patterns import Container, Leaf, Pattern, Same, is_container, is_singleton


def _assemble(kind: Any, keys: tuple[Any, ...] | None, items: list[Any]) -> Any:
    if keys is not None:
        return dict(zip(keys, items))
    return items if kind is list else tuple.__new__(kind, items)


class Given(NamedTuple):
    """One of the nodes of the inputs: the very object."""

    node: int

    def fill(self, nodes: Sequence[Any], outputs: Sequence[Any]) -> Any:
        return nodes[self.node]


class Computed(NamedTuple):
    output: int
    kind: Kind
    dtype: DType

    def fill(self, nodes: Sequence[Any], outputs: Sequence[Any]) -> Any:
        return outputs[self.output]

    def converted(self, value: Any) -> Any:
        """What Python would have had, from what the program gave."""
        match self.kind:
            case Kind.ARRAY:
                return value if value.ndim and value.flags.writeable else np.array(value)
            case Kind.WEAK:
                return value.item()
            case Kind.STR:
                return value.decode(errors="surrogateescape")
            case Kind.STR_LIST:
                return [item.decode(errors="surrogateescape") for item in value]
            case Kind.WEAK_LIST | Kind.STRING_LIST:
                return value.tolist()
            case Kind.SCALAR_LIST:
                return list(value)
        return value


class Constant(NamedTuple):
    value: Any

    def fill(self, nodes: Sequence[Any], outputs: Sequence[Any]) -> Any:
        return self.value


class Built(NamedTuple):
    type: type
    keys: tuple[Any, ...] | None
    parts: tuple["Template", ...]

    def fill(self, nodes: Sequence[Any], outputs: Sequence[Any]) -> Any:
        return _assemble(self.type, self.keys, [part.fill(nodes, outputs) for part in self.parts])


Template = Given | Computed | Constant | Built


def _tracer(leaf: Leaf, value: Value) -> Any:
    is_writable, is_packed, runs_backwards = leaf.layout
    if is_packed and is_writable:
        return wrap(value, leaf.kind)
    if not is_packed:
        lose_c_order()
    because = "an array that is not contiguous" if is_writable else "a read-only array"
    result = opaque_view(value, because, backwards=runs_backwards)
    result._traced_storage.is_c_order = is_packed
    return result


def _state_of(node: Any) -> list[Any]:
    """What changes if it is written to."""
    if type(node) is Tracer:
        return [node._traced_storage.value, node._traced_storage.is_stale]
    if type(node) is dict:
        return [*node, *node.values()]
    return [*node] if type(node) is list else []


class Crossing:
    """For one run of a segment on tracers."""

    def __init__(self, tracers: Iterator[Any], fixed: Iterator[Any], *, owns_inputs: bool) -> None:
        """`tracers` stand for the leaves of the inputs, and `fixed` for their constants."""
        self._tracers, self._fixed = tracers, fixed
        #: Nothing else can see the inputs, so a write to one needs no copying back.
        self._owns_inputs = owns_inputs
        self._nodes: list[Any] = []
        self._states: list[list[Any]] = []
        #: By id: the values that have been described, each with its template.
        self._known: dict[int, tuple[object, Template | None]] = {}
        #: The ids of the memory that Python can see.
        self._visible: set[int] = set()
        self.outputs: list[Any] = []
        self.computed: list[Computed] = []

    def load(self, pattern: Pattern) -> Any:
        """The traced form of an input."""
        number = len(self._nodes)
        self._nodes.append(None)
        self._states.append([])
        if isinstance(pattern, Container):
            items = list(map(self.load, pattern.parts))
            node = _assemble(pattern.type, pattern.keys, items)
        elif isinstance(pattern, Same):
            node = pattern.value if is_singleton(pattern.value) else next(self._fixed)
            self._known[id(node)] = node, Given(number)
            return node
        else:
            node = _tracer(pattern, value_of(next(self._tracers)))
            if not self._owns_inputs:
                self._visible.add(id(node._traced_storage.aliases))
        self._nodes[number], self._states[number] = node, _state_of(node)
        if not self._owns_inputs:
            self._known[id(node)] = node, Given(number)
        return node

    def written(self) -> list[int]:
        """The input nodes that were changed, and that Python can see."""
        return [] if self._owns_inputs else self._changed()

    def _changed(self) -> list[int]:
        pairs = zip(map(_state_of, self._nodes), self._states)
        return [
            number
            for number, (now, before) in enumerate(pairs)
            if len(now) != len(before) or any(a is not b for a, b in zip(now, before))
        ]

    def contents(self, number: int) -> Template:
        """What to write to an input node."""
        node = self._nodes[number]
        return self._computed(node) if type(node) is Tracer else self._built(node)

    def _computed(self, value: Any) -> Computed:
        kind = kind_of(value)
        own = value._traced_storage.value if kind in ITEM_KINDS else value_of(value)
        if kind is Kind.ARRAY and own.dtype.hasobject and not own.shape:
            raise Untraceable("an array of one string is needed in Python")
        self.computed.append(Computed(len(self.outputs), kind, own.dtype))
        self.outputs.append(wrap(own, Kind.ARRAY))
        return self.computed[-1]

    def _array_template(self, tracer: Tracer) -> Template:
        numbers = [number for number, node in enumerate(self._nodes) if node is tracer]
        if numbers and numbers[0] not in self._changed():
            return Given(numbers[0])
        return self._computed(tracer)

    def _built(self, value: Any) -> Built:
        if not is_container(value):
            raise Untraceable("an object is needed in Python")
        keys, items = (tuple(value), value.values()) if type(value) is dict else (None, value)
        return Built(type(value), keys, tuple(map(self.template, items)))

    def _check_unshared(self, tracer: Tracer) -> None:
        """Python gets a new array in C order, so that must be what NumPy would have given it."""
        storage = tracer._traced_storage
        if id(storage.aliases) in self._visible or any(a.frozen_because for a in storage.aliases):
            raise Untraceable("Python needs an array that shares its memory with another")
        is_writable = all(view.is_writable for view in tracer._traced_views)
        is_vector = tracer._traced_kind in ITEM_KINDS or value_of(tracer).rank < 2
        if not is_writable or not (is_vector or is_c_order(tracer)):
            raise Untraceable("Python needs an array that may not be in C order")
        self._visible.add(id(storage.aliases))

    def template(self, value: Any) -> Template:
        if is_singleton(value):
            return Constant(value)
        if id(value) in self._known:
            if (known := self._known[id(value)][1]) is None:
                raise Untraceable("Python needs one list or dict by two names")
            return known
        if type(value) is Tracer:
            if value._traced_kind is Kind.ARRAY or value._traced_kind in ITEM_KINDS:
                self._check_unshared(value)
                self._known[id(value)] = value, (template := self._array_template(value))
                return template
            return self._computed(value)
        if type(value) in (bool, int, float, str, bytes) or _is_number(value):
            return self._computed(value)
        if type(value) in (list, dict):
            self._known[id(value)] = value, None
        return self._built(value)


def _is_number(value: Any) -> bool:
    kind = type(value)
    return issubclass(kind, np.number | np.bool_) and kind.__module__ == "numpy"


def write_back(node: Any, contents: Any) -> None:
    if type(node) is dict:
        node.clear()
        node.update(contents)
    else:
        node[... if type(node) is np.ndarray else slice(None)] = contents
