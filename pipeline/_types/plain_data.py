"""Elements as plain data that survives JSON."""

import base64
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.stored_names import class_stored_as, stored_path
from .._runtime.core import leaves
from .._runtime.core.structure import Structure


class NotPlain(Exception):
    """A value holds something that plain data cannot."""


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def find_namedtuple(module: str, name: str, fields: list[str]) -> Any:
    """Finds the class among imported modules only, so that loading a state never runs code."""
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = vars(found).get(part) if hasattr(found, "__dict__") else None
    found = class_stored_as(module, name) or found
    is_tuple = isinstance(found, type) and issubclass(found, tuple)
    return found if is_tuple and list(getattr(found, "_fields", ())) == fields else None


def encode_nested(structure: Structure, encoded_leaves: Iterator[Any]) -> Any:
    container = structure.container
    if container is None:
        return next(encoded_leaves)
    if container is type(None):
        return None
    items = [encode_nested(child, encoded_leaves) for child in structure.children]
    if container is tuple:
        return {"tuple": items}
    if structure.keys is not None:
        if not all(type(key) in (str, int) for key in structure.keys):
            raise NotPlain
        pairs = [list(pair) for pair in zip(structure.keys, items)]
        return {"dict" if container is dict else "ordered": pairs}
    name: list[Any] = [*stored_path(container), list(container._fields)]
    if find_namedtuple(*name) is not container:
        raise NotPlain
    return {"named": name, "tuple": items}


def decode_nested(data: Any, decode_leaf: Callable[[Any], Any]) -> Any:
    if data is None:
        return None
    if "tuple" in data:
        container = find_namedtuple(*data["named"]) if "named" in data else tuple
        if container is None:
            raise ValueError(
                f"the state holds a {'.'.join(data['named'][:2])}, which is not defined"
            )
        return tuple.__new__(container, (decode_nested(i, decode_leaf) for i in data["tuple"]))
    for name, container in (("dict", dict), ("ordered", OrderedDict)):
        if name in data:
            return container((key, decode_nested(item, decode_leaf)) for key, item in data[name])
    return decode_leaf(data)


def encode_counts(counts: Any) -> dict[str, Any]:
    """Encodes an array of non-negative integers in the smallest dtype that holds them."""
    counts = np.asarray(counts)
    dtype = np.min_scalar_type(int(counts.max(initial=0))).newbyteorder("<")
    data = _text(counts.astype(dtype).tobytes())
    return {"shape": list(counts.shape), "dtype": dtype.str, "data": data}


def decode_array(data: Any) -> NDArray[Any]:
    if "strings" in data:
        return leaves.object_array(list(map(base64.b64decode, data["strings"])), data["shape"])
    return np.frombuffer(base64.b64decode(data["data"]), data["dtype"]).reshape(data["shape"])


def encode_column(dtype: np.dtype[Any], shapes: NDArray[Any], pieces: Sequence[bytes]) -> Any:
    """Encodes one leaf of many rows. `pieces` are its strings, or the bytes of its numbers."""
    if np.dtype(dtype.str) != dtype:
        raise NotPlain
    column: dict[str, Any] = {"data": _text(b"".join(pieces))}
    if dtype.hasobject:
        column["sizes"] = encode_counts(list(map(len, pieces)))
    else:
        column["dtype"] = dtype.str
    if (shapes == shapes[0]).all():
        return column | {"shape": shapes[0].tolist()}
    return column | {"shapes": encode_counts(shapes)}


def decode_column(column: Any, rows: int) -> list[NDArray[Any]]:
    data = base64.b64decode(column["data"])
    if "sizes" in column:
        ends = np.cumsum(decode_array(column["sizes"]), dtype=np.int64).tolist()
        strings = [data[start:end] for start, end in zip([0, *ends], ends)]
        values = leaves.object_array(strings, (len(strings),))
    else:
        values = np.frombuffer(data, column["dtype"])
    if "shape" in column:
        stacked = values.reshape(rows, *column["shape"])
        return [stacked[row, ...] for row in range(rows)]
    shapes = decode_array(column["shapes"]).astype(np.int64)
    parts = np.split(values, np.cumsum(shapes.prod(axis=1))[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes.tolist())]
