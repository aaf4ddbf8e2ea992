"""How far an epoch has got, and the format in which that is saved.

A sampler is any Python code, so its place cannot be stored. A state holds the generators that it
began with, and a count. Resuming runs the sampler again up to that count, and compares the result.
"""

import inspect
import zlib
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset

from ...._compiler.introspection.generators import is_generator
from . import generators

FORMAT, VERSION = "pipeline.torch.DataLoader", 1


class Progress(NamedTuple):
    """Within an epoch. The field names are part of the format."""

    #: The batches that the loop has had, and those that the sampler has given.
    delivered: int
    sampled: int
    #: Of the last that the sampler gave.
    checksum: int
    #: The sampler has been read to its end, where it may draw once more.
    is_exhausted: bool
    #: The states of the global generators and the sampler's own, when the sampler began.
    generators: list[Any]
    #: The `epoch` of each sampler that has one.
    epochs: list[int]
    #: Of the compiled draws.
    key: int | None
    rank: int


class State(NamedTuple):
    """The field names are part of the format."""

    #: The lengths of the dataset and of the loader, where they have one.
    lengths: list[int | None]
    #: The states of the sampler's own generators.
    generators: list[Any]
    #: torch's base seed, if the next epoch is not to draw one; and how many epochs have had it.
    seed: int | None
    repetition: int
    #: None between epochs.
    progress: Progress | None

    def to_dict(self) -> dict[str, Any]:
        progress = self.progress and self.progress._asdict()
        return {"format": FORMAT, "version": VERSION} | self._asdict() | {"progress": progress}


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _parsed(saved: Mapping[str, Any]) -> State:
    state = State(*(saved[name] for name in State._fields))
    counts = [state.repetition, state.seed or 0]
    if saved["progress"] is not None:
        state = state._replace(progress=(at := Progress(**saved["progress"])))
        counts += [at.delivered, at.sampled - at.delivered, at.key or 0, at.rank, state.seed]  # type: ignore[list-item]
    if not all(map(_is_count, counts)):
        raise ValueError("a count is wrong")
    return state


def read_state(saved: Mapping[str, Any], loader: DataLoader[Any]) -> State:
    """Raises ValueError unless `loader` can go on from it."""
    if not isinstance(saved, Mapping) or saved.get("format") != FORMAT:
        raise ValueError(f"this is not the state of a {FORMAT}")
    if saved.get("version") != VERSION:
        raise ValueError(f"the state has version {saved.get('version')!r}; upgrade pipeline")
    own = own_generators(loader)
    try:
        state = _parsed(saved)
        with generators.preserved(every := [*generators.GLOBAL, *own]):
            generators.load(own, state.generators)
            if state.progress:
                generators.load(every, state.progress.generators)
    except (KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
        problem = "the state is damaged, or is from a loader with other generators"
        raise ValueError(f"{problem}: {error}") from error
    if state.progress and state.lengths != (lengths := lengths_of(loader)):
        raise ValueError(
            f"the state is from the middle of an epoch with {state.lengths[0]} samples in "
            f"{state.lengths[1]} batches, but this loader has {lengths[0]} in {lengths[1]}"
        )
    return state


def _length(sized: Any) -> int | None:
    with suppress(TypeError, NotImplementedError):
        return len(sized)
    return None


def lengths_of(loader: DataLoader[Any]) -> list[int | None]:
    return [_length(loader.dataset), _length(loader._index_sampler)]


def _samplers(loader: DataLoader[Any]) -> list[Any]:
    """The batch sampler, the sampler, and those that they wrap."""
    found, waiting = {}, [loader.batch_sampler, loader.sampler]
    while waiting:
        if (sampler := waiting.pop(0)) is not None and id(sampler) not in found:
            found[id(sampler)] = sampler
            waiting += map(getattr(sampler, "__dict__", {}).get, ("batch_sampler", "sampler"))
    return list(found.values())


def own_generators(loader: DataLoader[Any]) -> list[Any]:
    fields = (getattr(sampler, "__dict__", {}).values() for sampler in _samplers(loader))
    found = filter(is_generator, chain([loader.generator], *fields))
    return list({id(each): each for each in found if not generators.is_global(each)}.values())


def _rank() -> int:
    is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
    return torch.distributed.get_rank() if is_distributed else 0


def _checksum(indices: Any) -> int:
    """Of its numbers and text. Any other object may show its address."""
    if isinstance(indices, list | tuple):
        return zlib.crc32(str(list(map(_checksum, indices))).encode())
    if isinstance(indices, torch.Tensor | np.ndarray | np.generic):
        return _checksum(indices.tolist())
    return zlib.crc32(ascii(indices).encode()) if isinstance(indices, int | float | str) else 0


class Position:
    """One epoch's. torch's iterators read it in place of the loader's sampler."""

    def __init__(self, loader: DataLoader[Any], start: State | None = None) -> None:
        self._sampler, self._own = loader._index_sampler, own_generators(loader)
        self._counting = [s for s in _samplers(loader) if type(getattr(s, "epoch", None)) is int]
        self._is_stream = isinstance(loader.dataset, IterableDataset)
        self.seed, self.repetition = (start.seed, start.repetition) if start else (None, 0)
        self.resumed = start and start.progress
        self.key = self.resumed.key if self.resumed and self.resumed.rank == _rank() else None
        self.delivered = self.resumed.delivered if self.resumed else 0
        #: `next` has been called. Frameworks make iterators that they never read.
        self.is_used = False
        self.has_ended = self._is_exhausted = False
        self._sampled, self._last = 0, None
        #: The generators' states and the samplers' epochs, when the sampler began.
        self._beginning: tuple[list[Any], list[int]] | None = None
        self._remainder: Iterator[Any] | None = None
        #: For new workers in place of persistent ones, which would call `iter` only once.
        self.ignores_next_iter = False

    @property
    def generators(self) -> list[Any]:
        return [*generators.GLOBAL, *self._own]

    def __len__(self) -> int:
        return len(self._sampler)

    def __iter__(self) -> Iterator[Any]:
        """With workers torch calls this twice, and reads only the second result."""
        if self.ignores_next_iter:
            self.ignores_next_iter = False
            return iter(())
        if self.resumed and not self._is_stream:
            self._remainder = self._remainder or self._replayed(self.resumed)
            return self._remainder
        if inspect.isgeneratorfunction(getattr(type(self._sampler), "__iter__", None)):
            return self._lazily()
        self._note_beginning()
        return self._counted(iter(self._sampler))

    def _note_beginning(self) -> None:
        states = list(map(generators.get_state, self.generators))
        self._beginning = states, [sampler.epoch for sampler in self._counting]

    def _lazily(self) -> Iterator[Any]:
        self._note_beginning()
        yield from self._counted(iter(self._sampler))

    def _counted(self, batches: Iterator[Any]) -> Iterator[Any]:
        for self._sampled, self._last in enumerate(batches, 1):
            yield self._last
        self._is_exhausted = True

    def _replayed(self, saved: Progress) -> Iterator[Any]:
        for sampler, epoch in zip(self._counting, saved.epochs):
            sampler.epoch = epoch
        with generators.preserved(self.generators):
            generators.load(self.generators, saved.generators)
            batches = self._lazily()
            read = islice(batches, saved.sampled + saved.is_exhausted)
            ahead = deque(read, saved.sampled - saved.delivered)
        is_same = (self._sampled, _checksum(self._last)) == (saved.sampled, saved.checksum)
        if saved.rank == _rank() and not is_same:
            raise ValueError(
                "the sampler gives another order than in the saved epoch, so resuming would "
                "repeat some samples and lose others; resume from an epoch's end, or let the "
                "sampler draw from a generator that it holds as an attribute"
            )
        return chain(ahead, batches)

    def progress(self) -> Progress | None:
        if self.has_ended or self._beginning is None:
            return None
        states, epochs = self._beginning
        sampled = self.delivered if self._is_stream else self._sampled
        encoded = self.resumed.generators if self.resumed else list(map(generators.encode, states))
        reached = self.delivered, sampled, _checksum(self._last), self._is_exhausted
        return Progress(*reached, encoded, epochs, self.key, _rank())
