"""Elements as plain data that survives JSON."""

import base64
import sys
from collections import OrderedDict
from typing import Any

import numpy as np

from ._runtime import leaves
from ._runtime.structure import flatten


class NotPlain(Exception):
    """A value holds something that plain data cannot."""


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def find_namedtuple(module: str, name: str, fields: list[str]) -> Any:
    """Looks only at what is already imported, so that a state never causes code to run."""
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = vars(found).get(part) if hasattr(found, "__dict__") else None
    is_tuple = isinstance(found, type) and issubclass(found, tuple)
    return found if is_tuple and list(getattr(found, "_fields", ())) == fields else None


def encode_value(value: Any) -> Any:
    container = flatten(value)[0].container
    if value is None:
        return None
    if container is tuple:
        return {"tuple": list(map(encode_value, value))}
    if container in (dict, OrderedDict):
        if not all(type(key) in (str, int) for key in value):
            raise NotPlain
        pairs = [[key, encode_value(item)] for key, item in value.items()]
        return {"dict" if container is dict else "ordered": pairs}
    if container is not None:
        name: list[Any] = [container.__module__, container.__qualname__, list(container._fields)]
        if find_namedtuple(*name) is not container:
            raise NotPlain
        return {"named": name, "tuple": list(map(encode_value, value))}
    array = leaves.as_array(value)
    if array is None or np.dtype(array.dtype.str) != array.dtype:
        raise NotPlain
    if array.dtype.hasobject:
        return {"shape": list(array.shape), "strings": list(map(_text, array.flat))}
    return {"shape": list(array.shape), "dtype": array.dtype.str, "data": _text(array.tobytes())}


def decode_value(data: Any) -> Any:
    if data is None:
        return None
    if "tuple" in data:
        container = find_namedtuple(*data["named"]) if "named" in data else tuple
        if container is None:
            raise ValueError(
                f"the state holds a {'.'.join(data['named'][:2])}, which is not defined"
            )
        return tuple.__new__(container, map(decode_value, data["tuple"]))
    if "shape" not in data:
        container = dict if "dict" in data else OrderedDict
        return container((key, decode_value(item)) for key, item in next(iter(data.values())))
    if "strings" in data:
        return leaves.object_array(list(map(base64.b64decode, data["strings"])), data["shape"])
    return np.frombuffer(base64.b64decode(data["data"]), data["dtype"]).reshape(data["shape"])
