"""Lets `model.fit(dataset)` work, without importing or patching Keras.

Keras takes an instance of its own DataAdapter as it is, and no other re-iterable of unknown length.
`isinstance` believes `__class__`, so a dataset claims that class, but only when Keras's own check
is asking. It then answers to an adapter's names, again only for Keras.
"""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

_ADAPTERS = "keras.src.trainers.data_adapters"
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
#: Keras would drop these arguments in silence.
_REMEDIES = {
    "y": "make the dataset give (inputs, labels)",
    "sample_weight": "make the dataset give (inputs, labels, weights)",
    "class_weight": "pass dataset.as_keras(class_weight=...) instead",
}


def _check_call(arguments: Mapping[str, Any], is_sharded: bool) -> None:
    for name, remedy in _REMEDIES.items():
        if arguments.get(name) is not None:
            raise ValueError(f"Keras cannot apply {name} to a pipeline; {remedy}")
    distribution = sys.modules["keras"].distribution.distribution()
    spans_processes = getattr(distribution, "_is_multi_process", False)
    if spans_processes and distribution.auto_shard_dataset and not is_sharded:
        raise ValueError(
            "Keras cannot shard a pipeline among processes; pass as_keras(shard=(index, count)), "
            "or shard it yourself and turn off the distribution's auto_shard_dataset"
        )


class KerasFitShim:
    if not TYPE_CHECKING:

        @property
        def __class__(self):
            caller = sys._getframe(0).f_back
            if caller is None or caller.f_code.co_name != "get_data_adapter":
                return type(self)
            if caller.f_globals.get("__name__") != _ADAPTERS:
                return type(self)
            _check_call(caller.f_locals, vars(self).get("_shard", True) is not True)
            return sys.modules[f"{_ADAPTERS}.data_adapter"].DataAdapter

        def __getattr__(self, name):
            caller = str(sys._getframe(1).f_globals.get("__name__"))
            if name in _ADAPTER_NAMES and caller.startswith("keras."):
                return getattr(self.as_keras(), name)
            return object.__getattribute__(self, name)  # for its error
