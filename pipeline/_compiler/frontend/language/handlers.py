"""`try`, `with` and `raise`.

Native code cannot catch. A row that fails inside a `try` is left to Python, and the handlers are
traced only to prove that Python then does nothing impure.
"""

import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from types import GeneratorType
from typing import Any, NoReturn

import numpy as np

from ...ir import Value
from ..errors import genuine, is_genuine
from ..proxies import Proxy, ValueProxy
from ..rules.fallbacks import evaluate_fallible, evaluated
from ..rules.loops import compute
from ..state import FALSE, TRUE, PathRaises, Untraceable, or_else, this_path, tracing_path
from .objects import ObjectProxy
from .reflection import real_classes


class AnyError(Exception):
    """Stands for whatever a failing row raises."""

    def __init__(self, cause: Value) -> None:
        super().__init__("it always raises")
        self._traced_cause = cause

    def may_match(self) -> bool:
        """Forks the trace, by a condition that holds in no row."""
        self._traced_cause = evaluated(self._traced_cause)
        return this_path().decide(compute(np.logical_not, self._traced_cause))


class Protected:
    """Around the body of a `try` that has handlers."""

    def __enter__(self) -> None:
        path = self._path = this_path()
        evaluate_fallible(path)
        self._stayed_native = path.stays_native
        path.open_tries += 1

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        path = self._path
        path.open_tries -= 1
        if isinstance(error, PathRaises):
            path.stays_native = FALSE
            raise genuine(AnyError(TRUE))
        if error is not None and not is_genuine(error):
            return
        evaluate_fallible(path)
        is_certain = path.stays_native in (self._stayed_native, FALSE)
        if not is_certain and not path.decide(path.stays_native):
            cause, path.stays_native = path.stays_native, FALSE
            raise genuine(AnyError(cause))


def caught(kinds: Any = BaseException) -> Any:
    """What an `except` clause should name instead of `kinds`."""
    error = sys.exception()
    if not is_genuine(error):
        return ()
    if isinstance(error, AnyError):
        return AnyError if kinds in (BaseException, Exception) or error.may_match() else ()
    return real_classes(kinds)


def _leave_to_python() -> NoReturn:
    raise PathRaises


def error_part(make: Callable[[], Any]) -> Any:
    """The exception of a `raise`, or the message of an `assert`. Python can make it later."""
    try:
        made = or_else(make, _leave_to_python)
    except Exception:
        _leave_to_python()
    return _leave_to_python() if isinstance(made, Proxy) else made


class NoEffect(Proxy):
    """A context manager that makes no difference to native code."""

    __slots__ = ()


def _close_generators(manager: Any) -> None:
    """For a trace that has failed. Else the garbage collector would run their `finally` later."""
    for field in (each for fields in manager._traced_holds for each in fields.values()):
        if type(field) is GeneratorType:
            with tracing_path(None), suppress(Untraceable, PathRaises, Exception):
                field.close()


class Entered:
    """The context manager that a `with` statement gets in place of `manager`."""

    def __init__(self, manager: Any) -> None:
        self._protected = Protected() if isinstance(manager, ObjectProxy) else None
        if self._protected is None and not isinstance(manager, NoEffect | ValueProxy):
            if isinstance(manager, Proxy):
                manager._traced_refuse()
            raise Untraceable(f"`with` a {type(manager).__name__}")
        self._manager = manager
        #: What is computed from constants while tracing must meet the function's own filters.
        self._filters = warnings.catch_warnings()

    def __enter__(self) -> Any:
        if isinstance(self._manager, ValueProxy):
            return self._manager
        if self._protected is None:
            if self._manager._traced_real is warnings:
                this_path().catches_warnings += 1
                self._filters.__enter__()
            return next(iter(self._manager._traced_holds), None)
        self._exit = self._manager._traced_method("__exit__")
        entered = self._manager._traced_method("__enter__")()
        self._protected.__enter__()
        return entered

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> bool:
        if isinstance(self._manager, ValueProxy):
            self._manager._traced_exit()
            return False
        if self._protected is None:
            if self._manager._traced_real is warnings:
                this_path().catches_warnings -= 1
                self._filters.__exit__(None, None, None)
            return False
        try:
            self._protected.__exit__(kind, error, trace)
        except AnyError as any_error:
            # The rest of the function has been traced, or will be, whether this suppresses or not.
            self._exit(Exception, any_error, None)
            if error is not None:
                return True
            raise PathRaises from None
        if error is None:
            self._exit(None, None, None)
            return False
        if is_genuine(error):
            return bool(self._exit(kind, error, None))
        _close_generators(self._manager)
        return False
