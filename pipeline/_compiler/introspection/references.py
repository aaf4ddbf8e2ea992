"""The values that a function names: its globals, closure and imports, and their attributes."""

import dis
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from .origins import Origin, origin_of_file

MISSING: Any = object()
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_SCOPES = {"LOAD_GLOBAL": "global", "LOAD_NAME": "global", "LOAD_DEREF": "closure"}
_FILLERS = ("CACHE", "EXTENDED_ARG", "NOP", "PRECALL", "PUSH_NULL")


class Reference(NamedTuple):
    """A dotted name in a function, followed as far as plain attributes lead."""

    path: str
    value: Any
    #: The attribute of `value` that comes next, such as a method.
    attribute: str | None
    #: The modules and classes on the way, each with the name that was read from it.
    slots: tuple[tuple[Any, str], ...]
    is_called_bare: bool


class _Chain(NamedTuple):
    scope: str
    names: tuple[str, ...]
    is_called_bare: bool = False


def has_type(value: Any, kinds: Any) -> bool:
    """As `isinstance`, which reads `__class__` and so may run the user's code."""
    return issubclass(type(value), kinds)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


@lru_cache(maxsize=1024)
def instructions_of(code: CodeType) -> tuple[dis.Instruction, ...]:
    return tuple(dis.get_instructions(code))


@lru_cache(maxsize=1024)
def names_in(code: CodeType) -> frozenset[str]:
    """The names of the globals, attributes and imports that the code uses."""
    return frozenset(name for inner in codes_in(code) for name in inner.co_names)


def keywords_in(code: CodeType) -> set[str]:
    """A superset of the keywords in the code's calls: the strings in its constant tuples."""
    tuples = (each for inner in codes_in(code) for each in inner.co_consts if type(each) is tuple)
    return {word for each in tuples for word in each if type(word) is str}


def _own_chains(code: CodeType) -> Iterator[_Chain]:
    steps = [step for step in instructions_of(code) if step.opname not in _FILLERS]
    for at, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level = steps[at - 2].argval
            yield _Chain("import", ("." * (level if type(level) is int else 0) + step.argval,))
        elif step.opname in _SCOPES:
            end = at + 1
            while steps[end].opname in _ATTRIBUTE_LOADS and not steps[end].is_jump_target:
                end += 1
            is_bare = (steps[end].opname, steps[end].arg) == ("CALL", 0)
            yield _Chain(_SCOPES[step.opname], tuple(s.argval for s in steps[at:end]), is_bare)


@lru_cache(maxsize=1024)
def _chains(code: CodeType) -> tuple[_Chain, ...]:
    return tuple(sorted({chain for inner in codes_in(code) for chain in _own_chains(inner)}))


def closure_of(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):  # not yet assigned
            found[name] = cell.cell_contents
    return found


def field_of(owner: Any, name: str) -> Any:
    """An attribute that is data, or a module's. MISSING for a method or a property."""
    if has_type(owner, ModuleType):
        try:
            return getattr(owner, name)
        except Exception:  # its `__getattr__` may raise anything
            return MISSING
    found = inspect.getattr_static(owner, name, MISSING)
    if type(found) is MemberDescriptorType and not has_type(owner, type):
        return getattr(owner, name, MISSING)
    kind = owner if has_type(owner, type) else type(owner)
    is_bound = hasattr(type(found), "__get__") and any(
        vars(base).get(name) is found for base in kind.__mro__
    )
    return MISSING if is_bound else found


def _followed(chain: _Chain, value: Any, *slots: tuple[Any, str]) -> Reference:
    for depth, name in enumerate(chain.names[1:], 1):
        if (inner := field_of(value, name)) is MISSING:
            return Reference(".".join(chain.names[:depth]), value, name, slots, False)
        slots += ((value, name),) if has_type(value, ModuleType | type) else ()
        value = inner
    return Reference(".".join(chain.names), value, None, slots, chain.is_called_bare)


def _users_module(name: str, package: str | None) -> ModuleType | None:
    """Imports a module of the user's, as the function would on its first call."""
    try:
        name = importlib.util.resolve_name(name, package)
        top = name.partition(".")[0]
        spec = getattr(sys.modules.get(top), "__spec__", None) or importlib.util.find_spec(top)
        places = spec and [spec.origin, *(spec.submodule_search_locations or ())]
        path = next((place for place in places or () if place and "/" in place), None)
        is_users = path is not None and origin_of_file(path) is Origin.USER
        return importlib.import_module(name) if is_users else None
    except Exception:  # the function will meet it too, if it gets that far
        return None


def _imported(function: FunctionType, name: str) -> Iterator[Reference]:
    package, names = function.__globals__.get("__package__"), names_in(function.__code__)
    module = _users_module(name, package)
    if module is None:
        return
    for attribute in sorted(names):
        if hasattr(module, "__path__") and attribute not in vars(module):
            _users_module(f"{module.__name__}.{attribute}", None)
        value = vars(module).get(attribute, MISSING)
        if has_type(value, ModuleType):
            for inner in sorted(names & vars(value).keys()):
                yield _followed(_Chain("import", (name, attribute, inner)), module)
        elif value is not MISSING:
            yield _followed(_Chain("import", (name, attribute)), module)


def references_of(function: FunctionType) -> Iterator[Reference]:
    """The function's references, in a fixed order and without the built-in names."""
    closure, namespace = closure_of(function), function.__globals__
    module = sys.modules.get(namespace.get("__name__", ""))
    is_module = getattr(module, "__dict__", None) is namespace
    for chain in _chains(function.__code__):
        name = chain.names[0]
        if chain.scope == "import":
            yield from _imported(function, name)
        elif chain.scope == "closure" and name in closure:
            yield _followed(chain, closure[name])
        elif chain.scope == "global" and name in namespace:
            yield _followed(chain, namespace[name], *[(module, name)] * is_module)
