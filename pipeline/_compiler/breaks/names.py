"""The variables that statements read and write."""

import ast
from collections.abc import Iterable, Iterator, Sequence

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Leaves out the inside of nested functions and classes, and a comprehension's variables."""
    yield node
    if not isinstance(node, _SCOPES):
        for child in ast.iter_child_nodes(node):
            if not (isinstance(node, ast.comprehension) and child is node.target):
                yield from own_nodes(child)


def reads(node: ast.AST) -> set[str]:
    names = set()
    for each in ast.walk(node):
        if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Store):
            names.add(each.id)
        elif isinstance(each, ast.AugAssign) and isinstance(each.target, ast.Name):
            names.add(each.target.id)
    return names


def writes(node: ast.AST) -> set[str]:
    """The names that it may bind or delete."""
    names = set()
    for each in own_nodes(node):
        if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load):
            names.add(each.id)
        elif isinstance(each, ast.alias):
            names.add(each.asname or each.name.partition(".")[0])
        elif name := getattr(each, "name", None) or getattr(each, "rest", None):
            names.add(name)
    return names


def captured(nodes: Iterable[ast.AST]) -> set[str]:
    """What nested functions and generators read, which they may do at any later time."""
    inner = (each for node in nodes for each in own_nodes(node))
    return set().union(*(reads(e) for e in inner if isinstance(e, (*_SCOPES, ast.GeneratorExp))))


def flow(block: Sequence[ast.stmt]) -> tuple[set[str], set[str]]:
    """The names that it may read before it assigns to them, and those that it always assigns to."""
    exposed: set[str] = set()
    assigned: set[str] = set()
    for statement in block:
        needed, given = _flow_of(statement)
        exposed |= needed - assigned
        assigned |= given
    return exposed, assigned


def _assigned(targets: Iterable[ast.expr]) -> set[str]:
    names = set()
    for target in targets:
        if isinstance(target, ast.Name):
            names.add(target.id)
        elif isinstance(target, ast.Tuple | ast.List):
            names |= _assigned(target.elts)
    return names


def _flow_of(statement: ast.stmt) -> tuple[set[str], set[str]]:
    match statement:
        case ast.If(test, body, orelse):
            yes, no = flow(body), flow(orelse)
            return reads(test) | yes[0] | no[0], yes[1] & no[1]
        case ast.For(target, items, body, orelse):
            inside = flow(body)[0] - _assigned([target])
            return reads(items) | reads(target) | inside | flow(orelse)[0], set()
        case ast.While(test, body, orelse):
            return reads(test) | flow(body)[0] | flow(orelse)[0], set()
        case ast.With(items, body):
            return flow(body)[0].union(*map(reads, items)), set()
        case ast.Try(body, handlers, orelse, finalbody):
            return flow([*body, *orelse])[0].union(*map(reads, [*handlers, *finalbody])), set()
        case ast.Assign(targets):
            return reads(statement), _assigned(targets)
        case ast.AnnAssign(target, _, ast.expr() as value):
            return reads(target) | reads(value), _assigned([target])
        case ast.FunctionDef(name):
            return reads(statement), {name}
    return reads(statement), set()


def dotted(node: ast.expr) -> list[str]:
    """The parts of a name such as `a.b.c`. Empty for any other expression."""
    if isinstance(node, ast.Attribute):
        return [*owner, node.attr] if (owner := dotted(node.value)) else []
    return [node.id] if isinstance(node, ast.Name) else []
