"""Patterns of the `re` module, and of the `regex` package, which extends it.

A search of constant text is made while tracing. On text from the data, each row makes the call.
"""

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import allowlist
from ..errors import as_python
from ..proxies import Proxy
from ..rules.strings import is_text
from ..state import Impure, Untraceable
from ..tracer import Tracer
from .matches import call_on_data
from .messages import UnknownText

_SEARCHES = ("findall", "finditer", "fullmatch", "match", "search", "split", "sub", "subn")
_METHODS = (*_SEARCHES, "__getitem__", "end", "group", "groupdict", "groups", "span", "start")
_FIELDS = ("flags", "groups", "lastgroup", "lastindex", "pattern", "string")


class RegexProxy(Proxy):
    """For a pattern or a match, neither of which can change."""

    __slots__ = ()

    def __init__(self, real: Any) -> None:
        super().__init__(real, f"re.{type(real).__name__}", read=partial(_read, real))

    def __getitem__(self, group: Any) -> Any:
        return self._traced_get("__getitem__")(group)


def _is_pattern(value: Any) -> bool:
    kind = type(value)
    return kind is re.Pattern or (kind.__module__, kind.__name__) == ("_regex", "Pattern")


def is_regex(value: Any) -> bool:
    return _is_pattern(value) or (type(value) is re.Match and allowlist.is_constant(value.string))


def _read(real: Any, name: str) -> Any:
    found: Any = getattr(real, name, None)
    if name in _METHODS and callable(found):
        return Proxy(found, name, call=partial(_call_method, real, name))
    if name not in _FIELDS or not hasattr(real, name):
        raise Impure(f"`{type(real).__name__}.{name}` is not known to be pure")
    return found


def _real(argument: Any) -> Any:
    if isinstance(argument, RegexProxy):
        return argument._traced_real
    if not allowlist.is_constant(argument):
        raise Untraceable("a pattern from the data, or a function as the replacement for one")
    return argument


def _admitted(result: Any) -> Any:
    return RegexProxy(result) if type(result).__name__ in ("Match", "Pattern") else result


def _call_on_constants(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = as_python(function, *map(_real, args), **{k: _real(v) for k, v in kwargs.items()})
    if function.__name__ == "finditer":
        return (RegexProxy(match) for match in result)
    return _admitted(result)


def _call_method(owner: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    given = (*args, *kwargs.values())
    is_search = _is_pattern(owner)
    unknown = next((each for each in given if isinstance(each, UnknownText)), None)
    if name == "sub" and unknown is not None and all(x is unknown or is_text(x) for x in given):
        return unknown
    if not is_search or not any(isinstance(each, Tracer) for each in given):
        return _call_on_constants(getattr(owner, name), *args, **kwargs)
    for each in given:
        if not isinstance(each, Tracer):
            _real(each)
    return call_on_data(owner, name, args, kwargs)


def method_call(method: Any) -> Callable[..., Any] | None:
    """For a pattern's method that was captured alone."""
    is_search = _is_pattern(method.__self__) and method.__name__ in _SEARCHES
    return partial(_call_method, method.__self__, method.__name__) if is_search else None


def _search_of_module(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    given = as_python(inspect.signature(function).bind, *args, **kwargs).arguments
    pattern = _call_on_constants(re.compile, given.pop("pattern"), given.pop("flags", 0))
    return _call_method(pattern._traced_real, function.__name__, **given)


FUNCTIONS: dict[object, Callable[..., Any]] = {
    **{getattr(re, name): partial(_search_of_module, getattr(re, name)) for name in _SEARCHES},
    **{function: partial(_call_on_constants, function) for function in (re.compile, re.escape)},
}
