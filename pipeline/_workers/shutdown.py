"""Stops every pass before the interpreter shuts down, since no worker may enter Python then."""

import atexit
import time
from collections.abc import Callable

from .._base.weak import WeakValues
from .._runtime.iterators.cursor import Cursor

_SECONDS_TO_STOP = 1.0

running: WeakValues[Cursor] = WeakValues()
after_the_passes: list[Callable[[], None]] = []
is_under_way = False


def _stop_all() -> None:
    global is_under_way
    is_under_way = True
    cursors = running.values()
    for cursor in cursors:
        cursor._interrupt()
    deadline = time.monotonic() + _SECONDS_TO_STOP
    for cursor in cursors:
        cursor._await_quiet(max(0.0, deadline - time.monotonic()))
    for action in after_the_passes:
        action()


def come_first() -> None:
    """Before whatever has been registered for the exit so far."""
    atexit.unregister(_stop_all)
    atexit.register(_stop_all)


come_first()
