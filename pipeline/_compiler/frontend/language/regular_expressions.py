"""The `re` module, on text that does not depend on the data."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import allowlist
from ..errors import as_python
from ..proxies import Proxy
from ..state import Impure, Untraceable
from .objects import Admitter

_SEARCHES = ("findall", "finditer", "fullmatch", "match", "search", "split", "sub", "subn")
_METHODS = (*_SEARCHES, "__getitem__", "end", "group", "groupdict", "groups", "span", "start")
_FIELDS = ("flags", "groups", "lastgroup", "lastindex", "pattern", "string")


class RegexProxy(Proxy):
    """For a pattern or a match, neither of which can change."""

    __slots__ = ()

    def __init__(self, sandbox: Admitter, real: Any) -> None:
        super().__init__(real, f"re.{type(real).__name__}", read=partial(_read, sandbox, real))

    def __getitem__(self, group: Any) -> Any:
        return self._traced_get("__getitem__")(group)


def is_regex(value: Any) -> bool:
    kind = type(value)
    return kind is re.Pattern or (kind is re.Match and allowlist.is_constant(value.string))


def _read(sandbox: Admitter, real: Any, name: str) -> Any:
    found: Any = getattr(real, name, None)
    if name in _METHODS and callable(found):
        return Proxy(found, name, call=partial(_call, sandbox, found))
    if name not in _FIELDS or not hasattr(real, name):
        raise Impure(f"`{type(real).__name__}.{name}` is not known to be pure")
    return found


def _real(argument: Any) -> Any:
    if isinstance(argument, RegexProxy):
        return argument._traced_real
    if not allowlist.is_constant(argument):
        raise Untraceable("a regular expression on text from the data; `str` methods are native")
    return argument


def _call(sandbox: Admitter, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = as_python(function, *map(_real, args), **{k: _real(v) for k, v in kwargs.items()})
    if function.__name__ == "finditer":
        return (RegexProxy(sandbox, match) for match in result)
    return RegexProxy(sandbox, result) if is_regex(result) else result


def method_call(sandbox: Admitter, method: Any) -> Callable[..., Any] | None:
    """For a pattern's method that was captured alone."""
    is_search = type(method.__self__) is re.Pattern and method.__name__ in _SEARCHES
    return partial(_call, sandbox, method) if is_search else None


def _of_module(function: Any, sandbox: Admitter, /, *args: Any, **kwargs: Any) -> Any:
    return _call(sandbox, function, *args, **kwargs)


#: Each is given the sandbox first.
FUNCTIONS: dict[object, Callable[..., Any]] = {
    function: partial(_of_module, function)
    for function in (getattr(re, name) for name in (*_SEARCHES, "compile", "escape"))
}
