"""Runs each path through a piece of code, and joins them again as one switch.

If their states cannot be merged, the trace starts again, and there forks the path around it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ... import ir
from ...ir import Region, Value, ops
from ...ir.traversal import replace_returns
from ..assignments import UNASSIGNED, OneOf
from ..errors import is_genuine
from ..paths import explore
from ..rules.bounds import side_for_empty
from ..rules.fallbacks import both, evaluate_fallible
from ..rules.loops import INT64, cast, compute, number
from ..state import (
    TRUE,
    Path,
    PathRaises,
    Retrace,
    Strategy,
    TraceContext,
    this_path,
    tracing_path,
    user_location,
)
from ..tracer import rule
from .merging import UNREAD, Merger, Unmergeable
from .snapshot import Snapshot, as_dict, contents_of

_FORKS_FOR_EMPTY = 4


@tracing_path(None)  # the path may have ended
def count_draws(path: Path) -> Value:
    base, count = path.draws
    return compute(np.add, base, count) if count else base


def fork_at(context: TraceContext, position: int) -> NoReturn:
    context.revisions.forked.add(position)
    raise Retrace


@contextmanager
def inside(path: Path, position: int) -> Iterator[None]:
    outer = path.position, path.begun
    path.position, path.begun = position, Counter()
    try:
        yield
    finally:
        path.position, path.begun = outer


def merged(before: Snapshot, afters: Sequence[Snapshot], results: Sequence[Any]) -> Merger:
    """On a path of its own, since what it computes belongs to the paths that it merges."""
    outer = this_path()
    with tracing_path(Path(outer.context, [], outer)):
        return Merger(before, afters, results)


def _as_switch(index: Value, regions: Sequence[Region]) -> Region:
    """One switch over the regions. Each `If` in them becomes a nested switch."""
    cases = list(map(_without_ifs, regions))
    if not any(isinstance(case, ir.Return) for case in cases):
        return ir.Exit.RAISE
    node = ir.make(ops.SWITCH, (index,), {}, tuple(cases), user_location())
    return ir.Return(tuple(node.results()))


@tracing_path(None)
def _without_ifs(region: Region) -> Region:
    if not isinstance(region, ir.If):
        return region
    return _as_switch(cast(region.condition, INT64), [region.otherwise, region.then])


def _may_raise(region: Region) -> bool:
    if isinstance(region, ir.If):
        return _may_raise(region.then) or _may_raise(region.otherwise)
    return region is ir.Exit.RAISE


def _kept_apart(versions: Sequence[list[Any]]) -> tuple[list[int], list[list[Any]]]:
    """Takes the contents of `Assignments.values` on each path. Gives the places that differ, and
    contents that merge into a OneOf for each of those."""
    paths = list(map(as_dict, versions))
    order, differing = TopologicalSorter[int](), []  # which is that of a dict's new keys
    for path in paths:
        for before, place in zip([None, *path], path):
            order.add(place, *([] if before is None else [before]))
    places = list(order.static_order())
    for place in places:
        values = [path.get(place, UNASSIGNED) for path in paths]
        if any(value is not values[0] for value in values):
            differing.append(place)
            for at, path in enumerate(paths):
                own = (value if other == at else UNREAD for other, value in enumerate(values))
                path[place] = OneOf(at, tuple(own))
    return differing, [contents_of({place: path[place] for place in places}) for path in paths]


class _Outcome(NamedTuple):
    path: Path
    state: Snapshot
    result: Any


class _Unbranched(BaseException):
    """The code has only one path, so what it did stands."""

    def __init__(self, path: Path, result: Any, error: BaseException | None) -> None:
        self.path, self.result, self.error = path, result, error


class _Join:
    def __init__(self, roots: Iterable[Any], position: int) -> None:
        self._outer, self._position = this_path(), position
        self._before = Snapshot(roots)
        self._outcomes: list[_Outcome] = []

    def _fork(self) -> NoReturn:
        fork_at(self._outer.context, self._position)

    def _run(self, code: Callable[[], Any], case: int, condition: Value) -> tuple[Value, ...]:
        """Returns the number of the outcome."""
        path, result, error = this_path(), None, None
        path.enter(self._position, case)
        path.condition = condition
        if path.planned or case:
            self._before.restore()
        try:
            result = code()
        except (Exception, PathRaises) as raised:
            error = raised
        finally:
            self._outer.operations = max(self._outer.operations, path.operations)
        if not path.decisions and condition == TRUE:
            raise _Unbranched(path, result, error)
        if self._before.unrecorded is not None or (path.open_tries and is_genuine(error)):
            self._fork()
        if error is not None:
            raise error
        evaluate_fallible(path)
        self._outcomes.append(_Outcome(path, self._before.later(result), result))
        return (number(len(self._outcomes) - 1),)

    def explore(self, code: Callable[[], Any], case: int = 0, condition: Value = TRUE) -> Region:
        return explore(partial(self._run, code, case, condition), self._outer.context, self._outer)

    def adopt(self, only: _Unbranched) -> Any:
        outer, path = self._outer, only.path
        outer.draws, outer.keeps_c_order = path.draws, path.keeps_c_order
        outer.stays_native = both(outer.stays_native, path.stays_native)
        outer.fallible += path.fallible
        if only.error is not None:
            raise only.error
        return only.result

    def _retrace_without_empty_arrays(self) -> None:
        """A special case for an empty array often has another type, and so forks all that follows.
        Once that has happened several times, such rows are left to Python."""
        revisions = self._outer.context.revisions
        if revisions.rare_side or len(revisions.forked) < _FORKS_FOR_EMPTY:
            return
        decisions = (each for outcome in self._outcomes for each in outcome.path.decisions.items())
        if any(side_for_empty(condition) is holds for condition, holds in decisions):
            revisions.rare_side = side_for_empty
            revisions.forked.clear()
            raise Retrace

    def _merger_of_all_but_assignments(
        self, states: Sequence[Snapshot], results: Sequence[Any]
    ) -> Merger | None:
        """Or else each transform that keeps its parameters would double the paths."""
        if (assignments := self._outer.context.assignments) is not None:
            key = id(assignments.values)
            with suppress(Unmergeable, CycleError):
                numbers, contents = _kept_apart([state.contents[key] for state in states])
                for state, own in zip(states, contents):
                    state.contents[key] = own
                assignments.forks |= dict.fromkeys(numbers, self._fork)
                return merged(self._before, states, results)
        return None

    def _merger(self) -> Merger:
        _, states, results = zip(*self._outcomes)
        context = self._outer.context
        merger: Merger | None
        try:
            merger = merged(self._before, states, results)
        except Unmergeable:
            merger = self._merger_of_all_but_assignments(states, results)
        if merger is None:
            self._retrace_without_empty_arrays()
            self._fork()
        context.unbound |= dict.fromkeys(merger.unbound, self._fork)
        if merger.has_merged_constants:
            context.revisions.joined_constants.add(self._position)
        return merger

    def result(self, index: Value | None, regions: Sequence[Region]) -> Any:
        if not self._outcomes:
            raise PathRaises
        outer, paths = self._outer, [outcome.path for outcome in self._outcomes]
        outer.context.revisions.has_joined = True
        merger = self._merger() if len(paths) > 1 else None
        leaves = list(merger.leaves) if merger else []
        outer.context.array_joins += any(leaf[0].rank for leaf in leaves)
        if counts_draws := len({path.draws for path in paths}) > 1:
            leaves.append(list(map(count_draws, paths)))
        flags = [path.stays_native for path in paths]
        is_unchecked = index is not None and not leaves  # an index out of range must still fail
        if may_fail := is_unchecked or set(flags) != {TRUE} or any(map(_may_raise, regions)):
            leaves.append(flags)

        def returning(values: tuple[Value, ...]) -> Region:
            return ir.Return(tuple(leaf[values[0].constant_int() or 0] for leaf in leaves))

        cases = [replace_returns(region, returning) for region in regions]
        joined = _without_ifs(cases[0]) if index is None else _as_switch(index, cases)
        chosen = list(joined.values) if isinstance(joined, ir.Return) else []
        if may_fail:
            outer.stays_native = both(outer.stays_native, chosen.pop())
        outer.draws = (chosen.pop(), 0) if counts_draws else paths[0].draws
        outer.keeps_c_order = all(path.keeps_c_order for path in paths)
        if merger is not None:
            return merger.install(chosen)
        self._outcomes[0].state.restore()
        return self._outcomes[0].result


def join(code: Callable[[], Any], statement: int, *, always: bool = False) -> Any:
    """`code()`, after which the trace is on one path again. `statement` says which code it is."""
    outer = this_path()
    context, position = outer.context, outer.begin(statement)
    if position in context.revisions.forked or not (always or context.strategy is Strategy.JOIN):
        with inside(outer, position):
            return code()
    joining = _Join([code], position)
    try:
        region = joining.explore(code)
    except _Unbranched as unbranched:
        only = unbranched
    else:
        return joining.result(None, [region])
    return joining.adopt(only)


def _forked_index(index: Value, count: int) -> int:
    for each in range(count):
        if this_path().decide(compute(np.equal, index, each)):
            return each
    raise PathRaises


@rule("switch")
def switch(index: Value, functions: Sequence[Any], /, *args: Any, **kwargs: Any) -> Any:
    """`functions[index](*args, **kwargs)`, for an int64 that is not negative."""
    outer = this_path()
    context, position = outer.context, outer.begin(0)
    if position in context.revisions.forked or not context.may_join or index.array is not None:
        with inside(outer, position):
            return functions[_forked_index(index, len(functions))](*args, **kwargs)
    context.revisions.has_joined = True
    calls = [partial(function, *args, **kwargs) for function in functions]
    joining = _Join(calls, position)
    regions = [
        joining.explore(call, at, compute(np.equal, index, at)) for at, call in enumerate(calls)
    ]
    return joining.result(index, regions)
