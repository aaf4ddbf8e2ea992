"""Traces a span of a function, and runs its program for one row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.core import draws
from ..._runtime.core.patterns import Container, Leaf, Pattern, Same, match
from ..._runtime.core.structure import Structure
from ..._runtime.core.transform import run_for_row
from ..._types.spec import Spec, TensorSpec, tuple_of
from .. import ir
from ..compile import compile_functions
from ..frontend.control.joins import count_draws
from ..frontend.guards import RowGuard
from ..frontend.proxies import Proxy
from ..frontend.rules.fallbacks import evaluate_fallible
from ..frontend.state import FALSE, MOST_OPERATIONS, PathRaises, Untraceable, this_path
from ..frontend.trace import NotTraced, Traced, as_result, trace
from ..frontend.tracer import ITEM_KINDS, Kind, value_of, wrap
from ..ir.graph import INPUT
from ..ir.traversal import replace_returns
from .body import Body, Span
from .crossing import Computed, Crossing, Template, converter_for, write_back
from .patterns import is_singleton, walk

_DRAW_COUNT = TensorSpec((), np.int64)
#: In operations. A run may do much on constants alone.
_COST_OF_A_RUN = 40


@dataclass
class Budget:
    """The tracing that may yet be done in search of segments. It bounds the start time."""

    failures: int = 24
    operations: float = 2 * MOST_OPERATIONS

    @property
    def is_spent(self) -> bool:
        return self.failures <= 0 or self.operations < 0


class Role(NamedTuple):
    #: It starts a map's function, whose arguments nothing else can see.
    owns_inputs: bool
    #: What the function returns is a map's result, of which only the values matter.
    gives_element: bool


class Unfinished(NamedTuple):
    """What the function returns for a row that it leaves to its tail. No result has this type."""

    leaves: tuple[Any, ...]


class Failure(NamedTuple):
    why: NotTraced
    #: The unit that cannot be traced. None if they all can, and their results cannot be passed on.
    unit: int | None


class _Effects(NamedTuple):
    """What a segment does, in terms of its inputs and of its program's outputs."""

    computed: tuple[Computed, ...]
    results: tuple[Template, ...]
    #: Input nodes, each with its new contents.
    writes: tuple[tuple[int, Template], ...]


def _admitted(*values: Any) -> tuple[Any, ...]:
    return values


class _Tracing:
    """The program takes the leaves and the count of draws. It gives the values that cross, the
    function's result if that goes to the next stage, and the new count."""

    def __init__(
        self, body: Body, span: Span, patterns: tuple[Pattern, ...], role: Role, budget: Budget
    ) -> None:
        self._budget = budget
        self._body, self._span, self._patterns, self._role = body, span, patterns, role
        self._written: set[int] = set()
        self._unit: int | None = None
        self._has_finished = False
        self.effects: list[_Effects] = []
        self.draws = False

    def _call(self, function: Any, inputs: list[Any]) -> Any:
        def reach(unit: int) -> None:
            if this_path().stays_native == FALSE:  # the last unit printed, for example
                raise PathRaises
            self._unit = unit

        path = this_path()
        # Python statements use the generators themselves, so all draws from them stay Python's.
        path.context.translates_draws = False
        # As in a `try`, an unused result is computed too, since its error would prevent an effect.
        path.open_tries += 1
        if self._budget.operations < 0:
            raise Untraceable("splitting it would take too long")
        try:
            result = function(*inputs, Proxy(None, "progress", call=reach))
        finally:
            self._budget.operations -= _COST_OF_A_RUN + path.operations
        path.open_tries -= 1
        evaluate_fallible(path)
        path.end()
        return result

    def _run(self, admitted: tuple[Any, ...]) -> tuple[Any, ...]:
        function, *fixed, (*tracers, first_draw) = admitted
        this_path().draws, self._unit, self._has_finished = (value_of(first_draw), 0), None, False
        crossing = Crossing(iter(tracers), iter(fixed), owns_inputs=self._role.owns_inputs)
        result = self._call(function, list(map(crossing.load, self._patterns)))
        self._has_finished = True
        self._written.update(crossing.written())
        writes = tuple((node, crossing.contents(node)) for node in sorted(self._written))
        is_element = self._span.returns and self._role.gives_element
        values = () if is_element else (result,) if self._span.returns else result
        results = tuple(map(crossing.template, values))
        self.effects.append(_Effects(tuple(crossing.computed), results, writes))
        self.draws |= this_path().draws != (value_of(first_draw), 0)
        total = wrap(count_draws(this_path()), Kind.ARRAY)
        return *crossing.outputs, *([as_result(result)] if is_element else []), total

    def _unit_at(self, where: str | None) -> int:
        """For what is refused before any unit runs."""
        line = int(where.rpartition(":")[2]) if where else 0
        for index in range(self._span.start, self._span.end):
            unit = self._body.units[index]
            if line <= (unit.node.end_lineno or 0) and not unit.is_lookup:
                return index
        return self._span.start

    def trace(self, spec: Spec) -> Traced | Failure:
        function = self._body.function_of(self._span)
        constants = [p.value for p in self._patterns if type(p) is Same]
        fixed = [value for value in constants if not is_singleton(value)]
        while True:
            known, self.effects = len(self._written), []
            outcome = trace(partial(_admitted, function, *fixed), spec, False, finish=self._run)
            # Every path must give the contents of an input that any path writes to.
            if len(self._written) == known or (isinstance(outcome, Traced) and self._agree()):
                break
        if isinstance(outcome, NotTraced):
            unit = self._unit_at(outcome.where) if self._unit is None else self._unit
            return Failure(outcome, None if self._has_finished else unit)
        if not self._agree():
            return Failure(NotTraced("its branches leave variables of different types"), None)
        return outcome

    def _agree(self) -> bool:
        return len(set(map(repr, self.effects))) == 1


def _is_mutable(pattern: Pattern) -> bool:
    if isinstance(pattern, Leaf):
        return pattern.kind is Kind.ARRAY or pattern.kind in ITEM_KINDS
    return isinstance(pattern, Container) and pattern.type in (list, dict)


class Segment:
    """A span that has been traced for values of certain types."""

    def __init__(
        self,
        span: Span,
        patterns: tuple[Pattern, ...],
        role: Role,
        spec: Spec,
        traced: Traced,
        tracing: _Tracing,
    ) -> None:
        self.span, self.patterns, self.role, self.traced = span, patterns, role, traced
        self.guard = RowGuard(traced.guard)
        self.spec, self._draws = spec, tracing.draws
        computed, self._results, self.writes = tracing.effects[0]
        self._converters = [converter_for(each.kind, each.dtype) for each in computed]
        self._gives_element = span.returns and role.gives_element
        nodes = [node for pattern in patterns for node in walk(pattern)]
        self.leaves = [node for node in nodes if isinstance(node, Leaf)]
        mutable = (number for number, node in enumerate(nodes) if _is_mutable(node))
        self._mutable = () if role.owns_inputs else tuple(mutable)

    def compile(self, *, optimized: bool) -> None:
        functions = [(self.traced, False)]
        self._program = compile_functions(functions, self.spec, optimized=optimized).program

    def _writes_reach_others(self, nodes: list[Any]) -> bool:
        arrays = [*(node for node in nodes if type(node) is np.ndarray), *self.guard.arrays]
        return any(
            np.may_share_memory(target, other)
            for number, _ in self.writes
            if type(target := nodes[number]) is np.ndarray
            for other in arrays
            if other is not target
        )

    def shares_memory(self, values: tuple[Any, ...]) -> bool:
        """Whether `run` would leave these to Python because some are, or overlap, others."""
        if match(self.patterns, values, (), frozenset()) is None:
            return False
        found = match(self.patterns, values, self._mutable, self.guard.container_ids)
        return found is None or self._writes_reach_others(found[0])

    def run(self, values: tuple[Any, ...], outputs: Any, is_tail: bool) -> list[Any] | None:
        """Gives the span's outputs, or its result. None leaves the row to Python, with nothing
        changed. `outputs` are the program's, if it has run ahead. The guard must hold."""
        found = match(self.patterns, values, self._mutable, self.guard.container_ids)
        if found is None or (self.writes and self._writes_reach_others(found[0])):
            return None
        nodes, leaves = found
        if outputs is None:
            leaves.append(draws.count() if self._draws else 0)
            if is_tail:
                return [tuple.__new__(Unfinished, (tuple(leaves),))]
            if (outputs := run_for_row(self._program, leaves)) is None:
                return None
        if self._draws:
            draws.advance_to(outputs[-1])
        ready = self._converters and list(map(call, self._converters, outputs))
        for number, template in self.writes:
            write_back(nodes[number], template.fill(nodes, ready))
        if self._gives_element:
            return [outputs[-2]]
        return [template.fill(nodes, ready) for template in self._results]

    def for_elements(self, spec: Spec, leaves: Sequence[Leaf]) -> Traced:
        """Its trace as a stage, which gives each element beside the program's outputs for it.

        `leaves` are the patterns of the element's leaves.
        """
        inputs = ir.arguments(spec)
        by_id = dict(zip(map(id, leaves), inputs))
        values = [*(by_id[id(leaf)] for leaf in self.leaves), ir.constant(np.array(0))]
        body = ir.rewrite(
            self.traced.graph.body,
            lambda old, new: [values[new.attrs["index"]]] if new.op is INPUT else None,
        )
        body = replace_returns(body, lambda outputs: ir.Return((*inputs, *outputs)))
        structure = Structure(tuple, (spec.structure, self.traced.structure))
        return Traced(ir.Graph(inputs, body), structure, self.traced.guard)


def trace_segment(
    body: Body, span: Span, patterns: tuple[Pattern, ...], role: Role, budget: Budget
) -> Segment | Failure:
    leaves = [node for pattern in patterns for node in walk(pattern) if isinstance(node, Leaf)]
    specs = (*(TensorSpec(leaf.shape, leaf.dtype) for leaf in leaves), _DRAW_COUNT)
    spec, tracing = Spec(tuple_of(len(specs)), specs), _Tracing(body, span, patterns, role, budget)
    traced = tracing.trace(spec)
    if isinstance(traced, Failure):
        return traced
    return Segment(span, patterns, role, spec, traced, tracing)
