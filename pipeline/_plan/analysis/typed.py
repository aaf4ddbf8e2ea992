"""The typed graph: what is known about each node's elements before any is computed.

It is a snapshot, in which each fact is inferred at its first use, and once. Traces outlast it, in
the nodes' histories.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from enum import Flag, auto
from typing import Any, Generic, TypeVar

from ..._compiler.breaks.deferred import Deferred, defer_assignments
from ..._compiler.frontend.guards import Guard
from ..._compiler.frontend.state import Untraceable, assume
from ..._compiler.frontend.trace import NotTraced, Traced
from ..._types.spec import Spec
from ..logical.arguments import ArgumentSource
from ..logical.history import StageHistory, Trace
from ..logical.indexable import Indexable
from ..logical.maps import Filter, FunctionNode, Interleave, Map, Scan
from ..logical.node import INFINITE, UNKNOWN, Node
from ..logical.random_access import RandomAccessSource
from ..logical.readers import Reader
from ..logical.repeat import Repeat
from ..logical.shuffles import RandomNumbers
from ..logical.stored import CacheContents, FileCache, MemoryCache, Stored
from ..traversal import post_order
from . import provenance, tracing
from .inner_histories import shared_history
from .shared_state import PythonStage, stale_read
from .templates import is_same_for_every_row

T = TypeVar("T")


class Effect(Flag):
    NONE = 0
    RUNS_PYTHON = auto()
    #: It is known to draw at random. A function that runs as Python may do so too.
    DRAWS = auto()
    #: It reads files as streams.
    READS_FILES = auto()
    OPENS_DATASETS = auto()
    REPEATS = auto()


_FIXED_EFFECTS = (
    (Reader, Effect.READS_FILES),
    (RandomNumbers, Effect.DRAWS),
    (Repeat, Effect.REPEATS),
)


class _lazy(Generic[T]):
    """As `functools.cached_property`, which before Python 3.12 holds one lock for all instances."""

    def __init__(self, rule: Callable[["TypedNode"], T]) -> None:
        self._rule, self._name = rule, rule.__name__

    def __get__(self, typed: "TypedNode", owner: type) -> T:
        vars(typed)[self._name] = value = self._rule(typed)
        return value


class _bottom_up(_lazy[T]):
    """A fact whose rule needs the inputs'. Those come first, so a long chain does not recurse."""

    def __get__(self, typed: "TypedNode", owner: type) -> T:
        stack, name = [typed], self._name
        while stack:
            if pending := [each for each in stack[-1].inputs if name not in vars(each)]:
                stack += reversed(pending)
            elif name not in vars(top := stack.pop()):
                vars(top)[name] = self._rule(top)
        return vars(typed)[name]  # type: ignore[no-any-return]


class TypedNode:
    def __init__(
        self,
        node: Node,
        inputs: tuple["TypedNode", ...],
        shared: dict[Hashable, Any] | None,
        is_template: bool,
    ) -> None:
        self._is_template = is_template
        self.node, self.inputs, self._shared = node, inputs, shared
        self._height: int = inputs[0]._height + 1 if inputs else 0

    def walk(self) -> list["TypedNode"]:
        return post_order(self)

    @_bottom_up
    def cardinality(self) -> int:
        return self.node.cardinality(self.inputs)

    def assume_cardinality(self, count: int) -> None:
        """For a count that only reading can tell. Call it before any later node's is asked for."""
        vars(self)["cardinality"] = count

    @_bottom_up
    def is_endless(self) -> bool:
        count = self.cardinality
        return count == INFINITE or (count == UNKNOWN and self.node.is_endless(self.inputs))

    @_bottom_up
    def is_indexable(self) -> bool:
        """Whether any of its rows can be computed from an index alone."""
        if isinstance(self.node, FileCache):
            return self.cardinality >= 0 and provenance.has_file(self.node)
        if isinstance(self.node, MemoryCache):
            return self.cardinality >= 0 and self.is_filled
        return self.node.is_indexable(self.inputs)

    @_bottom_up
    def saves_only_a_count(self) -> bool:
        own = self.node.saves_only_a_count
        return all(each.saves_only_a_count for each in self.inputs) if own is None else own

    @_bottom_up
    def all_save_only_counts(self) -> bool:
        """It and every node before it, even before a cache."""
        return self.saves_only_a_count and all(each.all_save_only_counts for each in self.inputs)

    @_lazy
    def cache_contents(self) -> CacheContents | None:
        return self.node.slot.contents if isinstance(self.node, MemoryCache) else None

    @property
    def is_filled(self) -> bool:
        """It is a memory cache that has every element, so its input will not run."""
        return self.cache_contents is not None and self.cache_contents.store.is_finished

    @_lazy
    def history(self) -> StageHistory:
        node = self.node
        assert isinstance(node, FunctionNode | RandomAccessSource)
        if self._shared is None or isinstance(node, RandomAccessSource):
            return node.history
        return shared_history(node, self._height, self._shared)

    @_bottom_up
    def python_stages(self) -> list[PythonStage]:
        """Those that reading it runs, itself included."""
        inputs = () if self.is_filled else self.inputs
        earlier = [stage for each in inputs for stage in each.python_stages]
        if Effect.RUNS_PYTHON not in self.effects:
            return earlier
        return [*earlier, (self.node, self.deferred if type(self.deferred) is Deferred else None)]

    def stale_read(self, guard: Guard) -> NotTraced | None:
        """Why a trace with this guard cannot stand for its function here, if so."""
        return stale_read(guard, self.inputs[0].python_stages) if guard.has_values else None

    def trace_for(self, specs: Sequence[Spec | None]) -> Trace | None:
        """None if it has no function to trace, or if only the first row can tell its input."""
        node = self.node
        if not isinstance(node, FunctionNode) or specs[0] is None:
            return None
        trace = tracing.trace_of(node, specs[0], self.history, is_inner=self.is_opened_by_python)
        if isinstance(trace.outcome, Traced) or trace.as_arrays:
            stale = self.stale_read(trace.outcome.guard)
            trace = Trace(stale, trace.input_spec, trace.serial) if stale else trace
        if self._is_template:  # its node, and so its history, may be an outer dataset's too
            return tracing.without_generators(trace, tracing.IN_INNER_DATASET)
        return trace

    @_lazy
    def trace(self) -> Trace | None:
        return self.trace_for([each.spec for each in self.inputs])

    def _template_of(self, trace: Trace | None) -> "TypedNode | None":
        if trace and isinstance(trace.outcome, Traced) and isinstance(self.node, Interleave):
            return typed(tracing.inner_node(trace.outcome.dataset), self._shared, is_template=True)
        return None

    @_lazy
    def template(self) -> "TypedNode | None":
        """For `interleave`: the dataset that its traced function returns, for any row."""
        return self._template_of(self.trace)

    @property
    def is_opened_by_python(self) -> bool:
        """It is in a dataset that an `interleave` function has just built, for one row."""
        return self._shared is not None

    @property
    def shared_histories(self) -> dict[Hashable, Any]:
        """For the datasets that it opens."""
        return self.history.inner if self._shared is None else self._shared

    @_lazy
    def _stale_inner_read(self) -> NotTraced | None:
        """A dataset that Python opens is checked as it opens, and so sees the change."""
        members = self.template.walk() if self.template else ()
        traces = (trace for member in members for trace in member.traces())
        found = (self.stale_read(each.guard) for each in traces if isinstance(each, Traced))
        return next(filter(None, found), None)

    @_lazy
    def why_python(self) -> NotTraced | None:
        """Why its function is not compiled, if that is known before the first row."""
        if self.trace is None:
            has_fixed_plan = isinstance(self.node, Interleave | Scan)
            return NotTraced("its input comes from Python") if has_fixed_plan else None
        if isinstance(self.trace.outcome, NotTraced):
            return self.trace.outcome
        if self._stale_inner_read:
            return self._stale_inner_read
        if self.template is not None and (stage := self.template.first_python) is not None:
            because = f": {stage.why_python}" if stage.why_python else ""
            return NotTraced(f"{stage.node.label} in it is Python{because}")
        return None

    def _shares_python_stages(self) -> bool:
        """Whether a template that has Python stages can still stand for all its datasets."""
        node, trace = self.node, self.trace
        if self.template is None or not isinstance(node, Interleave) or node.parallelism:
            return False
        if self._stale_inner_read:
            return False
        assert trace is not None
        in_python = (each for each in self.template.walk() if Effect.RUNS_PYTHON in each.effects)
        return all(is_same_for_every_row(each.node, trace.outcome.guard) for each in in_python)

    @_lazy
    def compiled(self) -> Traced | None:
        """Its function's trace, if that will run natively."""
        if self.trace is None or (self.why_python and not self._shares_python_stages()):
            return None
        assert isinstance(self.trace.outcome, Traced)
        return self.trace.outcome

    @_lazy
    def deferred(self) -> Deferred | NotTraced | None:
        """For a map that assigns to what it captured: its trace without those assignments."""
        trace, node = self.trace, self.node
        if trace is None or not isinstance(node, Map) or not node.unpacks:
            return None
        history = self.history
        if not isinstance(trace.outcome, NotTraced) or not trace.outcome.assigns:
            return None
        spec, known = history.deferred or (None, None)
        if known is None or spec != trace.input_spec or not known.guard.holds():
            fresh = defer_assignments(node.function, trace.input_spec)
            if isinstance(fresh, NotTraced) and known is not None and fresh == known:
                fresh.guard.ignore_changes_seen_by(known.guard)
            history.deferred = trace.input_spec, (known := fresh)
        return (isinstance(known, Deferred) and self.stale_read(known.guard)) or known

    def traces(self) -> Iterator[Traced | NotTraced]:
        """All that decide how it runs."""
        if self.trace is not None:
            yield self.trace.outcome
        for member in self.template.walk() if self.template else ():
            yield from member.traces()

    def _spec_from(
        self, specs: Sequence[Spec], trace: Trace | None, template: "TypedNode | None"
    ) -> Spec | None:
        if isinstance(self.node, RandomAccessSource) and not isinstance(self.node, Indexable):
            return self.node.spec(specs) or tracing.trace_of_lookup(self.node).spec
        if trace is None or isinstance(trace.outcome, NotTraced) or isinstance(self.node, Filter):
            return self.node.spec(specs)
        if template is not None:
            return template.spec
        return trace.outcome.spec.child(1) if isinstance(self.node, Scan) else trace.outcome.spec

    def spec_for(self, specs: Sequence[Spec]) -> Spec | None:
        """Its spec, if its inputs had these."""
        trace = self.trace_for(specs)
        return self._spec_from(specs, trace, self._template_of(trace))

    @_bottom_up
    def spec(self) -> Spec | None:
        """None unless every leaf is known to be an array of a certain dtype and rank."""
        if self.cache_contents is not None and self.is_filled:
            return self.cache_contents.spec
        given = [each.spec for each in self.inputs[: self.node.spec_arity]]
        specs = [spec for spec in given if spec is not None]
        if len(specs) < len(given) or (self.template and self.why_python):
            return None
        spec = self._spec_from(specs, self.trace, self.template)
        return spec if spec is not None and spec.has_ranks else None

    @_lazy
    def effects(self) -> Effect:
        """Its own, and not its inputs'."""
        node = self.node
        if not isinstance(node, FunctionNode):
            for kind, effect in _FIXED_EFFECTS:
                if isinstance(node, kind):
                    return effect
            return Effect.RUNS_PYTHON if node.runs_python(self.inputs) else Effect.NONE
        if self.compiled is None or self.why_python:
            effects = Effect.RUNS_PYTHON
        else:
            effects = Effect.DRAWS if self.compiled.draws_at_random else Effect.NONE
        return effects | Effect.OPENS_DATASETS if isinstance(node, Interleave) else effects

    @_bottom_up
    def all_effects(self) -> Effect:
        """With those of every node before it."""
        effects = self.effects
        for each in self.inputs:
            effects |= each.all_effects
        return effects

    @property
    def first_python(self) -> "TypedNode | None":
        """The earliest stage that reading it runs as Python."""
        earlier = (each.first_python for each in self.inputs if not self.is_filled)
        own = self if Effect.RUNS_PYTHON in self.effects else None
        return next(filter(None, earlier), own)


def typed(
    root: Node, shared: dict[Hashable, Any] | None = None, *, is_template: bool = False
) -> TypedNode:
    """`shared` is for a dataset that `interleave` opened: its `shared_histories`."""
    done: dict[Node, TypedNode] = {}
    stack = [root]
    while stack:
        if pending := [node for node in stack[-1].inputs if node not in done]:
            stack += pending
        elif (node := stack.pop()) not in done:
            inputs = tuple(done[each] for each in node.inputs)
            done[node] = TypedNode(node, inputs, shared, is_template)
    return done[root]


def cardinality_of(root: Node) -> int:
    """For a caller that may be traced, and so must not take a length that varies as a constant."""
    if any(isinstance(node, ArgumentSource) for node in root.walk()):
        raise Untraceable("the length of a dataset that depends on the data")
    return assume(lambda: typed(root).cardinality)


def is_always_indexable(source: TypedNode) -> bool:
    """Not through a cache, which has random access only once it is filled."""
    return not any(isinstance(each.node, Stored) for each in source.walk()) and source.is_indexable
