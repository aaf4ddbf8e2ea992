"""Sources whose data is traced: they exist only inside the function given to `interleave`."""

from collections.abc import Sequence

import numpy as np

from ..._compiler.frontend.rules.integers import size_of
from ..._compiler.frontend.rules.loops import compute, require
from ..._compiler.ir import Value
from ..._runtime.core.structure import Structure
from ..._types.spec import ONE_INT64, Spec, TensorSpec
from .node import Node


class ArgumentSource(Node):
    values: tuple[Value, ...]
    saves_only_a_count = True


class ArgumentSlices(ArgumentSource):
    def __init__(self, method: str, structure: Structure, values: Sequence[Value]) -> None:
        if not all(value.shape for value in values):
            raise ValueError("cannot slice a scalar")
        first, *others = values
        for other in others:
            first = require(first, compute(np.equal, size_of(values[0], 0), size_of(other, 0)))
        self.method, self.structure, self.values = method, structure, (first, *others)

    def signature(self) -> str:
        return self.method

    def spec(self, specs: Sequence[Spec]) -> Spec:
        leaves = (TensorSpec(value.shape[1:], value.dtype) for value in self.values)
        return Spec(self.structure, tuple(leaves))


class ArgumentRange(ArgumentSource):
    def __init__(self, start: Value, stop: Value, step: Value) -> None:
        self.values = (start, stop, require(step, compute(np.not_equal, step, 0)))

    def signature(self) -> str:
        return "range"

    def spec(self, specs: Sequence[Spec]) -> Spec:
        return ONE_INT64


def argument_sources(root: Node) -> list[ArgumentSource]:
    return list(dict.fromkeys(node for node in root.walk() if isinstance(node, ArgumentSource)))
