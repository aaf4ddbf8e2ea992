"""Finds the plain function behind a method, a `partial` or a callable object."""

import inspect
import os
import sys
from collections.abc import Callable
from functools import cache, partial
from operator import is_
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any

from ..introspection.origins import is_users


class Target:
    def __init__(
        self, function: FunctionType, args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> None:
        self.function, self.args, self.keywords = function, args, keywords

    def bound(self) -> dict[str, Any]:
        """The parameters that the callable itself supplies."""
        code = self.function.__code__
        return {**dict(zip(code.co_varnames[: code.co_argcount], self.args)), **self.keywords}

    def defaults(self) -> dict[str, Any]:
        code, values = self.function.__code__, self.function.__defaults__ or ()
        positional = zip(reversed(code.co_varnames[: code.co_argcount]), reversed(values))
        return {**dict(positional), **(self.function.__kwdefaults__ or {})}

    def parts(self) -> list[object]:
        """They stay the same objects for as long as a call means the same."""
        function, defaults = self.function, self.defaults().values()
        return [function, function.__code__, *self.args, *self.keywords.values(), *defaults]


def _call_method_of(value: object) -> Any:
    found = inspect.getattr_static(type(value), "__call__", None)
    return found if type(found) is FunctionType else None


def target_of(value: Any) -> Target | None:
    if type(value) is FunctionType:
        return Target(value, (), {})
    if type(value) is MethodType:
        inner, args, keywords = value.__func__, (value.__self__,), {}
    elif type(value) is partial:
        inner, args, keywords = value.func, value.args, value.keywords
    else:
        inner, args, keywords = _call_method_of(value), (value,), {}
    if inner is None or (target := target_of(inner)) is None:
        return None
    return Target(target.function, (*target.args, *args), {**target.keywords, **keywords})


@cache
def _holds_distributions(folder: str) -> bool:
    return any(Path(folder).glob("*.dist-info"))


def is_users_own(function: FunctionType) -> bool:
    """Not from a package, even one that `pip install --target` has put among the user's code."""
    package = sys.modules.get(str(function.__module__).partition(".")[0])
    folders = (os.path.dirname(path) for path in vars(package or object).get("__path__", ()))
    return is_users(function) and not any(map(_holds_distributions, folders))


def has_parts(value: Any, parts: list[object]) -> bool:
    now = target.parts() if (target := target_of(value)) else []
    return len(now) == len(parts) and all(map(is_, now, parts))


def rebound(value: Any, function: FunctionType) -> Callable[..., Any]:
    """The same callable, with `function` in place of its target's."""
    if type(value) is FunctionType:
        return function
    if type(value) is MethodType:
        return MethodType(rebound(value.__func__, function), value.__self__)
    if type(value) is not partial:
        return MethodType(function, value)
    result: Any = partial(function)
    # Unlike the constructor, this shares the keywords, which the user may change.
    result.__setstate__((rebound(value.func, function), value.args, value.keywords, None))
    return result  # type: ignore[no-any-return]
