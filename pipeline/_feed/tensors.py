"""Elements as torch tensors over the pipeline's own memory."""

from typing import Any

import numpy as np

from .._optional import require
from .._spec import DType
from .casting import is_bfloat16, name_of_float
from .feeder import Converter, Path


class ToTensors(Converter):
    def __init__(self, device: Any, dtype: DType | None = None) -> None:
        """`dtype` is for the user's own tensors. Arrays have been cast already."""
        self._torch, self._device = require("torch", "as_torch"), device
        self._dtype = None if dtype is None else getattr(self._torch, name_of_float(dtype))

    def move(self, tensor: Any, array: Any) -> Any:
        """`array` is what the tensor lies over, or None."""
        return tensor if self._device is None else tensor.to(self._device)

    def leaf(self, value: Any, path: Path) -> Any:
        torch, array = self._torch, None
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            # Only a borrowed source is read-only, and torch would write through to it.
            array = np.require(value, requirements="W")
        elif not isinstance(value, torch.Tensor):
            return value
        elif self._dtype is not None and value.is_floating_point():
            value = value.to(self._dtype)
        try:
            if array is not None and is_bfloat16(array.dtype):
                value = torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
            elif array is not None:
                value = torch.from_numpy(array)
            return self.move(value, array)
        except TypeError as error:
            holder = "torch" if self._device is None else f"torch on {self._device}"
            raise TypeError(f"{holder} cannot hold {path()}, which is {value.dtype}") from error
