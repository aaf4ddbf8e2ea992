"""`for` and `while`. A loop is unrolled for as long as it is known to go on, and is then a `while`
node, whose variables are whatever an iteration changes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ... import ir
from ...codegen.loops import is_append
from ...ir import Node, Value, ops
from ..errors import is_genuine
from ..rules.arithmetic import truth_of
from ..rules.fallbacks import both, evaluate_fallible
from ..rules.loops import BOOL, INT64, compute, number
from ..state import (
    MOST_OPERATIONS,
    TRUE,
    Path,
    PathRaises,
    Retrace,
    Strategy,
    TooLarge,
    TooManyPaths,
    Untraceable,
    this_path,
    tracing_path,
    user_location,
)
from ..tracer import ITEM_KINDS, Kind, Storage, Tracer, value_of, wrap
from .joins import count_draws, inside, join, merged
from .merging import UNREAD, Merger, Unmergeable
from .sequences import Indexable, as_indexable, has_item, is_traced_length
from .snapshot import Snapshot

#: What a block of statements returns, other than None, to say how it ended.
BREAK: Any = object()
CONTINUE: Any = object()


class Returned(NamedTuple):
    value: Any


_MOST_PEELED, _MOST_WIDENINGS = 2, 16
#: Once rows may have left a loop over an array or a range, it is unrolled only this much further.
_MOST_GUARDED = 16
#: A longer loop is rolled if a branch in it changes an array, which unrolled it would often copy.
_MOST_JOINED = 32
_FEWEST_ROLLED, _MOST_FORKS = 4, 4
#: A change to a list of arrays or text may copy it, so Python does better with longer ones.
_LONGEST_GROWN = 256
#: The slots of a `while` node's variables.
FLAG, STAYS_NATIVE, _DRAWS, _FIRST_LEAF = range(4)
_TEST, _ITERATION, _ELSE = range(2, 5)


def truth(value: Any) -> Any:
    """`bool(value)`, which for a traced value does not fork the trace."""
    if not isinstance(value, Tracer):
        return bool(value)
    if value._traced_kind in ITEM_KINDS:
        return truth(wrap(value._traced_storage.value).shape[0])
    return wrap(truth_of(value), Kind.WEAK)


def _entry_condition(path: Path) -> Value:
    """True in the rows that come this way. A node may be computed for others, and a loop that never
    ends for those must not start."""
    condition = TRUE
    for each in path.chain():
        condition = both(both(condition, each.condition), each.stays_native)
        for decided, holds in each.decisions.items():
            condition = both(condition, decided if holds else compute(np.logical_not, decided))
        if each.condition.node.op is ops.CARRIED:
            break
    return condition


def _carried(label: int, slot: int, dtype: Any, shape: Any = ()) -> Value:
    attrs = {"label": label, "number": slot, "dtype": dtype, "shape": shape}
    return Value(ir.make(ops.CARRIED, (), attrs))


def _has_drawn(iteration: Path, label: int) -> bool:
    return iteration.draws != (_carried(label, _DRAWS, INT64), 0)


def _only_appends(changed: Value) -> bool:
    """Whether an iteration does nothing else to make this list."""
    waiting, seen = [changed], set()
    while waiting:
        node, at = value = waiting.pop()
        if value in seen or node.op is ops.CARRIED:
            continue
        seen.add(value)
        if is_append(node):
            waiting.append(node.inputs[0])
        elif node.op in (ops.SWITCH, ops.WHILE):
            waiting += [leaf.values[at] for region in node.regions for leaf in ir.returns(region)]
        else:
            return False
    return True


class _Roller:
    """Traces an iteration with all that has changed so far as variables, until no more changes."""

    def __init__(self, step: Callable[[], None], state: dict[str, Any], position: int) -> None:
        self._step, self._state, self._position = step, state, position
        self._outer = this_path()
        self._before = Snapshot([step])
        self._states, self._keeps_c_order = [self._before], self._outer.keeps_c_order
        if (thing := self._before.unrecorded) is not None:
            raise Untraceable(f"a loop of run-time length that uses a {type(thing).__name__}")

    def _peel(self, what: str = "a container") -> NoReturn:
        peeled = self._outer.context.revisions.peeled
        if peeled[self._position] == _MOST_PEELED:
            raise Untraceable(
                f"{what} changes its type, rank or length in a loop of run-time length"
            )
        peeled[self._position] += 1
        raise Retrace

    def _merge(self) -> Merger:
        try:
            merger = merged(self._before, self._states, [None] * len(self._states))
        except Unmergeable:
            self._peel()
        for variable in merger.unbound:
            self._outer.context.unbound[variable] = partial(self._peel, f"`{variable[1]}`")
        return merger

    def _iterate(self, merger: Merger, label: int) -> tuple[Path, Value]:
        """Returns the iteration's path, and whether another follows."""
        types = (ir.common_type([value.type for value in leaf]) for leaf in merger.leaves)
        variables = [_carried(label, n, t.dtype, t.shape) for n, t in enumerate(types, _FIRST_LEAF)]
        path = Path(self._outer.context, [], self._outer)
        path.enter(self._position, label)
        path.condition, path.draws = (
            _carried(label, FLAG, BOOL),
            (_carried(label, _DRAWS, INT64), 0),
        )
        path.keeps_c_order, path.is_for_each_item = self._keeps_c_order, True
        more = None
        with tracing_path(path):
            merger.install(variables)
            try:
                self._step()
            except (PathRaises, Exception) as error:
                if not isinstance(error, PathRaises) and not is_genuine(error):
                    raise
            else:
                more = value_of(self._state["more"])
                self._limit_lists(path)
                evaluate_fallible(path)
        if path.decisions:
            raise Untraceable(
                "branches in a loop of run-time length give values that differ in type or length"
            )
        if more is None:
            raise PathRaises
        self._states.append(self._before.later())
        return path, both(more, path.stays_native)

    def _limit_lists(self, path: Path) -> None:
        for thing in self._before.later().reached.values():
            if isinstance(thing, Tracer) and thing._traced_kind in ITEM_KINDS:
                storage: Storage = thing._traced_storage
                is_copied = storage.value.dtype.hasobject or storage.value.rank > 1
                is_copied = is_copied and not _only_appends(storage.value)
                if is_copied and self._before.contents.get(id(storage), [None])[0] != storage.value:
                    is_short = wrap(storage.value).shape[0] <= _LONGEST_GROWN
                    path.stays_native = both(path.stays_native, value_of(is_short))

    def run(self) -> None:
        outer, enters = self._outer, value_of(self._state["more"])
        enters = both(enters, _entry_condition(outer))
        merger = self._merge()
        for generation in range(_MOST_WIDENINGS):
            label = outer.context.number((outer.identity(), self._position, generation))
            signature = merger.signature(), self._keeps_c_order
            try:
                path, more = self._iterate(merger, label)
            except PathRaises:
                self._before.restore()
                outer.stays_native = both(outer.stays_native, compute(np.logical_not, enters))
                return
            merger, self._keeps_c_order = self._merge(), path.keeps_c_order
            if (merger.signature(), self._keeps_c_order) == signature:
                return self._finish(merger, path, self._node(merger, path, label, enters, more))
        raise Untraceable("a loop whose variables keep changing their shapes")

    def _node(self, merger: Merger, path: Path, label: int, enters: Value, more: Value) -> Node:
        loops = self._outer.context.loops
        if label not in loops:  # else this is a replay, and its node must be the same one
            draws = count_draws(self._outer) if _has_drawn(path, label) else number(0)
            firsts = enters, TRUE, draws, *(leaf[0] for leaf in merger.leaves)
            nexts = (
                more,
                path.stays_native,
                count_draws(path),
                *(leaf[-1] for leaf in merger.leaves),
            )
            columns = [*([value] for value in firsts[:_FIRST_LEAF]), *merger.leaves]
            types = (ir.common_type([value.type for value in column]) for column in columns)
            attrs = {"label": label, "types": tuple((t.dtype, t.shape) for t in types)}
            loops[label] = ir.make(ops.WHILE, firsts, attrs, (ir.Return(nexts),), user_location())
        return loops[label]

    def _finish(self, merger: Merger, path: Path, node: Node) -> None:
        outer, results = self._outer, node.results()
        merger.install(results[_FIRST_LEAF:])
        outer.operations, outer.keeps_c_order = path.operations, path.keeps_c_order
        if path.stays_native != TRUE:
            outer.stays_native = both(outer.stays_native, results[STAYS_NATIVE])
        if _has_drawn(path, node.attrs["label"]):
            outer.draws = results[_DRAWS], 0


def _record(state: dict[str, Any], ending: Any) -> None:
    has_returned = type(ending) is Returned
    state["running"] = not has_returned and ending is not BREAK
    state["has_returned"], state["result"] = has_returned, ending.value if has_returned else UNREAD


class _Loop:
    def __init__(self, statement: int) -> None:
        self._path, self._statement = this_path(), statement
        self.position = self._path.begin(statement)
        self.is_rolled = self.position in self._path.context.revisions.rolled
        self.state = {"running": True, "has_returned": False, "result": UNREAD, "more": True}
        self.unrolled = 0

    @contextmanager
    def rolling_if_too_large(self) -> Iterator[None]:
        path, operations = self._path, self._path.operations
        try:
            yield
        except TooLarge as error:
            is_cause = path.operations - operations > MOST_OPERATIONS // 2
            is_cause |= isinstance(error, TooManyPaths)
            if self.is_rolled or not is_cause or self.unrolled < _FEWEST_ROLLED:
                raise
            path.context.revisions.rolled.add(self.position)
            raise Retrace from None

    def repeat(self, test: Callable[[], Any], body: Callable[[], Any]) -> None:
        """`while test(): body()`."""
        state, path = self.state, self._path
        if path.context.strategy is Strategy.FORK_STATEMENTS:
            raise Untraceable("a loop whose length depends on the data")

        def iterate() -> None:
            _record(state, body())
            state["more"] = state["running"] and truth(test())
            state["only_returns"] = state["more"] is True or state["has_returned"]

        def step() -> None:
            join(iterate, _ITERATION, always=True)

        state["more"] = join(lambda: state["running"] and truth(test()), _TEST, always=True)
        state["only_returns"] = state["more"] is True
        decisions = len(path.decisions)
        while state["more"] is True and not self.is_rolled:
            step()
            self.unrolled += 1
            if len(path.decisions) > decisions + _MOST_FORKS:
                break
        position = path.begin(_ITERATION)
        for _ in range(path.context.revisions.peeled[position]):
            # Rows that skip the loop keep the first types. If that shows, Python runs those rows.
            is_skipped = compute(np.logical_not, value_of(state["more"]))
            path.context.weak_type_conditions.add(is_skipped)
            if path.decide(is_skipped):
                return
            step()
        if state["more"] is not False:
            _Roller(step, state, position).run()

    def over(self, sequence: Indexable, body: Callable[[Any], Any]) -> None:
        state, index, context = self.state, 0, self._path.context
        operations, array_joins = self._path.operations, context.array_joins

        def guarded(index: int) -> None:
            if state["running"]:
                _record(state, body(sequence._traced_item(index)))

        while state["running"] is not False and not self._should_roll(sequence, index):
            if not has_item(sequence, index):
                return
            join(partial(guarded, index), _ITERATION)
            self.unrolled = index = index + 1
            if index == _FEWEST_ROLLED and type(length := sequence._traced_length()) is int:
                cost = (self._path.operations - operations) * length // index
                # Unrolling it all would fail, unless it is a few steps that differ in cost.
                self.is_rolled = cost > MOST_OPERATIONS and length > _MOST_GUARDED
                is_slow = length > _MOST_JOINED and context.array_joins > array_joins
                if is_slow and not self.is_rolled and context.revisions.may_roll_for_speed:
                    self.is_rolled = context.revisions.has_rolled_for_speed = True

        def advance() -> Any:
            item = sequence._traced_item(state["index"])
            state["index"] = state["index"] + 1
            return body(item)

        state["index"] = index
        self.repeat(lambda: has_item(sequence, state["index"]), advance)

    def _should_roll(self, sequence: Indexable, index: int) -> bool:
        if self.is_rolled or is_traced_length(sequence):
            return True
        if (length := sequence._traced_length()) is None:
            return True
        held = Snapshot([sequence]).reached.values() if self.state["running"] is not True else None
        if held is None or length - index <= _MOST_GUARDED:
            return False
        return not any(isinstance(each, list | tuple) for each in held)

    def finish(self, orelse: Callable[[], Any] | None) -> Any:
        state = self.state
        if state.get("only_returns") is True and state["result"] is UNREAD:
            raise Untraceable("a loop with no way out")
        if state.get("only_returns") is True or state["has_returned"]:
            for held in Snapshot(
                [state["result"]]
            ).contents:  # from here on, anything may refer to it
                self._path.context.returned.pop(held, None)
            return Returned(state["result"])
        if orelse is None:
            return None
        running = state["running"]
        return join(lambda: orelse() if running else None, _ELSE)


def while_loop(
    test: Callable[[], Any], body: Callable[[], Any], orelse: Any, statement: int
) -> Any:
    loop = _Loop(statement)
    with inside(this_path(), loop.position):
        with loop.rolling_if_too_large():
            loop.repeat(test, body)
        return loop.finish(orelse)


def for_loop(iterable: Any, body: Callable[[Any], Any], orelse: Any, statement: int) -> Any:
    loop = _Loop(statement)
    state = loop.state
    with inside(this_path(), loop.position):
        if (sequence := as_indexable(iterable)) is not None:
            with loop.rolling_if_too_large():
                loop.over(sequence, body)
            return loop.finish(orelse)
        for item in iterable:
            join(partial(lambda item: _record(state, body(item)), item), _ITERATION)
            if not state["running"]:
                break
            _record(state, None)
        return loop.finish(orelse)
