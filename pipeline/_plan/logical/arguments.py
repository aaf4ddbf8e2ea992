"""Sources whose data is traced: they exist only inside the function given to `interleave`."""

from collections.abc import Sequence

import numpy as np

from ..._compiler.frontend.rules.integers import size_of
from ..._compiler.frontend.rules.loops import compute, require
from ..._compiler.frontend.state import Untraceable
from ..._compiler.ir import Value
from ..._runtime.core.structure import Structure
from ..._runtime.iterators import arguments
from ..._types.spec import ONE_INT64, Spec, TensorSpec
from ..piece import Piece
from ..planner import Planner
from .node import Node


class ArgumentSource(Node):
    values: tuple[Value, ...]

    def cardinality(self) -> int:
        raise Untraceable("the length of a dataset that depends on the data")

    @property
    def counts_only(self) -> bool:
        return True


class ArgumentSlices(ArgumentSource):
    def __init__(self, method: str, structure: Structure, values: Sequence[Value]) -> None:
        if not all(value.shape for value in values):
            raise ValueError("cannot slice a scalar")
        first, *others = values
        for other in others:
            first = require(first, compute(np.equal, size_of(values[0], 0), size_of(other, 0)))
        self.method, self.structure, self.values = method, structure, (first, *others)

    def describe(self) -> str:
        return self.method

    def spec(self) -> Spec:
        specs = (TensorSpec(value.shape[1:], value.dtype) for value in self.values)
        return Spec(self.structure, tuple(specs))

    def lower(self, plan: Planner) -> Piece:
        plan.line(self.label)
        spec = self.spec()
        first = plan.arguments[self]
        return Piece(arguments.ArgumentSlices(plan.run, self.label, first, spec.layout()), spec)


class ArgumentRange(ArgumentSource):
    def __init__(self, start: Value, stop: Value, step: Value) -> None:
        self.values = (start, stop, require(step, compute(np.not_equal, step, 0)))

    def describe(self) -> str:
        return "range"

    def spec(self) -> Spec:
        return ONE_INT64

    def lower(self, plan: Planner) -> Piece:
        plan.line(self.label)
        return Piece(
            arguments.ArgumentRange(plan.run, self.label, plan.arguments[self]), self.spec()
        )


def argument_sources(root: Node) -> list[ArgumentSource]:
    return list(dict.fromkeys(node for node in root.walk() if isinstance(node, ArgumentSource)))
