"""What a memory cache hands out for a Python object that it holds."""

import copy
from typing import Any

from .leaves import has_array_protocol, is_tensor


def _shallow_copy(value: Any, base: Any) -> Any:
    try:
        return copy.copy(value)
    except TypeError:  # it is immutable, though its items may not be
        own = base.__new__(type(value))
        base.__init__(own, value)
        getattr(own, "__dict__", {}).update(getattr(value, "__dict__", {}))
        return own


def _copy(value: Any, made: dict[int, Any]) -> Any:
    kind = type(value)
    if id(value) in made:
        return made[id(value)]
    if kind is tuple:
        return tuple(_copy(item, made) for item in value)
    if issubclass(kind, list | dict):
        # Past the subclass, which may refuse an assignment or give it another meaning.
        base: Any = dict if issubclass(kind, dict) else list
        made[id(value)] = own = _shallow_copy(value, base)
        if own is not value:
            for key, item in dict.items(value) if base is dict else enumerate(value):
                base.__setitem__(own, key, _copy(item, made))
        return own
    if is_tensor(value):
        return value.clone()
    return copy.deepcopy(value) if has_array_protocol(kind) and hasattr(kind, "copy") else value


def private_copy(value: Any) -> Any:
    """Tensors, Pillow's images and other arrays are copied, since code often writes to them."""
    return _copy(value, {})
