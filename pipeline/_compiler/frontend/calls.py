"""Dispatches traced code's calls of allowed NumPy, `math` and built-in functions."""

from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from . import allowlist
from .copies import map_container, unproxy, with_real_constants
from .proxies import FunctionProxy, Proxy
from .rules.arithmetic import apply_ufunc
from .rules.numpy_calls import call_numpy, is_pure_numpy
from .rules.python_builtins import OVER_ITEMS, real_type
from .state import Untraceable, is_given_proxies, is_traceable
from .tracer import RULES, Kind, Tracer, apply_rule, contains_tracer, value_of, wrap


def replacement_for(function: Any) -> Callable[..., Any] | None:
    """What to call in place of `function`, or None if it is not allowed."""
    if function is isinstance:
        return _is_instance
    if function in OVER_ITEMS:
        return OVER_ITEMS[function]
    if (
        function in allowlist.POLYMORPHIC
        or is_given_proxies(function)
        or (type(function) is type and allowlist.is_plain_namedtuple(function))
    ):
        return function  # type: ignore[no-any-return]
    if (
        function in RULES
        or function in allowlist.on_constants()
        or allowlist.is_numpy_ufunc(function)
        or is_pure_numpy(function)
    ):
        return partial(_call_allowed, function)
    return None


def is_inert(value: Any, *, callables: bool = False) -> bool:
    """Whether an allowed function can read `value` without running the user's code."""
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return all(is_inert(item, callables=callables) for item in items)
    if not isinstance(value, Proxy) or type(value) is FunctionProxy:
        return True
    kind = type(value._traced_real)
    return callables and (is_traceable(kind) or any("__call__" in vars(b) for b in kind.__mro__))


def _is_instance(value: Any, kinds: Any) -> bool:
    real = unproxy(kinds)
    plain = all(type(kind) is type for kind in (real if isinstance(real, tuple) else [real]))
    if not plain or isinstance(value, Proxy | FunctionType):
        raise Untraceable("`isinstance` that may run other code")
    return issubclass(real_type(value) if isinstance(value, Tracer) else type(value), real)


def _plain_arguments(name: str, args: Any, kwargs: Any) -> tuple[Any, Any]:
    if not is_inert((args, kwargs)):
        raise Untraceable(f"passing an object to `{name}`")
    return unproxy(args), unproxy(kwargs)


def call_rule(name: str, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = _plain_arguments(name, args, kwargs)
    return apply_rule(name, owner, *args, **kwargs)


def _call_allowed(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if function is len and args and not isinstance(args[0], Tracer):
        return len(*args)
    args, kwargs = _plain_arguments(function.__name__, args, kwargs)
    real_args, real_kwargs = with_real_constants(args), with_real_constants(kwargs)
    depends_on_data = contains_tracer((*real_args, *real_kwargs.values()))
    has_arrays = contains_tracer((*args, *kwargs.values()))
    is_ufunc = isinstance(function, np.ufunc)
    # A rule knows whether its result shares an argument's memory, or is written to one.
    needs_rule = depends_on_data or (has_arrays and (is_ufunc or function in allowlist.MAY_SHARE))
    if needs_rule or not (is_ufunc or function in allowlist.on_constants()):
        if is_ufunc:
            return apply_ufunc(function, *args, **kwargs)
        return call_numpy(function, *args, **kwargs)
    return _constant_result(function(*real_args, **real_kwargs))


def _constant_result(result: Any) -> Any:
    if isinstance(result, list | tuple):
        return map_container(_constant_result, result)
    if not isinstance(result, np.ndarray):
        return result
    if result.dtype.kind in "OSUT" or not result.flags.writeable:
        raise Untraceable("an array of NumPy's strings, or a read-only view")
    return wrap(value_of(result), Kind.ARRAY)
