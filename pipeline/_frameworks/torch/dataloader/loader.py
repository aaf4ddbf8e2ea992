"""The DataLoader, which chooses in each epoch between a compiled dataset and torch's iterators."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import torch
from torch.utils import data

from ...._compiler.frontend.trace import NotTraced
from ...._compiler.introspection.reachable import Reachable
from ...._plan.logical.node import name_of
from ...._plan.physical.info import Execution, StageInfo, render
from ...lightning.callback import active_callback
from ..loader import checked_device
from . import generators
from .compiled import CompiledIterator, collates_natively
from .compiling import CompileCache, CompiledDataset
from .in_workers import NativeWorkerIterator
from .iterators import EpochIterator, python_iterator
from .naming import has_batched_reads
from .position import Position, State, lengths_of, own_generators, read_state
from .samples import only_regroups

T_co = TypeVar("T_co", covariant=True)


class DataLoader(data.DataLoader[T_co]):  # type: ignore[misc]
    """torch's `DataLoader`, with the same arguments, order and batches.

    If a map-style dataset's `__getitem__` compiles, it runs natively on a pool of threads. Workers
    start only for a `collate_fn` of your own. Anything else runs as torch runs it. `explain()` says
    which, and why.

    Args:
        compile: With False, the dataset always runs as Python.
        device: Each tensor of a batch is copied there; to a GPU, on a stream of its own.
    """

    __module__ = "pipeline.torch"
    #: The iterator that persistent workers belong to.
    _iterator: Any

    def __init__(
        self,
        dataset: data.Dataset[T_co],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: torch.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        compile: bool = True,
        device: Any = None,
    ) -> None:
        if not isinstance(compile, bool):
            raise TypeError(f"compile must be True or False, got {compile!r:.100}")
        super().__init__(
            *(dataset, batch_size, shuffle, sampler, batch_sampler, num_workers, collate_fn),
            *(pin_memory, drop_last, timeout, worker_init_fn, multiprocessing_context, generator),
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
            pin_memory_device=pin_memory_device,
            in_order=in_order,
        )
        self.compile, self.device = compile, checked_device(device)
        self._cache = CompileCache()
        #: That of the latest iterator; and a state that none has read from yet.
        self._position: Position | None = None
        self._loaded: State | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_position": None, "_loaded": self._unused_state()}

    def _forks(self) -> bool:
        context = self.multiprocessing_context or torch.multiprocessing
        return bool(context.get_start_method() == "fork")

    def _obstacle(self) -> str | None:
        """Why the dataset is not even traced."""
        if not self.compile:
            return "compile=False"
        if isinstance(self.dataset, data.IterableDataset | data.MapDataPipe):
            return "it is an IterableDataset or a DataPipe"
        if not torch.empty(0).is_cpu:
            return "torch's default device is not the CPU"
        if self._auto_collation and has_batched_reads(self.dataset):
            return "it has a `__getitems__` of its own"
        if self.timeout or (self.num_workers and not self.prefetch_factor):
            return "only torch's workers have a `timeout`, or refuse a `prefetch_factor` of 0"
        if self.num_workers and self.worker_init_fn:
            if "dataset" in Reachable(self.worker_init_fn).names:
                return "`worker_init_fn` may change it"
            if not self._forks():
                return "`worker_init_fn` can be checked only in workers that are forked"
        return None

    def _obstacle_with_workers(self, dataset: CompiledDataset) -> str | None:
        if dataset.asks_for_worker:
            return "it calls `get_worker_info`"
        if not (collates_natively(self, dataset) or dataset.decodes_images):
            return "it compiles, but workers are quicker at collating it in Python"
        return None

    def _runs_in_workers(self, dataset: CompiledDataset) -> bool:
        is_cheap = collates_natively(self, dataset) or only_regroups(self.collate_fn)
        return bool(self.num_workers) and not is_cheap

    def _plan(self) -> CompiledDataset | NotTraced:
        if reason := self._obstacle():
            return NotTraced(reason)
        found = self._cache.get(self.dataset)
        is_checked = self.num_workers and isinstance(found, CompiledDataset)
        reason = self._obstacle_with_workers(found) if is_checked else None  # type: ignore[arg-type]
        return NotTraced(reason) if reason else found

    def _has_workers(self) -> bool:
        return isinstance(plan := self._plan(), NotTraced) or self._runs_in_workers(plan)

    def explain(self) -> str:
        """Says whether the dataset and its collation run natively, and if not, why."""
        plan, label = self._plan(), f"{type(self.dataset).__name__}[index]"
        sampling = StageInfo(type(self._index_sampler).__name__, Execution.PYTHON)
        reading = StageInfo(label, Execution.PYTHON)
        collating = StageInfo(name_of(self.collate_fn), Execution.PYTHON)
        if isinstance(plan, NotTraced):
            reading.notes.append(str(plan))
        else:
            reading.execution, reading.notes = Execution.NATIVE, list(plan.compiled.notes)
            if collates_natively(self, plan):
                collating.execution = Execution.NATIVE
            elif self._runs_in_workers(plan):
                collating.notes.append("runs in worker processes, and so does the dataset")
        return render([sampling, reading, collating])

    def _unused_state(self) -> State | None:
        return None if self._position is not None and self._position.is_used else self._loaded

    def _next_start(self) -> State:
        """Persistent workers keep their first seed."""
        latest = self._position if self._iterator is not None else None
        seed, repetition = (latest.seed, latest.repetition + 1) if latest is not None else (None, 0)
        return State([], [], seed, repetition, None)

    def _start(self) -> State:
        self._loaded = self._unused_state()
        if (callback := active_callback()) and (start := callback.take_start(self)):
            if start.state is not None:
                self._load(start.state)
            if self._loaded and not start.resumes_step:
                self._loaded = self._loaded._replace(progress=None)
        if self._loaded is not None:
            generators.load(own_generators(self), self._loaded.generators)
        return self._loaded or self._next_start()

    def _new_iterator(self, plan: CompiledDataset | NotTraced, position: Position) -> EpochIterator:
        if isinstance(plan, NotTraced):
            return python_iterator(self, position)
        kind = NativeWorkerIterator if self._runs_in_workers(plan) else CompiledIterator
        return kind(self, position, plan, self._cache)

    def _can_restart(self, plan: CompiledDataset | NotTraced, position: Position) -> bool:
        kept = self._iterator
        if not isinstance(kept, EpochIterator) or kept.position.seed != position.seed:
            return False
        if isinstance(kept, NativeWorkerIterator):
            return True
        program = kept.program if isinstance(kept, CompiledIterator) else None
        return program is (plan if isinstance(plan, CompiledDataset) else None)

    def __iter__(self) -> EpochIterator:
        plan, position = self._plan(), Position(self, self._start())
        self._position, iterator = position, self._iterator
        if isinstance(iterator, EpochIterator) and self._can_restart(plan, position):
            iterator.restart(self, position)
        else:
            self._iterator = iterator = None  # which stops its workers
            iterator = self._new_iterator(plan, position)
        if self.persistent_workers and self.num_workers:
            self._iterator = iterator
        iterator.skip_delivered()
        return iterator

    def _state(self, is_within_epoch: bool = True) -> State:
        if (loaded := self._unused_state()) is not None:
            return loaded
        position, state = self._position, self._next_start()
        if position is not None and is_within_epoch and (progress := position.progress()):
            state = State([], [], position.seed, position.repetition, progress)
        states = map(generators.get_state, own_generators(self))
        encoded = list(map(generators.encode, states))
        return state._replace(lengths=lengths_of(self), generators=encoded)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch delivered, as plain data that survives JSON.

        Once the loop has ended, that is the start of the next epoch.
        """
        state = self._state()
        is_unordered = self.num_workers and not self.in_order
        if state.progress and is_unordered and self._has_workers():
            raise RuntimeError("with in_order=False, a state can be saved only between epochs")
        return state.to_dict()

    def _state_for_trainer(self, has_ended_epoch: bool, is_ahead: bool) -> dict[str, Any]:
        """For Lightning, which may end an epoch early, and may have read one more batch."""
        state = self._state(not has_ended_epoch and (self.in_order or not self.num_workers))
        if is_ahead and (at := state.progress) and at.delivered:
            state = state._replace(progress=at._replace(delivered=at.delivered - 1))
        return state.to_dict()

    def _load(self, state: Mapping[str, Any]) -> None:
        self._loaded, self._position = read_state(state, self), None

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next epoch continue from what `state_dict` returned.

        It raises `ValueError`, and changes nothing, if the state is damaged, or is from the middle
        of an epoch of another length.
        """
        self._load(state)
