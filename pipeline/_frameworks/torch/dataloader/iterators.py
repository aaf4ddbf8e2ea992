"""torch's own iterators, extended to keep a position, name a failing sample and use a device."""

from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset, MapDataPipe
from torch.utils.data.dataloader import (
    _BaseDataLoaderIter,
    _MultiProcessingDataLoaderIter,
    _SingleProcessDataLoaderIter,
)

from . import generators
from .devices import ToDevice
from .naming import NamingDataset
from .position import Position


class LoaderView:
    """A loader with some attributes replaced, for an iterator to read its settings from."""

    def __init__(self, loader: Any, **replaced: Any) -> None:
        vars(self).update(replaced, _loader=loader)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)


class EpochIterator(_BaseDataLoaderIter):  # type: ignore[misc]
    """It reads the sampler through a position, whose seed it uses, or else draws as torch does."""

    def __init__(self, loader: Any, position: Position) -> None:
        self.position, self.device = position, loader.device
        self._to_device = None if loader.device is None else ToDevice(loader.device)
        position.ignores_next_iter = bool(position.repetition and loader.num_workers)
        generator = loader.generator if position.seed is None else torch.Generator()
        super().__init__(LoaderView(loader, _index_sampler=position, generator=generator))

    @property
    def _base_seed(self) -> int:
        """Workers that replace persistent ones must not repeat the first epoch's draws."""
        return self.position.seed + self.position.repetition * self._num_workers  # type: ignore[no-any-return]

    @_base_seed.setter
    def _base_seed(self, drawn: int) -> None:
        self.position.seed = drawn if self.position.seed is None else self.position.seed

    def restart(self, loader: DataLoader[Any], position: Position) -> None:
        """For persistent workers."""
        self.position = self._index_sampler = position
        self._reset(loader)

    def _next_batch(self) -> Any:
        batch = super().__next__()
        return batch if self._to_device is None else self._to_device.batch(batch)

    def __next__(self) -> Any:
        self.position.is_used = True
        try:
            return self._next_batch()
        except StopIteration:
            self.position.has_ended = True
            if self._to_device is not None:
                self._to_device.close()
            raise

    def skip_delivered(self) -> None:
        """An `IterableDataset` resumes by giving its first batches again."""
        position = self.position
        if position.resumed is None or not isinstance(self._dataset, IterableDataset):
            return
        position.delivered = 0
        with generators.preserved(position.generators):
            generators.load(position.generators, position.resumed.generators)
            for _ in range(position.resumed.delivered):
                try:
                    super().__next__()
                except StopIteration:
                    raise ValueError("the dataset ends before the saved position") from None


class InProcessIterator(EpochIterator, _SingleProcessDataLoaderIter):  # type: ignore[misc]
    def _next_index(self) -> Any:
        indices = super()._next_index()
        self.position.delivered += 1
        return indices


class WorkerIterator(EpochIterator, _MultiProcessingDataLoaderIter):  # type: ignore[misc]
    def __init__(self, loader: Any, position: Position) -> None:
        loader.check_worker_number_rationality()
        super().__init__(loader, position)

    def _process_data(self, *args: Any) -> Any:
        self.position.delivered += 1
        return super()._process_data(*args)


def with_naming(loader: Any) -> LoaderView:
    dataset = NamingDataset(loader.dataset, loader.worker_init_fn)
    return LoaderView(loader, dataset=dataset, worker_init_fn=dataset.start_worker)


def python_iterator(loader: Any, position: Position) -> EpochIterator:
    if not isinstance(loader.dataset, IterableDataset | MapDataPipe):
        loader = with_naming(loader)
    return (WorkerIterator if loader.num_workers else InProcessIterator)(loader, position)


def python_iterator_over(loader: Any, batches: Any, seed: int, **replaced: Any) -> EpochIterator:
    """For these batches of indices, with a position of its own."""
    view = LoaderView(loader, _index_sampler=batches, persistent_workers=False, **replaced)
    position = Position(view)
    position.seed = seed
    return python_iterator(view, position)
