"""Calls the one of several functions that the data chooses, without forking the trace.

Every case is traced, so none may change what the others can see. If one does, or their results do
not agree, the trace starts again, and this time forks.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from ...._runtime.core.structure import flatten
from ... import ir
from ...ir import Region, Value, ops
from .. import allowlist
from ..emit import user_location
from ..paths import explore
from ..proxies import Proxy, cell_contents
from ..state import PathRaises, Untraceable, this_path
from ..tracer import (
    Kind,
    Storage,
    Tracer,
    is_array,
    kind_of,
    may_run_backwards,
    opaque_view,
    value_of,
    wrap,
)
from .loops import INT64, cast, compute

_SHARED = "an array that a switch may have passed on"


def forked_index(index: Value, count: int) -> int:
    for number in range(count):
        if this_path().decide(compute(np.equal, index, number)):
            return number
    raise PathRaises


def _parts(thing: Any) -> list[Any]:
    if isinstance(thing, Tracer):
        return [thing._traced_storage]
    if isinstance(thing, list | tuple | set | frozenset):
        return list(thing)
    if isinstance(thing, dict):
        return [*thing, *thing.values()]
    if isinstance(thing, slice):
        return [thing.start, thing.stop, thing.step]
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, FunctionType):
        cells = map(cell_contents, thing.__closure__ or ())
        return [*cells, thing.__defaults__, thing.__kwdefaults__]
    if isinstance(thing, Proxy | type) or type(thing) is object or allowlist.is_constant(thing):
        return []
    raise Untraceable(f"a case of a switch can reach a {type(thing).__name__}")


class _OuterState:
    """A snapshot of all that the cases can reach and change."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.seen: dict[int, tuple[Any, list[Any]]] = {}
        waiting = list(roots)
        while waiting:
            if id(thing := waiting.pop()) not in self.seen:
                self.seen[id(thing)] = thing, self._contents(thing)
                waiting += [] if isinstance(thing, Storage) else self.seen[id(thing)][1]

    @staticmethod
    def _contents(thing: Any) -> list[Any]:
        return [thing.value, thing.is_stale] if isinstance(thing, Storage) else _parts(thing)

    def check_unchanged(self) -> None:
        for thing, before in self.seen.values():
            if list(map(id, self._contents(thing))) != list(map(id, before)):
                raise Untraceable("a case of a switch changes something outside it")

    def check_new(self, result: Any) -> None:
        """Refuses a mutable result that could alias an outer one."""
        if isinstance(result, list) or (isinstance(result, dict) and id(result) in self.seen):
            raise Untraceable("a case of a switch returns a list, or a dict from outside it")
        for part in _parts(result) if isinstance(result, tuple | dict) else ():
            self.check_new(part)


def _joined(index: Value, regions: Sequence[Region]) -> Region:
    """One switch over the regions. Each `If` in them becomes a nested switch."""
    cases = [
        _joined(cast(case.condition, INT64), [case.otherwise, case.then])
        if isinstance(case, ir.If)
        else case
        for case in regions
    ]
    returned = [case.values for case in cases if isinstance(case, ir.Return)]
    if not returned:
        return ir.Exit.RAISE
    # The last value counts the draws, and is most often the same for all.
    width = len(returned[0]) - (len({values[-1] for values in returned}) == 1)
    cases = [ir.Return(c.values[:width]) if isinstance(c, ir.Return) else c for c in cases]
    node = ir.make(ops.SWITCH, (index,), {}, tuple(cases), user_location())
    return ir.Return((*node.results(), *returned[0][width:]))


class _Switch:
    def __init__(self, roots: Iterable[Any]) -> None:
        self.outer, self.outer_state = this_path(), _OuterState(roots)
        self.result_types: set[Any] = set()
        self.keeps_c_order = True
        self.draws: set[tuple[Value, int]] = set()
        #: The results that share memory with something, in some case.
        self.shared: set[int] = set()
        self.reversed: set[int] = set()

    def run(self, case: Callable[[], Any]) -> tuple[Value, ...]:
        try:
            result = case()
        finally:
            self.outer_state.check_unchanged()
        self.outer_state.check_new(result)
        structure, leaves = flatten(result)
        if not leaves or any(isinstance(leaf, Proxy | str) for leaf in leaves):
            raise Untraceable("a case of a switch returns something other than arrays")
        values = list(map(value_of, leaves))
        types = ((kind_of(x), v.dtype, v.rank) for x, v in zip(leaves, values))
        self.result_types.add((structure, *types))
        if len(self.result_types) > 1:
            raise Untraceable("the cases of a switch return different structures, dtypes or ranks")
        self._note_sharing(leaves)
        self.reversed.update(at for at, leaf in enumerate(leaves) if may_run_backwards(leaf))
        path = this_path()
        self.keeps_c_order &= path.keeps_c_order
        self.draws.add(path.draws)
        base, count = path.draws
        return (*values, compute(np.add, base, count) if count else base)

    def _note_sharing(self, leaves: list[Any]) -> None:
        storages = {at: leaf._traced_storage for at, leaf in enumerate(leaves) if is_array(leaf)}
        for at, storage in storages.items():
            twice = list(storages.values()).count(storage) > 1 or len(storage.aliases) > 1
            if twice or storage.frozen_because or id(storage) in self.outer_state.seen:
                self.shared.add(at)
                storage.freeze(_SHARED)

    def result(self, region: Region) -> Any:
        if not isinstance(region, ir.Return):
            raise PathRaises
        *values, draws = region.values
        self.outer.draws = self.draws.pop() if len(self.draws) == 1 else (draws, 0)
        self.outer.keeps_c_order &= self.keeps_c_order
        ((structure, *types),) = self.result_types
        return structure.pack(
            opaque_view(
                value, _SHARED if at in self.shared else None, backwards=at in self.reversed
            )
            if kind is Kind.ARRAY
            else wrap(value, kind)
            for at, (value, (kind, *_)) in enumerate(zip(values, types))
        )


def switch(index: Value, functions: Sequence[Any], /, *args: Any, **kwargs: Any) -> Any:
    """`functions[index](*args, **kwargs)`, for an int64 that is not negative."""
    context = this_path().context
    if not context.may_join or index.array is not None:
        return functions[forked_index(index, len(functions))](*args, **kwargs)
    context.has_joined = True
    joining = _Switch([*functions, args, kwargs])
    runs = (partial(joining.run, partial(function, *args, **kwargs)) for function in functions)
    return joining.result(_joined(index, [explore(run, context, joining.outer) for run in runs]))
