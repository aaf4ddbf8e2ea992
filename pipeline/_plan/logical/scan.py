from collections.abc import Callable
from functools import partial
from typing import Any

from ..._base.errors import locate
from ..._compiler.compile import compile_functions
from ..._compiler.frontend.trace import NotTraced, Traced, trace
from ..._execution.peeking import KeptResults, peek_spec
from ..._runtime.core import leaves
from ..._runtime.core.layout_plans import LayoutPlan, LayoutPlans
from ..._runtime.core.structure import Layout, flatten
from ..._runtime.core.transform import Step
from ..._runtime.iterators import scan
from ..._types.spec import Spec, TensorSpec, child_layout, joined, tuple_of
from .. import checks
from ..advice import Advice
from ..analysis.fingerprint import digest_value
from ..piece import Mode, Piece
from ..planner import Planner
from ..seeds import Randomness
from .combine import join_recipe
from .node import Node, Unary, name_of

_PAIR = tuple_of(2)
_MOST_WIDENINGS = 4


def _exact_spec(element: Any) -> Spec:
    structure, found = flatten(element)
    arrays = map(leaves.as_array, found)
    specs = (
        TensorSpec(None, object) if a is None else TensorSpec(a.shape, a.dtype) for a in arrays
    )
    return Spec(structure, tuple(specs))


def _is_pair(structure: Any) -> bool:
    return structure.container is tuple and len(structure.children) == 2


class Scan(Unary):
    randomness: Randomness

    def __init__(
        self, source: Node, initial: Any, function: Callable[..., Any], label: str | None = None
    ) -> None:
        super().__init__(source)
        self.initial, self.function, self._label = initial, function, label
        self.randomness = Randomness()
        self._kept, self._advice = KeptResults(), Advice()

    def describe(self) -> str:
        return self._label or f"scan({name_of(self.function)})"

    def signature(self) -> str:
        return "scan"

    def functions(self) -> list[Callable[..., Any]]:
        return [self.function]

    def contents(self) -> object:
        return digest_value(self.initial)

    def cardinality(self) -> int:
        return self.source.cardinality()

    def _trace(self, element: Spec | None) -> tuple[Traced, Spec] | NotTraced:
        """For a state that the function gives back with the same dtypes and ranks."""
        if element is None:
            return NotTraced("its input comes from Python")
        state = _exact_spec(self.initial)
        for _ in range(_MOST_WIDENINGS):
            pair = joined(_PAIR, [state, element])
            traced = trace(self.function, pair)
            if isinstance(traced, NotTraced):
                return traced
            if not _is_pair(traced.structure):
                return NotTraced("it does not return (state, output)")
            try:
                widened = state.merged(traced.spec.child(0), "scan")
            except TypeError:
                break
            if widened == state:
                return traced, pair
            state = widened
        return NotTraced("the state changes its structure or dtype; start it as it will be")

    def spec(self) -> Spec:
        traced = self._trace(self.source.spec())
        if not isinstance(traced, NotTraced):
            return traced[0].spec.child(1)
        return peek_spec(self)

    def _halves(self, layout: Layout) -> LayoutPlan:
        if _is_pair(layout.structure):
            return LayoutPlan(child_layout(layout, 0), child_layout(layout, 1))
        error = TypeError(f"the function must return (state, output), got {layout.structure}")
        return LayoutPlan(refusal=locate(error, self.label, None))

    def lower(self, plan: Planner) -> Piece:
        piece = self.source.lower(plan)
        rows, mode = plan.finish(piece)
        line = plan.line(self.label, *self._advice.on_fallbacks(), node=self)
        outcome = self._trace(piece.spec)
        program = spec = inputs = outputs = None
        if_random, traces = plan.if_random(self.label), []
        if isinstance(outcome, NotTraced):
            line.runs_as = "Python"
            line.notes.append(str(outcome))
            rows, mode = plan.ready_for_python(rows, mode), Mode.RUNS_PYTHON
        else:
            traced, pair = outcome
            checks.check_draws(traced, if_random)
            plan.bindings += traced.guard.bindings
            traces.append(traced)
            line.is_random = traced.draws_at_random
            program, notes, _ = compile_functions([(traced, False)], pair, optimized=plan.optimized)
            line.notes += notes
            spec, outputs = traced.spec.child(1), [traced.spec.layout()]
            inputs = [pair.child(0).layout(), pair.child(1).layout()]
        checked = checks.checking_draws(self.function, if_random)
        function, seed = (
            self._kept.around(checked, peeking=plan.peeking),
            plan.seed(self.randomness),
        )
        step = Step(
            function, self.label, seed, inspect=checks.inspector(self.function, self._advice)
        )
        transform = plan.transform_of(step, program, traces, self._advice)
        iterator = scan.Scan(
            plan.run,
            self.label,
            rows,
            transform,
            self.initial,
            LayoutPlans(plan.run, partial(join_recipe, _PAIR), inputs, 2),
            LayoutPlans(plan.run, self._halves, outputs),
            mode is Mode.RUNS_PYTHON,
        )
        iterator.lines = (line,)
        return Piece(iterator, spec, mode)
