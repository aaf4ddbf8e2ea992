"""Nodes with several inputs."""

from collections.abc import Sequence
from functools import partial, reduce

from .._plan.piece import Mode, Piece
from .._plan.planner import Planner
from .._plan.seeds import Randomness
from .._runtime import several
from .._runtime.iterator import Iterator
from .._runtime.recipes import Recipe, Recipes
from .._runtime.structure import Layout, Structure
from .._spec import Spec, joined, joined_layout
from .node import INFINITE, UNKNOWN, Node


def join_recipe(structure: Structure, *layouts: Layout) -> Recipe:
    return Recipe(joined_layout(structure, *layouts))


class _Several(Node):
    def lower_inputs(self, plan: Planner) -> tuple[list[Iterator], list[Mode], list[Spec | None]]:
        iterators, modes, specs = [], [], []
        for node in self.inputs:
            piece = node.lower(plan)
            iterator, mode = plan.finish(piece)
            iterators.append(iterator)
            modes.append(mode)
            specs.append(piece.spec)
        plan.line(self.label)
        return iterators, modes, specs


class Zip(_Several):
    def __init__(
        self, structure: Structure, inputs: Sequence[Node], method: str = "zip", lead: int = 0
    ) -> None:
        """Rows take their ids from input `lead`."""
        self.structure, self.inputs, self.method, self.lead = structure, tuple(inputs), method, lead

    def describe(self) -> str:
        return self.method

    def signature(self) -> str:
        return f"zip({len(self.inputs)})"

    def contents(self) -> object:
        return repr(self.structure)

    def cardinality(self) -> int:
        counts = [node.cardinality() for node in self.inputs]
        return UNKNOWN if UNKNOWN in counts else min(set(counts) - {INFINITE}, default=INFINITE)

    @property
    def counts_only(self) -> bool:
        return all(node.counts_only for node in self.inputs)

    def spec(self) -> Spec:
        return joined(self.structure, [node.spec() for node in self.inputs])

    def lower(self, plan: Planner) -> Piece:
        iterators, modes, specs = self.lower_inputs(plan)
        known = [spec for spec in specs if spec is not None]
        whole = len(known) == len(specs)
        expected = [spec.layout() for spec in known] if whole else None
        recipes = Recipes(plan.run, partial(join_recipe, self.structure), expected, len(specs))
        # Python must not run ahead of an input that may end, or of other Python.
        lockstep = Mode.RUNS_PYTHON in modes and (self.method == "zip" and len(modes) > 1)
        iterator = several.Zip(plan.run, self.label, iterators, recipes, self.lead, lockstep)
        iterator.counts_only = self.counts_only
        return Piece(iterator, joined(self.structure, known) if whole else None, max(modes))


class _Mixture(_Several):
    """Its elements are those of `datasets`, which agree in structure and dtypes."""

    def __init__(self, datasets: Sequence[Node], method: str) -> None:
        self.datasets = self.inputs = tuple(datasets)
        self.method = method
        specs = (n.checked if isinstance(n, _Mixture) else n.known_spec() for n in datasets)
        self.checked: Spec | None = self._common(list(filter(None, specs)))

    def _common(self, specs: Sequence[Spec | None]) -> Spec | None:
        known = [spec for spec in specs if spec is not None]
        if not known or len(known) < len(specs):
            return None
        return reduce(lambda a, b: a.merged(b, self.method), known)

    def describe(self) -> str:
        return self.method

    def spec(self) -> Spec:
        spec = self._common([node.spec() for node in self.datasets])
        assert spec is not None
        return spec

    def piece(self, iterator: Iterator, modes: list[Mode], specs: list[Spec | None]) -> Piece:
        spec = self._common(specs[: len(self.datasets)])
        return Piece(iterator, spec if spec and spec.has_ranks else None, max(modes))


class Concatenate(_Mixture):
    def __init__(self, first: Node, second: Node) -> None:
        super().__init__([first, second], "concatenate")
        if isinstance(first, Concatenate):  # so that a long chain of calls stays one level deep
            self.datasets = self.inputs = (*first.inputs, second)

    def signature(self) -> str:
        return f"concatenate({len(self.inputs)})"

    def cardinality(self) -> int:
        counts = [node.cardinality() for node in self.inputs]
        return INFINITE if INFINITE in counts else UNKNOWN if UNKNOWN in counts else sum(counts)

    @property
    def counts_only(self) -> bool:
        return all(node.counts_only for node in self.inputs)

    def lower(self, plan: Planner) -> Piece:
        iterators, modes, specs = self.lower_inputs(plan)
        iterator = several.Concatenate(plan.run, self.label, iterators)
        iterator.counts_only = self.counts_only
        return self.piece(iterator, modes, specs)


class Choose(_Mixture):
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

    def signature(self) -> str:
        return f"choose({len(self.datasets)}, {self.stops_at_empty})"

    def contents(self) -> object:
        return self.weights

    def cardinality(self) -> int:
        weights = self.weights or [1] * len(self.inputs)
        read = [node for node, weight in zip(self.inputs, weights) if weight]
        return INFINITE if all(node.cardinality() == INFINITE for node in read) else UNKNOWN

    @property
    def reshuffles(self) -> bool:
        return (self.weights is not None and self.randomness.each_epoch) or super().reshuffles

    def lower(self, plan: Planner) -> Piece:
        iterators, modes, specs = self.lower_inputs(plan)
        seed = plan.seed(self.randomness)
        iterator = several.Choose(
            plan.run, self.label, iterators, self.weights, seed, self.stops_at_empty
        )
        return self.piece(iterator, modes, specs)
