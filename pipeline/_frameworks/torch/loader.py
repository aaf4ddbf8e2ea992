"""The loader for torch and Lightning."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from ..._base import machine
from ..._base.optional import require
from ..._plan.rewrites import sharding
from ..._types.spec import DType
from ..common import checkpoints, ranks
from ..common.converting import Converter, ConvertingIterator
from ..common.loader import DatasetLike, Division, Loader
from ..lightning.callback import Start, active_callback, required_callback
from . import accelerate, transformers
from .cuda import ToCuda
from .tensors import ToTensors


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


def converter_for(device: Any, dtype: DType | None = None) -> Converter:
    is_cuda = device is not None and device.type == "cuda"
    return ToCuda(device, dtype) if is_cuda else ToTensors(device, dtype)


class TorchLoader(Loader):
    """What `as_torch` returns: a loader of tensors, for a loop or for Lightning's `Trainer`.

    Iterate over it once for each epoch. It takes the place of a `DataLoader`.
    """

    #: Lightning reads this attribute of any loader that has a `sampler`.
    batch_sampler = None

    def __init__(self, dataset: DatasetLike, device: Any, *settings: Any) -> None:
        super().__init__(dataset, *settings)
        self._device = checked_device(device)
        require("torch.utils.data", "as_torch").IterableDataset.register(TorchLoader)

    def _ranks(self) -> ranks.Ranks | None:
        return ranks.of_torch(self._store)

    def _converter(self) -> Converter:
        return converter_for(self._device, self._dtype)

    def _evaluates(self, ranks: ranks.Ranks | None) -> bool:
        callback, torch = active_callback(), require("torch", "as_torch")
        if not torch.is_grad_enabled() or (callback and callback.is_evaluating()):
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

    def __iter__(self) -> ConvertingIterator:
        loaded = self._loaded and not self._loaded.is_used and self._loaded.elements.plan
        if loaded and loaded.is_sharded_here and self._current_plan().is_left_to_caller:
            raise ValueError(
                "to load a state into a loader that Accelerate divides, give shard=False"
            )
        if (callback := required_callback()) and (start := callback.take_start(self)):
            self._start_at(start)
        return self._iterate(
            self._converter(), keeps_last=bool(callback and callback.may_read_ahead())
        )

    def __len__(self) -> int:
        required_callback()  # Lightning asks this first, and its clean-up hides an error in `iter`
        transformers.attach_to_trainer()
        return super().__len__()

    @property
    def dataset(self) -> NoReturn:
        """Accelerate's `skip_first_batches` asks for it, to build a DataLoader of its own."""
        raise AttributeError(
            "a loader is not a DataLoader, and has no dataset. To resume, use its state_dict and "
            "load_state_dict, as a Trainer that has get_resumed_dataloader does by itself"
        )

    @property
    def sampler(self) -> "TorchLoader":
        """The loader itself, for Lightning and other loops that call `sampler.set_epoch`."""
        return self

    def load_state_dict(self, state: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> None:
        """Makes the next epoch continue from a loader's `state_dict`, or the list of all ranks'.

        It raises `ValueError` if the state is damaged, or is from another pipeline or other data.
        Lightning may go on with other data from a checkpoint at the end of an epoch.
        """
        if (callback := active_callback()) and callback.restores(state):
            self._load_for_trainer(state)
        else:
            super().load_state_dict(state)

    def _load_for_trainer(self, state: Any) -> bool:
        """Returns False for a state of other data, which is allowed once its epoch has ended."""
        try:
            super().load_state_dict(state)
        except ValueError as error:
            if checkpoints.has_ended(state):
                return False
            error.add_note(
                "the checkpoint is from the middle of an epoch; to go on with other data, use "
                "one from an epoch's end, or load only the weights"
            )
            raise
        return True

    def _start_at(self, start: Start) -> None:
        is_loaded = start.state is not None and self._load_for_trainer(start.state)
        if not (is_loaded and start.resumes_step):
            self._loaded = None
            self.set_epoch(start.epoch)

    def _own_state(self, has_ended_epoch: bool, is_ahead: bool) -> dict[str, Any]:
        latest = self._latest
        if latest is not None and has_ended_epoch:
            return checkpoints.save(latest.elements, lambda: None)
        if latest is not None and is_ahead and latest.before_last:
            return checkpoints.save(latest.elements, latest.before_last)
        return self.state_dict()

    def _state_for_trainer(self, has_ended_epoch: bool, is_ahead: bool) -> Any:
        """The position after the last batch that was trained on. Every rank must call it.

        An epoch may end before the data does. `is_ahead` means that one more batch has been read.
        Where each rank has a place of its own, it is the list of all their states.
        """
        state, ranks = self._own_state(has_ended_epoch, is_ahead), self._ranks()
        plan = self._latest.elements.plan if self._latest else self._current_plan()
        if ranks is None or not plan.has_own_place:
            return state
        states = [None] * ranks.size
        require("torch.distributed", "as_torch").all_gather_object(states, state)
        return states
