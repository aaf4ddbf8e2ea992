"""Writes the function that Python runs in place of one that is split.

It is the same function, in one frame. Each native segment is a call, and is followed by its own
statements, for the rows that the call leaves to Python:

    done = hooks.run(number, (x, y))
    if done is None:
        ...
    else:
        y, z = done
"""

import ast
import itertools
from collections.abc import Container, Iterable, Iterator, Mapping
from types import CellType, FunctionType
from typing import Any

from .body import Body, Span, snippet
from .sites import Site, site_of
from .units import PREFIX, replaced

#: The keywords by which it is given what its head has computed, and the tail that follows it.
AHEAD, TAIL = f"{PREFIX}ahead", f"{PREFIX}tail"
#: The key of the function's result, among the variables that `hooks.enter` gives.
RESULT = "return"
_HOOKS, _DONE = f"{PREFIX}hooks", f"{PREFIX}done"


def _with_callees(node: Any, sites: Container[Site]) -> Any:
    """A copy in which each of these calls asks `hooks.callee` what to call."""
    if type(node) is list:
        return [_with_callees(item, sites) for item in node]
    if not isinstance(node, ast.AST):
        return node
    node = replaced(node, **{k: _with_callees(v, sites) for k, v in ast.iter_fields(node)})
    if isinstance(node, ast.Call) and site_of(node) in sites:
        (asking,) = snippet(f"{_HOOKS}.callee({site_of(node)})", node.func)
        asking.value.args.append(node.func)
        node.func = asking.value
    return node


def _tuple(variables: Iterable[str]) -> str:
    return f"({''.join(f'{name},' for name in variables)})"


class _Writer:
    def __init__(self, body: Body, sites: Container[Site]) -> None:
        self._body, self._sites = body, sites

    def _forget(self, indices: Iterable[int], place: ast.stmt) -> list[ast.stmt]:
        """A temporary's value must be freed as early as in Python, since that may close a file."""
        used = sorted({n for i in indices for n in self._body.needs(i) if n.startswith(PREFIX)})
        return snippet("".join(f"{name} = None\n" for name in used), place)

    def _python(self, indices: Iterable[int], sites: Container[Site]) -> Iterator[ast.stmt]:
        units = self._body.units
        for statement, group in itertools.groupby(indices, lambda i: units[i].statement):
            own = list(group)
            if len(own) == sum(unit.statement is statement for unit in units):
                yield _with_callees(statement, sites)
                continue
            for index in own:
                yield _with_callees(units[index].node, sites)
                yield from self._forget([index], statement)

    def python(self, start: int, end: int) -> Iterator[ast.stmt]:
        return self._python(range(start, end), self._sites)

    def native(self, number: int, span: Span) -> list[ast.stmt]:
        place, inner = self._body.units[span.start].node, range(span.start, span.end)
        stages = f"{None if span.start else AHEAD}, {TAIL if span.returns else None}"
        text = f"""
try: {_DONE} = {_tuple(span.inputs)}
except: {_DONE} = None
else: {_DONE} = {_HOOKS}.run({number}, {_DONE}, {stages})
if {_DONE} is None: pass
else: {f"return {_DONE}[0]" if span.returns else f"{_tuple(span.outputs)} = {_DONE}"}
"""
        calling, choice = snippet(text, place)
        choice.body = list(self._python(inner, ()))
        choice.orelse += [self._body.units[index].node for index in span.postponed]
        choice.orelse += self._forget(inner, place)
        return [calling, choice]

    def undecided(self, index: int) -> list[ast.stmt]:
        """The hook may run several units at once. It then gives their variables at each."""
        unit = self._body.units[index]
        text = f"""
{_DONE} = {_HOOKS}.enter({index}, {_HOOKS}.variables(), {_DONE})
if {_DONE} is None: pass
elif {RESULT!r} in {_DONE}: return {_DONE}[{RESULT!r}]
"""
        entering, choice = snippet(text, unit.node)
        if unit.is_lookup:
            return [entering, choice, unit.node]
        written = sorted(self._body.writes[index] & self._body.variables)
        taking = "".join(
            f"if {name!r} in {_DONE}: {name} = {_DONE}[{name!r}]\n" for name in written
        )
        choice.body = [_with_callees(unit.node, self._sites)]
        choice.orelse += snippet(taking, unit.node)
        return [entering, choice, *self._forget([index], unit.node)]


def entry_of(
    body: Body, spans: Mapping[int, Span], decided: int, sites: Container[Site], hooks: object
) -> FunctionType:
    """`spans` are by their numbers. The units from `decided` on ask `hooks` what to do."""
    writer, position = _Writer(body, sites), 0
    statements: list[ast.stmt] = []
    for number, span in spans.items():
        statements += [*writer.python(position, span.start), *writer.native(number, span)]
        position = span.end
    statements += writer.python(position, decided)
    for index in range(decided, len(body.units)):
        if index == decided:
            statements += snippet(f"{_DONE} = None", body.units[index].node)
        statements += writer.undecided(index)
    own, original = body.definition.node.args, body.target.function
    extra = snippet(f"lambda *, {AHEAD}=None, {TAIL}=None: 0", body.definition.node)[0].value.args
    parameters = replaced(
        own,
        kwonlyargs=[*own.kwonlyargs, *extra.kwonlyargs],
        kw_defaults=[*own.kw_defaults, *extra.kw_defaults],
    )
    entry = body.derived(parameters, statements, {_HOOKS: CellType(hooks)})
    entry.__defaults__ = original.__defaults__
    entry.__kwdefaults__ = {**(original.__kwdefaults__ or {}), AHEAD: None, TAIL: None}
    return entry
