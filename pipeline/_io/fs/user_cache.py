"""The user's cache folder, whose entries several processes may want to make at once."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

_POLL_SECONDS = 0.02
_UNUSED_SECONDS = 30 * 24 * 3600


def folder(kind: str) -> str:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(os.environ.get("PIPELINE_CACHE_DIR") or f"{home}/pipeline", kind)


def _lock(file: BinaryIO, pause: Callable[[float], None]) -> None:
    while True:
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            pause(_POLL_SECONDS)
        except OSError:  # with no locks, work may be done twice
            return None


@contextmanager
def locked_entry(kind: str, name: str, pause: Callable[[float], None]) -> Iterator[BinaryIO | None]:
    """Opens an entry for reading and writing, or gives None if the folder allows no entries."""
    try:
        os.makedirs(folder(kind), exist_ok=True)
        descriptor = os.open(os.path.join(folder(kind), name), os.O_RDWR | os.O_CREAT, 0o666)
    except OSError:
        yield None
        return
    with open(descriptor, "r+b", buffering=0) as file:
        _lock(file, pause)
        try:
            yield file
        finally:
            with suppress(OSError):  # closing would leave it locked by a child of a fork
                fcntl.flock(file, fcntl.LOCK_UN)
                os.utime(descriptor)


def remove_unused(kind: str, suffix: str) -> None:
    """Removes the entries that have not been opened for 30 days."""
    with suppress(OSError), os.scandir(folder(kind)) as entries:
        for entry in entries:
            if (
                entry.name.endswith(suffix)
                and entry.stat().st_mtime < time.time() - _UNUSED_SECONDS
            ):
                os.unlink(entry.path)
