"""Replaces a loop that only appends to lists, as it goes through vectors, with comprehensions.

A `while` node runs each step on one item. A comprehension runs it on the items of many rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ... import ir
from ...codegen.loops import is_append, only_item
from ...ir import Node, Region, Value, ops
from ...ir.traversal import loop_labels
from ...passes.unused_results import used_values
from ...report import Report
from ..rules import weak
from ..rules.conversions import concatenated
from ..rules.fallbacks import evaluated
from ..rules.indexing import progression
from ..rules.integers import size_of
from ..rules.loops import BOOL, before_cast, compute, number, require, select, unchecked
from ..rules.string_ops import LENGTH
from ..rules.views import Indexed, Slice, pick
from ..state import FALSE, TRUE, tracing_path
from .item_programs import MAP, item_program
from .loops import FLAG, STAYS_NATIVE


class _Unsuited(Exception):
    """The loop has to stay as it is."""


def _operands(value: Value, name: str) -> tuple[Value, ...]:
    """Empty unless that ufunc gives it."""
    node = value.node
    return node.inputs if node.op is ops.ELEMENTWISE and node.attrs["loop"].name == name else ()


def _varies(value: Value) -> bool:
    """Whether it depends on the variables of a loop."""
    return bool(loop_labels(ir.in_order([value])).get(value.node))


def _slot_of(value: Value) -> int | None:
    return value.node.attrs["number"] if value.node.op is ops.CARRIED else None


def _spellings(index: Value) -> set[Value]:
    """No index into a vector fails the check that Python's ints get."""
    return {index, weak.as_int(index)}


def _is_within(count: Value, vector: Value) -> bool:
    """Whether `count` is sure to be at most the vector's length."""
    node = (count := unchecked(count)).node
    if (known := count.constant_int()) is not None:
        return known <= (vector.shape[0] or 0)
    if node.op is ops.DIMENSION:
        return bool(node.inputs[0].dims[node.attrs["axis"]] == vector.dims[0])
    if not (chosen := _operands(count, "where")):
        return False
    is_least = _operands(chosen[0], "less") == chosen[1:]
    return (any if is_least else all)(_is_within(side, vector) for side in chosen[1:])


def _is_cheap(node: Node) -> bool:
    return node.op.is_view or node.op in (ops.ELEMENTWISE, LENGTH)


class _Body(NamedTuple):
    """What an iteration adds to one list: an item, or nothing."""

    region: Region
    #: The index, and the items that it picks.
    items: list[Value]
    #: The scalars that are the same in each iteration.
    captured: list[Value]
    computed: set[Node]


class _CountedLoop:
    """A `while` whose index goes up by one, from a constant to a limit that does not change."""

    def __init__(self, node: Node) -> None:
        (region,) = node.regions
        assert isinstance(region, ir.Return)
        self._node, self._nexts = node, region.values
        more, stays = self._nexts[FLAG], self._nexts[STAYS_NATIVE]
        if stays != TRUE:
            terms = _operands(more, "logical_and")
            more = terms[0] if terms[1:] == (stays,) else FALSE
        if _varies(Value(node)) or not (compared := _operands(more, "less")):
            raise _Unsuited
        following, self._limit = compared
        self._index, *step = _operands(unchecked(following), "add") or [following]
        slot = _slot_of(self._index)
        if slot is None or step != [number(1)] or _varies(self._limit):
            raise _Unsuited
        start, limit = node.inputs[slot].constant_int(), self._limit.constant_int()
        if start is None or start < 0 or (limit is not None and limit <= start):
            raise _Unsuited
        if {following, self._nexts[slot]} - _spellings(unchecked(following)):
            raise _Unsuited
        self._slot, self._start, enters = slot, number(start), node.inputs[FLAG]
        # The first test is other code than the later ones, so it may have had another limit.
        is_counted = compute(np.less_equal, enters, compute(np.less, self._start, self._limit))
        self._stop = require(select(enters, self._limit, self._start), is_counted)

    def _is_item(self, node: Node) -> bool:
        if node.op is not ops.PICK or node.inputs[1] not in _spellings(self._index):
            return False
        vector = node.inputs[0]
        return vector.rank == 1 and not _varies(vector) and _is_within(self._limit, vector)

    def _appended(self, value: Value, slot: int) -> Region:
        """`value` is the list in `slot`, at the end of an iteration."""
        node = value.node
        if _slot_of(value) == slot:
            return ir.Exit.DROP
        if is_append(node) and _slot_of(node.inputs[0]) == slot:
            if (more := node.inputs[1]).shape == (1,):
                return ir.Return((only_item(more) or pick(more, number(0), 0),))
        elif node.op is ops.SWITCH and len(node.regions) == 2:
            otherwise, then = (
                self._appended(case.values[value.slot], slot)
                if isinstance(case, ir.Return)
                else case
                for case in node.regions
            )
            if (condition := before_cast(node.inputs[0])).dtype == BOOL:
                return ir.If(condition, then, otherwise)
        raise _Unsuited

    def _body(self, region: Region) -> _Body:
        body, seen = _Body(region, [], [], set()), set()
        waiting = [value for path in ir.paths(region) for value in path]
        labels = loop_labels(ir.nodes_of(region))
        while waiting:
            node, slot = value = waiting.pop()
            if value in seen or value.memory is not None:
                continue
            seen.add(value)
            if not labels.get(node):
                body.captured.append(value)
            elif value == self._index or self._is_item(node):
                body.items.append(value)
            elif node.op in (ops.CARRIED, ops.WHILE) or node.op.effect:
                raise _Unsuited
            else:
                body.computed.add(node)
                cases = (case for case in node.regions if isinstance(case, ir.Return))
                waiting += [*node.inputs, *(case.values[slot] for case in cases)]
        # With no vector, nothing but the loop's own time would bound the memory that it takes.
        has_vector = any(item != self._index for item in body.items)
        if not has_vector or any(value.rank for value in body.captured):
            raise _Unsuited
        if not any(ir.returns(region)):
            raise _Unsuited
        return body

    def _mapped(self, body: _Body, slot: int) -> Value:
        part = Indexed((Slice(self._start, self._stop),))
        vectors = {x: part.get(x.node.inputs[0]) for x in body.items if x != self._index}
        if self._index in body.items:
            count = size_of(next(iter(vectors.values())), 0)
            vectors[self._index] = progression(count, self._start, compute(np.add, self._start, 1))
        attrs = {
            "program": item_program(body.region, [*vectors, *body.captured]),
            "vectors": len(vectors),
            "dtype": self._node.types[slot].dtype,
            "shape": (None,),
        }
        inputs = *vectors.values(), *body.captured
        return Value(ir.make(MAP, inputs, attrs, (), self._node.location))

    def results(self, used: Sequence[int]) -> list[Value]:
        """What stands for the loop's results, of which only those in the `used` slots are read."""
        results, stays = self._node.results(), self._nexts[STAYS_NATIVE]
        results[self._slot] = self._stop
        lists = [slot for slot in used if slot not in (FLAG, STAYS_NATIVE, self._slot)]
        if not lists:
            raise _Unsuited
        regions = [self._appended(self._nexts[slot], slot) for slot in lists]
        if stays != TRUE:
            regions[0] = ir.If(stays, regions[0], ir.Exit.RAISE)
        bodies = list(map(self._body, regions))
        costly = [node for body in bodies for node in body.computed if not _is_cheap(node)]
        if len(set(costly)) < len(costly):  # each list would compute it
            raise _Unsuited
        appended = list(map(self._mapped, bodies, lists))
        results[STAYS_NATIVE] = evaluated(appended[0])
        for slot, items in zip(lists, appended):
            first = self._node.inputs[slot]
            results[slot] = items if first.shape == (0,) else concatenated([first, items], 0)
        return results


@tracing_path(None)
def vectorize_loops(region: Region, report: Report) -> Region:
    if all(node.op is not ops.WHILE for node in ir.nodes_of(region)):
        return region
    used = used_values(region)

    def rule(old: Node, new: Node) -> list[Value] | None:
        if old.op is not ops.WHILE:
            return None
        try:
            results = _CountedLoop(new).results([x.slot for x in old.results() if x in used])
        except _Unsuited:
            return None
        report.vectorizes_loop = True
        return results

    return ir.rewrite(region, rule)
