"""Runs a dataset's program on the thread pool, for the batches of indices that it is asked for."""

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._base import machine
from ...._execution.iteration import Iteration
from ...._interop.generators.replay import Replay
from ...._plan.physical.plan import Purpose, Settings
from ...._runtime.core.draws import Seed
from ...._runtime.core.stacker import Stacker
from ...._runtime.core.transform import Step, Transform
from ...._runtime.iterators.cursor import Cursor
from ...._runtime.iterators.requests import PINNED_BATCHES, PINNED_BYTES, Requests
from ...._types.options import Options
from ...._workers import shutdown
from .compiling import CompiledDataset
from .keys import Keys
from .naming import name_sample
from .samples import SampleType

_LABEL = "DataLoader"
_SHARE_FOR_ROW_INDEX = 1 / 8
#: Python on the pool's threads is slower than torch, so it may do only a share of the rows.
_FEWEST_ROWS_JUDGED, _MOST_PYTHON_SHARE = 64, 1 / 8


class PythonRow:
    """What `dataset[index]` returned or raised, for a row that the program left to Python."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.sample = self.error = None
        try:
            self.sample = function(*arguments)
        except Exception as error:
            self.error = error


class Samples:
    """Turns one epoch's rows into what `dataset[index]` returns, and counts Python's."""

    def __init__(self, sample_type: SampleType, dataset: Any) -> None:
        self._type, self._dataset = sample_type, dataset
        self.rows = self.python_rows = 0

    @property
    def are_too_often_python(self) -> bool:
        return self.python_rows > _MOST_PYTHON_SHARE * max(self.rows, _FEWEST_ROWS_JUDGED)

    def _sample(self, row: Any, index: int) -> Any:
        if type(row) is not PythonRow:
            return self._type.sample(iter(row))
        if row.error is not None:
            name_sample(row.error, self._dataset, index)
            raise row.error
        self.python_rows += 1
        return row.sample

    def of(self, rows: Iterable[Any], indices: NDArray[np.int64]) -> list[Any]:
        self.rows += len(indices)
        return list(map(self._sample, rows, indices.tolist()))


class _Unstacked:
    def __init__(self, rows: list[Any], describe: object) -> None:
        self.rows = rows


class Batches(Cursor):
    """`take` gives a tuple of stacked columns if it can, and otherwise a list of rows.

    Each of those is a tuple of arrays or a `PythonRow`.
    """

    def __init__(
        self,
        dataset: CompiledDataset,
        keys: Keys,
        capacity: int,
        *,
        stacks: bool,
        takes_pinned_memory: bool = False,
        allocate_pinned: Callable[[int], NDArray[np.uint8] | None] | None = None,
        cores: int | None = None,
    ) -> None:
        """`cores` is a worker's share. A worker seldom meets an image twice, so it indexes none."""
        self._dataset, self._keys, self._capacity, self._cores = dataset, keys, capacity, cores
        self._stacks, self._takes_pinned_memory = stacks, takes_pinned_memory
        self._allocate_pinned = allocate_pinned
        self._is_pinned = takes_pinned_memory or allocate_pinned is not None
        self._requests: deque[tuple[NDArray[np.int64], int]] = deque()
        #: How many of those the runtime has been given, and how many it may have.
        self._started, self._most_started = 0, PINNED_BATCHES if self._is_pinned else capacity

    def _build(self) -> tuple[Iteration, Requests]:
        dataset, cores = self._dataset, self._cores or machine.pool_width()
        settings = Settings(Purpose.ITERATE, True, cores, None, shutdown.is_exiting)
        iteration = Iteration(settings, Options())
        run = iteration.run
        if dataset.compiled.uses_row_index and self._cores is None:
            dataset.row_index.limit(run.reserve_budget(_SHARE_FOR_ROW_INDEX))
        if self._takes_pinned_memory:
            run.allow_pinned()
        step = Step(partial(PythonRow, dataset.function), _LABEL, Seed(self._keys.own, 0, 0))
        transform = Transform(run, [step], program=dataset.compiled.program)
        if dataset.traced.generators:
            replay = Replay(dataset.function, dataset.traced.guard)
            transform.translate_draws(0, self._keys.translated, partial(PythonRow, replay))
        stacker = Stacker(run, _LABEL, _Unstacked, is_native=self._stacks)
        bounds = iteration.limits.for_requests(dataset.traced)
        return iteration, Requests(run, _LABEL, transform, stacker, bounds, self._capacity)

    def _open(self) -> bool:
        """After an interrupt it runs again, and repeats the open requests."""
        iteration, root = self._build()
        shutdown.running.setdefault(id(self), self)
        self._forget_position()
        self._attach(iteration.run, root, False)
        self._started = 0
        self._start_requests()
        return True

    def _start_requests(self) -> None:
        root: Any = self._root
        try:
            while root is not None and self._started < min(len(self._requests), self._most_started):
                root.request(*self._requests[self._started], self._allocate_pinned)
                self._started += 1
        except BaseException:
            self._detach()  # the count may be one short, so all of them start again
            raise

    def _stopped(self, finished: bool, failure: BaseException | None) -> None:
        self._detach()
        raise failure or SystemExit  # only the interpreter's exit stops it without a failure

    def request(self, indices: NDArray[np.int64], number: int) -> None:
        """The batch's `number` in its epoch keys its draws."""
        self._requests.append((indices, number << 32))
        if self._root is None:
            self._open()
        else:
            self._start_requests()

    def take(self) -> tuple[Any, ...] | list[Any]:
        self._start_requests()
        batch = next(self)
        self._started -= 1
        self._requests.popleft()
        if type(batch) is tuple:
            if self._is_pinned:
                size = sum(column.nbytes for column in batch)
                self._most_started = max(PINNED_BATCHES, PINNED_BYTES // max(size, 1))
            return batch
        return batch.rows if type(batch) is _Unstacked else list(batch)

    def close(self) -> None:
        self._exclusively(self._detach)
