"""Keeps a forked child from freeing CUDA's events, and storages that a stream has used.

Freeing either calls CUDA, which aborts a child. Its garbage collector may do that at any time.
"""

import ctypes
import os
from typing import Any
from weakref import WeakValueDictionary

_owners: WeakValueDictionary[int, Any] = WeakValueDictionary()


def keep_after_fork(owner: Any) -> None:
    _owners[id(owner)] = owner


def _leak_owners() -> None:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(list(_owners.values())))


os.register_at_fork(after_in_child=_leak_owners)
