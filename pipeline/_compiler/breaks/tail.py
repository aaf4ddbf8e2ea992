"""A last segment that runs as a stage of its own, on many rows at once and on the pool."""

import ast
import dis
from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any

from ..._runtime.core import draws
from ..._runtime.core.patterns import Container, Leaf, Pattern, Same
from ..._runtime.core.structure import Structure
from ..._types.spec import Spec
from .. import ir
from ..compile import compile_functions
from ..frontend.trace import Traced
from ..introspection.origins import is_users
from ..introspection.reachable import Reachable, functions_behind
from ..introspection.references import codes_in, instructions_of
from ..ir.traversal import replace_returns
from .body import Body
from .crossing import CONVERTERS, assemble
from .patterns import walk
from .segments import Segment, Unfinished

_WRITES = ("STORE_GLOBAL", "STORE_ATTR", "DELETE_GLOBAL", "DELETE_ATTR")
_WRITES_BY_NAME = frozenset(
    {"setattr", "delattr", "globals", "vars", "exec", "__dict__", "__setattr__"}
)


def _rebuilt(pattern: Pattern, leaves: Iterator[Any]) -> Any:
    if isinstance(pattern, Same):
        return pattern.value
    if isinstance(pattern, Container):
        parts = [_rebuilt(part, leaves) for part in pattern.parts]
        return assemble(pattern.type, pattern.keys, parts)
    assert isinstance(pattern, Leaf)
    return CONVERTERS[pattern.kind](next(leaves))


class Tail:
    def __init__(self, body: Body, segment: Segment, *, optimized: bool) -> None:
        self.segment, self._function = segment, body.function_of(segment.span)
        traced, spec = segment.traced, segment.spec
        structure = traced.structure.children[-2]
        result = slice(-1 - structure.width, -1)
        region = replace_returns(traced.graph.body, lambda values: ir.Return(values[result]))
        alone = Traced(ir.Graph(traced.graph.inputs, region), structure, traced.guard)
        spec = Spec(Structure(Unfinished, (spec.structure,)), spec.leaves)
        self.program = compile_functions([(alone, False)], spec, optimized=optimized).program

    def in_python(self, row: Unfinished) -> Any:
        """For a row that the program cannot do."""
        draws.advance_to(row.leaves[-1])
        leaves = iter(row.leaves)
        values = [_rebuilt(pattern, leaves) for pattern in self.segment.patterns]
        return self._function(*values, lambda unit: None)


def _is_write(instruction: dis.Instruction, outer: Sequence[str]) -> bool:
    is_outer = instruction.opname in ("STORE_DEREF", "DELETE_DEREF") and instruction.argval in outer
    return is_outer or instruction.opname in _WRITES


def _functions_in(reachable: Reachable) -> set[FunctionType]:
    """With any method of a package's class, since a package's calls are not followed."""
    classes = (each for each in reachable.values if issubclass(type(each), type))
    methods = (
        function
        for base in {base for each in classes for base in each.__mro__ if not is_users(base)}
        for name, attribute in vars(base).items()
        if name != "__init__"
        for function in functions_behind(attribute)
    )
    return {each for each in (*reachable.values, *methods) if type(each) is FunctionType}


def _may_change(reachable: Reachable, segment: Segment) -> bool:
    """Whether the code is seen to reach what the segment captures."""
    captured = {binding.name for binding in segment.traced.guard.bindings}
    written = {
        instruction.argval
        for function in _functions_in(reachable)
        for code in codes_in(function.__code__)
        if not captured.isdisjoint(code.co_names + code.co_freevars)
        for instruction in instructions_of(code)
        if _is_write(instruction, code.co_freevars)
    }
    return not (
        written.isdisjoint(captured)
        and _WRITES_BY_NAME.isdisjoint(reachable.names)
        and segment.guard.container_ids.isdisjoint(map(id, reachable.values))
    )


def _private_dicts(body: Body, segment: Segment) -> Iterator[int]:
    """The input nodes that are dicts of the element, which earlier code has only indexed."""
    nodes = [node for unit in body.units[: segment.span.start] for node in ast.walk(unit.node)]
    indexed = {node.value for node in nodes if isinstance(node, ast.Subscript)}
    shared = {node.id for node in nodes if isinstance(node, ast.Name) and node not in indexed}
    private = {*body.parameters} - shared - body.bound.keys() - body.target.defaults().keys()
    number = 0
    for name, pattern in zip(segment.span.inputs, segment.patterns):
        if name in private and isinstance(pattern, Container) and pattern.type is dict:
            yield number
        number += sum(1 for _ in walk(pattern))


def tail_of(body: Body, segment: Segment, *, optimized: bool) -> Tail | None:
    """None if running it after Python has gone on to later rows could make a difference."""
    if not segment.span.returns or not is_users(body.target.function):
        return None
    if any(leaf.layout for leaf in segment.leaves):
        return None
    if not {number for number, _ in segment.writes} <= set(_private_dicts(body, segment)):
        return None
    before = range(segment.span.start)
    needed = set().union(*map(body.needs, before))
    earlier = [
        body.units[i].node for i in before if not body.units[i].is_lookup or body.writes[i] & needed
    ]
    if not earlier:
        return None
    python = body.derived(body.definition.node.args, earlier, {})
    given = [*body.bound.values(), *body.target.defaults().values()]
    if _may_change(Reachable(python, *given), segment):
        return None
    return Tail(body, segment, optimized=optimized)
