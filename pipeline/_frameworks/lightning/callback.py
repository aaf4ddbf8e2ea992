"""The callback that tells loaders what Lightning's Trainer is doing.

The Trainer alone cannot resume a loader exactly. It reads a batch ahead if the length is unknown,
and saves the loader's state after that batch. It starts reading before it sets the epoch. It loads
no state that was saved at the end of an epoch.

Every Trainer imports this module through an entry point, so it must stay cheap to import.
"""

import inspect
import math
import threading
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from itertools import count
from typing import Any, NamedTuple

from ..._base.weak import WeakValues
from ..common.callers import frames_of

_LOOPS = [
    f"{package}.loops.{loop}_loop"
    for package in ("lightning.pytorch", "pytorch_lightning")
    for loop in ("fit", "evaluation", "prediction")
]

_callbacks: "WeakValues[LoaderHooks]" = WeakValues()
_run_numbers = count()


class Start(NamedTuple):
    """Where a training loader begins."""

    epoch: int
    #: The loader's state in the checkpoint, or None.
    state: Any
    #: The Trainer continues from the saved step. Otherwise only the state's seeds apply.
    resumes_step: bool


def _saved_states(checkpoint: Mapping[str, Any]) -> list[Any]:
    loop = checkpoint.get("loops", {}).get("fit_loop", {})
    return loop.get("state_dict", {}).get("combined_loader", [])  # type: ignore[no-any-return]


def _has_length(loader: Any) -> bool:
    try:
        return len(loader) >= 0
    except (TypeError, NotImplementedError):
        return False


class LoaderHooks:
    """The callback's methods. Its base class depends on which Lightning package is in use."""

    package: str

    def __init__(self) -> None:
        self.trainer: Any = None
        self.thread = self.run_number = -1
        self._reset()

    def __reduce__(self) -> tuple[Any, ...]:
        return _new_callback, (self.package,)

    def _reset(self) -> None:
        #: By the id of each of our training loaders, the `current_epoch` in which it last began.
        self._started: dict[int, int] = {}
        #: From the checkpoint: its loaders' states, and its counts of epochs.
        self._states: list[Any] = []
        self._epochs = {"ready": 0, "processed": 0, "completed": 0}

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        self.trainer, self.thread = trainer, threading.get_ident()
        self.run_number = next(_run_numbers)
        _callbacks.setdefault(id(self), self)
        if stage == "fit":
            self._reset()

    def on_load_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        if trainer.state.fn == "fit":
            self._reset()
            self._states = _saved_states(checkpoint)
            progress = checkpoint.get("loops", {}).get("fit_loop", {}).get("epoch_progress", {})
            self._epochs |= progress.get("current", {})

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        self._started = dict.fromkeys(self._started, trainer.current_epoch)

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        self._states = []

    def on_save_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        if not self._started:
            return
        # A step that takes the iterator does its own reading.
        is_ahead = trainer.num_training_batches == math.inf and (
            "dataloader_iter" not in inspect.signature(pl_module.training_step).parameters
        )
        states = _saved_states(checkpoint)
        for index, loader in enumerate(self._stateful_loaders()):
            if hasattr(loader, "_state_for_trainer"):
                states[index] = loader._state_for_trainer(trainer.is_last_batch, is_ahead)

    def _training_loaders(self) -> list[Any]:
        if (loaders := self.trainer.train_dataloader) is None:
            return []
        return list(import_module(f"{self.package}.utilities").CombinedLoader(loaders).flattened)

    def _stateful_loaders(self) -> list[Any]:
        """The loaders whose states a checkpoint lists, in its order."""
        loaders, methods = self._training_loaders(), ("state_dict", "load_state_dict")
        return [each for each in loaders if all(hasattr(each, name) for name in methods)]

    def is_evaluating(self) -> bool:
        return self.trainer.state.stage in ("sanity_check", "validate", "test", "predict")

    def may_read_ahead(self) -> bool:
        return self.trainer.training and not all(map(_has_length, self._training_loaders()))

    def restores(self, state: object) -> bool:
        """Whether `state` is from the checkpoint that the Trainer is restoring."""
        return any(state is saved for saved in self._states)

    def take_start(self, loader: object) -> Start | None:
        """Returns where `loader` begins if the Trainer is setting it up for training, or None."""
        # `estimated_stepping_batches` sets up the loaders before the Trainer restores its counts.
        epochs = self._epochs
        current = max(self.trainer.current_epoch, epochs["completed"])
        ids = list(map(id, self._stateful_loaders()))
        if id(loader) not in ids or self._started.get(id(loader)) == current:
            return None
        self._started[id(loader)] = current
        state = dict(zip(ids, self._states)).get(id(loader))
        resumes_step = epochs["ready"] != epochs["processed"] or self.trainer.max_steps != -1
        return Start(max(current, epochs["processed"]), state, resumes_step)


def active_callback() -> LoaderHooks | None:
    """Returns the callback of the innermost Trainer that is running on this thread, if any."""
    running = (
        callback
        for callback in _callbacks.values()
        if callback.thread == threading.get_ident() and callback.trainer.state.status == "running"
    )
    return max(running, key=lambda callback: callback.run_number, default=None)


def required_callback() -> LoaderHooks | None:
    """As `active_callback`, but raises if the caller is a Trainer that has no callback."""
    if (callback := active_callback()) is None and frames_of(*_LOOPS):
        raise RuntimeError(
            "this Trainer lacks pipeline's callback, so its checkpoints would lose or repeat "
            "batches. Lightning finds the callback through an entry point: install the package "
            "(in a checkout, `pip install -e .`), and do not replace trainer.callbacks"
        )
    return callback


@cache
def _callback_class(package: str) -> type:
    bases = LoaderHooks, import_module(package).Callback
    return type("PipelineCallback", bases, {"package": package})


def _new_callback(package: str) -> Any:
    return _callback_class(package)()


def for_lightning() -> Any:
    return _new_callback("lightning.pytorch")


def for_pytorch_lightning() -> Any:
    return _new_callback("pytorch_lightning")
