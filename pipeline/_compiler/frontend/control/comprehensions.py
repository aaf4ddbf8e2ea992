"""List comprehensions over sequences whose length depends on the data."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from ... import ir
from ...ir import Effect, Node, Region, TensorType, Value
from ...ir.ops import CARRIED, WHILE, Stream
from ...ir.traversal import replace_returns
from ..emit import emit_one
from ..paths import explore
from ..rules.fallbacks import evaluate_fallible
from ..rules.integers import size_of
from ..rules.lists import as_item, as_list, hold, items_of
from ..rules.loops import compute
from ..rules.views import Indexed, Slice
from ..state import Untraceable, this_path
from ..tracer import Kind, wrap
from .item_programs import MAP, MAP_DRAWING, item_program, spec_of
from .snapshot import Snapshot

#: What a body returns for an item that gives nothing.
SKIPPED: Any = object()


def _varying(body: Region, own: Sequence[Value]) -> dict[Node, None]:
    """The nodes that differ from item to item."""
    varying, order, count = dict.fromkeys(value.node for value in own), ir.nodes_of(body), -1
    while count < (count := len(varying)):
        labels = {node.attrs["label"] for node in varying if node.op is WHILE}
        for node in order:
            is_carried = node.op is CARRIED and node.attrs["label"] in labels
            if is_carried or any(value.node in varying for value in node.operands):
                varying[node] = None
    return varying


def _captured(body: Region, varying: dict[Node, None]) -> list[Value]:
    """What the body reads that is the same for every item, but for constants."""
    read = [value for node in varying for value in node.operands]
    read += [value for path in ir.paths(body) for value in path]
    return list(dict.fromkeys(v for v in read if v.node not in varying and v.memory is None))


class _Body:
    """Traces a function of one item from each vector."""

    def __init__(self, function: Callable[..., Any], items: Sequence[tuple[Value, Kind]]) -> None:
        types = [ir.SIZE, *(TensorType(vector.dtype) for vector, _ in items)]
        self.first_draw, *self.items = ir.arguments(spec_of(types))
        self._function, self._kinds = function, [kind for _, kind in items]
        self._outer_state, self._position = Snapshot([function]), this_path().begin(1)
        self.result_types: set[tuple[Kind, Any, int]] = set()
        self.results: list[TensorType] = []
        self.draws: set[tuple[Value, int]] = set()

    def run(self) -> tuple[Value, ...]:
        this_path().enter(self._position)
        this_path().draws, this_path().is_for_each_item = (self.first_draw, 0), True
        try:
            result = self._function(*map(wrap, self.items, self._kinds))
        finally:
            self._outer_state.check_unchanged("a comprehension")
        evaluate_fallible(this_path())
        this_path().end()
        self.draws.add(this_path().draws)
        if result is SKIPPED:
            return ()
        if type(result) is list and id(result) in self._outer_state.reached:
            raise Untraceable("a comprehension of run-time length that repeats a list")
        value, kind = as_item(result)
        hold(result)
        self.result_types.add((kind, value.dtype, value.rank))
        self.results.append(value.type)
        return (value,)


def _cut_to_shortest(vectors: Sequence[Value]) -> list[Value]:
    if len({vector.dims for vector in vectors}) == 1:
        return list(vectors)
    count = reduce(partial(compute, np.minimum), (size_of(vector, 0) for vector in vectors))
    return [Indexed((Slice(None, count),)).get(vector) for vector in vectors]


def map_items(function: Callable[..., Any], *iterables: Any) -> Any:
    """`[function(*items) for items in zip(*iterables)]`, without the results that are SKIPPED."""
    outer, items = this_path(), list(map(items_of, iterables))
    body = _Body(function, items)
    region = explore(body.run, outer.context, outer)
    if len(body.result_types) != 1:
        raise Untraceable("a list of run-time length needs items, and all of one type")
    ((kind, dtype, _),), ((base, draws), *others) = body.result_types, body.draws
    if others or base != body.first_draw:
        raise Untraceable("a comprehension whose items draw different amounts of random numbers")
    drops = any(not leaf.values for leaf in ir.returns(region))
    region = replace_returns(region, lambda values: ir.Return(values) if values else ir.Exit.DROP)
    varying = _varying(region, [body.first_draw, *body.items])
    if Effect.READS_FILES in (effects := {node.op.effect for node in varying}):
        raise Untraceable("reading files in a comprehension")
    is_drawing = bool(draws) or Effect.DRAWS in effects
    own, captured = [body.first_draw] * is_drawing + body.items, _captured(region, varying)
    vectors = _cut_to_shortest([vector for vector, _ in items])
    program = item_program(region, [*own, *captured])
    attrs = {"program": program, "vectors": len(vectors), "dtype": dtype}
    attrs["shape"] = None if drops else vectors[0].shape[0], *ir.common_type(body.results).shape
    if not is_drawing:
        return as_list(emit_one(MAP, *vectors, *captured, **attrs), kind)
    base, made = outer.draws
    outer.draws = compute(np.add, base, compute(np.multiply, size_of(vectors[0], 0), draws)), made
    # The program gets all the stage's keys, and each of its draws picks its own.
    attrs |= {"stream": Stream(False, made), "draws": draws}
    return as_list(emit_one(MAP_DRAWING, base, *vectors, *captured, **attrs), kind)
