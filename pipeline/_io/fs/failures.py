"""Classifies failed requests by HTTP status or exception type."""

import errno
import os
import traceback
from collections.abc import Iterator

from ..._base.errors import DataError, http_status
from ..._base.secrets import redacted
from .urls import Chain, is_web

_PERMANENT = (
    *(FileExistsError, IsADirectoryError, NotADirectoryError),
    *(EOFError, ImportError, MemoryError, NotImplementedError, TypeError, ValueError),
)
#: Matched by name, so that no cloud library is imported.
_NO_CREDENTIALS = {
    *("NoCredentialsError", "PartialCredentialsError", "ProfileNotFound", "SSOError"),  # botocore
    *("TokenRetrievalError", "ClientAuthenticationError"),  # botocore, Azure
    *("DefaultCredentialsError", "AuthenticationException"),  # Google, Paramiko
}
_DAMAGED_ARCHIVE = {"BadZipFile", "TarError"}
_BUSY = (408, 425, 429, 499)


def changed(url: str) -> DataError:
    return DataError(f"{redacted(url)} changed while it was being read")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):
        if error is not None:
            yield error
            error = error.__cause__


def _kinds_of(error: BaseException) -> set[str]:
    return {kind.__name__ for kind in type(error).__mro__}


def _is_refusal_from_gcsfs(error: Exception, url: str) -> bool:
    """Whether this is the bare OSError that gcsfs raises for a 403, and for nothing else."""
    is_bare = type(error) is OSError and error.errno is None and error.__cause__ is None
    return is_bare and not {"gs", "gcs"}.isdisjoint(Chain.of(url).protocols)


def classified(error: Exception, url: str) -> tuple[Exception, bool]:
    """Returns the error to raise, and whether a retry may succeed."""
    # fsspec reports any failure to ask a web server as a missing file.
    if is_web(url) and type(error) is FileNotFoundError and isinstance(error.__cause__, Exception):
        error = error.__cause__
    status = next(filter(None, map(http_status, _causes(error))), None)
    if any("HttpProcessingError" in _kinds_of(cause) for cause in _causes(error)):
        status = None  # aiohttp gives a 400 to a reply that was cut short
    kinds = _kinds_of(error)
    name, words = redacted(url), redacted(f"{type(error).__name__}: {error}")
    if isinstance(error, TimeoutError):  # which S3 reports with a 400
        return TimeoutError(errno.ETIMEDOUT, f"The server stopped answering ({words})", name), True
    if status is not None and (status >= 500 or status in _BUSY):
        return OSError(errno.EIO, words, name), True
    if (
        isinstance(error, PermissionError)
        or status in (401, 403, 407)
        or kinds & _NO_CREDENTIALS
        or _is_refusal_from_gcsfs(error, url)
    ):
        problem = f"Access was refused ({words}); check storage_options"
        return PermissionError(errno.EACCES, problem, name), False
    if isinstance(error, FileNotFoundError) or status in (404, 410):
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name), False
    if status == 416:  # the range is past the end
        return changed(url), False
    if kinds & _DAMAGED_ARCHIVE:
        return DataError(f"cannot read {name}: {words}"), False
    if isinstance(error, KeyError) and Chain.of(url).archive:  # zipfile's missing member
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name), False
    if isinstance(error, _PERMANENT) and not holds_secret(error):
        return error, False
    if status is not None or isinstance(error, _PERMANENT):
        return OSError(errno.EINVAL, words, name), False
    return OSError(errno.EIO, words, name), True


def holds_secret(error: BaseException) -> bool:
    shown = "".join(traceback.format_exception(error, limit=0))
    return redacted(shown) != shown
