"""Values on their way to another process. The bytes of large arrays travel beside the pickle."""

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
Parcel = Sequence[Any]

_SMALLEST_APART = 4096


class Classes:
    """Those that came with a function. Sent back by value, each would overwrite its original."""

    def __init__(self, by_token: dict[int, type]) -> None:
        self.by_token = by_token
        self.tokens = {id(kind): token for token, kind in by_token.items()}


_NO_CLASSES = Classes({})


def _class_of(token: int) -> type:
    raise AssertionError("the unpickler puts its own table's lookup in place of this")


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
    """A memory map goes by its file's name, since it may be larger than memory."""
    whole = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    path = getattr(whole, "filename", None) if isinstance(whole.base, mmap.mmap) else None
    if path and whole.mode != "c" and array.nbytes >= _SMALLEST_APART and os.path.isfile(path):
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
    def __init__(self, classes: Classes, *, shares_maps: bool) -> None:
        self.file, self.buffers = io.BytesIO(), list[memoryview]()
        self.classes, self.shares_maps = classes, shares_maps
        self.classes_met: dict[int, type] = {}
        buffers = self.buffers

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            is_small = (raw := buffer.raw()).nbytes < _SMALLEST_APART
            buffers.extend(() if is_small else [raw])
            return is_small

        super().__init__(self.file, 5, stays_inside)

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
            self.classes_met[id(value)] = value
        elif torch is not None and kind is getattr(torch, "Tensor", None):
            return _reduced_tensor(torch, value)
        elif isinstance(value, BaseException) and _may_not_take_its_args(kind):
            return _exception, (kind, value.args, vars(value))
        return super().reducer_override(value)

    def parcel(self) -> Parcel:
        return [self.file.getvalue(), *self.buffers]


class _Unpickler(pickle.Unpickler):
    def __init__(self, parcel: Parcel, classes: Classes) -> None:
        super().__init__(io.BytesIO(parcel[0]), buffers=parcel[1:])
        self._classes = classes

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._classes.by_token.__getitem__ if found is _class_of else found


def pack(value: Any, classes: Classes = _NO_CLASSES) -> Parcel:
    """Its buffers are the value's own memory."""
    pickler = _Pickler(classes, shares_maps=False)
    pickler.dump(value)
    return pickler.parcel()


def unpack(parcel: Parcel, classes: Classes = _NO_CLASSES) -> Any:
    return _Unpickler(parcel, classes).load()


def _can_be_sent(setting: Setting) -> bool:
    """What cannot, such as a lock or a connection, is the other process's own."""
    try:
        _Pickler(_NO_CLASSES, shares_maps=True).dump(setting)
    except Exception:
        return False
    return True


def pack_work(work: Any, label: str) -> tuple[Parcel, Classes]:
    """A function or a graph, the classes in it, and the settings that it reads from modules."""
    pickler = _Pickler(_NO_CLASSES, shares_maps=True)
    settings = list(filter(_can_be_sent, settings_of(work)))
    try:
        pickler.dump((work, settings))
        pickler.dump(met := dict(pickler.classes_met))
    except Exception as error:
        raise TypeError(
            f"{label} cannot be sent to another process: {error}; make such things inside the "
            f"function, on its first call"
        ) from error
    return pickler.parcel(), Classes(met)


def digest_of(parcel: Parcel) -> object:
    return [(len(part), zlib.crc32(part)) for part in parcel]


def unpack_work(parcel: Parcel) -> tuple[Any, Classes]:
    unpickler = _Unpickler(parcel, _NO_CLASSES)
    work, settings = unpickler.load()
    for setting in settings:
        setting.apply()
    return work, Classes(unpickler.load())


class WorkerTraceback(Exception):
    """The cause of an exception from another process, which says where it was raised there."""


class Raised(NamedTuple):
    error: BaseException
    trace: str

    @classmethod
    def of(cls, error: BaseException, classes: Classes = _NO_CLASSES) -> "Raised":
        trace = "".join(traceback.format_exception(error))
        try:
            unpack(pack(error, classes), classes)
        except Exception:
            error = RuntimeError(f"{type(error).__name__}: {error}")
        return cls(error, trace)

    def exception(self) -> BaseException:
        self.error.__cause__ = WorkerTraceback(f"\n{self.trace.rstrip()}")
        return self.error
