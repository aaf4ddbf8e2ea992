"""The library's exceptions, and helpers that locate and classify any error."""

import errno

from .secrets import redacted

_EXHAUSTED = {errno.EMFILE, errno.ENFILE, errno.ENOMEM}
_TRANSIENT = _EXHAUSTED | {errno.EIO, errno.ESTALE, errno.ENOSPC, errno.EBUSY, errno.ENOTCONN}
_TRANSIENT |= {errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTDOWN, errno.EHOSTUNREACH}
_TRANSIENT_KINDS = (MemoryError, TimeoutError, ConnectionError, InterruptedError, BlockingIOError)
#: Errors from these packages are transient, unless an HTTP status blames the request.
_NETWORK_PACKAGES = {"socket", "ssl", "http", "urllib", "urllib3", "requests", "aiohttp", "httpx"}
_NETWORK_PACKAGES |= {"httpcore", "botocore", "grpc", "google", "azure", "redis", "huggingface_hub"}
_STATUS_NAMES = ("status", "status_code", "code")


def printable(text: str) -> str:
    """Escapes line breaks and terminal control characters."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class DataError(ValueError):
    """A file or record is damaged, or is not what the reader was told to expect.

    >>> io.decode_image(b"not a picture")
    Traceback (most recent call last):
    pipeline.DataError: not an image in a known format: it starts with b'not a picture'
    """

    __module__ = "pipeline"

    def __init__(self, *args: object) -> None:
        super().__init__(*(redacted(arg) if isinstance(arg, str) else arg for arg in args))

    def __str__(self) -> str:
        return printable(super().__str__())


class UsageError(ValueError):
    """The pipeline would give a wrong result. It ends the epoch, even under `ignore_errors`."""


class FallBackToPython(Exception):
    """A kernel got valid input that only its op's Python fallback handles."""


class ShapeError(ValueError):
    """Elements that must agree in structure or shape do not."""


_ALREADY_LOCATED = "_pipeline_location"


def locate(error: BaseException, stage: str, origin: str | None) -> BaseException:
    """Adds the stage and the record to `error`, keeping its type."""
    origin = origin and printable(origin)
    if isinstance(error, StopIteration):
        # Raised from `next`, it would silently end the loop.
        cause, error = error, RuntimeError("the function raised StopIteration")
        error.__cause__ = cause
    if type(error) is ShapeError:
        error = ValueError(*error.args)
    where = redacted(f"in {stage}" + (f", on {origin}" if origin else ""))
    if _ALREADY_LOCATED in vars(error):
        # An instance that is raised again for another row keeps only its latest location.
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
    """Whether the location may go in the message. A user's exception keeps its arguments."""
    if type(error) not in (DataError, UsageError, ValueError, TypeError) or len(error.args) != 1:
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
    """Whether the runtime itself ran out of memory, which is not an element's failure."""
    if type(error) is not MemoryError or error.args:
        return False
    module = _raised_in(error)
    return module is None or module.startswith("pipeline._runtime.")


def ends_the_epoch(error: BaseException) -> bool:
    """Whether `error` ends the epoch. Any other error only replaces the element that failed."""
    return type(error) is UsageError or is_lack_of_memory(error)


def is_lack_of_resources(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or getattr(error, "errno", None) in _EXHAUSTED


def http_status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore's
        return response.get("ResponseMetadata", {}).get("HTTPStatusCode")  # type: ignore[no-any-return]
    found = (getattr(each, name, None) for each in (error, response) for name in _STATUS_NAMES)
    return next((status for status in found if isinstance(status, int) and status >= 400), None)


def _is_outage(error: BaseException) -> bool:
    if isinstance(error, _TRANSIENT_KINDS) or getattr(error, "errno", None) in _TRANSIENT:
        return True
    if (status := http_status(error)) is not None:
        return status >= 500 or status in (408, 429)
    packages = {kind.__module__.partition(".")[0] for kind in type(error).__mro__}
    is_databases = any(kind.__name__ == "OperationalError" for kind in type(error).__mro__)
    is_parsers = type(error).__module__.startswith("google.protobuf")
    return is_databases or not (is_parsers or packages.isdisjoint(_NETWORK_PACKAGES))


def is_transient(error: BaseException) -> bool:
    """Whether `error` or a cause is transient, so that retrying the element may succeed."""
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and not any(cause is each for each in seen):
        seen.append(cause)
        cause = cause.__cause__ or cause.__context__
    return any(map(_is_outage, seen))
