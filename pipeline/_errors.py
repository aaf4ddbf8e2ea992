"""The library's own exception, and how any error comes to name its stage and record."""

import errno

from ._secrets import redacted

_PASSING = {errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ESTALE, errno.ETIMEDOUT}


class DataError(ValueError):
    """A file or record is damaged, or is not what the reader was told to expect."""

    __module__ = "pipeline"

    def __init__(self, *args: object) -> None:
        super().__init__(*(redacted(arg) if isinstance(arg, str) else arg for arg in args))


class LeftToPython(Exception):
    """A kernel met valid input that only its op's Python form handles."""


class ShapeError(ValueError):
    """Elements that must agree in structure or shape do not."""


_ALREADY_LOCATED = "_pipeline_location"


def locate(error: BaseException, stage: str, origin: str | None) -> BaseException:
    """Makes `error` say where it happened, and keeps its type."""
    if isinstance(error, StopIteration):
        # Raised from `next`, it would end the loop in silence.
        cause, error = error, RuntimeError("the function raised StopIteration")
        error.__cause__ = cause
    if type(error) is ShapeError:
        error = ValueError(*error.args)
    where = redacted(f"in {stage}" + (f", on {origin}" if origin else ""))
    if _ALREADY_LOCATED in vars(error):
        # One instance, raised again for another row, must not collect a note for each.
        notes = vars(error).get("__notes__", [])
        notes[:] = [note for note in notes if note != vars(error)[_ALREADY_LOCATED]]
    elif _is_our_message(error):
        error.args = (f"{error.args[0]} ({where})",)
        vars(error)[_ALREADY_LOCATED] = where
        return error
    vars(error)[_ALREADY_LOCATED] = where
    vars(error).setdefault("__notes__", []).append(where)
    return error


def _is_our_message(error: BaseException) -> bool:
    """A user's exception keeps its arguments. Ours can carry the place in the message."""
    if type(error) not in (DataError, ValueError, TypeError) or len(error.args) != 1:
        return False
    module = _raised_in(error)
    if module is None or type(error) is DataError:
        return True
    return module.startswith("pipeline.") and not module.startswith("pipeline._runtime.")


def _raised_in(error: BaseException) -> str | None:
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    return trace and str(trace.tb_frame.f_globals.get("__name__", ""))


def is_lack_of_memory(error: BaseException) -> bool:
    """The runtime's own, which is no element's fault, and so must not take one's place."""
    if type(error) is not MemoryError or error.args:
        return False
    module = _raised_in(error)
    return module is None or module.startswith("pipeline._runtime.")


def may_not_recur(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or getattr(error, "errno", None) in _PASSING
