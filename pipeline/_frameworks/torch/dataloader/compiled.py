"""The iterator for a dataset that compiled.

It reads the sampler exactly when torch's would, so the two draw the same numbers, and a sampler
that follows the training loop sees the same things. If it meets what the program cannot do, torch's
iterator takes over the rest of the epoch.
"""

from collections import deque
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
from torch.utils.data import DataLoader
from torch.utils.data._utils.pin_memory import pin_memory

from ...._compiler.introspection.generators import reseed
from ...._runtime.core.draws import derive
from . import generators, keys, pinning
from .batches import Batches, PythonRow
from .compiling import GETTERS, CompileCache, CompiledDataset
from .iterators import EpochIterator, python_iterator_over
from .naming import name_batch, name_sample
from .position import Position
from .samples import is_default_collate, tensors_of

#: Python on the pool's threads is slower than torch, so it may do only a share of the rows.
_FEWEST_ROWS_JUDGED, _MOST_PYTHON_SHARE = 64, 1 / 8
#: Between batches, guards compare at most this many words of the dataset's tables for each row.
_WORDS_FOR_A_ROW = 256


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
        #: What `worker_init_fn` left in the workers' generators.
        self._key_after_init: int | None = None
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
        self._rows = self._python_rows = self._unchecked_rows = 0
        if self._num_workers and loader.worker_init_fn and self._key_after_init is None:
            self._key_after_init = keys.key_after_init(self.program.traced, self._base_seed, loader)
            if self._key_after_init is None:
                self._reject("`worker_init_fn` changes something that it reads")
        for _ in range(self._depth):
            self._request_next()

    def _close_batches(self) -> None:
        if self._batches is not None:
            self._batches.close()
        self._batches = None

    def _key(self) -> int:
        traced = self.program.traced
        if not self._num_workers:
            return keys.key_in_process(traced)
        key = self._key_after_init or keys.key_of_workers(traced, self._base_seed)
        return derive(key, self.position.repetition)

    def _new_batches(self) -> Batches:
        position, to_device = self.position, self._to_device
        position.key = self._key() if position.key is None else position.key
        self._contents_size = self.program.traced.guard.contents_size
        pins = self._stacks and self._pin_memory and to_device is None
        return Batches(
            self.program,
            (derive(self._base_seed, position.repetition), position.key),
            self._depth + 1,
            stacks=self._stacks,
            takes_pinned_memory=bool(self._stacks and to_device and to_device.takes_pinned_memory),
            allocate_pinned=pinning.allocate if pins else None,
        )

    def _as_array(self, indices: Any) -> Any:
        """None unless they are what the program was traced for."""
        if not self._auto_collation:
            indices = [indices]
        if type(indices) is np.ndarray and indices.ndim == 1 and len(indices):
            types = {indices.dtype.type}
        else:
            types = set(map(type, indices)) if type(indices) in (list, tuple, range) else set()
        if len(types) != 1 or (found := types.pop()) not in GETTERS:
            return None
        if found is not self._cache.index_type:
            if self._batches is not None:
                return None
            self._cache.index_type = found
            if not isinstance(traced := self._cache.get(self._dataset), CompiledDataset):
                return None
            self.program, self._stacks = traced, collates_natively(self._settings, traced)
        with suppress(OverflowError):
            return np.fromiter(indices, np.int64, len(indices))
        return None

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
                self._reject(f"the sampler gives {indices!r:.40}, which it does not compile for")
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
        seed = self._base_seed + self.position.repetition * self._num_workers
        self._successor = python_iterator_over(self._settings, rest, seed)
        self._handed_over_at = self.position.delivered

    def _has_changed(self) -> bool:
        """Without workers, torch's next batch sees what the loop did to the dataset."""
        guard = self.program.traced.guard
        if self._batches is None or self._unchecked_rows * _WORDS_FOR_A_ROW >= self._contents_size:
            self._unchecked_rows = 0
            return not (guard.variables_hold() and guard.contents_hold())
        return not guard.variables_hold()

    def _next_batch(self) -> Any:
        if self._successor is None and not self._depth and not self._open:
            self._request_next()
            if self._open and self._has_changed():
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
        self._rows += len(indices)
        self._unchecked_rows += len(indices)
        if self._depth:
            self._request_next()
        return self._stacked(batch) if type(batch) is tuple else self._collated(batch, indices)

    def _stacked(self, columns: Any) -> Any:
        if self._to_device is not None:
            return self.program.sample_type.batch(iter(self._to_device.columns(columns)), list)
        tensors = iter(tensors_of(columns))
        if self._pin_memory:
            tensors = map(pinning.pinned_tensor, columns, tensors)
        return self._pinned(self.program.sample_type.batch(tensors, list))

    def _pinned(self, batch: Any) -> Any:
        return pin_memory(batch, self._pin_memory_device) if self._pin_memory else batch

    def _sample(self, row: Any, index: int) -> Any:
        if type(row) is not PythonRow:
            return self.program.sample_type.sample(iter(row))
        if row.error is not None:
            name_sample(row.error, self._dataset, index)
            raise row.error
        self._python_rows += 1
        return row.sample

    def _collate(self, samples: Any) -> Any:
        if not self._num_workers:
            return self._collate_fn(samples)
        with generators.preserved(generators.GLOBAL):  # a worker's draws are its own
            key = derive(derive(self._base_seed, self.position.repetition), self.position.delivered)
            for generator in generators.GLOBAL:
                reseed(generator, key)
            return self._collate_fn(samples)

    def _collated(self, rows: Any, indices: Any) -> Any:
        samples = list(map(self._sample, rows, indices.tolist()))
        if self._python_rows > _MOST_PYTHON_SHARE * max(self._rows, _FEWEST_ROWS_JUDGED):
            self._reject(f"native code left {self._python_rows} of {self._rows} samples to Python")
        try:
            batch = self._collate(samples if self._auto_collation else samples[0])
        except Exception as error:
            name_batch(error, self._dataset, indices.tolist())
            raise
        return self._to_device.batch(batch) if self._to_device else self._pinned(batch)
