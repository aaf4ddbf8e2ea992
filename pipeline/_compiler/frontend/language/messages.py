"""Formatted text, and the functions that report it: `print`, warnings and logging."""

import operator
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import MethodType
from typing import Any, NoReturn

from .. import allowlist
from ..control.containers import CapturedDict, CapturedList
from ..errors import as_python
from ..proxies import FunctionProxy, Proxy, ValueProxy
from ..rules.formatting import Field, call_text_method, format_text, percent_format
from ..state import FALSE, TRUE, Impure, Untraceable, assume, or_else, this_path
from ..tracer import Tracer, apply_rule
from ..translations import Translation, translator
from .collecting import to_list
from .handlers import AnyError

_SEQUENCES, _DICTS = (list, tuple, CapturedList), (dict, CapturedDict)
_CONVERSIONS = {None: lambda value: value, "s": str, "r": repr, "a": ascii}
_LEVELS = {"debug": 10, "info": 20, "warning": 30, "error": 40, "exception": 40, "critical": 50}


class Reported(Exception):
    """Why a path is left to Python, in case all are."""


class UnknownText(Proxy):
    """A `str` that only Python can make. It will do for a message on a path that Python runs."""

    __slots__ = ()
    _traced_is_real, _traced_has_operators = False, True

    def __contains__(self, part: Any) -> bool:
        """A handler may look into its error's message, so both answers are traced."""
        if type(part) is not str or not self._traced_holds:
            self._traced_refuse()
        if not isinstance(error := self._traced_holds[0], AnyError):
            this_path().stays_native, error = FALSE, AnyError(TRUE)
        return error.may_match()

    def __add__(self, other: Any) -> "UnknownText":
        return self

    __radd__ = __iadd__ = __mod__ = __add__

    def _traced_refuse(self, *args: object) -> NoReturn:
        raise Untraceable(self._traced_name)


def _parts_of(value: Any) -> Iterator[Any]:
    if type(value) in _DICTS:
        value = (*value, *value.values())
    if type(value) in _SEQUENCES:
        for item in value:
            yield from _parts_of(item)
    else:
        yield value


def _all_parts(value: Any, holds: Callable[[Any], bool]) -> bool:
    return all(map(holds, _parts_of(value)))


def is_concrete(value: Any) -> bool:
    return _all_parts(value, allowlist.is_constant)


def _formats_purely(part: Any) -> bool:
    kinds = (Tracer, FunctionProxy, UnknownText, ValueProxy, BaseException, set, frozenset)
    is_plain = allowlist.is_constant(part) or allowlist.is_builtin_exception(part)
    return is_plain or isinstance(part, kinds)


def _text(make: Callable[[], Any], values: Any) -> Any:
    """`make()`, which formats `values`."""
    reasons = []

    def native() -> Any:
        try:
            return make()
        except Untraceable as error:
            reasons.append(str(error))
            raise

    def unknown() -> UnknownText:
        if not _all_parts(values, _formats_purely):
            raise Untraceable("formatting an object")
        errors = tuple(part for part in _parts_of(values) if isinstance(part, BaseException))
        return UnknownText("", reasons[0], holds=errors)

    return or_else(native, unknown)


def _has_plain_repr(kind: Any) -> bool:
    """Whether it is a class whose text is its name, whatever the conversion."""
    names = ("__format__", "__repr__", "__str__")
    is_plain = (
        allowlist.class_attribute(type(kind), n) is allowlist.class_attribute(type, n)
        for n in names
    )
    return isinstance(kind, type) and all(is_plain) and repr(kind).isascii()


def _field(value: Any, conversion: str | None, spec: Any) -> str | Field:
    if isinstance(value, ValueProxy) and conversion in (None, "s") and spec == "":
        value = value._traced_formatted()
    if isinstance(value, FunctionProxy) and _has_plain_repr(value._traced_real) and spec == "":
        return assume(partial(repr, value._traced_real))
    if is_concrete(value) and type(spec) is str:
        return as_python(format, _CONVERSIONS[conversion](value), spec)
    return Field(value, conversion, spec)


def f_string(*parts: str | tuple[Any, str | None, Any]) -> Any:
    fields = [part if isinstance(part, str) else _field(*part) for part in parts]
    texts = [field for field in fields if isinstance(field, str)]
    if len(texts) == len(fields):
        return "".join(texts)
    return _text(partial(format_text, fields), parts)


def modulo(left: Any, right: Any) -> Any:
    """`left % right`."""
    if isinstance(left, str | bytes) and not is_concrete(right):
        return _text(partial(percent_format, left, right), right)
    return as_python(operator.mod, left, right)


def text_method(text: str | bytes, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a method of a constant string."""
    if name == "join" and len(args) == 1 and not isinstance(args[0], Tracer):
        args = (to_list(args[0]),)
    if not is_concrete((args, kwargs)):
        return _text(partial(call_text_method, text, name, *args, **kwargs), (args, kwargs))
    return as_python(getattr(text, name), *args, **kwargs)


def to_text(function: Callable[..., str], /, *args: Any, **kwargs: Any) -> Any:
    """Calls `str`, `repr` or `format`."""
    if is_concrete((args, kwargs)):
        return as_python(function, *args, **kwargs)
    value, *others = args
    if function is str and (others or kwargs):
        return apply_rule(str, *args, **kwargs)
    is_object = isinstance(value, Proxy) and not isinstance(value, ValueProxy)
    if is_object and not _formats_purely(value):
        return function(*args)
    conversion = "s" if function is str else "r" if function is repr else None
    return f_string((value, conversion, others[0] if others else ""))


def _report(name: str, values: Sequence[Any]) -> None:
    """Leaves to Python the rows that come this way, unless all do."""
    path = this_path()
    refusal = f"`{name}` for every element; remove it, or put it behind an `if`"
    if not any(each.decisions or each.condition != TRUE for each in path.chain()):
        raise Impure(refusal)
    if not _all_parts(values, _formats_purely):
        raise Untraceable(f"passing an object to `{name}`")
    path.stays_native, path.context.last_error = FALSE, Reported(refusal)


def _print(*values: Any, file: Any = None, **options: Any) -> None:
    stream = file._traced_real if isinstance(file, Proxy) else file
    if not any(stream is each for each in (None, sys.stdout, sys.stderr)):
        raise Impure("`print` to a file")
    _report("print", (values, options))


def _log(logger: Any, name: str, /, *args: Any, **kwargs: Any) -> None:
    if assume(partial(logger.isEnabledFor, _LEVELS[name])):
        _report(f"logging.{name}", (args, kwargs))


def _is_enabled(method: Any, level: Any) -> Any:
    if type(level) is not int:
        raise Untraceable("a level of logging that depends on the data")
    return assume(partial(method, level))


@translator
def _translation_of_report(function: Any) -> Translation | None:
    if function is print:
        return _print
    if function is warnings.warn:
        return lambda *args, **kwargs: _report("warnings.warn", (args, kwargs))
    if (logging := sys.modules.get("logging")) is None:
        return None
    is_method = type(function) is MethodType
    if is_method and type(function.__self__) not in (logging.Logger, logging.RootLogger):
        return None
    if is_method and function.__func__ is logging.Logger.isEnabledFor:
        return partial(_is_enabled, function)
    for name in _LEVELS:
        if is_method and function.__func__ is getattr(logging.Logger, name):
            return partial(_log, function.__self__, name)
        # Without a handler, the module's function adds one.
        if function is getattr(logging, name):
            has_handler = assume(logging.root.hasHandlers)
            return partial(_log, logging.root, name) if has_handler else _unconfigured
    return None


def _unconfigured(*args: Any, **kwargs: Any) -> None:
    _report("logging", (args, kwargs))
