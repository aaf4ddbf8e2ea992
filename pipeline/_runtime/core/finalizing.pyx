"""Clean-up that does not swallow a Ctrl-C, as `__del__` would."""

import sys

from cpython.exc cimport PyErr_SetObject
from cpython.ref cimport Py_DECREF, Py_INCREF

cdef extern from "Python.h":
    int Py_AddPendingCall(int (*call)(void *) except -1, void *argument)

cdef int MOST_TRIES = 3
cdef object is_finalizing = sys.is_finalizing


cdef int _raise_now(void *held) except -1:
    interrupt = <object>held
    Py_DECREF(interrupt)
    PyErr_SetObject(type(interrupt), interrupt)
    return -1


cdef class Finalizing:
    """A subclass writes `_finalize`, which may be called again if a signal cuts it short."""

    def __del__(self):
        interrupt = None
        for _ in range(MOST_TRIES):
            try:
                self._finalize()
                break
            except (KeyboardInterrupt, SystemExit) as raised:
                interrupt = raised.with_traceback(None)
            except Exception:
                if is_finalizing():  # the modules' globals may be gone
                    return
                raise
        if interrupt is not None:
            Py_INCREF(interrupt)  # given back by _raise_now
            Py_AddPendingCall(_raise_now, <void *>interrupt)
