"""Nodes that make one row of several: windows, groups and buckets."""

from collections.abc import Callable, Sequence
from typing import Any

from ..._runtime.core.stacker import Stacker
from ..._runtime.iterators import group, window
from ..._types import stacking
from ..._types.spec import Spec, TensorSpec
from ..piece import Mode, Piece
from ..planner import Planner
from .filters import stripping
from .node import Node, Unary
from .padding import Padding

#: Makes a Python value of some rows, such as a dataset of them.
Box = Callable[[Sequence[Any]], Any]


def has_fixed_shapes(spec: Spec | None) -> bool:
    return spec is not None and all(
        s.shape is not None and None not in s.shape for s in spec.leaves
    )


class _Collects(Unary):
    """With a `box`, each row that it gives is Python's. Without, the rows are stacked."""

    box: Box | None = None

    def collected(self, spec: Spec) -> Spec:
        raise NotImplementedError

    def spec(self) -> Spec:
        return self.collected(self.source.spec())

    def prepare(self, plan: Planner, piece: Piece) -> tuple[Any, Stacker, Mode]:
        box = self.box
        if box is None:
            rows, mode = plan.finish(piece)
            plan.line(self.label)
            return rows, Stacker(plan.run, self.label, stacking.stack), mode
        rows = plan.python_input(piece)
        plan.line(self.label, "makes a dataset of each", runs_as="Python")
        stacker = Stacker(plan.run, self.label, lambda rows, _: box(rows), is_native=False)
        return rows, stacker, Mode.RUNS_PYTHON

    def known(self, spec: Spec | None) -> Spec | None:
        return None if spec is None or self.box is not None else self.collected(spec)


class Window(_Collects):
    def __init__(
        self,
        source: Node,
        size: int,
        shift: int,
        stride: int,
        drop_remainder: bool,
        box: Box | None,
    ) -> None:
        super().__init__(source)
        self.size, self.shift, self.stride = size, shift, stride
        self.drop_remainder, self.box = drop_remainder, box

    def stacked(self) -> "Window":
        node = Window(self.source, self.size, self.shift, self.stride, self.drop_remainder, None)
        node.name = self.name
        return node

    def describe(self) -> str:
        return f"window({self.size}, {self.shift}, {self.stride}, {self.drop_remainder})"

    def cardinality(self) -> int:
        rows = self.source.cardinality()
        needed = (self.size - 1) * self.stride + 1 if self.drop_remainder else 1
        return rows if rows < 0 else max(0, (rows - needed) // self.shift + 1)

    def collected(self, spec: Spec) -> Spec:
        if self.box is not None:
            return Spec(spec.structure, (TensorSpec(None, object),) * len(spec.leaves))
        return spec.with_axis(self.size if self.drop_remainder else None)

    def lower(self, plan: Planner) -> Piece:
        piece = self.source.lower(plan)
        rows, stacker, mode = self.prepare(plan, piece)
        windows = window.Window(
            plan.run,
            self.label,
            rows,
            stacker,
            self.size,
            self.shift,
            self.stride,
            self.drop_remainder,
            mode is Mode.RUNS_PYTHON,
        )
        return Piece(windows, self.known(piece.spec), mode)


class Group(_Collects):
    """Its source gives (key, group size, -1, element), and it gives those stacked or boxed."""

    def __init__(self, source: Node, box: Box | None) -> None:
        super().__init__(source)
        self.box = box

    def describe(self) -> str:
        return "group_by_window"

    def collected(self, spec: Spec) -> Spec:
        return spec.with_axis(None) if self.box is None else Spec.from_element((0, object()))

    def lower(self, plan: Planner) -> Piece:
        piece = self.source.lower(plan)
        rows, stacker, mode = self.prepare(plan, piece)
        groups = group.Group(
            plan.run, self.label, rows, stacker, None, False, mode is Mode.RUNS_PYTHON
        )
        return Piece(groups, self.known(piece.spec), mode)


class Buckets(Unary):
    """Its source gives (bucket, batch size, size to pad to, element), and it gives batches."""

    def __init__(
        self,
        source: Node,
        elements: Node,
        sizes: Sequence[int],
        padding: Padding | None,
        drop_remainder: bool,
        description: str,
    ) -> None:
        super().__init__(source)
        self.sizes, self.padding, self.drop_remainder = sizes, padding, drop_remainder
        self.elements, self.description = elements, description
        if padding is not None:
            padding.check(elements)

    def describe(self) -> str:
        return self.description

    def signature(self) -> str:
        return f"buckets({list(self.sizes)}, {self.drop_remainder})"

    def contents(self) -> object:
        return self.padding and self.padding.contents()

    def _batched(self, spec: Spec) -> Spec:
        fixed = self.sizes[0] if self.drop_remainder and len(set(self.sizes)) == 1 else None
        return (spec if self.padding is None else self.padding.padded(spec)).with_axis(fixed)

    def spec(self) -> Spec:
        return self._batched(self.elements.spec())

    def lower(self, plan: Planner) -> Piece:
        piece = self.source.lower(plan)
        rows, mode = plan.finish(piece)
        plan.line(self.label)
        spec = piece.spec and piece.spec.child(-1)
        if self.padding is None:
            stacker = Stacker(plan.run, self.label, stacking.stack)
        else:
            stacker = self.padding.stacker(plan.run, self.label, spec)
        strip = stripping(plan.run, piece.spec)
        batches = group.Group(
            plan.run,
            self.label,
            rows,
            stacker,
            strip,
            self.drop_remainder,
            mode is Mode.RUNS_PYTHON,
        )
        return Piece(batches, spec and self._batched(spec), mode)
