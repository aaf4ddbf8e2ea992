"""Nodes with several inputs."""

from collections.abc import Sequence
from functools import reduce

from ..._runtime.core.structure import Structure
from ..._types.spec import Spec, joined
from .node import INFINITE, UNKNOWN, Inputs, Node
from .random_access import Range
from .randomness import Randomness


class Zip(Node):
    saves_only_a_count = None
    #: Its rows take their ids from this input.
    lead = 0

    def __init__(self, structure: Structure, inputs: Sequence[Node]) -> None:
        self.structure, self.inputs = structure, tuple(inputs)

    def signature(self) -> str:
        return f"zip({len(self.inputs)})"

    def describe(self) -> str:
        return "zip"

    def contents(self) -> object:
        return repr(self.structure)

    def cardinality(self, inputs: Inputs) -> int:
        counts = {each.cardinality for each in inputs}
        return UNKNOWN if UNKNOWN in counts else min(counts - {INFINITE}, default=INFINITE)

    def is_endless(self, inputs: Inputs) -> bool:
        return all(each.is_endless for each in inputs)

    def is_indexable(self, inputs: Inputs) -> bool:
        pairs = zip(self.inputs, inputs)
        has_indices = all(each.is_indexable or isinstance(node, Range) for node, each in pairs)
        return has_indices and self.cardinality(inputs) >= 0

    def spec(self, specs: Sequence[Spec]) -> Spec:
        return joined(self.structure, specs)


class Enumerate(Zip):
    """A counter beside the elements."""

    lead = 1

    def describe(self) -> str:
        return "enumerate"


class ZipValidity(Zip):
    """A padded shard, beside a flag that is False for the padding."""

    def describe(self) -> str:
        return "shard with valid"


def common_spec(specs: Sequence[Spec], method: str) -> Spec:
    return reduce(lambda first, second: first.merged(second, method), specs)


class Mixture(Node):
    """Its elements are those of its first `spec_arity` inputs, which agree in their types."""

    spec_arity: int
    #: What their specs had in common when it was built, so that a long chain checks each once.
    checked_spec: Spec | None = None

    def __init__(self, datasets: Sequence[Node], method: str) -> None:
        self.inputs, self.spec_arity, self.method = tuple(datasets), len(datasets), method

    def describe(self) -> str:
        return self.method

    def spec(self, specs: Sequence[Spec]) -> Spec:
        return common_spec(specs, self.method)


class Concatenate(Mixture):
    saves_only_a_count = None

    def __init__(self, first: Node, second: Node) -> None:
        # A long chain of calls stays one level deep.
        earlier = first.inputs if isinstance(first, Concatenate) else (first,)
        super().__init__([*earlier, second], "concatenate")

    def signature(self) -> str:
        return f"concatenate({len(self.inputs)})"

    def cardinality(self, inputs: Inputs) -> int:
        counts = [each.cardinality for each in inputs]
        return INFINITE if INFINITE in counts else UNKNOWN if UNKNOWN in counts else sum(counts)

    def is_endless(self, inputs: Inputs) -> bool:
        return any(each.is_endless for each in inputs)


class IndexedConcatenate(Concatenate):
    """It has random access if its inputs do."""

    def __init__(self, model: Concatenate, inputs: Sequence[Node]) -> None:
        Mixture.__init__(self, inputs, model.method)
        self.name = model.name

    def is_indexable(self, inputs: Inputs) -> bool:
        return all(each.is_indexable for each in inputs)


class Choose(Mixture):
    randomness: Randomness

    def __init__(
        self,
        datasets: Sequence[Node],
        chooser: Node | list[float],
        stops_at_empty: bool,
        randomness: Randomness,
        method: str,
    ) -> None:
        """`chooser` is the weights, or gives each row's choice as an int64."""
        super().__init__(datasets, method)
        self.weights = None if isinstance(chooser, Node) else chooser
        self.inputs += (chooser,) if isinstance(chooser, Node) else ()
        self.stops_at_empty, self.randomness = stops_at_empty, randomness
        self.draws_order = self.weights is not None

    def signature(self) -> str:
        return f"choose({self.spec_arity}, {self.stops_at_empty})"

    def contents(self) -> object:
        return self.weights

    def cardinality(self, inputs: Inputs) -> int:
        read = (each for each, weight in zip(inputs, self.weights or [1] * len(inputs)) if weight)
        return INFINITE if all(each.cardinality == INFINITE for each in read) else UNKNOWN

    def is_endless(self, inputs: Inputs) -> bool:
        weights = self.weights or [1] * self.spec_arity
        endless = [each.is_endless for each, weight in zip(inputs, weights) if weight]
        has_choices = all(each.is_endless for each in inputs[self.spec_arity :])
        return has_choices and (all(endless) if self.stops_at_empty else any(endless))


class WeightedRoundRobin(Mixture):
    """Its inputs give `(size, element)`, and each has its weight's share of the total size."""

    def __init__(
        self, datasets: Sequence[Node], weights: list[float], stops_at_empty: bool
    ) -> None:
        super().__init__(datasets, "sample_from_datasets")
        self.weights, self.stops_at_empty = weights, stops_at_empty

    def signature(self) -> str:
        return f"mix by size({self.spec_arity}, {self.stops_at_empty})"

    def contents(self) -> object:
        return self.weights

    def is_endless(self, inputs: Inputs) -> bool:
        endless = [each.is_endless for each, weight in zip(inputs, self.weights) if weight]
        return all(endless) if self.stops_at_empty else any(endless)
