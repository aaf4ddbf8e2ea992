"""Nodes that make one row of several: windows, groups and buckets."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

from ..._types.spec import Spec, TensorSpec
from .node import UNKNOWN, Inputs, Keyed, Node, Unary
from .padding import Padding


class Collects(Unary):
    #: Makes a Python value of the collected rows, such as a dataset. Without it they are stacked.
    box: Callable[[Sequence[Any]], Any] | None = None

    def runs_python(self, inputs: Inputs) -> bool:
        return self.box is not None


class Window(Collects):
    def __init__(
        self, source: Node, size: int, shift: int, stride: int, drop_remainder: bool, box: Any
    ) -> None:
        super().__init__(source)
        self.size, self.shift, self.stride = size, shift, stride
        self.drop_remainder, self.box = drop_remainder, box

    def stacked(self) -> "Window":
        node = copy.copy(self)
        node.box = None
        return node

    def element_in(self, spec: Spec) -> Spec:
        """What is collected of its input's rows."""
        return spec

    def signature(self) -> str:
        return f"window({self.size}, {self.shift}, {self.stride}, {self.drop_remainder})"

    def cardinality(self, inputs: Inputs) -> int:
        rows = inputs[0].cardinality
        needed = (self.size - 1) * self.stride + 1 if self.drop_remainder else 1
        return rows if rows < 0 else max(0, (rows - needed) // self.shift + 1)

    def spec(self, specs: Sequence[Spec]) -> Spec:
        element = self.element_in(specs[0])
        if self.box is not None:
            return Spec(element.structure, (TensorSpec(None, object),) * len(element.leaves))
        return element.with_axis(self.size if self.drop_remainder else None)


class KeyedWindow(Window):
    """Its input gives `(key, element)`, and each key has windows of its own."""

    def element_in(self, spec: Spec) -> Spec:
        return spec.child(-1)

    def signature(self) -> str:
        return f"{super().signature()} by key"

    def cardinality(self, inputs: Inputs) -> int:
        return UNKNOWN


class Group(Collects):
    """Its input gives `(key, group size, -1, element)`, and it collects those by key."""

    def __init__(self, source: Node, box: Any) -> None:
        super().__init__(source)
        self.box = box

    def signature(self) -> str:
        return "group_by_window"

    def spec(self, specs: Sequence[Spec]) -> Spec:
        return specs[0].with_axis(None) if self.box is None else Spec.from_element((0, object()))


class Buckets(Keyed):
    """Its input gives `(bucket, batch size, size to pad to, element)`, and it gives batches."""

    def __init__(
        self,
        source: Node,
        elements: Node,
        sizes: Sequence[int],
        padding: Padding | None,
        drop_remainder: bool,
        description: str,
    ) -> None:
        super().__init__(source, elements)
        self.sizes, self.padding, self.drop_remainder = sizes, padding, drop_remainder
        self.description = description

    def signature(self) -> str:
        return f"buckets({list(self.sizes)}, {self.drop_remainder})"

    def describe(self) -> str:
        return self.description

    def contents(self) -> object:
        return self.padding and self.padding.contents()

    def spec(self, specs: Sequence[Spec]) -> Spec:
        element = super().spec(specs)
        fixed = self.sizes[0] if self.drop_remainder and len(set(self.sizes)) == 1 else None
        return (element if self.padding is None else self.padding.padded(element)).with_axis(fixed)


class SizedBatch(Buckets):
    """Its input gives `(size, element)`. With no `padding`, each batch is an Uncollated."""

    def __init__(
        self, source: Node, elements: Node, budget: float, padding: Padding | None
    ) -> None:
        super().__init__(source, elements, (), padding, False, f"batch_by_size({budget:g})")
        self.budget = budget

    def signature(self) -> str:
        return f"batch_by_size({self.budget!r}, {self.padding is None})"

    def runs_python(self, inputs: Inputs) -> bool:
        return self.padding is None

    def spec(self, specs: Sequence[Spec]) -> Spec:
        return Spec.from_element(object()) if self.padding is None else super().spec(specs)
