"""Parses arrays from bytes."""

from typing import Any

import numpy as np

from ..._base import checks
from ..._base.errors import DataError
from ..._compiler.frontend.control.each import for_each
from ..._compiler.frontend.emit import call
from ..._compiler.frontend.rules.loops import INT64
from ..._compiler.frontend.state import Untraceable, current_path, traceable
from ..._compiler.frontend.tracer import RULES, Tracer, shape_of
from ..._compiler.ir import Op, TensorType
from ..._runtime.core import leaves
from ..._types.spec import DType, as_dtype, as_shape
from ..text.common import as_strings, one_string

_PARSE_TENSOR = Op(
    "parse_tensor",
    lambda record, dtype, sizes, **_: TensorType(dtype, sizes),
    ("type_codes", "max_bytes", "sizes", "dtype"),
)
_TENSOR_SHAPE = Op("tensor_shape", lambda record: TensorType(INT64, [None]))
#: TensorFlow's number for each dtype, and the field of a TensorProto that lists its values.
TENSOR_TYPES = {
    "float32": (1, 5),
    "float64": (2, 6),
    "float16": (19, 13),
    "bool": (10, 11),
    "object": (7, 8),
    "int8": (6, 7),
    "int16": (5, 7),
    "int32": (3, 7),
    "int64": (9, 10),
    "uint8": (4, 7),
    "uint16": (17, 7),
    "uint32": (22, 16),
    "uint64": (23, 17),
}


@traceable
def parse_tensor(
    serialized: Any,
    out_type: Any,
    name: str | None = None,
    *,
    shape: Any = None,
    max_bytes: int = 2**31,
) -> Any:
    """The array that `serialize_tensor` wrote, whose dtype must be `out_type`.

    It compiles only if given the `shape`, which may hold None. Another dtype or shape, or an array
    of over `max_bytes`, raises `DataError`.

    >>> io.parse_tensor(io.serialize_tensor(np.float32([1, 2])), np.float32)
    array([1., 2.], dtype=float32)
    """
    record, dtype = one_string("serialized", serialized), as_dtype(out_type)
    codes = TENSOR_TYPES[checks.choice("out_type", dtype.name, TENSOR_TYPES)]
    if shape is None and current_path() is not None:
        raise Untraceable("`parse_tensor` needs shape=, since the rank depends on the data")
    if shape is None:
        shape = call(_TENSOR_SHAPE, record)[0]
    if len(sizes := as_shape(shape)) > leaves.MAX_RANK:
        raise ValueError(f"shape may have at most {leaves.MAX_RANK} sizes, got {shape!r}")
    most = checks.limit("max_bytes", max_bytes)
    return call(_PARSE_TENSOR, record, type_codes=codes, max_bytes=most, sizes=sizes, dtype=dtype)[
        0
    ]


def _decode_raw(data: Any, dtype: DType, little_endian: bool, fixed_length: int | None) -> Any:
    if shape_of(data):
        if not isinstance(data, Tracer) and not data.size:
            return np.empty((*data.shape, (fixed_length or 0) // dtype.itemsize), dtype)
        return for_each(_decode_raw, data, dtype, little_endian, fixed_length)
    data = one_string("input_bytes", data)
    raw = (
        RULES[np.frombuffer](data, np.uint8)
        if isinstance(data, Tracer)
        else np.frombuffer(data, np.uint8)
    )
    if fixed_length is not None:
        padded = np.concatenate([raw[:fixed_length], np.zeros(fixed_length, np.uint8)])
        raw = padded[:fixed_length].reshape(fixed_length)
    if not isinstance(raw, Tracer) and len(raw) % dtype.itemsize:
        raise DataError(f"{len(raw)} bytes are not a whole number of {dtype}")
    if not little_endian:
        raw = raw.reshape(-1, dtype.itemsize)[:, ::-1].ravel()
    return raw != 0 if dtype.kind == "b" else raw.copy().view(dtype)


@traceable
def decode_raw(
    input_bytes: Any,
    out_type: Any,
    little_endian: bool = True,
    fixed_length: int | None = None,
    name: str | None = None,
) -> Any:
    """Each string's bytes as a new last axis of numbers of `out_type`.

    `fixed_length` first cuts each to that many bytes, or pads it with zeros. Without it, the
    strings of an array must be equally long.

    >>> io.decode_raw(b"\\x01\\x00\\x02\\x00", np.int16)
    array([1, 2], dtype=int16)
    """
    dtype = as_dtype(out_type)
    if dtype.kind not in "biuf":
        raise TypeError(f"out_type must be a dtype of real numbers, got {out_type!r}")
    length = checks.optional_integer("fixed_length", fixed_length, at_least=1)
    if length and length % dtype.itemsize:
        raise ValueError(f"fixed_length={length} is not a whole number of {dtype}")
    is_little = checks.flag("little_endian", little_endian) and np.dtype(out_type).str[0] != ">"
    return _decode_raw(as_strings("input_bytes", input_bytes), dtype, is_little, length)
