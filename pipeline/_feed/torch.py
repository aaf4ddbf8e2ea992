"""Elements as torch tensors over the pipeline's own memory."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._iterator import DatasetIterator
from .._optional import require
from .._runtime.structure import flatten

if TYPE_CHECKING:
    from ..dataset import Dataset


class TorchIterator:
    def __init__(self, elements: DatasetIterator, device: Any) -> None:
        self._torch = require("torch", "as_torch")
        self._elements, self._device = elements, device

    def _tensor(self, leaf: Any, structure: Any, index: int) -> Any:
        if not isinstance(leaf, np.ndarray | np.generic) or leaf.dtype.hasobject:
            return leaf
        try:
            # Only a borrowed source is read-only, and torch would write through to it.
            tensor = self._torch.from_numpy(np.require(leaf, requirements="W"))
        except TypeError:
            path = structure.paths()[index]
            raise TypeError(f"torch cannot hold element{path}, which is {leaf.dtype}") from None
        return tensor if self._device is None else tensor.to(self._device)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        structure, leaves = flatten(next(self._elements))
        return structure.pack(self._tensor(leaf, structure, i) for i, leaf in enumerate(leaves))

    def state_dict(self) -> dict[str, Any]:
        return self._elements.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._elements.load_state_dict(state)

    def close(self) -> None:
        self._elements.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class TorchLoader:
    """Iterate over it once for each epoch."""

    def __init__(self, dataset: "Dataset", device: Any) -> None:
        torch = require("torch", "as_torch")
        self._dataset = dataset
        self._device = None if device is None else torch.device(device)

    def __iter__(self) -> TorchIterator:
        worker = require("torch.utils.data", "as_torch").get_worker_info()
        if worker is not None and worker.num_workers > 1:
            raise RuntimeError(
                "each DataLoader worker would give every element; a pipeline has its own "
                "threads, so iterate over it directly"
            )
        return TorchIterator(iter(self._dataset), self._device)

    def __len__(self) -> int:
        return len(self._dataset)

    def __bool__(self) -> bool:
        return True

    def set_epoch(self, epoch: int) -> None:
        self._dataset.set_epoch(epoch)
