"""What a Python value becomes when it is a leaf of an element."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_RANK = 8

#: In the order of the C library's `pl_kind`.
NUMERIC_DTYPES: tuple[np.dtype[Any], ...] = tuple(
    np.dtype(code)
    for code in ("?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8")
)
RAW, BYTES, OBJECT = range(len(NUMERIC_DTYPES), len(NUMERIC_DTYPES) + 3)
STRING: np.dtype[Any] = np.dtype(object)
_KINDS = {dtype: kind for kind, dtype in enumerate(NUMERIC_DTYPES)}

_TEXT = (bytes, str, bytearray)


def kind_of(dtype: np.dtype[Any]) -> int:
    return BYTES if dtype.kind == "O" else _KINDS.get(dtype, RAW)


def encode(text: bytes | str | bytearray) -> bytes:
    # Undecodable file names come from Python as lone surrogates.
    return text.encode("utf-8", "surrogateescape") if isinstance(text, str) else bytes(text)


def object_array(items: list[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


def _strings(array: NDArray[Any]) -> NDArray[Any] | None:
    items = array.ravel().tolist()
    if set(map(type, items)) == {bytes}:
        return object_array(items, array.shape)
    if not all(isinstance(item, _TEXT) for item in items):
        return None
    return object_array([encode(item) for item in items], array.shape)


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def has_array_protocol(value: object) -> bool:
    return hasattr(value, "__array__") or hasattr(value, "__array_interface__")


def is_one_array(items: list[Any]) -> bool:
    """Whether a list holds only Python's numbers, or only text, at any depth."""
    kinds = set(map(type, items))
    if kinds == {list}:
        return all(map(is_one_array, items))
    return kinds <= {bool, int, float} or kinds <= {bytes, str}


def as_element(items: list[Any]) -> Any:
    """Converts a returned list to a tuple, as tf.data does, unless it is one array."""
    return items if is_one_array(items) else tuple(items)


def _rounds_integers(value: list[Any], array: NDArray[Any]) -> bool:
    if array.dtype != np.float64 or not (large := np.abs(array) >= 2**53).any():
        return False
    given = np.array(value, dtype=object)[large]
    return any(isinstance(item, int | np.integer) and int(item) != float(item) for item in given)


def _from_list(value: list[Any]) -> NDArray[Any] | None:
    first: Any = value
    for _ in range(MAX_RANK):
        if isinstance(first, list | tuple) and first:
            first = first[0]
    if is_tensor(first):  # it stays a list, which `batch` collates as a DataLoader would
        return None
    try:
        # As objects: NumPy would turn numbers among strings into text, and drop trailing zeros.
        array = np.array(value, dtype=object if isinstance(first, _TEXT) else None)
        is_changed = array.dtype.kind in "SU" or _rounds_integers(value, array)
        return np.array(value, dtype=object) if is_changed else array
    except (ValueError, TypeError, RuntimeError):
        return None


def as_array(value: object) -> NDArray[Any] | None:
    """Returns `value` as aligned native-endian numbers, or as bytes in an object array.

    Returns None for any other object, which the pipeline passes through unchanged.
    """
    array: NDArray[Any] | None
    if isinstance(value, _TEXT):
        return object_array([encode(value)], ())
    if type(value) in (np.ndarray, np.memmap, bool, int, float, complex) or isinstance(
        value, np.generic
    ):
        array = np.asarray(value)
    elif type(value) is list:
        array = _from_list(value)
    else:
        return None
    if array is None or array.ndim > MAX_RANK:
        return None
    if array.dtype.kind in "OSUT":
        return _strings(array)
    if array.dtype.hasobject or not array.dtype.itemsize:
        return None
    if not array.dtype.isnative:
        return array.astype(array.dtype.newbyteorder("="))
    return array if array.flags.aligned else array.copy()


def estimate_bytes(thing: Any, depth: int = 2) -> int:
    """Estimates the memory that an opaque Python object holds, for the byte budget."""
    kind = type(thing)
    try:
        if hasattr(kind, "nbytes"):  # the arrays of torch, JAX and Arrow
            return max(0, min(int(thing.nbytes), 2**46))
        if hasattr(kind, "getbands"):  # Pillow, which pads a pixel to 4 bytes
            return int(thing.width * thing.height * (4 if len(thing.getbands()) > 1 else 1))
    except Exception:
        return 0
    if kind in (bytes, str):
        return len(thing)
    fields: Any = getattr(thing, "__dict__", None) if kind.__dictoffset__ else thing
    parts = fields.values() if type(fields) is dict else fields if kind in (list, tuple) else ()
    return sum(estimate_bytes(part, depth - 1) for part in parts) if depth else 0
