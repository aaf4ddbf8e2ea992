"""Argument checks and the type rule that the string ops share."""

from typing import Any

import numpy as np

from ..._compiler.frontend.emit import as_operand, call
from ..._compiler.frontend.rules.string_ops import per_string_type
from ..._compiler.frontend.state import current_path
from ..._compiler.frontend.tracer import Kind, Tracer, dtype_of, kind_of, shape_of, value_of, wrap
from ..._compiler.ir import Op
from ..._runtime.core import leaves
from ..arrays import packed

_AS_STRINGS = Op("integers_as_strings", per_string_type, ("dtype",))


def one_string(name: str, value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "OS" and not value.ndim:
        value = value.item()
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, Tracer) and dtype_of(value).hasobject and not shape_of(value):
        return wrap(value_of(value))
    if kind_of(value) not in (Kind.STRING, Kind.STR):
        shown = "a traced array" if isinstance(value, Tracer) else f"{value!r:.100}"
        raise TypeError(f"{name} must be one string of bytes, got {shown}")
    return value


def as_strings(name: str, value: Any) -> Any:
    """One string or an array of them, in C order."""
    is_empty = isinstance(value, list | tuple) and not value
    array = np.empty(0, object) if is_empty else as_operand(value, name)
    if not dtype_of(array).hasobject:
        raise TypeError(f"{name} must hold strings, got {dtype_of(array)}")
    return packed(array if current_path() is None else wrap(value_of(array), Kind.ARRAY))


def as_keys(name: str, value: Any) -> Any:
    """As `as_strings`, but integers are allowed too, and are written in decimal."""
    is_empty = isinstance(value, list | tuple) and not value
    if is_empty or (kind := dtype_of(array := as_operand(value, name)).kind) not in "iu":
        return as_strings(name, value)
    array = array if current_path() is None else wrap(value_of(array), Kind.ARRAY)
    wide = packed(array.astype(np.int64 if kind == "i" else np.uint64))
    return call(_AS_STRINGS, wide, dtype=leaves.STRING)[0]


def constant_text(name: str, value: Any) -> bytes:
    if not isinstance(value, str | bytes):
        shown = "a traced value" if isinstance(value, Tracer) else repr(value)
        raise TypeError(f"{name} must be a string, got {shown}")
    return leaves.encode(value)
