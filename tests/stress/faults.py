"""Drives faults.c, and makes Python's threads fail as the pool's do."""

import ctypes
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from pipeline._runtime.core import native

ALLOCATION, READ, THREAD = range(3)

_library = ctypes.CDLL(str(Path(native.__file__).parents[3] / "libfaults.so"))
_library.faults_is_due.restype = ctypes.c_bool
calls, failures, blocks = _library.faults_calls, _library.faults_failures, _library.faults_blocks
calls.restype = failures.restype = blocks.restype = ctypes.c_long


def plan(kind, spared, burst):
    _library.faults_plan(kind, ctypes.c_long(spared), ctypes.c_long(burst))


@contextmanager
def failing(kind, spared, burst):
    start = threading.Thread.start

    def start_unless_due(thread):
        if _library.faults_is_due(THREAD):
            raise RuntimeError("can't start new thread")
        start(thread)

    plan(kind, spared, burst)
    try:
        with mock.patch.object(threading.Thread, "start", start_unless_due):
            yield
    finally:
        plan(kind, 0, 0)
