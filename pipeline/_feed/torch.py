"""Elements as torch tensors over the pipeline's own memory."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._optional import require
from . import checkpoints, lightning, ranks
from .casting import BFLOAT16
from .feeder import Converter, Feeder, Path
from .loader import Loader

if TYPE_CHECKING:
    from ..dataset import Dataset


class ToTensors(Converter):
    def __init__(self, device: Any) -> None:
        self._torch, self._device = require("torch", "as_torch"), device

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
        try:
            if array is not None and (array.dtype == BFLOAT16 or array.dtype.name == "bfloat16"):
                value = torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
            elif array is not None:
                value = torch.from_numpy(array)
            return self.move(value, array)
        except TypeError as error:
            holder = "torch" if self._device is None else f"torch on {self._device}"
            raise TypeError(f"{holder} cannot hold {path()}, which is {value.dtype}") from error


def checked_device(device: Any) -> Any:
    torch = require("torch", "as_torch")
    if device is None:
        return None
    try:
        found = torch.device(device)
        if found.type != "cuda":
            torch.empty(0, device=found)
        elif (found.index or 0) >= torch.cuda.device_count():  # which does not start CUDA
            raise RuntimeError(f"torch {torch.__version__} sees {torch.cuda.device_count()} GPUs")
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise RuntimeError(f"there is no device {device!r}: {reason:.200}") from error
    return found


def converter_for(device: Any) -> Converter:
    if device is None or device.type != "cuda":
        return ToTensors(device)
    from .cuda import ToCuda

    return ToCuda(device)


class TorchLoader(Loader):
    #: Lightning looks for it wherever there is a sampler.
    batch_sampler = None

    def __init__(self, dataset: "Dataset", device: Any, *settings: Any) -> None:
        super().__init__(dataset, *settings)
        self._device = checked_device(device)
        require("torch.utils.data", "as_torch").IterableDataset.register(TorchLoader)

    def _ranks(self) -> ranks.Ranks | None:
        return ranks.of_torch()

    def _converter(self) -> Converter:
        return converter_for(self._device)

    def _check_worker(self) -> None:
        worker = require("torch.utils.data", "as_torch").get_worker_info()
        if worker is not None and (worker.num_workers > 1 or self._ranks()):
            raise RuntimeError(
                "each DataLoader worker would give every element; a pipeline has its own "
                "threads, so iterate over it directly"
            )
        if worker is not None and self._dataset._traced_node.reshuffles:
            warnings.warn(
                "a DataLoader worker that is not persistent forgets the epoch, and shuffles the "
                "same way each time; iterate over the pipeline directly",
                stacklevel=3,
            )

    def __iter__(self) -> Feeder:
        self._check_worker()
        if not lightning.is_the_caller():
            return super().__iter__()
        if (epoch := lightning.epoch_being_set_up()) is not None and self._loaded is None:
            self.set_epoch(epoch)
        is_read_ahead = self._plan(self._ranks()).node.cardinality() < 0
        return self._feed(self._converter(), keeps_last=is_read_ahead)

    @property
    def sampler(self) -> "TorchLoader":
        """Lightning, like loops written for DistributedSampler, calls `sampler.set_epoch`."""
        return self

    def state_dict(self) -> dict[str, Any]:
        place = self._latest
        if (
            lightning.is_the_caller()
            and place
            and place.before_last
            and not place.elements.has_ended
        ):
            return checkpoints.save(place.elements, place.before_last)
        return super().state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        try:
            super().load_state_dict(state)
        except ValueError as error:
            # It loads unasked, and a run may be resumed on other data.
            if not lightning.is_the_caller():
                raise
            warnings.warn(f"{error}; so this epoch's data starts over", stacklevel=2)
