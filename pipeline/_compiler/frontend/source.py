"""Finds a function's syntax tree, and proves that the function was compiled from it."""

import ast
import linecache
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

from ..._base.weak import WeakKeys

FunctionNode = ast.FunctionDef | ast.Lambda


class Definition(NamedTuple):
    #: Shared by every caller, so it must not be changed.
    node: FunctionNode
    #: The innermost class around it, by which private names are mangled.
    class_name: str | None


#: The code that was compiled from a tree that is in no file.
_registered: WeakKeys[Definition | None] = WeakKeys()
#: By name and first line.
_Definitions = dict[tuple[str, int], list[Definition]]


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    for const in code.co_consts:
        if isinstance(const, CodeType):
            yield const
            yield from nested_codes(const)


def _definitions_in(tree: ast.AST, class_name: str | None) -> _Definitions:
    definitions: _Definitions = defaultdict(list)
    waiting = [(tree, class_name)]
    while waiting:
        node, owner = waiting.pop()
        if isinstance(node, ast.Lambda):
            definitions["<lambda>", node.lineno].append(Definition(node, owner))
        elif isinstance(node, ast.FunctionDef):
            line = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            definitions[node.name, line].append(Definition(node, owner))
        owner = node.name if isinstance(node, ast.ClassDef) else owner
        waiting += [(child, owner) for child in ast.iter_child_nodes(node)]
    return definitions


class _File:
    def __init__(self, filename: str, text: str) -> None:
        self.definitions: _Definitions = {}
        self.codes: dict[tuple[str, int], list[CodeType]] = defaultdict(list)
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text, filename)
                flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT  # as in a notebook
                modules = [compile(tree, filename, "exec", flags, dont_inherit=True)]
                if not filename.endswith(".py") or "ipykernel" in filename:
                    # A notebook compiles each statement alone, which can give other instructions.
                    parts = (ast.Module([statement], []) for statement in tree.body)
                    modules += [compile(p, filename, "exec", flags, True) for p in parts]
        except (SyntaxError, ValueError):
            return
        for code in (code for module in modules for code in nested_codes(module)):
            self.codes[code.co_name, code.co_firstlineno].append(code)
        self.definitions = _definitions_in(tree, None)


_parsed = lru_cache(maxsize=32)(_File)


def _holds(node: FunctionNode, code: CodeType) -> bool:
    """Whether the body spans every instruction, which tells apart the lambdas on one line."""
    if not isinstance(node, ast.Lambda):
        return True
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if d]
    return bool(spans) and all(start <= first and last <= end for first, last in spans)


def _find(definitions: _Definitions, code: CodeType) -> Definition | None:
    named = definitions.get((code.co_name, code.co_firstlineno), ())
    found = [each for each in named if _holds(each.node, code)]
    return max(found, key=lambda each: each.node.col_offset, default=None)


def register(code: CodeType, definition: Definition) -> None:
    """Says that `code`, with the functions inside it, was compiled from `definition`."""
    _registered.setdefault(code, definition)
    register_nested(code, definition)


def register_nested(code: CodeType, definition: Definition) -> None:
    """Says that the functions inside `code` were compiled from those inside `definition`."""
    definitions = _definitions_in(*definition)
    for inner in nested_codes(code):
        _registered.setdefault(inner, _find(definitions, inner))


def _path_of(code: CodeType) -> str:
    """Some of the standard library is compiled into Python, under names such as `<frozen abc>`."""
    module = sys.modules.get(code.co_filename.removeprefix("<frozen ").removesuffix(">"))
    return getattr(module, "__file__", None) or code.co_filename


def definition_of(code: CodeType) -> Definition | None:
    """None if there is no source, or if it has changed since the function was compiled."""
    if (registered := _registered.get(code)) is not None:
        return registered
    file = _parsed(code.co_filename, "".join(linecache.getlines(_path_of(code))))
    key = code.co_name, code.co_firstlineno
    if code not in file.codes.get(key, ()):
        return None
    return _find(file.definitions, code)
