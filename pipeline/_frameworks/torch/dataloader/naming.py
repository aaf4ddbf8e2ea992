"""Adds the sample's index to an exception from a map-style dataset."""

import gc
from collections.abc import Callable, Sequence
from typing import Any

from torch.utils.data import StackDataset, Subset, get_worker_info

from ...._base.errors import printable


def has_batched_reads(dataset: Any) -> bool:
    """Whether its `__getitems__` may do anything but call `__getitem__` for each index."""
    method = getattr(dataset, "__getitems__", None)
    function = getattr(method, "__func__", None)
    for kind in (Subset, StackDataset):
        if function is kind.__getitems__ and type(dataset).__getitem__ is kind.__getitem__:
            parts = [dataset.dataset] if kind is Subset else dataset.datasets
            return any(map(has_batched_reads, parts.values() if type(parts) is dict else parts))
    return bool(method)


def _note(error: Exception, where: str) -> None:
    # An instance that is raised again for another sample keeps only its latest note.
    notes = vars(error).setdefault("__notes__", [])
    notes[:] = [note for note in notes if not str(note).startswith(("in sample ", "in the batch"))]
    notes.append(printable(where))


def name_sample(error: Exception, dataset: Any, index: Any) -> None:
    _note(error, f"in sample {index!s:.200} of {type(dataset).__name__}")


def name_batch(error: Exception, dataset: Any, indices: Any) -> None:
    _note(error, f"in the batch of samples {indices!s:.200} of {type(dataset).__name__}")


class NamingDataset:
    """What torch's fetcher reads in place of the dataset."""

    def __init__(self, dataset: Any, worker_init_fn: Callable[[int], None] | None) -> None:
        self._dataset, self._worker_init_fn = dataset, worker_init_fn

    def start_worker(self, worker_id: int) -> None:
        """The worker's `worker_init_fn`. The user's code must find the real dataset."""
        gc.freeze()  # or a full collection would copy every page of objects from the parent
        object.__setattr__(get_worker_info(), "dataset", self._dataset)
        if self._worker_init_fn is not None:
            self._worker_init_fn(worker_id)

    def __getitem__(self, index: Any) -> Any:
        try:
            return self._dataset[index]
        except Exception as error:
            name_sample(error, self._dataset, index)
            raise

    def __getitems__(self, indices: Sequence[Any]) -> Any:
        dataset, samples = self._dataset, []
        if has_batched_reads(dataset):
            try:
                return dataset.__getitems__(indices)
            except Exception as error:
                name_batch(error, dataset, indices)
                raise
        for index in indices:
            try:
                samples.append(dataset[index])
            except Exception as error:
                name_sample(error, dataset, index)
                raise
        return samples
