"""Argument checks and the type rule that the string ops share."""

from typing import Any

import numpy as np

from ..._compiler.frontend.emit import as_operand
from ..._compiler.frontend.state import current_path
from ..._compiler.frontend.tracer import Kind, Tracer, dtype_of, kind_of, shape_of, value_of, wrap
from ..._runtime.core import leaves
from ..arrays import packed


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


def constant_text(name: str, value: Any) -> bytes:
    if not isinstance(value, str | bytes):
        shown = "a traced value" if isinstance(value, Tracer) else repr(value)
        raise TypeError(f"{name} must be a string, got {shown}")
    return leaves.encode(value)
