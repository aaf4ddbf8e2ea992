"""The loader for torch and Lightning."""

from collections.abc import Mapping
from typing import Any

from ..._base import machine
from ..._base.optional import require
from ..._plan.analysis.typed import typed
from ..._plan.rewrites import sharding
from ..._types.spec import DType
from ..common import checkpoints, ranks
from ..common.callers import frames_of
from ..common.feeder import Converter, Feeder
from ..common.loader import DatasetLike, Division, Loader
from ..lightning import trainer
from . import accelerate
from .cuda import ToCuda
from .tensors import ToTensors

_EVALUATION_LOOPS = (".loops.evaluation_loop", ".loops.prediction_loop")  # Lightning's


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

    def __init__(self, dataset: DatasetLike, device: Any, *settings: Any) -> None:
        super().__init__(dataset, *settings)
        self._device = _checked_device(device)
        require("torch.utils.data", "as_torch").IterableDataset.register(TorchLoader)

    def _ranks(self) -> ranks.Ranks | None:
        return ranks.of_torch()

    def _converter(self) -> Converter:
        return converter_for(self._device, self._dtype)

    def _evaluates(self, ranks: ranks.Ranks | None) -> bool:
        if not require("torch", "as_torch").is_grad_enabled() or frames_of(*_EVALUATION_LOOPS):
            return True
        return ranks is not None and super()._evaluates(ranks)

    def _share_of_worker(self, ranks: ranks.Ranks | None) -> tuple[int, int] | None:
        if machine.dataloader_worker() is None:
            return None
        from .workers import undivided_share

        share = undivided_share(self._dataset._traced_node)
        if ranks or (share and isinstance(self._shard, tuple)):
            raise RuntimeError(
                "a DataLoader worker cannot agree with the other ranks on its share; a pipeline "
                "has its own threads, so give num_workers=0, or iterate over it directly"
            )
        return share

    def _division(self, ranks: ranks.Ranks | None, remainder: str | None) -> Division:
        if share := self._share_of_worker(ranks):
            return Division(sharding.Share(*share, self._remainder or "keep"), False)
        root, is_share = self._dataset._traced_node, isinstance(self._shard, tuple)
        if not (ranks and (readers := accelerate.readers(root, is_share=is_share))):
            return super()._division(ranks, remainder)
        whole = sharding.Share(0, 1, self._remainder or "drop")
        return Division(whole, readers is accelerate.Readers.EVERY_RANK, True)

    def __iter__(self) -> Feeder:
        loaded = self._loaded and not self._loaded.is_used and self._loaded.elements.plan
        if loaded and loaded.is_sharded_here and self._current_plan().is_left_to_caller:
            raise ValueError(
                "to load a state into a loader that Accelerate divides, give shard=False"
            )
        loop, method = trainer.calling_fit_loop()
        start = trainer.start_of(loop, self) if method == "setup_data" else None
        if start is not None and not self._is_resuming:
            if start.state is not None:
                self._load_for_lightning(start.state)  # for its seeds
            self._loaded = None
            self.set_epoch(start.epoch)
        self._is_resuming = False
        may_be_read_ahead = typed(self._current_plan().node).cardinality < 0
        return self._feed(self._converter(), keeps_last=may_be_read_ahead and loop is not None)

    @property
    def sampler(self) -> "TorchLoader":
        """The loader itself, for Lightning and other loops that call `sampler.set_epoch`."""
        return self

    def state_dict(self) -> dict[str, Any]:
        """The position after the last element delivered, as plain data that any rank can load.

        Lightning saves it in its checkpoints, less any batch that it has only read ahead.
        """
        place, progress = self._latest, trainer.progress_of(trainer.calling_fit_loop()[0])
        if place is not None and progress.has_ended_epoch:
            return checkpoints.save(place.elements, lambda: None)
        if place is not None and progress.is_ahead and place.before_last:
            return checkpoints.save(place.elements, place.before_last)
        return super().state_dict()

    def _load_for_lightning(self, state: Mapping[str, Any]) -> None:
        """It loads unasked, and a run may go on with other data once an epoch has ended."""
        try:
            super().load_state_dict(state)
            self._is_resuming = True
        except ValueError as error:
            if not checkpoints.has_ended(state):
                error.add_note(
                    "the checkpoint is from the middle of an epoch; to go on with other data, use "
                    "one from an epoch's end, or load only the weights"
                )
                raise

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass go on from what a loader's `state_dict` returned.

        It raises `ValueError` if the state is damaged, or is from another pipeline or other data.
        Lightning may go on with other data from a checkpoint at the end of an epoch.
        """
        if trainer.calling_fit_loop()[0] is None:
            super().load_state_dict(state)
        else:
            self._load_for_lightning(state)
