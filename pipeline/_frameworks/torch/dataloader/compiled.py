"""The iterator for a dataset that compiled.

It reads the sampler exactly when torch's would, so the two draw the same numbers, and a sampler
that follows the training loop sees the same things. If it meets what the program cannot do, torch's
iterator takes over the rest of the epoch.
"""

from collections import deque
from itertools import chain
from typing import Any

from torch.utils.data import DataLoader
from torch.utils.data._utils.pin_memory import pin_memory

from . import generators, pinning
from .batches import Batches, Samples
from .compiling import (
    ChangeDetector,
    CompileCache,
    CompiledDataset,
    as_array,
    index_type_of,
    refusal_of,
)
from .iterators import EpochIterator, python_iterator_over
from .keys import CHANGED_BY_INIT, DrawKeys, seed_collation
from .naming import name_batch
from .position import Position
from .samples import is_default_collate, tensors_of


def collates_natively(loader: Any, dataset: CompiledDataset) -> bool:
    is_default = loader._auto_collation and is_default_collate(loader.collate_fn)
    return is_default and dataset.sample_type.collates_by_stacking


class CompiledIterator(EpochIterator):
    def __init__(
        self, loader: Any, position: Position, dataset: CompiledDataset, cache: CompileCache
    ) -> None:
        super().__init__(loader, position)
        # A copy, since a persistent iterator belongs to its loader.
        self._settings = object.__new__(DataLoader)
        vars(self._settings).update(vars(loader), _iterator=None)
        self.program, self._cache = dataset, cache
        self._depth = loader.prefetch_factor * loader.num_workers if loader.num_workers else 0
        self._batches: Batches | None = None
        self._draws = DrawKeys(dataset.traced)
        self._begin(loader, reads_sampler_again=bool(loader.num_workers))

    def _reset(self, loader: Any, first_iter: bool = False) -> None:
        self._begin(loader, reads_sampler_again=True)

    def _begin(self, loader: Any, reads_sampler_again: bool) -> None:
        if reads_sampler_again:
            super()._reset(loader)
        self._close_batches()
        self._stacks = collates_natively(self._settings, self.program)
        #: Batches of indices that have been requested; and then any that could not be.
        self._open: deque[Any] = deque()
        self._refused: list[Any] = []
        self._successor: EpochIterator | None = None
        if not self._draws.survive_worker_init(loader, self.position):
            self._reject(CHANGED_BY_INIT)
        for _ in range(self._depth):
            self._request_next()

    def _close_batches(self) -> None:
        if self._batches is not None:
            self._batches.close()
        self._batches = None

    def _new_batches(self) -> Batches:
        to_device = self._to_device
        self._keys = self._draws.of_epoch(self.position, in_workers=bool(self._num_workers))
        self._samples = Samples(self.program.sample_type, self._dataset)
        self._changes = ChangeDetector(self.program.traced.guard)
        pins = self._stacks and self._pin_memory and to_device is None
        return Batches(
            self.program,
            self._keys,
            self._depth + 1,
            stacks=self._stacks,
            takes_pinned_memory=bool(self._stacks and to_device and to_device.takes_pinned_memory),
            allocate_pinned=pinning.allocate if pins else None,
        )

    def _as_array(self, indices: Any) -> Any:
        """None unless they are what the program was traced for."""
        if not self._auto_collation:
            indices = [indices]
        if (found := index_type_of(indices)) is None:
            return None
        if found is not self._cache.index_type:
            if self._batches is not None:
                return None
            self._cache.index_type = found
            if not isinstance(traced := self._cache.get(self._dataset), CompiledDataset):
                return None
            self.program, self._stacks = traced, collates_natively(self._settings, traced)
            self._draws.traced = traced.traced
        return as_array(indices)

    def _request_next(self) -> None:
        if self._refused or self._successor is not None:
            return
        try:
            indices = self._next_index()
        except StopIteration:
            return
        if (array := self._as_array(indices)) is None:
            self._refused.append(indices)
            if self._batches is None:
                self._reject(refusal_of(indices))
            return
        self._batches = self._batches or self._new_batches()
        self._batches.request(array, self.position.delivered + len(self._open))
        self._open.append(array)

    def _reject(self, reason: str) -> None:
        self._cache.reject(self.program, reason)
        self._hand_over()

    def _hand_over(self) -> None:
        self._close_batches()
        is_int = self._cache.index_type is int
        opened = [array.tolist() if is_int else list(array) for array in self._open]
        opened = opened if self._auto_collation else [index for (index,) in opened]
        rest = chain(opened, self._refused, self._sampler_iter)
        self._successor = python_iterator_over(self._settings, rest, self._base_seed)
        self._handed_over_at = self.position.delivered

    def _next_batch(self) -> Any:
        if self._successor is None and not self._depth and not self._open:
            self._request_next()
            # Without workers, torch's next batch sees what the loop did to the dataset.
            if self._open and self._changes.has_changed(len(self._open[0])):
                self._hand_over()
        if self._successor is None and self._refused and not self._open:
            self._hand_over()
        if (successor := self._successor) is not None:
            try:
                return next(successor)
            finally:
                self.position.delivered = self._handed_over_at + successor.position.delivered
        if not self._open:
            self._close_batches()
            raise StopIteration
        assert self._batches is not None
        batch, indices = self._batches.take(), self._open.popleft()
        self.position.delivered += 1
        self._num_yielded += 1
        if self._depth:
            self._request_next()
        return self._stacked(batch) if type(batch) is tuple else self._collated(batch, indices)

    def _stacked(self, columns: Any) -> Any:
        self._samples.rows += len(columns[0])
        if self._to_device is not None:
            return self.program.sample_type.batch(iter(self._to_device.columns(columns)), list)
        tensors = iter(tensors_of(columns))
        if self._pin_memory:
            tensors = map(pinning.pinned_tensor, columns, tensors)
        return self._pinned(self.program.sample_type.batch(tensors, list))

    def _pinned(self, batch: Any) -> Any:
        return pin_memory(batch, self._pin_memory_device) if self._pin_memory else batch

    def _collate(self, samples: Any) -> Any:
        if not self._num_workers:
            return self._collate_fn(samples)
        with generators.preserved(generators.GLOBAL):  # a worker's draws are its own
            seed_collation(self._keys, self.position.delivered - 1)
            return self._collate_fn(samples)

    def _collated(self, rows: Any, indices: Any) -> Any:
        counted = self._samples
        samples = counted.of(rows, indices)
        if counted.are_too_often_python:
            self._reject(
                f"native code left {counted.python_rows} of {counted.rows} samples to Python"
            )
        try:
            batch = self._collate(samples if self._auto_collation else samples[0])
        except Exception as error:
            name_batch(error, self._dataset, indices.tolist())
            raise
        return self._to_device.batch(batch) if self._to_device else self._pinned(batch)
