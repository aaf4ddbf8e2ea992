"""Makes a constant of an integer that one small draw decides, such as a random axis, by forking."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, permutations, product
from typing import Any

import numpy as np

from ... import ir
from ...ir import Effect, Node, Op, Value
from ...ir.graph import CONSTANT
from ..emit import emit
from ..state import Path, this_path, tracing_path
from .loops import compute

_MOST_OUTCOMES, _MOST_FORKS, _MOST_DRAWN = 128, 16, 8

Outcomes = Iterator[tuple[int, ...]]
#: For the ops that draw integers. Given how many are drawn and the other inputs, each yields every
#: possible result.
OUTCOMES: dict[Op, Callable[..., Outcomes]] = {}


def _some(low: int, high: int) -> range:
    """Cut short once it is too long, since `itertools` would list all of it."""
    return range(low, min(high, low + _MOST_OUTCOMES + 1))


def any_between(count: int, lowest: Any, highest: Any, *sizes: Any) -> Outcomes:
    return product(_some(int(lowest.min()), int(highest.max()) + 1), repeat=count)


def distinct_below(count: int, population: Any, *sizes: Any) -> Outcomes:
    return permutations(_some(0, int(population)), count)


def _steps_to(value: Value) -> tuple[Node, list[Node]] | None:
    """The one draw that it is computed from, and the nodes after that."""
    draws = [node for node in ir.in_order([value]) if node.op.effect is Effect.DRAWS]
    steps = [node for node in ir.in_order([value], draws) if node.op is not CONSTANT]
    read = {each.node for node in steps for each in node.inputs} | {value.node}
    used = [draw for draw in draws if draw in read]
    is_plain = all(node.inputs and not node.regions and not node.op.effect for node in steps)
    return (used[0], steps) if len(used) == 1 and is_plain else None


def _results_of(draw: Node) -> list[Value]:
    (result,), parameters = draw.types, [each.array for each in draw.inputs[1:]]
    if draw.op not in OUTCOMES or None in result.shape or any(p is None for p in parameters):
        return []
    if (count := math.prod(result.shape)) > _MOST_DRAWN:  # type: ignore[arg-type]
        return []
    found = list(islice(OUTCOMES[draw.op](count, *parameters), _MOST_OUTCOMES + 1))
    arrays = (np.array(each).astype(result.dtype).reshape(result.shape) for each in found)  # type: ignore[arg-type]
    return list(map(ir.constant, arrays)) if len(found) <= _MOST_OUTCOMES else []


def _evaluated(value: Value, draw: Node, steps: list[Node], drawn: Value) -> int:
    known = {Value(draw): drawn}
    for node in steps:
        inputs = (known.get(each, each) for each in node.inputs)
        known.update(zip(node.results(), emit(node.op, *inputs, **node.attrs)))
    return int(known[value].array)  # type: ignore[arg-type]


def _tabulated(value: Value) -> tuple[Node | None, list[int]]:
    """Its draw, and what it is for each outcome of that."""
    tables, key = this_path().context.tables, (_tabulated, value)
    if key not in tables:
        tables[key] = (None, []), value
        if found := _steps_to(value):
            with tracing_path(None), suppress(Exception):  # some outcome is left to Python
                table = [_evaluated(value, *found, drawn) for drawn in _results_of(found[0])]
                tables[key] = (found[0], table), value
    return tables[key][0]  # type: ignore[no-any-return]


def always_holds(condition: Value) -> bool:
    """Whether it is true for every outcome of the one small draw that decides it."""
    truths = _tabulated(condition)[1]
    return bool(truths) and all(truths)


def _decisions(path: Path | None) -> Iterator[tuple[Value, bool]]:
    while path is not None:
        yield from path.decisions.items()
        path = path.outer


def forked_constant(value: Value) -> int | None:
    """None unless it has few possible values."""
    (draw, table), path = _tabulated(value), this_path()
    possible = dict(enumerate(table))
    for condition, decided in _decisions(path) if table else ():
        other, truths = _tabulated(condition)
        if other is draw and truths:
            possible = {at: each for at, each in possible.items() if truths[at] == decided}
    if not 0 < len(candidates := sorted(set(possible.values()))) <= _MOST_FORKS:
        return None
    chosen = (each for each in candidates[:-1] if path.decide(compute(np.equal, value, each)))
    return next(chosen, candidates[-1])
