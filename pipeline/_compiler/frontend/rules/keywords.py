"""Fits a call to a rule that lacks some of NumPy's parameters: its names, defaults and `out`."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..state import Untraceable
from ..tracer import RULES, Tracer, dtype_of, rule, value_of
from .writes import may_share_memory, overwrite

#: Values that ask for nothing. A traced array is never of a subclass.
_NEUTRAL: dict[str, tuple[object, ...]] = {
    "device": (None, "cpu"),
    "like": (None,),
    "out": (None,),
    "subok": (False, True),
}
#: Where `out` overlaps an input, these give what they would for a separate one.
_ALLOW_OVERLAP = ("accumulate", "around", "cumprod", "cumsum", "dot", "matmul", "round")


def _numpy_function(key: Any) -> Any:
    if isinstance(key, str):
        owner, _, name = key.rpartition(".")
        return getattr({"": np.ndarray, "ufunc": np.ufunc}.get(owner), name, None)
    is_numpys = isinstance(key, np.ufunc) or str(getattr(key, "__module__", "")).startswith("numpy")
    return key if is_numpys else None


def _is_same(value: object, default: object) -> bool:
    return value is default or (type(value) is type(default) in (str, int) and value == default)


def _by_name(
    function: Any, args: Any, kwargs: Any, own: Mapping[str, inspect.Parameter]
) -> tuple[list[Any], dict[str, Any]]:
    """The required arguments in order, and the others by name."""
    try:
        bound = inspect.signature(function).bind(*args, **kwargs)
    except ValueError:  # before NumPy 2.4, its C functions have no signature
        return list(args), dict(kwargs)
    bound.apply_defaults()
    required: list[Any] = []
    named: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        parameter = bound.signature.parameters[name]
        if parameter.kind is parameter.VAR_POSITIONAL:
            required += value
        elif parameter.kind is parameter.VAR_KEYWORD:
            named |= value
        elif parameter.default is parameter.empty:
            required.append(value)
        elif not _is_same(value, parameter.default) or (
            name in own and own[name].default is parameter.empty
        ):
            named[name] = value
    return required, named


@rule("__arguments__")
def _call_with_numpy_arguments(key: Any, args: Any, kwargs: Any) -> Any:
    name = f".{key}" if isinstance(key, str) else key.__name__
    function, own = _numpy_function(key), inspect.signature(RULES[key])
    try:
        if function is None:
            raise TypeError(name)
        args, named = _by_name(function, args, kwargs, own.parameters)
        for keyword, value in list(named.items()):
            if any(_is_same(value, neutral) for neutral in _NEUTRAL.get(keyword, ())):
                del named[keyword]
        out = named.pop("out", None)
        own.bind(*args, **named)
    except TypeError:
        raise Untraceable(f"`{name}` has no native form for these arguments") from None
    result = RULES[key](*args, **named)
    if out is None:
        return result
    inputs = [x for arg in args for x in (arg if isinstance(arg, list | tuple) else [arg])]
    if function.__name__ not in _ALLOW_OVERLAP and any(may_share_memory(out, x) for x in inputs):
        raise Untraceable(f"`{name}` whose `out` is one of its inputs; assign its result instead")
    # The dtype of `out` can change the dtype that NumPy computes in.
    if not isinstance(out, Tracer) or dtype_of(out) != dtype_of(result):
        raise Untraceable(f"`{name}` with an `out` of another dtype; assign its result instead")
    overwrite(out, value_of(result))
    return out
