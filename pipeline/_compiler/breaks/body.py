"""A function's units, and what is known about its variables without running it."""

import __future__

import ast
import inspect
import warnings
from collections.abc import Mapping
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

from ..frontend import source
from . import names
from .callables import Target
from .units import CALL_WEIGHT, PREFIX, replaced, statements_of, units_of, weight

#: With these a function may see its frame, or its variables by name.
_INTROSPECTION = frozenset(
    {
        "locals",
        "vars",
        "dir",
        "eval",
        "exec",
        "breakpoint",
        "set_trace",
        "currentframe",
        "_getframe",
    }
)
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_HANDLERS = (ast.Try, ast.TryStar, ast.With)


class Span(NamedTuple):
    """The units from `start` up to `end`, and the variables that they take and give."""

    start: int
    end: int
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    #: The lookups whose results are needed only later. Python does them after the others.
    postponed: tuple[int, ...]
    #: It ends the function.
    returns: bool


def snippet(text: str, place: ast.stmt | ast.expr) -> list[Any]:
    """Parses statements, and says that they are at `place`."""
    statements = ast.parse(text).body
    for node in (node for statement in statements for node in ast.walk(statement)):
        ast.copy_location(node, place)
    return statements


class _WithoutReturns(ast.NodeTransformer):
    """A row that raises in a trace is left to Python, which then returns."""

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.Return):
            return snippet("raise None", node)[0]
        if not isinstance(node, ast.If | ast.For | ast.While | ast.Match | ast.match_case):
            return node
        blocks = {key: value for key, value in vars(node).items() if type(value) is list}
        return replaced(node, **{key: list(map(self.visit, b)) for key, b in blocks.items()})


class Body:
    def __init__(self, target: Target, definition: source.Definition) -> None:
        self.target, self.definition, code = target, definition, target.function.__code__
        statements = statements_of(definition.node)
        own = [node for statement in statements for node in names.own_nodes(statement)]
        declared = {name for node in own if isinstance(node, ast.Global) for name in node.names}
        arguments = ast.iter_child_nodes(definition.node.args)
        self.parameters = [node.arg for node in arguments if isinstance(node, ast.arg)]
        written = set().union(*map(names.writes, statements))
        #: The parameters that the callable supplies, and that keep their values.
        self.bound = {k: v for k, v in target.bound().items() if k in self.parameters}
        self.constants = self.bound.keys() - written
        self.variables = (written - declared - {*code.co_freevars}) | {*self.parameters}
        self.units = units_of(statements, self.variables - self.constants)
        self.writes = [names.writes(unit.node) for unit in self.units]
        self.variables |= {name for each in self.writes for name in each if name.startswith(PREFIX)}
        self._captured = names.captured(statements)
        self._flows = [names.flow([unit.node]) for unit in self.units]

    def needs(self, index: int) -> set[str]:
        """The variables whose values from before a unit it may read."""
        return self._flows[index][0] & self.variables

    def may_be_native(self, index: int) -> bool:
        """False if the unit needs the function's own frame."""
        own = list(names.own_nodes(node := self.units[index].node))
        has_return = any(isinstance(each, ast.Return) for each in own)
        return not (
            self.writes[index] - self.variables
            or "super" in names.reads(node)
            or any(isinstance(each, ast.Global | ast.Nonlocal) for each in own)
            or (has_return and any(isinstance(each, _HANDLERS) for each in own))
        )

    def _live_at(self, index: int) -> set[str]:
        live: set[str] = set()
        for needed, given in reversed(self._flows[index:]):
            live = (live - given) | needed
        return (live | self._captured) & self.variables

    def span(self, start: int, end: int, *, owns_inputs: bool = False) -> Span:
        """With `owns_inputs` it starts the function, and nothing else can see the arguments."""
        returns, live = end == len(self.units), self._live_at(end)
        inner = range(start, end)
        needed = set().union(*map(self.needs, inner))
        postponed = [i for i in inner if self.units[i].is_lookup and not self.writes[i] & needed]
        kept = [i for i in inner if i not in postponed]
        exposed, assigned = names.flow([self.units[i].node for i in kept])
        written = set().union(*(self.writes[i] for i in kept))
        arguments = {*self.parameters} - self.constants if owns_inputs else set()
        outputs = set() if returns else (written | arguments) & live
        inputs = (exposed & self.variables) | (outputs - assigned) | arguments
        return Span(start, end, (*sorted(inputs),), (*sorted(outputs),), (*postponed,), returns)

    def function_of(self, span: Span) -> FunctionType:
        """It runs the span, and gives its outputs. Its last argument is told of each unit."""
        statements, progress = [], f"{PREFIX}progress"
        for index in range(span.start, span.end):
            node = self.units[index].node
            if index not in span.postponed:
                statements += snippet(f"{progress}({index})", node)
                statements.append(node if span.returns else _WithoutReturns().visit(node))
        if not span.returns:
            statements += snippet(f"return ({''.join(f'{name},' for name in span.outputs)})", node)
        (header,) = snippet(f"def f({', '.join([*span.inputs, progress])}): pass", node)
        return self.derived(header.args, statements, {})

    def derived(
        self, parameters: ast.arguments, statements: list[ast.stmt], cells: Mapping[str, CellType]
    ) -> FunctionType:
        """A function with the same name, file, globals and closure, which also has `cells`."""
        function, (original, class_name) = self.target.function, self.definition
        code, name = function.__code__, f"{PREFIX}function"
        cells = {**dict(zip(code.co_freevars, function.__closure__ or ())), **cells}
        text = f"def {PREFIX}scope({', '.join(cells)}):\n  def {name}(): pass"
        (scope,) = snippet(text, original)
        node = scope.body[0]
        node.args, node.body = parameters, statements
        (owner,) = snippet(f"class {class_name}: pass", original) if class_name else (None,)
        module = ast.Module([replaced(owner, body=[scope]) if owner else scope], [])
        with warnings.catch_warnings(action="ignore"):
            flags = code.co_flags & __future__.annotations.compiler_flag
            compiled = compile(module, code.co_filename, "exec", flags, dont_inherit=True)
        found: CodeType = next(c for c in source.nested_codes(compiled) if c.co_name == name)
        found = found.replace(co_name=code.co_name, co_qualname=code.co_qualname)
        source.register(found, source.Definition(node, class_name))
        closure = tuple(cells[name] for name in found.co_freevars)
        return FunctionType(found, function.__globals__, None, None, closure)


def _has_hidden_writes(function: source.FunctionNode, code: CodeType) -> bool:
    """Whether a call may assign to one of its variables, or their names are not as written."""
    nodes = list(ast.walk(function))
    declared = {name for node in nodes if isinstance(node, ast.Nonlocal) for name in node.names}
    generators = (node for node in nodes if isinstance(node, ast.GeneratorExp))
    spelled = {node.id for node in nodes if isinstance(node, ast.Name)} | names.writes(function)
    return (
        not declared.isdisjoint(code.co_cellvars)
        or any(map(names.writes, generators))
        or any(name.startswith((PREFIX, "__")) and not name.endswith("__") for name in spelled)
    )


def body_of(target: Target) -> Body | None:
    """None if the function cannot be split, or plainly does too little for that to pay."""
    code = target.function.__code__
    used = (name for each in (code, *source.nested_codes(code)) for name in each.co_names)
    if code.co_flags & _SUSPENDS or not _INTROSPECTION.isdisjoint(used):
        return None
    if (definition := source.definition_of(code)) is None:
        return None
    if sum(map(weight, statements_of(definition.node))) < CALL_WEIGHT:
        return None
    try:
        return None if _has_hidden_writes(definition.node, code) else Body(target, definition)
    except RecursionError:  # from an expression of hundreds of terms
        return None
