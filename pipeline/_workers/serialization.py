"""Pickles values for other processes. Large arrays are sent as out-of-band buffers."""

import io
import mmap
import os
import pickle
import sys
import traceback
import zlib
from collections.abc import Sequence
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from .._base.optional import require
from .settings import Setting, settings_of

cloudpickle = require("cloudpickle", "sending a function to other processes")

#: A pickle, and then the buffers that it refers to.
Payload = Sequence[Any]

_MIN_OUT_OF_BAND = 4096


class ClassTable:
    """A function's classes. They return by token, since a copy would overwrite the original."""

    def __init__(self, by_token: dict[int, type]) -> None:
        self.by_token = by_token
        self.tokens = {id(kind): token for token, kind in by_token.items()}


_NO_CLASSES = ClassTable({})


def _class_of(token: int) -> type:
    raise AssertionError("the unpickler puts its own table's lookup in position of this")


def _tensor(array: Any, dtype: Any) -> Any:
    tensor = sys.modules["torch"].from_numpy(np.require(array, requirements="W"))
    return tensor if tensor.dtype == dtype else tensor.view(dtype)


def _mapped(path: str, start: int, shape: Any, dtype: Any, strides: Any) -> Any:
    return np.ndarray(shape, dtype, np.memmap(path, mode="r"), start, strides)


def _exception(kind: type[BaseException], args: Any, fields: dict[str, Any]) -> BaseException:
    error = kind.__new__(kind)
    error.args = args
    vars(error).update(fields)
    return error


def _may_not_take_its_args(kind: Any) -> bool:
    return isinstance(kind.__init__, FunctionType) and kind.__reduce__ is BaseException.__reduce__


def _reduced_array(array: Any) -> Any:
    """Pickles a memory map by its file name, since it may be larger than memory."""
    whole = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    path = getattr(whole, "filename", None) if isinstance(whole.base, mmap.mmap) else None
    if path and whole.mode != "c" and array.nbytes >= _MIN_OUT_OF_BAND and os.path.isfile(path):
        start = whole.offset + array.ctypes.data - whole.ctypes.data
        return _mapped, (os.fspath(path), start, array.shape, array.dtype, array.strides)
    return NotImplemented


def _reduced_tensor(torch: Any, tensor: Any) -> Any:
    is_plain = tensor.is_cpu and tensor.layout == torch.strided and not tensor.requires_grad
    try:
        bits = tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor
        return (_tensor, (bits.numpy(), tensor.dtype)) if is_plain else NotImplemented
    except (RuntimeError, TypeError):  # NumPy has no such dtype
        return NotImplemented


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc, name-defined]
    def __init__(self, classes: ClassTable, *, shares_maps: bool) -> None:
        self.file, self.buffers = io.BytesIO(), list[memoryview]()
        self.classes, self.shares_maps = classes, shares_maps
        self.classes_seen: dict[int, type] = {}
        buffers = self.buffers

        def is_in_band(buffer: pickle.PickleBuffer) -> bool:
            is_small = (raw := buffer.raw()).nbytes < _MIN_OUT_OF_BAND
            buffers.extend(() if is_small else [raw])
            return is_small

        super().__init__(self.file, 5, is_in_band)

    def reducer_override(self, value: Any) -> Any:
        kind, torch = type(value), sys.modules.get("torch")
        if kind in (np.ndarray, np.memmap):
            if self.shares_maps and (reduced := _reduced_array(value)) is not NotImplemented:
                return reduced
            is_whole = value.flags.c_contiguous or value.flags.f_contiguous
            return (np.asarray(value) if is_whole else np.array(value)).__reduce_ex__(5)
        if isinstance(value, type):
            if id(value) in self.classes.tokens:
                return _class_of, (self.classes.tokens[id(value)],)
            self.classes_seen[id(value)] = value
        elif torch is not None and kind is getattr(torch, "Tensor", None):
            return _reduced_tensor(torch, value)
        elif isinstance(value, BaseException) and _may_not_take_its_args(kind):
            return _exception, (kind, value.args, vars(value))
        return super().reducer_override(value)

    def payload(self) -> Payload:
        return [self.file.getvalue(), *self.buffers]


class _Unpickler(pickle.Unpickler):
    def __init__(self, payload: Payload, classes: ClassTable) -> None:
        super().__init__(io.BytesIO(payload[0]), buffers=payload[1:])
        self._classes = classes

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._classes.by_token.__getitem__ if found is _class_of else found


def pack(value: Any, classes: ClassTable = _NO_CLASSES) -> Payload:
    """Serializes `value`. The out-of-band buffers share its memory."""
    pickler = _Pickler(classes, shares_maps=False)
    pickler.dump(value)
    return pickler.payload()


def unpack(payload: Payload, classes: ClassTable = _NO_CLASSES) -> Any:
    return _Unpickler(payload, classes).load()


def _can_be_sent(setting: Setting) -> bool:
    """Whether it can be pickled. If not, as with a lock, the other process keeps its own value."""
    try:
        _Pickler(_NO_CLASSES, shares_maps=True).dump(setting)
    except Exception:
        return False
    return True


def pack_work(work: Any, label: str) -> tuple[Payload, ClassTable]:
    """Serializes a function or graph, with its classes and the module settings that it reads."""
    pickler = _Pickler(_NO_CLASSES, shares_maps=True)
    settings = list(filter(_can_be_sent, settings_of(work)))
    try:
        pickler.dump((work, settings))
        pickler.dump(seen := dict(pickler.classes_seen))
    except Exception as error:
        raise TypeError(
            f"{label} cannot be sent to another process: {error}; make such things inside the "
            f"function, on its first call"
        ) from error
    return pickler.payload(), ClassTable(seen)


def digest_of(payload: Payload) -> object:
    return [(len(part), zlib.crc32(part)) for part in payload]


def unpack_work(payload: Payload) -> tuple[Any, ClassTable]:
    unpickler = _Unpickler(payload, _NO_CLASSES)
    work, settings = unpickler.load()
    for setting in settings:
        setting.apply()
    return work, ClassTable(unpickler.load())


class WorkerTraceback(Exception):
    """Holds a worker's traceback, as the `__cause__` of the exception that it raised."""


class RemoteError(NamedTuple):
    error: BaseException
    trace: str

    @classmethod
    def of(cls, error: BaseException, classes: ClassTable = _NO_CLASSES) -> "RemoteError":
        trace = "".join(traceback.format_exception(error))
        try:
            unpack(pack(error, classes), classes)
        except Exception:
            error = RuntimeError(f"{type(error).__name__}: {error}")
        return cls(error, trace)

    def exception(self) -> BaseException:
        self.error.__cause__ = WorkerTraceback(f"\n{self.trace.rstrip()}")
        return self.error
