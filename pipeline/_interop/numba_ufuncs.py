"""Ufuncs from Numba's `@vectorize` and `@guvectorize`, where their code is proved pure.

Numba freezes the globals that a function reads. So in nopython mode it can have an effect only
through something that it names: `print`, a random generator, `objmode`, or a foreign function.
"""

import dis
import math
import sys
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from .._compiler.frontend import allowlist
from .._compiler.frontend.copies import unproxy
from .._compiler.frontend.proxies import cell_contents
from .._compiler.frontend.source import nested_codes
from .._compiler.frontend.state import Untraceable
from .._compiler.frontend.tracer import Kind, dtype_of, kind_of
from .._compiler.frontend.translations import Translation, translator
from .gufuncs import apply_gufunc

_BUILTINS = (
    *(abs, all, any, bool, complex, divmod, enumerate, float, int, len, list, max, min, pow, range),
    *(round, sorted, sum, tuple, zip),
)
_MODULES = ("cmath", "math", "numpy", "operator")
_IMPURE_ATTRIBUTES = {"ctypes", "ctypeslib", "random"}


def _is_a(value: Any, module: str, name: str) -> bool:
    return type(value) is getattr(sys.modules.get(f"numba.{module}"), name, None)


def _dispatcher_of(value: Any) -> Any:
    """What holds the Python function and its compiled forms."""
    if _is_a(value, "np.ufunc.dufunc", "DUFunc"):
        return value._dispatcher
    if _is_a(value, "np.ufunc.gufunc", "GUFunc"):
        return value.gufunc_builder.nb_func
    return value if _is_a(value, "core.registry", "CPUDispatcher") else None


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for each in code, *nested_codes(code):
        yield from dis.get_instructions(each)


def _is_pure_value(value: Any, seen: set[int]) -> bool:
    if type(value) is tuple:
        return all(_is_pure_value(item, seen) for item in value)
    if type(value) is ModuleType:
        return value.__name__ in _MODULES
    if (dispatcher := _dispatcher_of(value)) is not None:
        return _impurity(dispatcher, seen) is None
    is_known = any(value is known for known in (*_BUILTINS, *vars(math).values()))
    is_data = allowlist.is_constant(value) or type(value) is np.ndarray
    is_known = is_known or allowlist.is_numpy_ufunc(value) or allowlist.is_builtin_exception(value)
    return is_known or is_data


def _impurity(dispatcher: Any, seen: set[int]) -> str | None:
    """What it has that is not known to be pure, if anything."""
    function = dispatcher.py_func
    if id(function) in seen:
        return None
    seen.add(id(function))
    if type(function) is not FunctionType or any(
        compiled.objectmode for compiled in dispatcher.overloads.values()
    ):
        return "object mode"
    code = function.__code__
    cells = dict(zip(code.co_freevars, map(cell_contents, function.__closure__ or ())))
    scope = {**function.__builtins__, **function.__globals__}  # type: ignore[attr-defined]
    names = [step.argval for step in _instructions(code) if step.opname == "LOAD_GLOBAL"]
    named = {
        **{name: scope.get(name) for name in names},
        **cells,
        "defaults": function.__defaults__,
    }
    attributes = {step.argval for step in _instructions(code) if type(step.argval) is str}
    impure = [name for name, value in named.items() if not _is_pure_value(value, seen)]
    return next((f"`{name}`" for name in [*impure, *attributes & _IMPURE_ATTRIBUTES]), None)


def _compile_for(function: Any, operands: Any) -> None:
    """Adds a loop as a first call would, and gives it no values, which it might not expect."""
    are_weak = [kind_of(operand) is Kind.WEAK for operand in operands]
    samples = [np.empty(0, dtype_of(operand)) for operand in operands]
    if not all(are_weak):
        samples = [s.dtype.type(0).item() if weak else s for s, weak in zip(samples, are_weak)]
    function(*samples)


def _call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = unproxy((args, kwargs))
    if _is_a(function, "np.ufunc.dufunc", "DUFunc") and len(args) == function.nin:
        _compile_for(function, args)
    if impurity := _impurity(_dispatcher_of(function), set()):
        raise Untraceable(f"`{function.__name__}` uses {impurity}, which is not known to be pure")
    if function.ufunc is None or getattr(function, "is_dynamic", False):
        raise Untraceable(f"`{function.__name__}` has no types; give `guvectorize` a list of them")
    return apply_gufunc(function.ufunc, args, kwargs)


@translator
def _find(function: Any) -> Translation | None:
    dispatcher = _dispatcher_of(function)
    is_ufunc = dispatcher is not None and dispatcher is not function
    return partial(_call, function) if is_ufunc else None
