"""Keeps a forked child from freeing tensors that a CUDA stream has used.

To free one, torch records an event on that stream. In a child that aborts the process, and the
child's garbage collector may do it at any time.
"""

import ctypes
import os
from typing import Any
from weakref import WeakValueDictionary

_storages: WeakValueDictionary[int, Any] = WeakValueDictionary()


def keep_after_fork(tensor: Any) -> None:
    storage = tensor.untyped_storage()
    _storages[id(storage)] = storage


def _leak_storages() -> None:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(list(_storages.values())))


os.register_at_fork(after_in_child=_leak_storages)
