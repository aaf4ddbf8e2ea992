"""`interleave`. A traced function gives a template; any other is called for each row."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from ..._compiler.compile import compile_functions
from ..._compiler.frontend.trace import NotTraced, Traced, trace_dataset_function
from ..._compiler.ir import Value
from ..._execution.peeking import KeptResults, peek_spec
from ..._runtime.core.iterator import Iterator
from ..._runtime.core.transform import Step
from ..._runtime.core.tuning import ConcurrencyLimiter
from ..._runtime.iterators import interleave
from ..._types.spec import Spec
from .. import checks
from ..advice import Advice
from ..analysis.ordering import ordering_stages, reachable_from
from ..analysis.templates import are_alike, whole_batch_size
from ..piece import Mode, Piece
from ..planner import Planner
from ..seeds import Randomness, next_serial
from .arguments import argument_sources
from .node import Node, Unary, node_of

DEFAULT_CYCLE_LENGTH = 16
_SHUFFLING = {"shuffle", "global_shuffle", "list_files", "sample_from_datasets"}


def _inner_node(dataset: Any) -> Node:
    return node_of(dataset, "what the function returns")


def _argument_values(dataset: Any) -> list[Value]:
    return [value for source in argument_sources(_inner_node(dataset)) for value in source.values]


def _are_alike(first: Any, other: Any) -> bool:
    return are_alike(_inner_node(first), _inner_node(other))


class Interleave(Unary):
    randomness: Randomness

    def __init__(
        self,
        source: Node,
        function: Callable[..., Any],
        cycle: int,
        block: int,
        parallelism: int | None,
        description: str,
    ) -> None:
        super().__init__(source)
        self.function, self.cycle, self.block = function, cycle, block
        self.parallelism, self.description = parallelism, description
        self.randomness = Randomness()
        self._kept, self._advice = KeptResults(), Advice()

    def describe(self) -> str:
        return self.description

    def signature(self) -> str:
        return f"interleave({self.cycle}, {self.block})"

    def functions(self) -> list[Callable[..., Any]]:
        return [self.function]

    @property
    def may_read_files(self) -> bool:
        return True

    @cached_property
    def draws_order(self) -> bool:  # type: ignore[override]
        """A seeded shuffle that the function builds starts afresh each time, and so does not."""
        found = reachable_from(self.function)
        if found.names.isdisjoint(_SHUFFLING | {"filter"}):
            return False
        serial, spec = next_serial(), self.source.known_spec()
        traced = spec and trace_dataset_function(self.function, spec, _argument_values, _are_alike)
        if not isinstance(traced, Traced):
            return bool(found.names & _SHUFFLING) and "seed" not in found.keywords
        seeds = (node.randomness for node in ordering_stages(_inner_node(traced.dataset)))
        return any(s and (not s.is_given or (s.each_epoch and s.serial < serial)) for s in seeds)

    @property
    def opens_shuffling_generators(self) -> bool:  # type: ignore[override]
        from ..._compiler.introspection import generators

        found = reachable_from(self.function)
        shuffles = generators.names_a_shuffle(found) and generators.names_other_draws(found)
        return shuffles and "from_generator" in found.names

    def spec(self) -> Spec:
        traced = trace_dataset_function(
            self.function, self.source.spec(), _argument_values, _are_alike
        )
        if isinstance(traced, Traced):
            plan = Planner.scratch().inner(0)
            if spec := self._lower_inner(plan, _inner_node(traced.dataset))[2]:
                return spec
        return peek_spec(self)

    def _lower_inner(
        self, plan: Planner, node: Node, gate: ConcurrencyLimiter | None = None
    ) -> tuple[Iterator, Mode, Spec | None]:
        plan.arguments, first = {}, 0
        for source in argument_sources(node):
            plan.arguments[source], first = first, first + len(source.values)
        piece = node.lower(plan)
        iterator, mode = plan.finish(piece)
        reads_files = mode is Mode.NATIVE and node.reads_files
        if self.parallelism or (reads_files and self.cycle > 1):
            role = "reads" if reads_files else "prefetch"
            iterator, mode = plan.read_ahead(iterator, mode, node=self, role=role, gate=gate)
        return iterator, mode, piece.spec

    def _instances(
        self, plan: Planner, traced: Traced, serial: int
    ) -> tuple[list[Iterator], Spec | None] | NotTraced:
        instances: list[Iterator] = []
        traces: dict[Any, Any] = {}
        fallbacks = plan.fallbacks_of(self._advice)
        for slot in range(self.cycle):
            inner = plan.inner(serial, traces)
            inner.fallbacks = fallbacks
            iterator, mode, spec = self._lower_inner(inner, _inner_node(traced.dataset))
            if mode is not Mode.NATIVE:
                stage = next(line for line in inner.lines if line.runs_as != "native")
                return NotTraced(f"{stage.label} in it is Python: {'; '.join(stage.notes)}")
            if not slot:
                plan.lines += inner.lines
                plan.bindings += traced.guard.bindings + inner.bindings
            instances.append(iterator)
        return instances, spec

    def lower(self, plan: Planner) -> Piece:
        piece = self.source.lower(plan)
        rows, mode = plan.finish(piece)
        line = plan.line(self.label, *self._advice.on_fallbacks(), node=self)
        seed, serial = plan.seed(self.randomness), next_serial()
        traced: Any = NotTraced("its input comes from Python")
        if piece.spec is not None:
            traced = trace_dataset_function(self.function, piece.spec, _argument_values, _are_alike)
        template = self._instances(plan, traced, serial) if isinstance(traced, Traced) else traced

        if_random, traces = plan.if_random(self.label), []
        if isinstance(template, NotTraced):
            line.runs_as = "Python"
            line.notes.append(str(template))
            instances, spec, program = [], None, None
            rows, mode = plan.ready_for_python(rows, mode), Mode.RUNS_PYTHON
            eager = bool(self.parallelism) and plan.python_may_overlap
        else:
            assert piece.spec is not None
            instances, spec = template
            checks.check_draws(traced, if_random)
            traces.append(traced)
            functions = [(traced, False)]
            program = compile_functions(functions, piece.spec, optimized=plan.optimized).program
            eager = mode is not Mode.RUNS_PYTHON or bool(self.parallelism)

        calls = self.parallelism
        gate = plan.limits.for_interleave(calls, self.cycle, self) if calls else None
        blank = plan.inner(serial)
        blank.captures = None  # each dataset is traced as it is opened

        def lower_dataset(dataset: Any) -> Iterator:
            return self._lower_inner(blank.inner(serial), _inner_node(dataset), gate)[0]

        checked = checks.checking_draws(self.function, if_random)
        function = self._kept.around(checked, peeking=plan.peeking)
        step = Step(
            function, self.label, seed, inspect=checks.inspector(self.function, self._advice)
        )
        iterator = interleave.Interleave(
            plan.run,
            self.label,
            rows,
            plan.transform_of(step, program, traces, None),
            seed,
            lower_dataset,
            instances,
            cycle=self.cycle,
            block=self.block,
            eager=eager and self.cycle > 1,
        )
        iterator.lines = (line,)
        iterator.may_read_files = not instances or _inner_node(traced.dataset).reads_files
        if instances and spec and plan.optimized and self.cycle == 1 and mode is Mode.NATIVE:
            size = whole_batch_size(_inner_node(traced.dataset))
            if size and not self.parallelism:
                iterator.pass_on_whole_batches(size, spec.layout())
                line.notes.append("passes on each full window as it is")
        return Piece(iterator, spec, mode)
