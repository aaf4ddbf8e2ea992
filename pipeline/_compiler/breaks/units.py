"""Cuts a function's body into units, between which it may break.

A unit is a top-level statement, or a part of one that is assigned to a temporary variable. The
parts come in the order in which Python evaluates them.
"""

import ast
import copy
import itertools
from collections.abc import Sequence, Set
from typing import Any, NamedTuple, TypeVar

from ..frontend.source import FunctionNode
from . import names

#: Starts the name of each variable that is not the user's.
PREFIX = "_pipeline_"
_OPERATORS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Subscript, ast.AugAssign)
#: A call may do any amount of work, and counts as this many operators.
CALL_WEIGHT = 3

N = TypeVar("N", bound=ast.AST)


class Unit(NamedTuple):
    node: ast.stmt
    #: The statement that it is, or is a part of.
    statement: ast.stmt
    #: It only looks up a name from outside the function, so it may move past pure code.
    is_lookup: bool = False


def weight(node: ast.AST) -> int:
    """A rough measure of the work in it."""
    heavy = (ast.Call, ast.For, ast.While, ast.comprehension)
    return sum(
        CALL_WEIGHT if isinstance(each, heavy) else isinstance(each, _OPERATORS)
        for each in ast.walk(node)
    )


def replaced(node: N, **fields: Any) -> N:
    result = copy.copy(node)
    vars(result).update(fields)
    return result


def _has_call(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Call) for each in ast.walk(node))


class _Hoister:
    def __init__(self, variables: Set[str]) -> None:
        self.units: list[Unit] = []
        self._variables, self._numbers = variables, itertools.count()

    def _is_lookup(self, node: ast.expr) -> bool:
        return bool(parts := names.dotted(node)) and parts[0] not in self._variables

    def _temporary(self, node: ast.expr) -> ast.expr:
        """Evaluates it now, unless no call can change its value."""
        if isinstance(node, ast.Constant) or (
            isinstance(node, ast.Name) and not self._is_lookup(node)
        ):
            return node
        name = f"{PREFIX}{next(self._numbers)}"
        target = ast.copy_location(ast.Name(name, ast.Store()), node)
        assignment = ast.copy_location(ast.Assign([target], self._lowered(node)), node)
        self.units.append(Unit(assignment, self._statement, self._is_lookup(node)))
        return ast.copy_location(ast.Name(name, ast.Load()), node)

    def _operands(self, nodes: Sequence[ast.expr], *, of_call: bool = False) -> list[ast.expr]:
        wanted = weight if of_call else _has_call
        count = max((at for at, node in enumerate(nodes, 1) if wanted(node)), default=0)
        if any(isinstance(node, ast.Starred) for node in nodes):
            count = 0
        return [*map(self._temporary, nodes[:count]), *nodes[count:]]

    def _call(self, call: ast.Call) -> ast.expr:
        function, keywords = call.func, call.keywords
        if isinstance(function, ast.Attribute) and not self._is_lookup(function):
            # A bound method cannot cross a break, and it is looked up before the arguments.
            (owner,) = self._operands([function.value], of_call=True)
            return replaced(call, func=replaced(function, value=owner))
        if any(keyword.arg is None for keyword in keywords):
            return call
        given = [function, *call.args, *(keyword.value for keyword in keywords)]
        function, *values = self._operands(given, of_call=True)
        args, values = values[: len(call.args)], values[len(call.args) :]
        keywords = [replaced(keyword, value=value) for keyword, value in zip(keywords, values)]
        return replaced(call, func=function, args=args, keywords=keywords)

    def _lowered(self, node: ast.expr) -> ast.expr:
        """The same expression, without the calls that it always makes first."""
        match node:
            case ast.Call():
                return self._call(node)
            case ast.BinOp(left, _, right):
                left, right = self._operands([left, right])
                return replaced(node, left=left, right=right)
            case ast.Compare(left, _, [right]):
                left, right = self._operands([left, right])
                return replaced(node, left=left, comparators=[right])
            case ast.UnaryOp(_, operand):
                return replaced(node, operand=self._operands([operand])[0])
            case ast.Attribute(value) | ast.Subscript(value):
                return replaced(node, value=self._operands([value])[0])
            case ast.Tuple(items) | ast.List(items):
                return replaced(node, elts=self._operands(items))
            case ast.Dict(keys, values) if all(isinstance(key, ast.Constant) for key in keys):
                return replaced(node, values=self._operands(values))
        return node

    def add(self, statement: ast.stmt) -> None:
        self._statement = node = statement
        if not any(isinstance(each, ast.NamedExpr) for each in ast.walk(statement)):
            match statement:
                case ast.Assign([ast.Attribute() | ast.Subscript()], value):
                    node = replaced(statement, value=self._operands([value])[0])
                case ast.AugAssign(ast.Name(name), _, value) if name in self._variables:
                    node = replaced(statement, value=self._operands([value])[0])
                case ast.Assign(_, value) | ast.Expr(value) | ast.Return(ast.expr() as value):
                    node = replaced(statement, value=self._lowered(value))
        self.units.append(Unit(node, statement))


def statements_of(function: FunctionNode) -> list[ast.stmt]:
    """Its body, which ends in a `return`."""
    if isinstance(function, ast.Lambda):
        return [ast.copy_location(ast.Return(function.body), function.body)]
    if isinstance(last := function.body[-1], ast.Return):
        return function.body
    return [*function.body, ast.copy_location(ast.Return(None), last)]


def units_of(statements: Sequence[ast.stmt], variables: Set[str]) -> list[Unit]:
    """`variables` are the local ones that may differ from call to call."""
    hoister = _Hoister(variables)
    for statement in statements:
        hoister.add(statement)
    return hoister.units
