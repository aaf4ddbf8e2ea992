"""Tells the exceptions that plain Python would raise too from those that tracing caused."""

from collections.abc import Callable
from types import TracebackType
from typing import Any, TypeVar

from . import bytecode
from .state import REAL_GLOBALS, this_path

E = TypeVar("E", bound=BaseException)
T = TypeVar("T")

#: An error that names one of our classes is about that class, and not the value it stands for.
_STAND_INS = ("Tracer", "Proxy", "Captured", "Unknown", "Chosen", "Indexable", "Local", "Vector")


def genuine(error: E) -> E:
    """Marks an exception that we raise as Python would."""
    vars(error)["_traced_is_genuine"] = True
    return error


def as_python(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Calls a built-in function, whose own exceptions are genuine."""
    return function(*args, **kwargs)


def innermost(error: BaseException) -> TracebackType | None:
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    return trace


def _check_unbound(error: NameError, filename: str) -> None:
    for (file, name), remedy in list(this_path().context.unbound.items()):
        if file == filename and f"'{name}'" in error.args[0]:
            remedy()


def is_genuine(error: BaseException | None) -> bool:
    """If the error is from reading a variable that a join could not keep, the trace restarts."""
    if not isinstance(error, Exception) or (trace := innermost(error)) is None:
        return False
    if "_traced_is_genuine" in vars(error):
        return True
    code, is_users = trace.tb_frame.f_code, REAL_GLOBALS in trace.tb_frame.f_globals
    if not is_users and code is not as_python.__code__:
        return False
    if bytecode.is_raise(code, trace.tb_lasti):
        return True
    if isinstance(error, NameError):
        _check_unbound(error, code.co_filename)
    messages = (part for part in error.args if type(part) is str)
    if isinstance(error, MemoryError | RecursionError | Warning) or any(
        name in message for message in messages for name in _STAND_INS
    ):
        return False
    # A method in C may reject a stand-in without naming it.
    is_about_types = isinstance(error, TypeError | AttributeError)
    return not (is_users and is_about_types and bytecode.is_call(code, trace.tb_lasti))
