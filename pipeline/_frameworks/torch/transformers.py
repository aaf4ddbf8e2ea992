"""Lets transformers' Trainer save and resume a loader that `get_train_dataloader` returned.

The Trainer has no entry point for callbacks, so a loader finds it when it asks for the length.
"""

import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import Any

from ..common.callers import frames_of

#: Of the loader's state, among the callbacks' states in `trainer_state.json`.
_KEY = "pipeline.loader"


def _is_ours(loader: Any) -> bool:
    return hasattr(loader, "_state_for_trainer")


class _Replayed:
    """The rest of an epoch, from a checkpoint that has no state for the loader."""

    def __init__(self, loader: Any, steps: int) -> None:
        self._loader, self._steps, self.set_epoch = loader, steps, loader.set_epoch

    def __iter__(self) -> Any:
        batches = iter(self._loader)
        deque(islice(batches, self._steps), maxlen=0)
        return batches


class _Resumed:
    """The rest of the saved epoch. If none is left it is the next, or the Trainer would stop."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __iter__(self) -> Iterator[Any]:
        is_empty = True
        for batch in self._loader:
            is_empty = False
            yield batch
        if is_empty:
            yield from self._loader


class _Hooks:
    """The callback's methods."""

    def __init__(self) -> None:
        self.saved: Any = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        loader, stored = given["train_dataloader"], state.stateful_callbacks.pop(_KEY, None)
        is_current = _is_ours(loader) and stored and stored["step"] == state.global_step
        self.saved = stored["state"] if is_current else None
        if self.saved is not None:  # for its seeds, should the Trainer start a new epoch
            with suppress(ValueError):
                loader.load_state_dict(self.saved)
            loader._loaded = None

    def resumed(self, default: Any, loader: Any, num_batches: int) -> Any:
        if not _is_ours(loader):
            return default(loader, num_batches)
        if self.saved is None:
            return _Replayed(loader, num_batches)
        loader.load_state_dict(self.saved)
        # Without a length the Trainer counts epochs from 0 again, whereas the state knows better.
        loader.set_epoch = lambda epoch: None
        return _Resumed(loader)

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if _is_ours(loader := given["train_dataloader"]):
            vars(loader).pop("set_epoch", None)

    def on_step_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        loader = given["train_dataloader"]
        if control.should_save and _is_ours(loader):
            own = loader._state_for_trainer(False, False)
            state.stateful_callbacks[_KEY] = {"step": state.global_step, "state": own}

    on_epoch_end = on_step_end


@cache
def _callback_class() -> type:
    return type("PipelineCallback", (_Hooks, sys.modules["transformers"].TrainerCallback), {})


def attach_to_trainer() -> None:
    """Gives the Trainer that is calling, if any, our callback and a way to resume our loaders."""
    if (module := sys.modules.get("transformers.trainer")) is None:
        return
    callers = (frame.f_locals.get("self") for frame in frames_of("transformers.trainer"))
    trainer = next((each for each in callers if isinstance(each, module.Trainer)), None)
    handler = getattr(trainer, "callback_handler", None)  # which it lacks early in its __init__
    if trainer is None or handler is None or any(isinstance(c, _Hooks) for c in handler.callbacks):
        return
    trainer.add_callback(hooks := _callback_class()())
    if hasattr(trainer, "get_resumed_dataloader"):
        trainer.get_resumed_dataloader = partial(hooks.resumed, trainer.get_resumed_dataloader)
