"""Traces a function to a graph, or gives the reason why it has to run as Python."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..._runtime.core.leaves import is_one_array
from ..._runtime.core.structure import Structure, flatten
from ..._types.spec import DType, Spec, TensorSpec
from .. import ir
from ..ir import Graph, Region, Value
from ..ir.verifier import verify
from . import rules  # noqa: F401
from .allowlist import is_plain_namedtuple
from .assignments import Assignments, Assigns
from .copies import unproxy
from .float_errors import reports_float_errors
from .guards import Guard
from .language.messages import Reported
from .paths import explore
from .proxies import Proxy
from .rules.bounds import side_for_empty
from .sandbox import Sandbox
from .state import (
    REAL_GLOBALS,
    Retrace,
    Revisions,
    Strategy,
    TooManyPaths,
    TraceContext,
    Untraceable,
    this_path,
    traceable,
)
from .tracer import Kind, Tracer, kind_of, value_of, wrap

_MOST_TRIES = 64
_STAND_INS = {
    **{Kind.WEAK: 0, Kind.STRING: b"", Kind.STR: b""},
    **{Kind.WEAK_LIST: [0], Kind.STRING_LIST: [b""], Kind.STR_LIST: [b""]},
    Kind.NESTED_LIST: [[0]],
}
_MIXED_LISTS = (Kind.MIXED_LIST, Kind.WIDENED_LIST)
_BECOME_TUPLES = (Kind.SCALAR_LIST, Kind.ARRAY_LIST, *_MIXED_LISTS)


@dataclass(eq=False)
class Traced:
    graph: Graph
    structure: Structure
    guard: Guard = field(default_factory=Guard)
    #: The dataset that the function returned, if it was traced for `interleave`.
    dataset: Any = None
    #: Those that its translated draws stand for.
    generators: tuple[object, ...] = ()

    @cached_property
    def spec(self) -> Spec:
        specs = (TensorSpec(out.shape, out.dtype) for out in ir.output_types(self.graph.body))
        return Spec(self.structure, tuple(specs))

    @cached_property
    def draws_at_random(self) -> bool:
        return any(node.op.effect is ir.Effect.DRAWS for node in ir.nodes_of(self.graph.body))

    @cached_property
    def path_count(self) -> int:
        return sum(1 for _ in ir.returns(self.graph.body))


@dataclass
class NotTraced:
    """Why a function runs as Python."""

    reason: str
    #: A file and a line.
    where: str | None = None
    has_too_many_paths: bool = False
    guard: Guard = field(default_factory=Guard, compare=False)
    #: The reason is an assignment that could be recorded.
    assigns: bool = False

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}" if self.where else self.reason


def _explain(error: BaseException) -> NotTraced:
    if isinstance(error, Untraceable) and error.location:
        return NotTraced(str(error), str(error.location))
    where, trace = None, error.__traceback__
    while trace is not None:
        if REAL_GLOBALS in trace.tb_frame.f_globals:
            where = f"{trace.tb_frame.f_code.co_filename}:{trace.tb_lineno}"
        trace = trace.tb_next
    if isinstance(error, Untraceable | Reported):
        return NotTraced(
            str(error), where, isinstance(error, TooManyPaths), assigns=isinstance(error, Assigns)
        )
    words = [word for word in error.args[:1] if type(word) is str]
    return NotTraced(": ".join([f"tracing raised {type(error).__name__}", *words]), where)


def _element(spec: Spec, inputs: Sequence[Value]) -> Any:
    if not spec.has_ranks:
        raise Untraceable("its input holds Python objects, or arrays of unknown rank")
    _check_structure(spec.structure)
    return spec.structure.pack(map(wrap, inputs))


@traceable
def arguments_of(element: Any) -> tuple[Any, ...]:
    """What a user's function is called with: only a plain tuple is unpacked."""
    return element if type(element) is tuple else (element,)


def _check_structure(structure: Structure) -> None:
    """The input's containers are real, so their methods must be the standard ones."""
    container = structure.container
    if hasattr(container, "_fields") and not is_plain_namedtuple(container):
        raise Untraceable(f"its input is a {container.__name__}, which has its own methods")
    for child in structure.children:
        _check_structure(child)


def _leaf_value(leaf: object) -> Value:
    if isinstance(leaf, Proxy):
        raise Untraceable(f"it returns `{leaf._traced_name}`, which is not an array")
    if isinstance(leaf, Tracer) and leaf._traced_kind in _MIXED_LISTS:
        raise Untraceable("it returns a list of several types; return `np.array` of it")
    return value_of(list(leaf) if isinstance(leaf, list) else leaf)


def as_element(items: list[Any]) -> Any:
    """As `leaves.as_element`, for a list that may hold tracers."""

    def stand_in(item: Any) -> Any:
        if isinstance(item, list):
            return list(map(stand_in, item))
        return _STAND_INS.get(kind_of(item)) if type(item) is Tracer else item

    return items if is_one_array(stand_in(items)) else tuple(items)


def as_result(result: Any) -> Any:
    """The element that a function's result becomes."""
    if isinstance(result, Tracer) and result._traced_kind in _BECOME_TUPLES:
        raise Untraceable("a list of NumPy values becomes a tuple; return `np.array` of it")
    return as_element(result) if isinstance(result, list) else result


def _result_types(region: Region) -> set[tuple[tuple[DType, int], ...]]:
    return {
        tuple((value.dtype, value.rank) for value in leaf.values) for leaf in ir.returns(region)
    }


def _gives_int_for_float(side: Region, other: Region) -> bool:
    """As `if not total: return 0` does, before a division."""
    if not isinstance(side, ir.Return) or len(types := _result_types(other)) != 1:
        return False
    (wanted,) = types
    return len(side.values) == len(wanted) and all(
        (value.dtype, value.rank) == (dtype, rank)
        or (value.constant_int() is not None and dtype.kind == "f" and not rank)
        for value, (dtype, rank) in zip(side.values, wanted)
    )


def _without_rare_types(region: Region, weak_conditions: set[Value]) -> Region:
    """Leaves to Python the rows that give other types than the rest because an array is empty,
    because `min` or `max` chose a Python number, or because an int stands for a float."""
    if not isinstance(region, ir.If):
        return region
    sides = {
        holds: _without_rare_types(side, weak_conditions)
        for holds, side in ((True, region.then), (False, region.otherwise))
    }
    if _result_types(sides[True]) != _result_types(sides[False]):
        rare = region.condition in weak_conditions or side_for_empty(region.condition)
        if rare is None:
            rare = next(
                (at for at in sides if _gives_int_for_float(sides[at], sides[not at])), None
            )
        if rare is not None and _result_types(sides[not rare]):
            sides[rare] = ir.Exit.RAISE
    return ir.If(region.condition, sides[True], sides[False])


def _try_once(function: Callable[..., Any], spec: Spec, context: TraceContext) -> Traced:
    inputs = ir.arguments(spec)
    returned: dict[tuple[Value, ...], set[Structure]] = defaultdict(set)

    def run() -> tuple[Value, ...]:
        result = function(_element(spec, inputs))
        this_path().end()
        structure, leaves = flatten(as_result(result))
        returned[values := tuple(map(_leaf_value, leaves))].add(structure)
        return values

    body = _without_rare_types(explore(run, context), context.weak_type_conditions)
    types = _result_types(body)
    if not types:
        raise context.last_error or Untraceable("it always raises")
    structures = {each for leaf in ir.returns(body) for each in returned[leaf.values]}
    if len(types) > 1 or len(structures) > 1:
        raise Untraceable("its branches return different structures, dtypes or ranks")
    graph = verify(Graph(inputs, body), "tracing")
    return Traced(graph, structures.pop(), generators=tuple(context.generators))


def trace_trusted(
    function: Callable[..., Any], spec: Spec, context: TraceContext | None = None
) -> Traced:
    """For a function that needs no sandbox: the library's own, or one that is already in one."""
    context = context or TraceContext(is_trusted=True)
    for _ in range(_MOST_TRIES - 1):
        with suppress(Retrace):
            return _try_once(function, spec, context)
        context = context.restarted()
    return _try_once(function, spec, context)


def _sandboxed_trace(
    function: Callable[..., Any], spec: Spec, finish: Any, unpacks: bool, context: TraceContext
) -> Traced | NotTraced:
    sandbox, large_reads = Sandbox(context.assignments), ir.large_reads.count

    def call(element: Any) -> Any:
        if context.assignments is not None:
            context.assignments.values = {}
        result = admitted(*arguments_of(element)) if unpacks else admitted(element)
        if context.assignments is not None:
            context.assignments.end_path()
        this_path().end()
        return finish(result)

    outcome: Traced | NotTraced
    try:
        admitted = sandbox.admit(function)
        with np.errstate(all="ignore"):
            outcome = trace_trusted(call, spec, context)
        if context.assignments is not None:
            context.assignments.check(sandbox.containers)
    except (Untraceable, Exception) as error:
        outcome = _explain(error)
        # Its frames link back to the caller's, and would keep a dropped iterator running.
        error.__traceback__ = error.__context__ = None
    is_traced = isinstance(outcome, Traced)
    outcome.guard = Guard(
        sandbox.bindings,
        [(reports_float_errors, False), *sandbox.assumptions, *context.assumptions],
        [each for each in sandbox.containers if is_traced or not isinstance(each, np.ndarray)],
    )
    if ir.large_reads.count != large_reads:
        outcome.guard.note_large_read()
    return outcome


def _trace_user_function(
    function: Callable[..., Any],
    spec: Spec,
    finish: Any,
    unpacks: bool = True,
    records: Assignments | None = None,
) -> Traced | NotTraced:
    if reports_float_errors():
        reason = "`np.seterr` asks for floating-point errors, which native code ignores"
        return NotTraced(reason, guard=Guard(assumptions=[(reports_float_errors, True)]))

    def attempt(strategy: Strategy, revisions: Revisions) -> Traced | NotTraced:
        context = TraceContext(strategy, revisions=revisions, assignments=records)
        return _sandboxed_trace(function, spec, finish, unpacks, context)

    first = attempt(Strategy.FORK_STATEMENTS, Revisions())
    if isinstance(first, Traced) or (first.assigns and records is not None):
        return first
    outcome = attempt(Strategy.JOIN, revisions := Revisions(may_roll_for_speed=True))
    if isinstance(outcome, NotTraced) and revisions.has_rolled_for_speed:
        outcome = attempt(Strategy.JOIN, revisions := Revisions())
    # What comes after a join may need one of the constants that went into it.
    if isinstance(outcome, NotTraced) and revisions.joined_constants:
        revisions.forked |= revisions.joined_constants
        outcome = _better(outcome, attempt(Strategy.JOIN, revisions))
    if isinstance(outcome, NotTraced) and revisions.has_joined:
        spent = Revisions(operations=revisions.operations, calls=revisions.calls)
        outcome = _better(outcome, attempt(Strategy.FORK, spent))
    return outcome


def _better(first: NotTraced, second: Traced | NotTraced) -> Traced | NotTraced:
    return first if isinstance(second, NotTraced) and second.has_too_many_paths else second


def blockers(function: Callable[..., Any], spec: Spec, unpacks: bool = True) -> list[NotTraced]:
    """Each statement that cannot be traced, found by going on as if it had given some value."""
    errors: list[BaseException] = []
    context = TraceContext(Strategy.JOIN, blockers=errors, assignments=(records := Assignments()))
    _sandboxed_trace(function, spec, lambda result: (), unpacks, context)
    errors += records.carried()
    found = {(each.where, each.reason): each for each in map(_explain, errors)}
    for error in errors:
        error.__traceback__ = error.__context__ = None
    return [each for each in found.values() if not each.assigns]


def trace(
    function: Callable[..., Any],
    spec: Spec,
    unpacks: bool = True,
    finish: Callable[[Any], Any] = lambda result: result,
    records: Assignments | None = None,
) -> Traced | NotTraced:
    """`finish` makes an element of what each path returns. It runs outside the sandbox.

    With `records`, the function may assign to what it captured.
    """
    return _trace_user_function(function, spec, finish, unpacks, records)


def trace_dataset_function(
    function: Callable[..., Any],
    spec: Spec,
    values_in: Callable[[Any], Sequence[Value]],
    are_alike: Callable[[Any, Any], bool],
) -> Traced | NotTraced:
    """Traces a function that returns a dataset. The outputs are `values_in(dataset)`.

    `are_alike` says whether two paths built their datasets in the same way.
    """
    firsts: dict[TraceContext, Any] = {}

    def finish(result: object) -> tuple[Tracer, ...]:
        dataset = unproxy(result)
        values = values_in(dataset)
        first = firsts.setdefault(this_path().context, dataset)
        if first is not dataset and not are_alike(first, dataset):
            raise Untraceable("it chooses between datasets that are built differently")
        return tuple(map(wrap, values))

    traced = _trace_user_function(function, spec, finish)
    if isinstance(traced, Traced):
        traced.dataset = list(firsts.values())[-1]
    return traced
