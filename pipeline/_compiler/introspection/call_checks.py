"""Finds silent mistakes, such as comparing `bytes` with `str`, from a function's first input."""

import sys
from collections.abc import Callable, Mapping
from itertools import islice
from types import FunctionType
from typing import Any, NoReturn

import numpy as np

from ..._base.errors import UsageError
from ..._runtime.core.structure import flatten
from ..ir import Location
from .evaluator import UNKNOWN, Method
from .interpreter import Interpreter
from .reachable import Reachable
from .references import MISSING, codes_in, has_type

_MOST_KEYS = 1000
_LOGGING = {"debug", "info", "warning", "warn", "error", "exception", "critical", "log", "print"}
_TRANSFORMS = "torchvision.transforms.v2"
#: The others pass an array through as it is.
_TRANSFORMS_OF_ARRAYS = {"ToImage", "ToTensor", "ToPILImage", "Lambda", "Identity"}


def _is_text(value: Any) -> bool:
    if type(value) is np.ndarray and value.dtype.hasobject and value.size:
        value = value.flat[0]
    return type(value) is bytes


def _only_str(container: Any) -> str | None:
    """An example `str` among the keys or items, unless some may be `bytes`."""
    if type(container) is np.ndarray and container.dtype.kind == "U":
        container = container.ravel()[:1].tolist()
    if not has_type(container, dict | set | frozenset | tuple | list):
        return None
    keys = list(islice(container, _MOST_KEYS))
    has_bytes = any(type(key) is bytes or key is UNKNOWN for key in keys)
    return None if has_bytes else next((key for key in keys if type(key) is str), None)


def _is_transform(value: Any) -> bool:
    return type(value).__module__.startswith(_TRANSFORMS) and callable(value)


def _takes_arrays(transform: Any) -> bool:
    """Whether a transform acts on NumPy arrays. The user's own is assumed to."""
    if not _is_transform(transform) or type(transform).__name__ in _TRANSFORMS_OF_ARRAYS:
        return True
    return any(map(_takes_arrays, getattr(transform, "transforms", ())))


class _Formatted:
    """A string that has undecoded text in it."""

    def __init__(self, locations: list[Location]) -> None:
        self.locations = locations


class _Checker(Interpreter):
    def __init__(self, function: Any) -> None:
        super().__init__()
        self._function = function
        #: Where text was formatted, for anything other than a message.
        self._formatted: list[Location] = []
        #: Where text was looked up in a container of `str`, which the code may still change.
        self._lookups: list[tuple[Location, Any, str]] = []

    def _refuse(self, location: Location, problem: str) -> NoReturn:
        raise UsageError(f"{location}: {problem}" if location.filename else problem)

    def _also_names(self, encoded: bytes) -> bool:
        """Whether the code has this constant too, and so handles both kinds of string."""
        functions = (v for v in Reachable(self._function).values if type(v) is FunctionType)
        codes = (code for function in functions for code in codes_in(function.__code__))
        return any(type(c) is bytes and c == encoded for code in codes for c in code.co_consts)

    def on_comparison(self, left: Any, right: Any) -> None:
        for text, other in ((left, right), (right, left)):
            if _is_text(text) and type(other) is str:
                encoded = other.encode(errors="backslashreplace")
                if not self._also_names(encoded):
                    problem = f"text is `bytes`, which never equals a `str`; write {encoded!r:.50}"
                    self._refuse(self.location, problem)

    def on_lookup(self, container: Any, key: Any) -> None:
        if _is_text(key) and (example := _only_str(container)) is not None:
            self._lookups.append((self.location, container, example))
        if type(container) in (list, np.ndarray):
            self.on_comparison(self.first_item(container), key)

    def on_text(self, parts: list[Any], *, formats: bool) -> Any:
        locations = [
            location for part in parts if type(part) is _Formatted for location in part.locations
        ]
        if formats and any(type(part) is bytes for part in parts):
            self._formatted.append(self.location)
            locations.append(self.location)
        return _Formatted(locations) if locations else MISSING

    def on_call(self, callee: Any, positional: list[Any], keywords: Mapping[str, Any]) -> Any:
        arguments = [*positional, *keywords.values()]
        is_method = type(callee) is Method
        name = callee.name if is_method else ""
        is_error = has_type(callee, type) and issubclass(callee, BaseException)
        if is_error or name in _LOGGING or _function_name(callee) in _LOGGING | {"write"}:
            excused = [
                location
                for each in arguments
                if type(each) is _Formatted
                for location in each.locations
            ]
            self._formatted = [location for location in self._formatted if location not in excused]
            return UNKNOWN
        if (callee is str and len(arguments) == 1) or callee is format:
            return self.on_text(arguments[:1], formats=True)
        if name == "format_map" and arguments and type(arguments[0]) is dict:
            return self.on_call(callee._replace(name="format"), [], arguments[0])
        if name == "format" and type(callee.owner) is str:
            named = [each for key, each in keywords.items() if f"{{{key}}}" in callee.owner]
            return self.on_text(positional + named, formats="!r" not in callee.owner)
        if callee is np.isin and len(arguments) > 1:
            self.on_lookup(arguments[1], arguments[0])
            return UNKNOWN
        if name in ("index", "count") and arguments:
            self.on_lookup(callee.owner, arguments[0])
        elif _function_name(callee) == "arguments_of" and arguments[0] is not UNKNOWN:
            return callee(*arguments)
        elif _is_transform(callee):
            self._check_transform(callee, arguments)
        return MISSING

    def _check_transform(self, transform: Any, arguments: list[Any]) -> None:
        leaves = flatten(tuple(arguments))[1]
        are_numpys = all(isinstance(leaf, np.ndarray | np.generic) for leaf in leaves)
        if leaves and are_numpys and not _takes_arrays(transform):
            self._refuse(
                self.location,
                f"torchvision's {type(transform).__name__} leaves a NumPy array as it is; give it "
                f"`torch.from_numpy(array)`, with channels first, or begin with `v2.ToImage()`",
            )

    def check(self, arguments: list[Any]) -> None:
        self.call(self._function, arguments)
        for location, container, example in self._lookups:
            if not self.is_changed(container):
                encoded = example.encode(errors="backslashreplace")
                self._refuse(
                    location,
                    f"text is `bytes`, so it is never found among `str` such as {example!r:.50}; "
                    f"call `.decode()` on it, or write {encoded!r:.50}",
                )
        if self._formatted:
            problem = "text is `bytes`, which formats as b'...'; call `.decode()` on it first"
            self._refuse(self._formatted[0], problem)


def _function_name(callee: Any) -> str:
    is_function = type(callee) in (FunctionType, type(print))
    return str(callee.__name__) if is_function else ""


def check_call(function: Callable[..., Any], *arguments: Any) -> None:
    """Raises UsageError for text that is taken for a `str`, or an array for a tensor."""
    if _TRANSFORMS in sys.modules or any(map(_is_text, flatten(arguments)[1])):
        _Checker(function).check(list(arguments))
