"""Copies containers and functions, to put proxies into them or take proxies out."""

from collections.abc import Callable, Iterable
from functools import partial
from types import CellType, CodeType, FunctionType
from typing import Any

from .control.containers import CapturedFunctions, ChosenFunction
from .proxies import MISSING, FunctionProxy, Proxy, cell_contents
from .state import REAL_GLOBALS, Untraceable
from .tracer import Tracer, contains_tracer, value_of

PLAIN_TYPES = (int, float, str, bytes)


def are_plain(items: Iterable[Any]) -> bool:
    """Numbers and text need no proxies, so a vocabulary of them is copied without a Python loop."""
    return set(map(type, items)).issubset(PLAIN_TYPES)


def map_container(convert: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: convert(item) for key, item in value.items()}
    if isinstance(value, list):
        return [convert(item) for item in value]
    if isinstance(value, slice):
        return slice(convert(value.start), convert(value.stop), convert(value.step))
    kind = tuple if type(value) is CapturedFunctions else type(value)
    return tuple.__new__(kind, [convert(item) for item in value])


def copy_function(
    function: FunctionType, namespace: dict[str, Any], convert: Callable[[Any], Any]
) -> FunctionType:
    contents = [cell_contents(cell) for cell in function.__closure__ or ()]
    cells = tuple(CellType() if item is MISSING else CellType(convert(item)) for item in contents)
    defaults = tuple(map(convert, function.__defaults__ or ()))
    copy = FunctionType(function.__code__, namespace, function.__name__, defaults, cells)
    copy.__kwdefaults__ = map_container(convert, function.__kwdefaults__ or {})
    return copy


def with_code(function: FunctionType, code: CodeType) -> FunctionType:
    """The same function, sharing its variables, but for its code."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    closure = tuple(cells[name] if name in cells else CellType() for name in code.co_freevars)
    copy = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _escaping(value: Any) -> Any:
    if isinstance(value, dict) and are_plain(value.values()):
        return dict(value.items())
    real = with_real_constants(unproxy(value))
    if contains_tracer(real) or (isinstance(real, dict) and contains_tracer(list(real.values()))):
        raise Untraceable("an inner function that uses the outer function's data")
    return real


def unproxy(value: Any) -> Any:
    """Replaces proxies by the real objects, for library code called from a trace. Tracers stay."""
    if isinstance(value, ChosenFunction):
        raise Untraceable("passing on a function that the data chose")
    if isinstance(value, FunctionProxy) and value._traced_holds:
        return unproxy(value._traced_real)
    if isinstance(value, Proxy):
        if value._traced_holds or not value._traced_is_real:
            raise Untraceable(f"passing on `{value._traced_name}`, which the function made")
        return value._traced_real
    if isinstance(value, partial):
        return partial(_escaping(value.func), *_escaping(value.args), **_escaping(value.keywords))
    if isinstance(value, list | tuple | dict | slice):
        return map_container(unproxy, value)
    if isinstance(value, FunctionType) and REAL_GLOBALS in value.__globals__:
        return copy_function(value, value.__globals__[REAL_GLOBALS], _escaping)
    return value


def with_real_constants(value: Any) -> Any:
    """Replaces each tracer of a constant by a read-only array."""
    if isinstance(value, list | tuple | dict):
        return map_container(with_real_constants, value)
    if isinstance(value, Tracer) and (array := value_of(value).array) is not None:
        array = array.view()
        array.flags.writeable = False
        return array
    return value
