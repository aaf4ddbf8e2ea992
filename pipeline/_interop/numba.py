"""Numba's `@vectorize`, `@guvectorize` and `@njit` functions, where their code is proved pure.

Numba freezes the globals that a function reads. So in nopython mode it can have an effect only
through an argument, or something that it names: `print`, a generator, `objmode`, a C function.
"""

import dis
import inspect
import math
import sys
from collections.abc import Iterator
from functools import partial
from itertools import count, pairwise
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from .._compiler.frontend import allowlist
from .._compiler.frontend.copies import unproxy
from .._compiler.frontend.proxies import cell_contents
from .._compiler.frontend.rules.pure_calls import PYTHON_NUMBERS, is_traced_array, pure_call
from .._compiler.frontend.rules.samples import leaves_of, map_leaves
from .._compiler.frontend.source import nested_codes
from .._compiler.frontend.state import Untraceable
from .._compiler.frontend.tracer import Kind, Tracer, dtype_of, kind_of, value_of
from .._compiler.frontend.translations import Translation, translator
from .._runtime.core.row_callback import Placeholder, call_on_copies
from .ufuncs import apply_foreign_ufunc, made_contiguous, require_small_constants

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


def _is_pure_value(value: Any, seen: set[int]) -> bool:
    if type(value) is tuple:
        return all(_is_pure_value(item, seen) for item in value)
    if type(value) is ModuleType:
        return value.__name__ in _MODULES
    if (dispatcher := _dispatcher_of(value)) is not None:
        return _impurity(dispatcher, seen) is None
    numba = sys.modules["numba"]
    if any(value is known for known in (*_BUILTINS, numba.prange, *vars(math).values())):
        return True
    is_data = allowlist.is_constant(value) or issubclass(
        type(value), np.ndarray | numba.types.Number
    )
    is_numpys = callable(value) and any(value is known for known in vars(np).values())
    return is_data or is_numpys or allowlist.is_builtin_exception(value)


def _named_values(function: Any, steps: list[dis.Instruction]) -> Iterator[tuple[str, Any]]:
    scope = {**function.__builtins__, **function.__globals__}
    for step, following in pairwise(steps):
        if step.opname != "LOAD_GLOBAL":
            continue
        value = scope.get(step.argval)
        if value is sys.modules["numba"] and following.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            yield following.argval, vars(value).get(following.argval, value)
        else:
            yield step.argval, value
    yield from zip(function.__code__.co_freevars, map(cell_contents, function.__closure__ or ()))
    yield "defaults", function.__defaults__


def _impurity(dispatcher: Any, seen: set[int]) -> str | None:
    """What it has that is not known to be pure, or safe on threads, if anything."""
    function = dispatcher.py_func
    if id(function) in seen:
        return None
    seen.add(id(function))
    options = dispatcher.targetoptions
    is_compiled = not options.get("forceobj") and type(function) is FunctionType
    if not is_compiled or any(each.objectmode for each in dispatcher.overloads.values()):
        return "object mode"
    if options.get("parallel"):
        return "`parallel=True`"
    codes = function.__code__, *nested_codes(function.__code__)
    steps = [step for code in codes for step in dis.get_instructions(code)]
    attributes = {step.argval for step in steps if type(step.argval) is str} & _IMPURE_ATTRIBUTES
    impure = (name for name, x in _named_values(function, steps) if not _is_pure_value(x, seen))
    return next((f"`{name}`" for name in (*impure, *sorted(attributes))), None)


def _require_pure(function: Any) -> None:
    if impurity := _impurity(_dispatcher_of(function), set()):
        raise Untraceable(f"`{function.__name__}` uses {impurity}, which is not known to be pure")


def _add_loop(function: Any, operands: Any) -> None:
    """As a first call would. It gives the function no values, which that might not expect."""
    are_weak = [kind_of(operand) is Kind.WEAK for operand in operands]
    samples = [np.empty(0, dtype_of(operand)) for operand in operands]
    if not all(are_weak):
        samples = [s.dtype.type(0).item() if weak else s for s, weak in zip(samples, are_weak)]
    function(*samples)


def _call_ufunc(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = unproxy((args, kwargs))
    if _is_a(function, "np.ufunc.dufunc", "DUFunc") and len(args) >= function.nin:
        _add_loop(function, args[: function.nin])
    _require_pure(function)
    if function.ufunc is None or getattr(function, "is_dynamic", False):
        raise Untraceable(f"`{function.__name__}` has no types; give `guvectorize` a list of them")
    return apply_foreign_ufunc(function.ufunc, function.__name__, args, kwargs)


def _stand_in(argument: Any) -> Any:
    """A value of the type that the function will be given. Its arrays are read-only."""
    if not isinstance(argument, Tracer):
        return argument
    value = value_of(argument)
    array = np.zeros([1] * value.rank, value.dtype)
    array.flags.writeable = False
    if (kind := kind_of(argument)) is Kind.ARRAY:
        return array
    return array.item() if kind is Kind.WEAK else array[()]


def _template(returned: Any, indices: Iterator[int]) -> Any:
    """Of the result, from Numba's type for it. None if that is not new arrays and numbers."""
    numba = sys.modules["numba"]
    as_dtype = numba.np.numpy_support.as_dtype
    if type(returned) in (numba.types.Tuple, numba.types.UniTuple):
        parts = tuple(_template(part, indices) for part in returned)
        # Two arrays may be views of each other.
        has_one_array = (
            sum(not isinstance(x, numba.types.Number | numba.types.Boolean) for x in returned) <= 1
        )
        return parts if all(parts) and has_one_array else None
    if type(returned) is numba.types.Array and returned.mutable:
        order = {"C": 1, "F": 0}.get(returned.layout, -1)
        shape, dtype = (None,) * returned.ndim, as_dtype(returned.dtype)
        return Placeholder(next(indices), np.ndarray, dtype, shape, order)
    if isinstance(returned, numba.types.Integer | numba.types.Float | numba.types.Boolean):
        kind = PYTHON_NUMBERS.get(as_dtype(returned).kind, int)
        return Placeholder(next(indices), kind, np.dtype(kind), ())
    return None


def _call_jitted(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Made-up arguments could send it out of bounds, so Numba gives the types of its results."""
    _require_pure(function)
    bound = inspect.signature(function.py_func).bind(*unproxy(args), **unproxy(kwargs))
    bound.apply_defaults()
    name, numba = function.__name__, sys.modules["numba"]
    for argument in bound.args:
        holds_arrays = type(argument) is tuple and any(map(is_traced_array, leaves_of(argument)))
        if holds_arrays or isinstance(argument, list | dict):
            raise Untraceable(f"passing a list, a dict or a tuple of arrays to `{name}`")
    require_small_constants(name, bound.args)
    given = list(map(made_contiguous, bound.args))
    types = tuple(map(numba.typeof, map_leaves(_stand_in, given)))
    try:
        function.compile(types)
    except (numba.core.errors.NumbaError, RuntimeError):  # the second if its types are listed
        raise Untraceable(f"`{name}` does not compile for arrays that it may not write") from None
    result = _template(function.overloads[types].signature.return_type, count())
    if result is None:
        raise Untraceable(f"`{name}` must return numbers, and at most one array that is new")
    return pure_call(MethodType(call_on_copies, function), name, given, {}, result=result)


@translator
def _find(function: Any) -> Translation | None:
    if (dispatcher := _dispatcher_of(function)) is None:
        return None
    return partial(_call_jitted if dispatcher is function else _call_ufunc, function)
