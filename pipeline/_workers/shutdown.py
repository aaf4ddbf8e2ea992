"""Stops all iterators before the interpreter shuts down, when no thread may enter Python."""

import atexit
import time
from collections.abc import Callable

from .._base.weak import WeakValues
from .._runtime.core.row_callback import await_calls
from .._runtime.iterators.cursor import Cursor

_SECONDS_TO_STOP = 1.0

running: WeakValues[Cursor] = WeakValues()
exit_hooks: list[Callable[[], None]] = []
is_exiting = False


def _stop_all() -> None:
    global is_exiting
    is_exiting = True
    cursors = running.values()
    for cursor in cursors:
        cursor._interrupt()
    deadline = time.monotonic() + _SECONDS_TO_STOP
    for cursor in cursors:
        cursor._await_idle(max(0.0, deadline - time.monotonic()))
    await_calls()
    for action in exit_hooks:
        action()


def run_first_at_exit() -> None:
    """Moves our exit handler ahead of all that have been registered so far."""
    atexit.unregister(_stop_all)
    atexit.register(_stop_all)


run_first_at_exit()
