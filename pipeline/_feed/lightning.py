"""What a loader has to know about Lightning's Trainer, which tells it late or not at all.

For a loader of unknown length, the Trainer reads a batch ahead. It does so before it says which
epoch it has resumed at, and it saves the loader's state without allowing for that batch.
"""

import sys
from types import FrameType
from typing import Any

_FIT_LOOPS = ("lightning.pytorch.loops.fit_loop", "pytorch_lightning.loops.fit_loop")
_PACKAGES = ("lightning.pytorch.", "pytorch_lightning.")


def _module_of(frame: FrameType | None) -> str:
    return "" if frame is None else str(frame.f_globals.get("__name__"))


def is_the_caller() -> bool:
    """Of the function that asks."""
    return _module_of(sys._getframe(2)).startswith(_PACKAGES)


def epoch_being_set_up() -> int | None:
    """The Trainer's, if it is making its first iterator over the training data."""
    frame: FrameType | None = sys._getframe(2)
    while _module_of(frame).startswith(_PACKAGES):
        assert frame is not None
        if _module_of(frame) in _FIT_LOOPS and frame.f_code.co_name == "setup_data":
            loop: Any = frame.f_locals["self"]
            return int(loop.epoch_progress.current.processed)
        frame = frame.f_back
    return None
