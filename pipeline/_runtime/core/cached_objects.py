"""What a memory cache hands out for a Python object that it holds."""

import copy
from typing import Any

from .leaves import is_tensor


def private_copy(value: Any) -> Any:
    """Tensors, Pillow's images and other arrays are copied, since code often writes to them."""
    kind = type(value)
    if kind is tuple:
        return tuple(map(private_copy, value))
    if issubclass(kind, list | dict):
        made = copy.copy(value)
        for key, item in value.items() if issubclass(kind, dict) else enumerate(value):
            made[key] = private_copy(item)
        return made
    if is_tensor(value):
        return value.clone()
    is_array = hasattr(kind, "__array__") or hasattr(kind, "__array_interface__")
    return copy.deepcopy(value) if is_array and hasattr(kind, "copy") else value
