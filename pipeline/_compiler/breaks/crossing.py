"""Carries a segment's values into its trace, and its results and writes back to Python.

A result is described by a template, which is filled from the inputs and the program's outputs.
"""

from collections.abc import Callable, Iterator, Sequence
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.core.patterns import READ_ONLY, REVERSED, STRIDED, Container, Leaf, Pattern, Same
from ..._types.spec import DType
from ..frontend.rules.pure_calls import PYTHON_NUMBERS
from ..frontend.state import Untraceable, lose_c_order
from ..frontend.tracer import (
    ITEM_KINDS,
    Kind,
    Storage,
    Tracer,
    is_c_order,
    kind_of,
    opaque_view,
    value_of,
    wrap,
)
from ..ir import Value
from .patterns import is_container, is_singleton


def assemble(kind: Any, keys: tuple[Any, ...] | None, items: list[Any]) -> Any:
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


def _as_array(value: Any) -> Any:
    return value if value.ndim and value.flags.writeable else np.array(value)


_as_str = methodcaller("decode", "utf-8", "surrogateescape")
#: What Python would have had, from an exported leaf.
CONVERTERS: dict[Kind, Callable[[Any], Any]] = {
    Kind.ARRAY: _as_array,
    Kind.SCALAR: lambda value: value,
    Kind.WEAK: methodcaller("item"),
    Kind.STRING: bytes,
    Kind.STR: _as_str,
    Kind.SCALAR_LIST: list,
    Kind.WEAK_LIST: methodcaller("tolist"),
    Kind.STRING_LIST: list,
    Kind.STR_LIST: lambda items: list(map(_as_str, items)),
}


def converter_for(kind: Kind, dtype: DType) -> Callable[[Any], Any]:
    is_number = kind is Kind.WEAK and dtype.kind in PYTHON_NUMBERS  # `item` is slower
    return PYTHON_NUMBERS[dtype.kind] if is_number else CONVERTERS[kind]


class Constant(NamedTuple):
    value: Any

    def fill(self, nodes: Sequence[Any], outputs: Sequence[Any]) -> Any:
        return self.value


class Built(NamedTuple):
    type: type
    keys: tuple[Any, ...] | None
    parts: tuple["Template", ...]

    def fill(self, nodes: Sequence[Any], outputs: Sequence[Any]) -> Any:
        return assemble(self.type, self.keys, [part.fill(nodes, outputs) for part in self.parts])


Template = Given | Computed | Constant | Built


def _tracer(leaf: Leaf, value: Value) -> Any:
    if not leaf.layout:
        return wrap(value, leaf.kind)
    if leaf.layout & STRIDED:
        lose_c_order()
    because = "a read-only array" if leaf.layout & READ_ONLY else "an array that is not contiguous"
    result = opaque_view(value, because, backwards=bool(leaf.layout & REVERSED))
    result._traced_storage.is_c_order = not leaf.layout & STRIDED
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
        #: The memory that Python can see.
        self._visible: set[Storage] = set()
        self.outputs: list[Any] = []
        self.computed: list[Computed] = []

    def load(self, pattern: Pattern) -> Any:
        """The traced form of an input."""
        number = len(self._nodes)
        self._nodes.append(None)
        self._states.append([])
        if isinstance(pattern, Container):
            items = list(map(self.load, pattern.parts))
            node = assemble(pattern.type, pattern.keys, items)
        elif isinstance(pattern, Same):
            node = pattern.value if is_singleton(pattern.value) else next(self._fixed)
            self._known[id(node)] = node, Given(number)
            return node
        else:
            assert isinstance(pattern, Leaf)
            node = _tracer(pattern, value_of(next(self._tracers)))
            if not self._owns_inputs:
                self._visible.add(node._traced_storage)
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
        if (kind := kind_of(value)) not in CONVERTERS:
            raise Untraceable(f"a {kind.value} is needed in Python")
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
        if any(alias in self._visible or alias.frozen_because for alias in storage.aliases):
            raise Untraceable("Python needs an array that shares its memory with another")
        is_own = not (tracer._traced_views or storage.aliases[1:] or storage.may_run_backwards)
        if not (is_c_order(tracer) or (is_own and storage.value.rank < 2)):
            raise Untraceable("Python needs an array that may not be in C order")
        self._visible.add(storage)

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
