"""Dispatches traced code's calls of allowed NumPy, `math` and built-in functions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from . import allowlist
from .copies import map_container, unproxy, with_real_constants
from .errors import as_python, genuine
from .proxies import FunctionProxy, Proxy, ValueProxy, as_arguments
from .rules.arithmetic import apply_ufunc
from .rules.editing import Flat
from .rules.numpy_calls import call_numpy, is_pure_numpy
from .state import Untraceable, is_given_proxies, is_traceable
from .tracer import RULES, Kind, apply_rule, contains_tracer, value_of, wrap


def replacement_for(function: Any) -> Callable[..., Any] | None:
    """What to call in place of `function`, or None if it is not allowed."""
    if is_given_proxies(function):
        return function  # type: ignore[no-any-return]
    if function in allowlist.POLYMORPHIC or (
        type(function) is type and allowlist.is_plain_namedtuple(function)
    ):
        return partial(as_python, function)
    if allowlist.is_immutable_class(function):
        return partial(_make_constant, function)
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
    if not isinstance(value, Proxy) or isinstance(value, FunctionProxy):
        return True
    kind = type(value._traced_real)
    callables &= not allowlist.watches_attributes(kind)
    return callables and (is_traceable(kind) or any("__call__" in vars(b) for b in kind.__mro__))


def _make_constant(kind: type, /, *args: Any, **kwargs: Any) -> Any:
    if not all(map(allowlist.is_constant, (*args, *kwargs.values()))):
        raise Untraceable(f"a `{kind.__name__}` from the data")
    return as_python(kind, *args, **kwargs)


def _plain_arguments(name: str, args: Any, kwargs: Any) -> tuple[Any, Any]:
    args = tuple(each._traced_as_array() if type(each) is Flat else each for each in args)
    if not is_inert((args, kwargs)):
        raise Untraceable(f"passing an object to `{name}`")
    return unproxy(args), unproxy(kwargs)


def call_rule(name: Any, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = _plain_arguments(getattr(name, "__name__", name), (owner, *args), kwargs)
    return apply_rule(name, *args, **kwargs)


def _call_allowed(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = as_arguments(args, kwargs)
    if args and isinstance(args[0], ValueProxy):
        return args[0]._traced_passed_to(function, *args[1:], **kwargs)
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
    try:
        result = as_python(function, *real_args, **real_kwargs)
    except ValueError as error:  # with arrays, it may be that these are read-only
        raise error if has_arrays else genuine(error) from None
    return _constant_result(result)


def _constant_result(result: Any) -> Any:
    if isinstance(result, list | tuple):
        return map_container(_constant_result, result)
    if not isinstance(result, np.ndarray):
        return result
    if result.dtype.kind in "OSUT" or not result.flags.writeable:
        raise Untraceable("an array of NumPy's strings, or a read-only view")
    return wrap(value_of(result), Kind.ARRAY)
