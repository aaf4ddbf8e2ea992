"""The iterator that users hold: one iteration over a dataset, from its first `next` to its end."""

import os
import threading
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol, Self

from .._checkpoint import resharding, samples
from .._checkpoint import state as states
from .._checkpoint.files import FileCheck
from .._checkpoint.positions import decode_position, encode_position
from .._ops.seeding import is_inside_pipeline
from .._plan.analysis.generator_keys import Access, GeneratorKeys
from .._plan.analysis.seeds import SeedAllocator
from .._plan.logical.node import Node
from .._plan.physical.operators import Apply, Mode, Operator
from .._plan.physical.plan import Purpose
from .._plan.planner import Planner
from .._runtime.core import counters
from .._runtime.core.iterator import Iterator
from .._runtime.iterators.cursor import Cursor
from .._runtime.iterators.prefetch import Prefetch
from .._workers import shutdown
from . import safety
from .builders import build
from .diagnostics import final_warnings
from .iteration import Context, Iteration
from .watch import Watch, has_epochs

#: Returns a position. Encoding one is put off, since few are ever asked for.
Bookmark = Callable[[], dict[str, Any] | None]

#: Two iterators that start at once must not take the same epoch. It also keeps an iterator's seeds
#: and position in step, for a state that another thread asks for.
_planning = threading.RLock()


class Recorder(Protocol):
    def watch(self, cursor: Cursor, node: Node, root: Iterator, planning: int = 0) -> None: ...


#: Told of every iteration, while a profile is on.
_recorder: Recorder | None = None


def _mark_last_ring(operator: Operator, iterator: Iterator | None) -> None:
    """Assignments take so little time that the ring before them follows the training loop too."""
    if isinstance(operator, Apply) and operator.stages[0].deferred and operator.compiled is None:
        operator, iterator = operator.inputs[0], iterator and iterator.input
    if operator.mode is Mode.NATIVE and isinstance(iterator, Prefetch):
        iterator.mark_as_last()


class DatasetIterator(Cursor):
    """One pass over a dataset, as `iter(dataset)` returns it.

    It starts no thread, and uses up no epoch, before the first `next`. An element that fails raises
    in its place, and the next call goes on after it. Threads may share it. It is closed when it is
    dropped, or at the end of a `with` block.
    """

    #: An interrupt may leave `__init__` undone, and the iterator is finalized all the same.
    _reports: Callable[[], list[str]] = list
    _watch: Watch | None = None
    #: Its consumer copies to a GPU, and keeps each array until that has ended.
    takes_pinned_memory = False

    def __init__(self, planner: Planner) -> None:
        self._planner, self._node = planner, planner.root
        self._known_graph: states.Graph | None = None
        self._samples: list[samples.Sample] | None = None
        self._seeds: list[list[int]] | None = None  # known once it has begun, or is loaded
        self._loaded: dict[str, Any] | None = None  # where to begin, until it has
        self._first_elements: dict[Node, samples.Sample] = {}  # likewise
        self._file_check: FileCheck | None = None
        self._finished = self._closed = False
        self._is_nested = is_inside_pipeline()

    def _open(self) -> bool:
        if self._finished or self._closed:
            return False
        resuming, began = self._seeds is not None, counters.now()
        position = self._bookmark()() if resuming else None
        with _planning:
            seeds = self._new_allocator(self._seeds)
            context, root = self._build(seeds)
            self._seeds = seeds.taken
            if not resuming:
                self._use_up_epoch(seeds)
        run, mode = context.run, context.plan.root.mode
        self._file_check = file_check = FileCheck(self._node, context.iteration.downloads, position)
        if position is not None:
            self._set_start(decode_position(position, run))
        self._loaded, self._first_elements = None, {}
        self._reports = partial(final_warnings, self._node, run)
        if self.takes_pinned_memory:
            run.allow_pinned()
        if context.captures or (context.captures is not None and mode is not Mode.NATIVE):
            self._watch = self._watch or Watch(self._node)
            self._watch.follow(context)
            self._steps_to_check = 1
        shutdown.running.setdefault(id(self), self)
        whole_chunks = isinstance(root, Prefetch) and mode is not Mode.RUNS_PYTHON
        if (recorder := self._own_recorder()) is not None:
            recorder.watch(self, self._node, root, planning=counters.now() - began)
        with file_check.restoring():
            self._attach(run, root, whole_chunks)
        return True

    def _build(self, seeds: SeedAllocator) -> tuple[Context, Iterator]:
        plan = self._planner.plan(Purpose.ITERATE, is_alone=shutdown.is_exiting)
        safety.check_plan(plan, seeds)
        iteration = Iteration(plan.settings, self._planner.options)
        iteration.first_elements = self._first_elements
        context = Context.seeded(iteration, plan, seeds, self._access())
        context = context._replace(captures=[] if has_epochs(plan) else None)
        root = build(context)
        _mark_last_ring(plan.root, root)
        return context, root

    def _check(self) -> None:
        if (watch := self._watch) is not None:
            self._steps_to_check = 1  # also if it raises
            if watch.needs_new_plan():
                self._detach()
            self._steps_to_check = watch.stride

    def _detach(self) -> None:
        if self._watch is not None:
            self._watch.follow(None)
        super()._detach()

    def _new_allocator(self, saved: list[list[int]] | None = None) -> SeedAllocator:
        return SeedAllocator(self._planner.options.seed, saved)

    def _allocated(self, saved: list[list[int]] | None, access: Access) -> SeedAllocator:
        allocator, requests = self._new_allocator(saved), self._planner.seed_requests()
        allocator.allocate(requests)
        GeneratorKeys(requests, allocator.taken, access)
        return allocator

    def _access(self) -> Access:
        """How it treats the generators that its stages draw in place of."""
        return Access.ADVANCE if self._loaded is None else Access.RESUME

    def _use_up_epoch(self, allocator: SeedAllocator) -> None:
        allocator.commit()

    def _own_recorder(self) -> Recorder | None:
        return None if self._is_nested else _recorder

    def _stopped(self, finished: bool, failure: BaseException | None) -> None:
        """Unless it has ended or been closed, the next call goes on from the last element."""
        self._finished = finished
        self._detach()
        if finished:
            self._forget_position()
        if failure is not None:
            raise failure
        if (
            shutdown.is_exiting
            and not finished
            and threading.current_thread() is not threading.main_thread()
        ):
            raise SystemExit  # which ends a daemon thread in silence
        self._give_warnings()

    def _give_warnings(self) -> None:
        reports, self._reports = self._reports, list
        for message in reports():
            warnings.warn(message, stacklevel=3)

    def _bookmark(self) -> Bookmark:
        # In this order, since another thread may be starting the iteration, or ending it.
        loaded, state, has_ended = self._loaded, self._position(), self._finished
        if has_ended or loaded:
            return lambda: None if has_ended else loaded
        return partial(self._file_check.position_at if self._file_check else encode_position, state)

    def _graph(self) -> states.Graph:
        self._known_graph = self._known_graph or states.graph_of(self._node)
        return self._known_graph

    def _state_at(self, bookmark: Bookmark | None) -> dict[str, Any]:
        """The state at `bookmark`, or without one, at the last element delivered."""
        with _planning:
            seeds = self._seeds
            if seeds is None:
                allocator = self._allocated(None, Access.PEEK)
                seeds, bookmark = allocator.taken, None
            bookmark = bookmark or self._bookmark()
        if self._samples is None:
            self._samples = samples.of(self._node)
        graph = self._graph().signatures
        data = self._samples + samples.of_generators(self._node, self._first_elements)
        return states.to_dict(states.State(graph, seeds, bookmark(), data))

    def state_dict(self) -> dict[str, Any]:
        """The position after the last element delivered, as plain data that survives JSON.

        Give it to `load_state_dict` on an iterator of the same pipeline, in any process.

        >>> iter(Dataset.range(5)).state_dict()["format"]
        'pipeline-iterator'
        """
        return self._state_at(None)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes on from what `state_dict` returned, with the same elements and random draws.

        The dataset's later epochs follow the saved run too. It raises `ValueError`, and changes
        nothing, if the state is damaged, or is from another pipeline or other data.

        >>> first, second = iter(Dataset.range(5)), iter(Dataset.range(5))
        >>> print(next(first), next(first))
        0 1
        >>> second.load_state_dict(first.state_dict())
        >>> print(*second)
        2 3 4
        """
        self._load(states.from_dict(state))

    def _load(self, saved: states.State) -> None:
        saved = resharding.for_these_ranks(states.upgraded(saved, self._graph()), self._graph())
        states.check_graph(saved.graph, self._graph().signatures)
        samples.check(self._node, saved.data)

        def replace_position() -> None:
            self._detach()
            with _planning:
                allocator = self._allocated(saved.seeds, Access.RESUME)
                allocator.commit()
                self._forget_position()
                self._file_check = None
                self._seeds, self._loaded = allocator.taken, saved.position
                self._finished, self._closed = saved.position is None, False
                has_begun = saved.position not in (None, {"skip": 0})
                self._first_elements = samples.by_generator(
                    self._node, saved.data if has_begun else ()
                )

        if not self._exclusively(replace_position):
            raise RuntimeError("cannot load a state from inside the iterator's own next()")

    def close(self) -> None:
        """Stops the threads and frees the buffers. After it, `next` raises `StopIteration`.

        >>> elements = iter(Dataset.counter())
        >>> elements.close()
        >>> list(elements)
        []
        """
        self._closed = True
        self._interrupt()
        self._exclusively(self._detach)
        self._give_warnings()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _finalize(self) -> None:
        self._detach()
        if not shutdown.is_exiting:
            self._give_warnings()

    def __reduce__(self) -> Any:
        raise TypeError("an iterator cannot be pickled or copied; save its state_dict()")


def is_recording() -> bool:
    return _recorder is not None


def record_with(recorder: Recorder | None) -> None:
    """Sets the recorder, and shows it the iterations that are under way."""
    global _recorder
    _recorder = recorder
    for iterator in shutdown.running.values():
        if not isinstance(iterator, DatasetIterator):  # a DataLoader's has no graph
            continue
        if (root := iterator._root) is not None and (own := iterator._own_recorder()):
            own.watch(iterator, iterator._node, root)


def _leave_to_the_parent() -> None:
    global _planning, _recorder
    _planning, _recorder = threading.RLock(), None


os.register_at_fork(after_in_child=_leave_to_the_parent)
