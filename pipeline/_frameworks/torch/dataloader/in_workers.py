"""Runs a compiled dataset inside torch's workers, beside a `collate_fn` that stays Python.

Stacking or mixing a batch of images costs as much as decoding it. In the main process that would
be serial, and on many cores slower than torch. The draws are those of `CompiledIterator`.
"""

from itertools import count
from typing import Any, NamedTuple

from torch.utils.data import get_worker_info

from ...._base import machine
from .batches import Batches, Samples
from .compiling import (
    ChangeDetector,
    CompileCache,
    CompiledDataset,
    as_array,
    index_type_of,
    refusal_of,
)
from .iterators import LoaderView, WorkerIterator, with_naming
from .keys import CHANGED_BY_INIT, DrawKeys, Keys, seed_collation
from .naming import NamingDataset
from .position import Position


class Request(NamedTuple):
    indices: Any
    #: Of the batch, in its epoch.
    number: int
    #: None if the dataset is to run as Python.
    keys: Keys | None


class NativeDataset:
    """What a worker's fetcher reads in place of the dataset."""

    def __init__(self, naming: NamingDataset, dataset: Any, cache: CompileCache) -> None:
        #: A worker that is not forked gets an empty cache, and compiles again.
        self._naming, self._dataset, self._cache = naming, dataset, cache
        self._samples: Samples | None = None
        self._batches: Batches | None = None
        self._opened_for: tuple[Keys, type] | None = None

    def _open(self, draw_keys: Keys, index_type: type) -> None:
        if self._batches is not None:
            self._batches.close()
        self._batches = self._samples = None
        self._opened_for, self._cache.index_type = (draw_keys, index_type), index_type
        if isinstance(program := self._cache.get(self._dataset), CompiledDataset):
            cores = max(1, machine.pool_width() // get_worker_info().num_workers)
            self._batches = Batches(program, draw_keys, 1, stacks=True, cores=cores)
            self._samples = Samples(program.sample_type, self._dataset)
            self._changes = ChangeDetector(program.traced.guard)

    def _native_samples(self, request: Request) -> list[Any] | None:
        if request.keys is None or (index_type := index_type_of(request.indices)) is None:
            return None
        if self._opened_for != (request.keys, index_type):
            self._open(request.keys, index_type)
        batches, samples, indices = self._batches, self._samples, as_array(request.indices)
        if batches is None or samples is None or samples.are_too_often_python or indices is None:
            return None
        if self._changes.has_changed(len(indices)):  # by `collate_fn`
            self._samples = None
            return None
        try:
            batches.request(indices, request.number)
            batch = batches.take()
        except BaseException:
            self._opened_for = None  # or it would repeat this request, which torch has given up
            raise
        found = samples.of(zip(*batch) if type(batch) is tuple else batch, indices)
        seed_collation(request.keys, request.number)
        return found

    def __getitems__(self, request: Request) -> Any:
        return self._native_samples(request) or self._naming.__getitems__(request.indices)

    def __getitem__(self, request: Request) -> Any:
        found = self._native_samples(request._replace(indices=[request.indices]))
        return found[0] if found else self._naming[request.indices]


class NativeWorkerIterator(WorkerIterator):
    """As in torch, persistent workers keep their copies of the dataset and of `collate_fn`."""

    def __init__(
        self, loader: Any, position: Position, program: CompiledDataset, cache: CompileCache
    ) -> None:
        self._program, self._cache = program, cache
        self._draws = DrawKeys(program.traced)
        named = with_naming(loader)
        dataset = NativeDataset(named.dataset, loader.dataset, cache)
        super().__init__(LoaderView(named, dataset=dataset, original=loader), position)

    def _reset(self, loader: Any, first_iter: bool = False) -> None:
        if first_iter:
            self._is_native = self._draws.survive_worker_init(loader.original, self.position)
            if not self._is_native:
                self._cache.reject(self._program, CHANGED_BY_INIT)
        self._keys = (
            self._draws.of_epoch(self.position, in_workers=True) if self._is_native else None
        )
        self._numbers, self._knows_index_type = count(self.position.delivered), not first_iter
        super()._reset(loader, first_iter)

    def _note_index_type(self, indices: Any) -> None:
        """So that later workers inherit the right program, or are torch's own."""
        self._knows_index_type = True
        if found := index_type_of(indices if self._auto_collation else [indices]):
            self._cache.index_type = found
        else:
            self._cache.reject(self._program, refusal_of(indices))

    def _next_index(self) -> Request:
        indices = super()._next_index()
        if not self._knows_index_type:
            self._note_index_type(indices)
        return Request(indices, next(self._numbers), self._keys)
