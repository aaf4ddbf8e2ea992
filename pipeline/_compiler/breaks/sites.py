"""Finds the calls in a function that may lead to another of the user's functions."""

import ast
import builtins
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from ..introspection.references import MISSING, closure_of
from . import names
from .body import Body
from .callables import is_users_own, target_of

#: A call in the source, by the line and column at which it ends.
Site = tuple[int | None, int | None]


def site_of(call: ast.Call) -> Site:
    return call.end_lineno, call.end_col_offset


def _may_be_users(function: FunctionType, parts: list[str]) -> bool:
    """For a dotted name from outside the function. Only modules are looked into."""
    scopes = closure_of(function), function.__globals__, vars(builtins)
    value: Any = next((scope[parts[0]] for scope in scopes if parts[0] in scope), MISSING)
    for part in parts[1:]:
        if type(value) is not ModuleType:
            return type(value).__module__ != "builtins"
        value = vars(value).get(part, MISSING)
    return (target := target_of(value)) is not None and is_users_own(target.function)


def call_sites(body: Body) -> Iterator[tuple[int, Site]]:
    """Those whose callee may be the same from row to row, each with its unit."""
    lookups = {
        name: names.dotted(unit.node.value)
        for unit, written in zip(body.units, body.writes)
        if unit.is_lookup and isinstance(unit.node, ast.Assign)
        for name in written
    }
    for index, unit in enumerate(body.units):
        nodes = list(names.own_nodes(unit.node))
        loops = (node.target for node in nodes if isinstance(node, ast.For))
        lasting = body.constants.union(*map(names.writes, loops))
        for node in nodes:
            if isinstance(node, ast.Call) and (parts := names.dotted(node.func)):
                parts = lookups.get(parts[0], parts[:1]) + parts[1:]
                is_outer = parts[0] not in body.variables
                if _may_be_users(body.target.function, parts) if is_outer else parts[0] in lasting:
                    yield index, site_of(node)
