"""Moves a batch's tensors to the loader's `device`."""

import copy
from collections.abc import Callable, MutableMapping, Sequence
from typing import Any

import torch

from ..loader import converter_for


def _map_tensors(convert: Callable[[Any], Any], value: Any) -> Any:
    """Also converts any object that has a `to` method. Containers keep their types."""
    if isinstance(value, MutableMapping):
        clone = copy.copy(value)
        clone.update({key: _map_tensors(convert, item) for key, item in value.items()})
        return clone
    if callable(getattr(value, "to", None)):
        return convert(value)
    if type(value) in (list, tuple):
        return type(value)(_map_tensors(convert, item) for item in value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*(_map_tensors(convert, item) for item in value))
    return value


class ToDevice:
    """For one iterator. A GPU gets its copies on a stream of their own."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._converter = device, converter_for(device)
        self.takes_pinned_memory = self._converter.takes_pinned_memory

    def columns(self, columns: Sequence[Any]) -> Sequence[Any]:
        """Each array or tensor of numbers becomes a tensor on the device."""
        return self._converter.finish(self._converter.begin(tuple(columns)))  # type: ignore[no-any-return]

    def batch(self, batch: Any) -> Any:
        found: list[Any] = []
        _map_tensors(found.append, batch)
        moved = iter(self.columns([each for each in found if type(each) is torch.Tensor]))
        return _map_tensors(
            lambda each: next(moved) if type(each) is torch.Tensor else each.to(self._device), batch
        )

    def close(self) -> None:
        self._converter.close()
