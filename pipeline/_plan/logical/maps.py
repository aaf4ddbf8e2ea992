"""Nodes that call a function for each element."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ..._ops.casting import cast_floats, name_of_float
from ..._types.spec import DType, Spec, TensorSpec
from ..fingerprint import digest_value
from .history import StageHistory
from .node import Inputs, Node, Transparent, Unary, name_of
from .peeked import KeptResults
from .randomness import Randomness

if TYPE_CHECKING:
    from ..._workers.processes.pool import ProcessPool

DEFAULT_CYCLE_LENGTH = 16


class FunctionNode(Unary):
    """Calls `function`, which is traced, for each element."""

    parallelism: int | None = None
    processes: "ProcessPool | None" = None
    #: A tuple is passed as several arguments.
    unpacks = True

    def __init__(self, source: Node, function: Callable[..., Any]) -> None:
        super().__init__(source)
        self.function, self.history, self.kept = function, StageHistory(), KeptResults()

    def functions(self) -> list[Callable[..., Any]]:
        return [self.function]

    def spec(self, specs: Sequence[Spec]) -> Spec | None:
        return None


class Elementwise(FunctionNode):
    """A map or a filter that the user asked for, or that is a step of another method."""

    randomness: Randomness

    def __init__(
        self,
        source: Node,
        function: Callable[..., Any],
        parallelism: int | None = None,
        processes: "ProcessPool | None" = None,
        *,
        part_of: str | None = None,
        randomness: Randomness | None = None,
    ) -> None:
        """`part_of` names the method that this is a step of. Its function takes elements whole."""
        super().__init__(source, function)
        self.parallelism, self.processes = parallelism, processes
        self.part_of, self.unpacks = part_of, part_of is None
        self.randomness = randomness or Randomness()

    def describe(self) -> str:
        return self.part_of or f"{self.signature()}({name_of(self.function)})"


class Map(Elementwise, Transparent):
    def signature(self) -> str:
        return "map"


class Filter(Elementwise):
    def signature(self) -> str:
        return "filter"

    def spec(self, specs: Sequence[Spec]) -> Spec:
        return specs[0]


class Cast(FunctionNode, Transparent):
    """A loader's `dtype`. It has no seed and no signature, so a state loads with it or without."""

    unpacks = False

    def __init__(self, source: Node, dtype: DType) -> None:
        super().__init__(source, partial(cast_floats, dtype))
        self.dtype = dtype

    def signature(self) -> None:
        return None

    def describe(self) -> str:
        return f"cast to {name_of_float(self.dtype)}"

    def functions(self) -> list[Callable[..., Any]]:
        return []

    def spec(self, specs: Sequence[Spec]) -> Spec:
        structure, leaves = specs[0]
        cast = (TensorSpec(s.shape, self.dtype) if s.dtype.kind == "f" else s for s in leaves)
        return Spec(structure, tuple(cast))


class Scan(FunctionNode):
    randomness: Randomness

    def __init__(
        self, source: Node, initial: Any, function: Callable[..., Any], label: str | None = None
    ) -> None:
        super().__init__(source, function)
        self.initial, self._label, self.randomness = initial, label, Randomness()

    def signature(self) -> str:
        return "scan"

    def describe(self) -> str:
        return self._label or f"scan({name_of(self.function)})"

    def contents(self) -> object:
        return digest_value(self.initial)

    def cardinality(self, inputs: Inputs) -> int:
        return inputs[0].cardinality


class Interleave(FunctionNode):
    """`interleave` and `flat_map`. Its function returns a dataset."""

    randomness: Randomness
    #: If it is a reader's `num_parallel_reads`: that reader, over one file after another.
    reader: Node | None = None

    def __init__(
        self,
        source: Node,
        function: Callable[..., Any],
        cycle: int,
        block: int,
        parallelism: int | None,
        description: str,
    ) -> None:
        super().__init__(source, function)
        self.cycle, self.block, self.parallelism = cycle, block, parallelism
        self.description, self.randomness = description, Randomness()

    def signature(self) -> str:
        return f"interleave({self.cycle}, {self.block})"

    def describe(self) -> str:
        return self.description
