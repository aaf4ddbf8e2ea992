"""The loader for torch and Lightning."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._optional import require
from .._spec import DType
from . import checkpoints, lightning, ranks
from .cuda import ToCuda
from .feeder import Converter, Feeder
from .loader import Loader
from .tensors import ToTensors

if TYPE_CHECKING:
    from ..dataset import Dataset


def _checked_device(device: Any) -> Any:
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


def converter_for(device: Any, dtype: DType | None = None) -> Converter:
    is_cuda = device is not None and device.type == "cuda"
    return ToCuda(device, dtype) if is_cuda else ToTensors(device, dtype)


class TorchLoader(Loader):
    """What `as_torch` returns: a loader of tensors, for a loop or for Lightning's `Trainer`.

    Iterate over it once for each epoch. It takes the place of a `DataLoader`.
    """

    #: Lightning looks for it wherever there is a sampler.
    batch_sampler = None
    #: Lightning has just loaded a state, which knows the epoch better than its loop does yet.
    _is_resuming = False

    def __init__(self, dataset: "Dataset", device: Any, *settings: Any) -> None:
        super().__init__(dataset, *settings)
        self._device = _checked_device(device)
        require("torch.utils.data", "as_torch").IterableDataset.register(TorchLoader)

    def _ranks(self) -> ranks.Ranks | None:
        return ranks.of_torch()

    def _converter(self) -> Converter:
        return converter_for(self._device, self._dtype)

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
        loop, method = lightning.calling_fit_loop()
        start = lightning.start_of(loop, self) if method == "setup_data" else None
        if start is not None and not self._is_resuming:
            if start.state is not None:
                self._load_for_lightning(start.state)  # for its seeds
            self._loaded = None
            self.set_epoch(start.epoch)
        self._is_resuming = False
        may_be_read_ahead = self._current_plan().node.cardinality() < 0
        return self._feed(self._converter(), keeps_last=may_be_read_ahead and loop is not None)

    @property
    def sampler(self) -> "TorchLoader":
        """The loader itself, for Lightning and other loops that call `sampler.set_epoch`."""
        return self

    def state_dict(self) -> dict[str, Any]:
        """The position after the last element delivered, as plain data that any rank can load.

        Lightning saves it in its checkpoints, less any batch that it has only read ahead.
        """
        place, progress = self._latest, lightning.progress_of(lightning.calling_fit_loop()[0])
        if place is not None and progress.has_ended_epoch:
            return checkpoints.save(place.elements, lambda: None)
        if place is not None and progress.is_ahead and place.before_last:
            return checkpoints.save(place.elements, place.before_last)
        return super().state_dict()

    def _load_for_lightning(self, state: Mapping[str, Any]) -> None:
        """It loads unasked, and a run may be resumed on other data."""
        try:
            super().load_state_dict(state)
            self._is_resuming = True
        except ValueError as error:
            warnings.warn(f"{error}; so this epoch's data starts over", stacklevel=3)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass go on from what a loader's `state_dict` returned.

        It raises `ValueError` if the state is damaged, or is from another pipeline or other data.
        When Lightning loads such a state, it warns instead, and the epoch's data starts over.
        """
        if lightning.calling_fit_loop()[0] is None:
            super().load_state_dict(state)
        else:
            self._load_for_lightning(state)
