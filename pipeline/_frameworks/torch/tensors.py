"""Converts elements to torch tensors that share the pipeline's memory."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._base.optional import require
from ..._ops.casting import is_bfloat16, name_of_float
from ..._runtime.core.leaves import object_array
from ..._runtime.core.structure import flatten
from ..._types.spec import DType
from ..common.converting import Converter, Path

_DEEPEST = 8


class ToTensors(Converter):
    def __init__(self, device: Any, dtype: DType | None = None) -> None:
        self._torch, self._device = require("torch", "as_torch"), device
        self._dtype = None if dtype is None else getattr(self._torch, name_of_float(dtype))

    def move(self, tensor: Any, array: Any) -> Any:
        """Moves to the device. `array` is the tensor's memory, or None if it may be shared."""
        return tensor if self._device is None else tensor.to(self._device)

    def cast(self, tensor: Any) -> Any:
        """Casts floats nested in containers. The pipeline has already cast the top-level arrays."""
        is_cast = self._dtype is not None and tensor.is_floating_point()
        return tensor.to(self._dtype) if is_cast else tensor

    def leaf(self, value: Any, path: Path, depth: int = 0) -> Any:
        torch, array = self._torch, None
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            # Only a borrowed source is read-only, and torch would write through to it.
            array = np.require(value, requirements="W")
        elif not isinstance(value, torch.Tensor):
            return self._container(value, path, depth + 1) if depth < _DEEPEST else value
        try:
            if array is not None and is_bfloat16(array.dtype):
                value = torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
            elif array is not None:
                value = torch.from_numpy(array)
            return self.cast(self.move(value, None if depth else array))
        except TypeError as error:
            framework = "torch" if self._device is None else f"torch on {self._device}"
            raise TypeError(f"{framework} cannot hold {path()}, which is {value.dtype}") from error

    def _container(self, value: Any, path: Path, depth: int) -> Any:
        """Converts the arrays and tensors inside a list, a ragged leaf or another object."""

        def convert(item: Any) -> Any:
            structure, parts = flatten(item)
            return structure.pack(self.leaf(part, path, depth) for part in parts)

        if isinstance(value, list):
            return list(map(convert, value))
        if type(value) is bytes or (self._device is None and self._dtype is None):
            return value
        if isinstance(value, np.ndarray):
            items = value.ravel().tolist()
            is_text = not items or type(items[0]) is bytes
            return value if is_text else object_array(list(map(convert, items)), value.shape)
        fields = getattr(value, "__dict__", None)
        if not isinstance(fields, Mapping) or not self._holds_tensors(fields, depth):
            return value
        if callable(getattr(value, "to", None)) and self._dtype is None:
            return value.to(self._device)
        moved = copy.copy(value)
        vars(moved).update(
            {name: convert(f) for name, f in fields.items() if self._holds_tensors(f, depth)}
        )
        return moved

    def _holds_tensors(self, value: Any, depth: int) -> bool:
        if isinstance(value, self._torch.Tensor) or depth >= _DEEPEST:
            return isinstance(value, self._torch.Tensor)
        value = getattr(value, "__dict__", value) if not callable(value) else ()
        items = value.values() if isinstance(value, Mapping) else value
        is_nest = isinstance(value, Mapping | list | tuple)
        return is_nest and any(self._holds_tensors(item, depth + 1) for item in items)
