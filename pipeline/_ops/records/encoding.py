"""Writes the protocol buffers that TensorFlow reads."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._runtime.core import leaves
from .tensors import TENSOR_TYPES

_SHIFTS = np.arange(0, 64, 7, dtype=np.uint64)
_FEW = 32


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _varints(numbers: NDArray[np.uint64]) -> bytes:
    if len(numbers) <= _FEW:
        return b"".join(map(_varint, numbers.tolist()))
    rests = numbers[:, None] >> _SHIFTS[: max(1, (int(numbers.max()).bit_length() + 6) // 7)]
    is_needed = rests > 0
    is_needed[:, 0] = True
    return (rests.astype(np.uint8) & 127 | (rests > 127) * np.uint8(128))[is_needed].tobytes()


def _field(number: int, payload: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(payload)) + payload


def _as_array(value: Any, name: str) -> NDArray[Any]:
    if hasattr(value, "__array__") or isinstance(value, tuple | range):
        value = np.asarray(value) if hasattr(value, "__array__") else list(value)
    array = leaves.as_array(value)
    if array is not None and array.dtype.kind == "f" and array.size and type(value) is list:
        items = np.array(value, object)
        if all(isinstance(item, int | np.integer) for item in items.flat):  # of mixed signedness
            if not all(-(2**63) <= item < 2**63 for item in items.flat):
                raise ValueError(f"{name} has a value that int64 cannot hold")
            array = items.astype(np.int64)
    if array is None or array.dtype.name not in TENSOR_TYPES:
        raise TypeError(f"{name} must be real numbers or strings of one shape, got {value!r:.100}")
    return array


def _feature(value: Any, name: str) -> bytes:
    if value is None or (isinstance(value, list | tuple) and not value):
        return b""  # it has no kind, so any parser takes it as missing
    flat = _as_array(value, f"feature {name!r}").ravel()
    if flat.dtype.hasobject:
        return _field(1, b"".join(_field(1, text) for text in flat))
    if flat.dtype.kind == "f":
        with np.errstate(over="ignore"):
            narrow = flat.astype("<f4")
        if flat.dtype.itemsize > 4 and np.isinf(narrow).sum() > np.isinf(flat).sum():
            raise ValueError(f"feature {name!r} has a value that float32 cannot hold")
        kind, packed = 2, narrow.tobytes()
    elif flat.dtype == np.uint64 and flat.max(initial=0) >> 63:
        raise ValueError(f"feature {name!r} has a value that int64 cannot hold")
    else:
        kind, packed = 3, _varints(flat.astype(np.int64).view(np.uint64))
    return _field(kind, _field(1, packed) if packed else b"")


def _entries(argument: str, features: Any, encode: Any) -> bytes:
    if not isinstance(features, Mapping) or not all(isinstance(key, str) for key in features):
        raise TypeError(f"{argument} must be a dict keyed by str, got {features!r:.100}")
    pairs = (_field(1, k.encode()) + _field(2, encode(v, k)) for k, v in features.items())
    return b"".join(_field(1, pair) for pair in pairs)


def encode_example(features: Mapping[str, Any]) -> bytes:
    """A serialized `tf.train.Example`, from a dict of numbers, strings or arrays of them.

    Each value is flattened, to int64, float32 or `bytes`. None or an empty list is parsed as
    missing.

    >>> record = io.encode_example({"words": ["a", "b"]})
    >>> io.parse_single_example(record, {"words": io.VarLenFeature(bytes)})
    {'words': array([b'a', b'b'], dtype=object)}
    """
    return _field(1, _entries("features", features, _feature))


def _feature_list(steps: Iterable[Any], name: str) -> bytes:
    if isinstance(steps, str | bytes) or not np.iterable(steps):
        raise TypeError(f"sequence {name!r} must be a list of steps, got {steps!r:.100}")
    return b"".join(_field(1, _feature(step, name)) for step in steps)


def encode_sequence_example(context: Mapping[str, Any], sequences: Mapping[str, Any]) -> bytes:
    """A serialized `tf.train.SequenceExample`.

    `context` is as for `encode_example`. Each of `sequences` is a list with such a value for each
    step.

    >>> record = io.encode_sequence_example({"id": 7}, {"steps": [[1], [2]]})
    >>> io.parse_single_sequence_example(record, {"id": io.FixedLenFeature((), np.int64)})[0]
    {'id': np.int64(7)}
    """
    lists = _entries("sequences", sequences, _feature_list)
    return _field(1, _entries("context", context, _feature)) + _field(2, lists)


def serialize_tensor(tensor: Any, name: str | None = None) -> bytes:
    """An array with its dtype and shape, as a serialized `TensorProto` for `parse_tensor`.

    >>> io.parse_tensor(io.serialize_tensor(np.int32([[1, 2]])), np.int32)
    array([[1, 2]], dtype=int32)
    """
    array = _as_array(tensor, "tensor")
    code, field = TENSOR_TYPES[array.dtype.name]
    shape = b"".join(_field(2, b"\x08" + _varint(size) if size else b"") for size in array.shape)
    head = b"\x08" + _varint(code) + _field(2, shape)
    if array.dtype.hasobject:
        return head + b"".join(_field(field, text) for text in array.flat)
    return head + (_field(4, array.tobytes()) if array.size else b"")
