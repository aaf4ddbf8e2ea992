"""Recompiles a function, so that what cannot be overloaded calls a hook in hooks.py.

A statement that may branch becomes a nested function, a block, which can be run once for each path.
A block returns None, or else how it ended: by `break`, `continue` or `return`.
"""

import __future__

import ast
import copy
import itertools
from collections.abc import Iterator, Sequence
from functools import lru_cache
from types import CodeType
from typing import Any

from .. import bytecode, source

#: The global that holds the hooks. No program can name it, or the variables below.
HOOKS = "<hooks>"
_BLOCK, _ENDING, _ITEM = "<block>", "<ending>", "<item>"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPARISONS = {ast.Is: "is_same", ast.IsNot: "is_other", ast.In: "is_in", ast.NotIn: "is_not_in"}
_REFUSED = {ast.ClassDef: "`class`", ast.AsyncFunctionDef: "`async`", ast.TryStar: "`except*`"}
#: These read the whole of a generator expression at once.
_CONSUMERS = {"all", "any", "join", "list", "max", "min", "sorted", "sum", "tuple"}
_VALUE_PATTERNS = (ast.MatchValue, ast.MatchOr, ast.MatchAs)
#: Smaller numbers stand for steps of the library's own.
_statements = itertools.count(16)


class NotRewritable(Exception):
    pass


def _walk(node: ast.AST, *, into_loops: bool = True) -> Iterator[ast.AST]:
    """The nodes that belong to the same function."""
    yield node
    is_loop = isinstance(node, ast.For | ast.While) and not into_loops
    for child in node.orelse if is_loop else ast.iter_child_nodes(node):  # type: ignore[attr-defined]
        if not isinstance(node, _FUNCTIONS):
            yield from _walk(child, into_loops=into_loops)


def _has(node: ast.AST, *kinds: type) -> bool:
    return any(isinstance(each, kinds) for each in _walk(node))


def _jumps(node: ast.AST) -> bool:
    """Whether control can leave the statement other than at its end."""
    inner = _walk(node, into_loops=False)
    return _has(node, ast.Return) or any(isinstance(n, ast.Break | ast.Continue) for n in inner)


def _is_movable(node: ast.AST) -> bool:
    """Whether an expression means the same inside a lambda."""
    return not _has(node, ast.NamedExpr, ast.Yield, ast.YieldFrom)


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _hook(name: str, *args: Any) -> ast.Call:
    given = [each if isinstance(each, ast.AST) else ast.Constant(each) for each in args]
    return ast.Call(_of_hooks(name), given, [])  # type: ignore[arg-type]


def _of_hooks(name: str) -> ast.Attribute:
    return ast.Attribute(_name(HOOKS), name, ast.Load())


def _parameters(*names: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def _lambda(body: ast.expr, *names: str) -> ast.Lambda:
    return ast.Lambda(_parameters(*names), body)


def _function(name: str, parameters: ast.arguments, body: list[ast.stmt]) -> ast.FunctionDef:
    fields: dict[str, Any] = {"type_params": []} if "type_params" in ast.FunctionDef._fields else {}
    return ast.FunctionDef(name, parameters, body, [], **fields)


def _assign(name: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _all_parameters(arguments: ast.arguments) -> list[ast.arg]:
    named = *arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs
    return [each for each in (*named, arguments.kwarg) if each is not None]


class _Expressions(ast.NodeTransformer):
    def __init__(self, class_name: str | None, first_parameter: str | None) -> None:
        self._prefix = (class_name or "").lstrip("_")
        self._first_parameter = first_parameter
        self.global_names: set[str] = set()
        #: The one call of `locals` that can be traced, and the variables that it gives.
        self.locals_call: tuple[ast.AST | None, Sequence[str]] = None, ()
        #: The names that are assigned in each open block.
        self.assigned: list[set[str]] = [set()]

    def visit(self, node: ast.AST) -> Any:
        result = super().visit(node)
        for new in result if isinstance(result, list) else [result]:
            if hasattr(node, "lineno") and not hasattr(new, "lineno"):
                ast.copy_location(new, node)
        return result

    def _join(self, expression: ast.expr, original: bool) -> ast.expr:
        return _hook("join", _lambda(expression), next(_statements)) if original else expression

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if isinstance(node.ctx, ast.Load):
            return node
        if node.id in self.global_names:
            reason = f"assigning to the global `{node.id}`; use a local variable"
            return ast.Subscript(_hook("refuse", reason), ast.Constant(0), node.ctx)
        self.assigned[-1].add(node.id)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        name, owner = node.attr, self.visit(node.value)
        if self._prefix and name.startswith("__") and not name.endswith("__"):
            name = f"_{self._prefix}{name}"
        if isinstance(node.ctx, ast.Load):
            return _hook("attribute", owner, name)
        return ast.Subscript(_hook("attributes", owner), ast.Constant(name), node.ctx)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            node.value = _hook("subscripted", node.value)
        return node

    def visit_List(self, node: ast.List) -> ast.expr:
        self.generic_visit(node)
        return _hook("display", node, next(_statements)) if type(node.ctx) is ast.Load else node

    def _chain(self, node: ast.Compare) -> ast.expr:
        """As single comparisons, if the operands in the middle can be evaluated twice."""
        if not all(isinstance(each, ast.Name | ast.Constant) for each in node.comparators[:-1]):
            return _hook("refuse", "`is` or `in` in a chain of comparisons; join them by `and`")
        links = zip([node.left, *node.comparators], node.ops, node.comparators)
        parts = (ast.copy_location(ast.Compare(a, [op], [b]), node) for a, op, b in links)
        return self.visit_BoolOp(ast.copy_location(ast.BoolOp(ast.And(), list(parts)), node))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        is_movable, hooks = _is_movable(node), [_COMPARISONS.get(type(op)) for op in node.ops]
        if len(hooks) > 1 and any(hooks):
            return self._chain(node)
        self.generic_visit(node)
        if hooks[0] is not None:
            return _hook(hooks[0], node.left, node.comparators[0])
        return self._join(node, is_movable and len(hooks) > 1)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        is_movable = _is_movable(node)
        return self._join(self.generic_visit(node), is_movable)  # type: ignore[arg-type]

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        is_movable = _is_movable(node)
        new = ast.IfExp(self.test(node.test), self.visit(node.body), self.visit(node.orelse))
        return self._join(new, is_movable)

    def test(self, node: ast.expr) -> ast.expr:
        """For an expression of which only the truth counts, so its parts may differ in type."""
        if not isinstance(node, ast.BoolOp) or not _is_movable(node):
            return self.visit(node)  # type: ignore[no-any-return]
        *firsts, last = map(self.test, node.values)
        parts = [*(_hook("decided", part) for part in firsts), _hook("truth", last)]
        return ast.copy_location(self._join(ast.BoolOp(node.op, list(parts)), True), node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return _hook("negation", self.test(node.operand))
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        return _hook("modulo", node.left, node.right) if isinstance(node.op, ast.Mod) else node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        parts = []
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                conversion = ast.Constant(chr(part.conversion) if part.conversion > 0 else None)
                spec = self.visit(part.format_spec) if part.format_spec else ast.Constant("")
                part = ast.Tuple([self.visit(part.value), conversion, spec], ast.Load())
            parts.append(part)
        return _hook("f_string", *parts)

    def visit_TemplateStr(self, node: ast.expr) -> ast.expr:
        return _hook("refuse", "a template string")

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
        if isinstance(node.func, ast.Name) and name == "super" and not node.args:
            node.args = [_name("__class__"), _name(self._first_parameter or "__class__")]
        if node is self.locals_call[0]:
            names = self.locals_call[1]
            variables = ast.Dict(list(map(ast.Constant, names)), list(map(_name, names)))
            return _hook("local_variables", node.func, variables)
        takes_display = [type(each) for each in (*node.args, *node.keywords)] == [ast.List]
        if takes_display and name == "append" and isinstance(node.func, ast.Attribute):
            return _hook("append_new", self.visit(node.func.value), self.visit(node.args[0]))
        if name not in _CONSUMERS or not node.args:
            return self.generic_visit(node)  # type: ignore[return-value]
        first = node.args.pop(0)
        if isinstance(first, ast.GeneratorExp):
            new = self._comprehension(first)
        elif isinstance(first, ast.Call):
            new = _hook("as_iterator", self.iterated(first))
        else:
            new = self.visit(first)
        self.generic_visit(node)
        node.args.insert(0, ast.copy_location(new, first))
        return node

    def iterated(self, node: ast.expr) -> ast.expr:
        """For the sequence of a loop."""
        if not isinstance(node, ast.Call) or any(isinstance(a, ast.Starred) for a in node.args):
            return self.visit(node)  # type: ignore[no-any-return]
        name = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
        if name not in ("count", "enumerate", "map", "reversed", "zip"):
            return self.visit(node)  # type: ignore[no-any-return]
        call = _hook("iterated_call", self.visit(node.func), *map(self.iterated, node.args))
        call.keywords = list(map(self.visit, node.keywords))
        return ast.copy_location(call, node)

    def visit_comprehension(self, node: ast.comprehension) -> ast.comprehension:
        self.assigned.append(set())  # its variables are its own
        global_names, self.global_names = self.global_names, set()
        node.target = self.visit(node.target)
        self.global_names = global_names
        self.assigned.pop()
        node.iter, node.ifs = self.visit(node.iter), list(map(self.test, node.ifs))
        return node

    def _comprehension(self, node: Any) -> Any:
        if not _is_movable(node):
            return self.generic_visit(node)
        first = node.generators[0]
        iterable, first.iter = self.iterated(first.iter), _name(_ITEM)
        over_items = _lambda(self.generic_visit(node), _ITEM)  # type: ignore[arg-type]
        return _hook("comprehension", over_items, iterable, next(_statements))

    visit_ListComp = _comprehension

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        if node.target.id in self.global_names:
            return _hook("refuse", f"assigning to the global `{node.target.id}`")
        return self.generic_visit(node)

    def defaults_of(self, arguments: ast.arguments) -> None:
        """A nested function is rewritten when it is called. Only this much runs before that."""
        arguments.defaults = list(map(self.visit, arguments.defaults))
        arguments.kw_defaults = [each and self.visit(each) for each in arguments.kw_defaults]
        for parameter in _all_parameters(arguments):
            parameter.annotation = None

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        self.defaults_of(node.args)
        return _hook("local_function", node)


class _Statements(_Expressions):
    def __init__(self, function: source.FunctionNode, class_name: str | None, finds_blockers: bool):
        first = [*function.args.posonlyargs, *function.args.args][:1]
        super().__init__(class_name, first[0].arg if first else None)
        self._finds_blockers = finds_blockers
        self.body = (
            function.body if isinstance(function.body, list) else [_returning(function.body)]
        )
        nodes = [node for statement in self.body for node in _walk(statement)]
        self._is_generator = any(isinstance(n, ast.Yield | ast.YieldFrom) for n in nodes)
        self.global_names = {name for n in nodes if type(n) is ast.Global for name in n.names}
        self.outer_names = {name for n in nodes if type(n) is ast.Nonlocal for name in n.names}

    @property
    def _is_in_block(self) -> bool:
        return len(self.assigned) > 1

    def statements(self, body: Sequence[ast.stmt]) -> list[ast.stmt]:
        return [new for statement in body for new in self._statement(statement)]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        names = [each for each in _walk(node) if isinstance(each, ast.Name)]
        read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
        written = {name.id for name in names if isinstance(name.ctx, ast.Store)} - self.global_names
        is_return = isinstance(node, ast.Return)
        if type(node) in _REFUSED:
            node = ast.copy_location(ast.Expr(_hook("refuse", _REFUSED[type(node)])), node)
            return [node]
        new = self.visit(node)
        body: list[ast.stmt] = new if isinstance(new, list) else [new]
        if not self._finds_blockers or not read | written:
            return body
        # If it is blocked, then it gives unknown values, and the function goes on.
        unknown = _of_hooks("UNKNOWN")
        recovery: list[ast.stmt] = [_assign(name, unknown) for name in written] or [ast.Pass()]
        self.assigned[-1] |= written
        recovery += [self._return(unknown)] * is_return
        reader = _lambda(ast.Tuple(list(map(_name, read)), ast.Load()))
        handler = ast.ExceptHandler(_hook("blocked", reader), None, recovery)
        return [ast.copy_location(ast.Try(body, [handler], [], []), node)]

    def _block(self, name: str, make_body: Any, *parameters: str) -> ast.FunctionDef:
        self.assigned.append(set())
        body = make_body()
        assigned = self.assigned.pop()
        self.assigned[-1] |= assigned
        declared: list[ast.stmt] = [ast.Nonlocal(sorted(assigned))] if assigned else []
        return _function(name, _parameters(*parameters), [*declared, *body])

    def _ending_by(self, call: ast.expr, jumps: bool) -> list[ast.stmt]:
        if not jumps:
            return [ast.Expr(call)]
        ending = _name(_ENDING)
        result = ending if self._is_in_block else ast.Attribute(ending, "value", ast.Load())
        has_jumped = ast.Compare(ending, [ast.IsNot()], [ast.Constant(None)])
        return [_assign(_ENDING, call), ast.If(has_jumped, [ast.Return(result)], [])]

    def _stays_flat(self, node: ast.stmt) -> bool:
        """A generator cannot be suspended inside a block."""
        is_held = self._is_generator and not self._is_in_block
        return is_held and (_has(node, ast.Yield, ast.YieldFrom) or _jumps(node))

    def _joined(self, node: ast.stmt, rewrite: Any, *, may_join: bool = True) -> Any:
        if not may_join or self._stays_flat(node):
            return rewrite()
        jumps = _jumps(node)
        block = self._block(_BLOCK, lambda: [ast.copy_location(rewrite(), node)])
        return [block, *self._ending_by(_hook("join", _name(_BLOCK), next(_statements)), jumps)]

    def visit_If(self, node: ast.If) -> Any:
        def rewrite() -> ast.stmt:
            return ast.If(
                self.test(node.test), self.statements(node.body), self.statements(node.orelse)
            )

        # Sides that end differently join only at the end of the loop's body, or of the function.
        jumps = (ast.Return, ast.Break, ast.Continue)
        ends = [side[-1] for side in (node.body, node.orelse) if side]
        return self._joined(node, rewrite, may_join=not any(isinstance(end, jumps) for end in ends))

    def visit_Assert(self, node: ast.Assert) -> Any:
        def rewrite() -> ast.stmt:
            return ast.Assert(self.test(node.test), node.msg and self._error_part(node.msg))

        return self._joined(node, rewrite)

    def visit_Match(self, node: ast.Match) -> Any:
        parts = [part for case in node.cases for part in ast.walk(case.pattern)]
        names = {part.name for part in parts if isinstance(part, ast.MatchAs) and part.name}
        if (
            any(
                isinstance(part, ast.pattern) and type(part) not in _VALUE_PATTERNS
                for part in parts
            )
            or any(bytecode.is_unsafe_attribute(getattr(part, "attr", "")) for part in parts)
            or names & self.global_names
        ):
            return ast.Expr(_hook("refuse", "`match` on other than values; write `if`"))

        def rewrite() -> ast.stmt:
            self.assigned[-1] |= names
            node.subject = self.visit(node.subject)
            for case in node.cases:
                case.guard, case.body = (
                    case.guard and self.test(case.guard),
                    self.statements(case.body),
                )
            return node

        return self._joined(node, rewrite)

    def _loop(self, node: Any, hook: str, first: Any, body: ast.FunctionDef, jumps: bool) -> Any:
        orelse = (
            [self._block("<else>", lambda: self.statements(node.orelse))] if node.orelse else []
        )
        blocks = _name(_BLOCK), _name("<else>") if orelse else None
        return [
            body,
            *orelse,
            *self._ending_by(_hook(hook, first, *blocks, next(_statements)), jumps),
        ]

    def _flat_loop(self, node: Any) -> Any:
        node.body, node.orelse = self.statements(node.body), self.statements(node.orelse)
        return node

    def visit_For(self, node: ast.For) -> Any:
        if self._stays_flat(node):
            node.target, node.iter = self.visit(node.target), self.visit(node.iter)
            return self._flat_loop(node)
        jumps, iterable = _jumps(node), self.iterated(node.iter)
        target = ast.copy_location(ast.Assign([node.target], _name(_ITEM)), node)
        body = self._block(_BLOCK, lambda: self.statements([target, *node.body]), _ITEM)
        return self._loop(node, "for_loop", iterable, body, jumps)

    def visit_While(self, node: ast.While) -> Any:
        if self._stays_flat(node):
            node.test = self.test(node.test)
            return self._flat_loop(node)
        jumps = _jumps(node)
        test = self._block("<test>", lambda: [_returning(self.test(node.test))])
        body = self._block(_BLOCK, lambda: self.statements(node.body))
        return [test, *self._loop(node, "while_loop", _name("<test>"), body, jumps)]

    def _return(self, value: ast.expr) -> ast.Return:
        return ast.Return(_hook("Returned", value) if self._is_in_block else value)

    def visit_Return(self, node: ast.Return) -> ast.Return:
        return self._return(self.visit(node.value) if node.value else ast.Constant(None))

    def visit_Break(self, node: ast.stmt) -> ast.stmt:
        return ast.Return(_of_hooks(type(node).__name__.upper())) if self._is_in_block else node

    visit_Continue = visit_Break

    def _error_part(self, node: ast.expr) -> ast.expr:
        is_movable, new = _is_movable(node), self.visit(node)
        return _hook("error_part", _lambda(new)) if is_movable else new

    def visit_Raise(self, node: ast.Raise) -> ast.Raise:
        return ast.Raise(*(part and self._error_part(part) for part in (node.exc, node.cause)))

    def visit_Try(self, node: ast.Try) -> ast.stmt:
        is_suspended = any(_has(part, ast.Yield, ast.YieldFrom) for part in node.body)
        if any(map(_jumps, node.finalbody)) or (node.handlers and is_suspended):
            return ast.Expr(_hook("refuse", "`yield` inside `try`, or `return` inside `finally`"))
        node.body = self.statements(node.body)
        if node.handlers:
            node.body = [ast.With([ast.withitem(_hook("Protected"))], node.body)]
        for handler in node.handlers:
            if handler.name in self.global_names:
                raise NotRewritable
            self.assigned[-1] |= {handler.name} if handler.name else set()
            handler.type = _hook("caught", *([self.visit(handler.type)] if handler.type else []))
            handler.body = self.statements(handler.body)
        node.orelse, node.finalbody = self.statements(node.orelse), self.statements(node.finalbody)
        return node

    def visit_With(self, node: ast.With) -> ast.stmt:
        if _has(node, ast.Yield, ast.YieldFrom):
            return ast.Expr(_hook("refuse", "`yield` inside `with`"))
        for item in node.items:
            item.context_expr = _hook("Entered", self.visit(item.context_expr))
            item.optional_vars = item.optional_vars and self.visit(item.optional_vars)
        node.body = self.statements(node.body)
        return node

    def _assignment(self, name: str, value: ast.expr) -> ast.stmt:
        return ast.Assign([self.visit_Name(ast.Name(name, ast.Store()))], value)

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        return [
            self._assignment(
                alias.asname or alias.name.partition(".")[0],
                _hook("module", alias.name, 0, alias.asname is None),
            )
            for alias in node.names
        ]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        return [
            self._assignment(
                alias.asname or alias.name,
                _hook(
                    "imported", _hook("module", node.module or "", node.level, False), alias.name
                ),
            )
            for alias in node.names
        ]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        target = self.visit(node.target)
        return ast.Assign([target], self.visit(node.value)) if node.value else ast.Pass()

    def visit_Global(self, node: ast.stmt) -> ast.stmt:
        return ast.Pass()

    visit_Nonlocal = visit_Global

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        if node.name in self.global_names:
            raise NotRewritable
        self.assigned[-1].add(node.name)
        self.defaults_of(node.args)
        innermost = ast.copy_location(_of_hooks("local_function"), node)
        node.decorator_list, node.returns = [*map(self.visit, node.decorator_list), innermost], None
        return node


def _returning(value: ast.expr) -> ast.Return:
    return ast.copy_location(ast.Return(value), value)


def _locals_call(code: CodeType, function: source.FunctionNode) -> ast.AST | None:
    """The function's only `locals()`, if it runs at most once and finds only the parameters."""
    nodes = list(ast.walk(function))[1:]
    calls = [n for n in nodes if isinstance(n, ast.Call) and getattr(n.func, "id", "") == "locals"]
    others = (*_FUNCTIONS, ast.comprehension, ast.Delete, ast.For, ast.While)
    if len(calls) != 1 or calls[0].args or any(isinstance(node, others) for node in nodes):
        return None
    return calls[0] if code.co_nlocals == len(_all_parameters(function.args)) else None


def _rewritten_tree(
    code: CodeType, definition: source.Definition, finds_blockers: bool
) -> ast.Module:
    original = copy.deepcopy(definition.node)
    rewriter = _Statements(original, definition.class_name, finds_blockers)
    rewriter.locals_call = _locals_call(code, original), code.co_varnames + code.co_freevars
    body = rewriter.statements(rewriter.body)
    arguments = original.args
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    rewriter.defaults_of(arguments)
    # A block can only share a variable that the function itself has.
    own = rewriter.assigned[0] - rewriter.outer_names - {a.arg for a in _all_parameters(arguments)}
    declared: list[ast.stmt] = [
        ast.AnnAssign(ast.Name(name, ast.Store()), ast.Constant(None), None, 1)
        for name in sorted(own)
    ]
    declared += [ast.Nonlocal([name]) for name in sorted(rewriter.outer_names)]
    declared += [ast.Global([name]) for name in sorted(rewriter.global_names)]
    inner: ast.stmt = _function("<function>", arguments, declared + body)
    scope = [ast.copy_location(inner, original)]
    if name := definition.class_name:  # so that private names are mangled
        fields: dict[str, Any] = (
            {"type_params": []} if "type_params" in ast.ClassDef._fields else {}
        )
        scope = [ast.ClassDef(name, [], [], scope, [], **fields)]
        scope[:0] = [] if name in code.co_freevars else [ast.Global([name])]
    outer = _function("<scope>", _parameters(*code.co_freevars), scope)
    module = ast.fix_missing_locations(ast.Module([ast.copy_location(outer, original)], []))
    for node in ast.walk(module):  # Python gives a method's call the line on which its name ends
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == HOOKS:
            node.end_lineno, node.end_col_offset = node.lineno, node.col_offset
    return module


def rewritten(code: CodeType, *, finds_blockers: bool) -> CodeType | None:
    """None if there is no source. Its free variables are among those of `code`, or `__class__`."""
    # Code objects from different files can be equal, so the cache is keyed by the file too.
    return _rewritten(code, code.co_filename, finds_blockers)


@lru_cache(maxsize=1024)
def _rewritten(code: CodeType, filename: str, finds_blockers: bool) -> CodeType | None:
    if (definition := source.definition_of(code)) is None:
        return None
    flags = code.co_flags & __future__.annotations.compiler_flag
    try:
        module = compile(
            _rewritten_tree(code, definition, finds_blockers), filename, "exec", flags, True
        )
    except (NotRewritable, SyntaxError):  # such as too many nested blocks
        return None
    result = next(each for each in source.nested_codes(module) if each.co_name == "<function>")
    source.register_nested(result, definition)
    return result.replace(co_name=code.co_name)
