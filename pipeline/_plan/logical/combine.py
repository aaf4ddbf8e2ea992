"""Nodes with several inputs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from ..._api import labels
from ..._runtime.core.iterator import Iterator
from ..._runtime.core.layout_plans import LayoutPlan, LayoutPlans
from ..._runtime.core.structure import Layout, Structure
from ..._runtime.iterators import combine
from ..._types.spec import Spec, joined, joined_layout
from ..piece import Mode, Piece, Positions
from ..planner import Planner
from ..seeds import Randomness
from .node import INFINITE, UNKNOWN, Node
from .random_access import Range


def join_recipe(structure: Structure, *layouts: Layout) -> LayoutPlan:
    return LayoutPlan(joined_layout(structure, *layouts))


def _if_all_known(specs: Sequence[Spec | None]) -> list[Spec] | None:
    known = [spec for spec in specs if spec is not None]
    return known if known and len(known) == len(specs) else None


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
    def is_endless(self) -> bool:
        return all(node.is_endless for node in self.inputs)

    @property
    def counts_only(self) -> bool:
        return all(node.counts_only for node in self.inputs)

    def spec(self) -> Spec:
        return joined(self.structure, [node.spec() for node in self.inputs])

    @property
    def is_indexable(self) -> bool:
        usable = all(node.is_indexable or isinstance(node, Range) for node in self.inputs)
        return usable and self.cardinality() >= 0

    def _zip(
        self, plan: Planner, iterators: list[Iterator], mode: Mode, specs: list[Spec] | None
    ) -> Iterator:
        expected = None if specs is None else [spec.layout() for spec in specs]
        recipes = LayoutPlans(
            plan.run, partial(join_recipe, self.structure), expected, len(iterators)
        )
        # Python must not run ahead of an input that may end, or of other Python.
        lockstep = mode is Mode.RUNS_PYTHON and self.method == "zip" and len(iterators) > 1
        iterator = combine.Zip(plan.run, self.label, iterators, recipes, self.lead, lockstep)
        iterator.counts_only = self.counts_only
        return iterator

    def _lower_to_positions(self, plan: Planner) -> Piece:
        pieces = [node.lower(plan) for node in self.inputs]
        plan.line(self.label)
        specs = _if_all_known([piece.spec for piece in pieces])
        stages = (stage for piece in pieces for stage in piece.stages)
        native = all(stage.traced or stage.fetch for stage in stages)
        mode = max(Mode.NATIVE if native else Mode.RUNS_PYTHON, *(piece.mode for piece in pieces))

        def read(wanted: Positions) -> Iterator:
            iterators = []
            for piece in pieces:
                assert isinstance(piece.base, Positions)
                iterators.append(plan.finish(replace(piece, base=piece.base.at(wanted)))[0])
            return self._zip(plan, iterators, mode, specs)

        spec = None if specs is None else joined(self.structure, specs)
        return Piece(Positions(self.cardinality(), 0, read=read), spec, mode)

    def lower(self, plan: Planner) -> Piece:
        if plan.needs_positions:
            return self._lower_to_positions(plan)
        iterators, modes, found = self.lower_inputs(plan)
        specs = _if_all_known(found)
        spec = None if specs is None else joined(self.structure, specs)
        return Piece(self._zip(plan, iterators, max(modes), specs), spec, max(modes))


class _Mixture(_Several):
    """Its elements are those of `datasets`, which agree in structure and dtypes."""

    def __init__(self, datasets: Sequence[Node], method: str) -> None:
        self.datasets = self.inputs = tuple(datasets)
        self.method = method
        labels.check_joined(datasets, method)
        specs = (n.checked if isinstance(n, _Mixture) else n.known_spec() for n in datasets)
        self.checked: Spec | None = self._common(list(filter(None, specs)))

    def _common(self, specs: Sequence[Spec | None]) -> Spec | None:
        known = _if_all_known(specs)
        return None if known is None else reduce(lambda a, b: a.merged(b, self.method), known)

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
    def is_endless(self) -> bool:
        return any(node.is_endless for node in self.inputs)

    @property
    def counts_only(self) -> bool:
        return all(node.counts_only for node in self.inputs)

    def lower(self, plan: Planner) -> Piece:
        iterators, modes, specs = self.lower_inputs(plan)
        iterator = combine.Concatenate(plan.run, self.label, iterators)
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
        self.draws_order = self.weights is not None

    def signature(self) -> str:
        return f"choose({len(self.datasets)}, {self.stops_at_empty})"

    def contents(self) -> object:
        return self.weights

    def cardinality(self) -> int:
        weights = self.weights or [1] * len(self.inputs)
        read = [node for node, weight in zip(self.inputs, weights) if weight]
        return INFINITE if all(node.cardinality() == INFINITE for node in read) else UNKNOWN

    @property
    def is_endless(self) -> bool:
        weights = self.weights or [1] * len(self.datasets)
        endless = [node.is_endless for node, weight in zip(self.datasets, weights) if weight]
        has_choices = all(node.is_endless for node in self.inputs[len(self.datasets) :])
        return has_choices and (all(endless) if self.stops_at_empty else any(endless))

    def lower(self, plan: Planner) -> Piece:
        iterators, modes, specs = self.lower_inputs(plan)
        seed = plan.seed(self.randomness)
        iterator = combine.Choose(
            plan.run, self.label, iterators, self.weights, seed, self.stops_at_empty
        )
        return self.piece(iterator, modes, specs)
