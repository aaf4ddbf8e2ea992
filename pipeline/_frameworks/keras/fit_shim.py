"""Everything that looks at Keras's stack frames, because Keras has no public hook for it.

The only re-iterable of unknown length that Keras accepts is an instance of its `DataAdapter`. A
`Dataset` cannot inherit from that without importing Keras. `isinstance` trusts `__class__`, so a
dataset reports that class to Keras's check alone, and forwards Keras's calls to `as_keras()`.
"""

import sys
from typing import TYPE_CHECKING

from ..common.callers import frames_of

ADAPTERS = "keras.src.trainers.data_adapters"
_EPOCH_ITERATOR = "keras.src.trainers.epoch_iterator"
_ADAPTER_NAMES = {
    "batch_size",
    "builtin_prefetch",
    "has_partial_batch",
    "num_batches",
    "partial_batch_size",
    "get_jax_iterator",
    "get_numpy_iterator",
    "get_tf_dataset",
    "get_torch_dataloader",
    "on_epoch_begin",
    "on_epoch_end",
}
#: Keras silently ignores these arguments when it is given an adapter.
_REMEDIES = {
    "y": "make the dataset give (inputs, labels)",
    "sample_weight": "make the dataset give (inputs, labels, weights)",
    "class_weight": "pass dataset.as_keras(class_weight=...) instead",
}


def check_fit_arguments(*, is_sharded: bool) -> None:
    """If Keras is setting up `fit`, `evaluate` or `predict`, raises for what it would ignore."""
    frames = frames_of(_EPOCH_ITERATOR)
    if not frames or frames[0].f_code.co_name != "__init__":
        return
    for name, remedy in _REMEDIES.items():
        if frames[0].f_locals.get(name) is not None:
            raise ValueError(f"Keras cannot apply {name} to a pipeline; {remedy}")
    distribution = sys.modules["keras"].distribution.distribution()
    spans_processes = getattr(distribution, "_is_multi_process", False)
    if spans_processes and distribution.auto_shard_dataset and not is_sharded:
        raise ValueError(
            "Keras cannot shard a pipeline among processes; pass as_keras(shard=(index, count)), "
            "or shard it yourself and turn off the distribution's auto_shard_dataset"
        )


def forget_epoch_length() -> None:
    """Stops the calling Keras loop from cutting later epochs to the length of the first."""
    for frame in frames_of(_EPOCH_ITERATOR)[:1]:
        epochs = frame.f_locals["self"]
        if not epochs.steps_per_epoch:
            epochs._num_batches = None


class KerasFitShim:
    """The base class that makes `model.fit(dataset)` work."""

    if not TYPE_CHECKING:

        @property
        def __class__(self):
            caller = sys._getframe(0).f_back
            if caller is None or caller.f_code.co_name != "get_data_adapter":
                return type(self)
            if caller.f_globals.get("__name__") != ADAPTERS:
                return type(self)
            return sys.modules[f"{ADAPTERS}.data_adapter"].DataAdapter

        def __getattr__(self, name):
            caller = str(sys._getframe(1).f_globals.get("__name__"))
            if name in _ADAPTER_NAMES and caller.startswith("keras."):
                return getattr(self.as_keras(), name)
            return object.__getattribute__(self, name)  # raises the usual AttributeError
