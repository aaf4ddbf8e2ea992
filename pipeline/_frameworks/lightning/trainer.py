"""What a loader has to know about Lightning's Trainer, which tells it late or not at all.

With a loader of unknown length, the Trainer reads a batch ahead. It does so before it says which
epoch it has resumed at, and it saves the loader's state without allowing for that batch. It loads
no state that was saved at the end of an epoch. So the loader asks the fit loop that is calling it.
A Trainer that lacks what is asked for is treated as any other caller.
"""

import sys
from types import FrameType
from typing import Any, NamedTuple

_PACKAGES = ("lightning.pytorch.", "pytorch_lightning.")


def _module_of(frame: FrameType | None) -> str:
    return "" if frame is None else str(frame.f_globals.get("__name__"))


def calling_fit_loop() -> tuple[Any, str]:
    """The one that called the function that asks, and from which method; or else None."""
    frame: FrameType | None = sys._getframe(2)
    while frame is not None and _module_of(frame).startswith(_PACKAGES):
        if _module_of(frame).endswith(".loops.fit_loop"):
            return frame.f_locals.get("self"), frame.f_code.co_name
        frame = frame.f_back
    return None, ""


class Start(NamedTuple):
    epoch: int
    #: The loader's state in the checkpoint, if the Trainer has passed it over.
    state: Any


def start_of(loop: Any, loader: object) -> Start | None:
    try:
        stateful = [each for each in loop._combined_loader.flattened if hasattr(each, "state_dict")]
        states = zip(stateful, loop._combined_loader_states_to_load)
        state = next((state for each, state in states if each is loader), None)
        return Start(loop.epoch_progress.current.processed, state)
    except AttributeError:
        return None


class Progress(NamedTuple):
    is_ahead: bool = False
    #: Perhaps before the data's end, by `limit_train_batches`.
    has_ended_epoch: bool = False


def progress_of(loop: Any) -> Progress:
    try:
        is_ahead = bool(getattr(loop._data_fetcher, "batches", ()))
        return Progress(is_ahead, loop.epoch_loop._num_ready_batches_reached())
    except AttributeError:
        return Progress()
