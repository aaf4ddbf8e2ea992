"""The consumer's side of `distribute`: assigns partitions, and reads replies in a fixed order.

A partition's rows depend only on its range, so a lost one is requested again.

A request that is no longer wanted is left to finish. `ray.cancel` can leave a gap in the actor's
sequence numbers, which stalls it for 30 seconds and then fails its queued requests.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from ..._runtime.core.run import Run
from ..common import MAX_DEATHS, POLL_SECONDS
from ..serialization import ClassTable, RemoteError, pack_work, unpack
from .actor import Cost, Job, Reply, Request, as_arrays
from .cluster import Actors, ray_module

#: How many requests each actor has outstanding.
_IN_FLIGHT = 2
_TARGET_SECONDS, _TARGET_BYTES, _FIRST_ROWS, _GROWTH = 0.1, 8 << 20, 16, 4

Output = tuple[list[Any], list[int]]


class Rows(NamedTuple):
    """Describes the rows that are divided into partitions."""

    label: str
    #: Negative if the dataset is infinite.
    total: int
    #: A partition's length is a multiple of this.
    unit: int
    #: Each row names a file.
    by_file: bool


@dataclass(eq=False)
class _Partition:
    first: int
    length: int
    #: How many of its rows have been received.
    rows: int = 0
    #: How many actors have died while running it.
    deaths: int = 0
    worker: int = -1
    actor: Any = None
    attempt: int = 0
    replies: deque[Any] = field(default_factory=deque)


class Dispatcher:
    def __init__(self, actors: Actors, job: Job, rows: Rows, run: Run) -> None:
        self._actors, self._job, self._rows, self._run = actors, job, rows, run
        #: A reference to the job, once it is in Ray's store, and the classes in it.
        self._work, self._classes = list[Any](), ClassTable({})
        self._cause_of_death = ""
        self._total = 2**62 if rows.total < 0 else rows.total
        self._length = 1 if rows.by_file else rows.unit if rows.unit > 1 else _FIRST_ROWS
        self._attempts = count()
        # The state of the current repetition.
        self._job_id, self._number, self._next = "", 0, 0
        self._queue: deque[_Partition] = deque()
        self._used: dict[int, Any] = {}
        #: While profiling, it receives the time that each of the actors' stages took.
        self.on_costs: Callable[[list[Cost]], None] | None = None
        self._warnings: dict[object, list[str]] = {}
        warnings = self._warnings
        run.reports.append(lambda: "; ".join(text for own in warnings.values() for text in own))

    def _request(self, partition: _Partition) -> None:
        """Assigns the partition to an actor if needed, and keeps its requests outstanding."""
        if partition.actor is None:
            others = [other.worker for other in self._queue if other.actor is not None]
            partition.worker = min(range(self._actors.count), key=others.count)
            partition.actor = self._actors.get(partition.worker)
            partition.attempt = next(self._attempts)
        rows, is_profiled = (partition.first, partition.length, partition.rows), bool(self.on_costs)
        request = Request(self._job_id, partition.attempt, self._number, *rows, is_profiled)
        self._used[id(partition.actor)] = partition.actor
        while len(partition.replies) < (_IN_FLIGHT if self._rows.by_file else 1):
            partition.replies.append(partition.actor.piece.remote(request, self._work))

    def _fill_queue(self) -> None:
        wanted = self._actors.count * (1 if self._rows.by_file else _IN_FLIGHT)
        while len(self._queue) < wanted and self._next < self._total:
            self._queue.append(_Partition(self._next, min(self._length, self._total - self._next)))
            self._next += self._length
        for partition in self._queue:
            self._request(partition)

    def _resize(self, partition: _Partition, reply: Reply) -> None:
        unit, spread = self._rows.unit, self._total // (_IN_FLIGHT * self._actors.count)
        by_time = _TARGET_SECONDS / max(reply.seconds, 1e-6)
        fitting = partition.length * min(by_time, _TARGET_BYTES / max(reply.size, 1), _GROWTH)
        self._length = unit * max(1, int(min(fitting, spread)) // unit)

    def _reply(self, partition: _Partition) -> Reply | None:
        """Waits for the partition's next reply. Returns None if its actor has died."""
        ray, reference = ray_module(), partition.replies.popleft()
        try:
            while not ray.wait([reference], timeout=POLL_SECONDS)[0]:
                if self._run.is_cancelled:
                    raise InterruptedError
            reply = unpack(ray.get(reference), self._classes)
        except ray.exceptions.RayError as error:
            self._cause_of_death = str(error).strip().rpartition("\n")[2]
            return None
        if isinstance(reply, RemoteError):
            raise reply.exception()
        assert isinstance(reply, Reply)
        self._warnings[self._job_id, id(partition.actor)] = reply.warnings
        if self.on_costs:
            self.on_costs(reply.costs)
        return reply

    def _retry(self, partition: _Partition) -> Reply | None:
        """Resubmits the partition first. If it keeps killing actors, halves it down to one unit."""
        dead, worker, unit = partition.actor, partition.worker, self._rows.unit
        partition.deaths += self._actors.replace(worker, dead)
        for other in (partition, *self._queue):
            if other.actor is dead:
                other.actor, other.replies = None, deque()
        if partition.deaths > 1 and partition.length > unit and not partition.rows:
            partition.length = unit * max(1, partition.length // unit // 2)
            partition.deaths, self._length = 1, partition.length
            self._restart_from(partition.first + partition.length)
        elif partition.deaths > MAX_DEATHS:
            end = partition.first + partition.length
            what = "file" if self._rows.by_file else "element"
            which = (
                f"{what} {end - 1}"
                if partition.length == 1
                else f"{what}s {partition.first} to {end - 1}"
            )
            error = RuntimeError(
                f"{MAX_DEATHS} actors in a row died on {which} of {self._rows.label}, in "
                f"this epoch's order: {self._cause_of_death}"
            )
            return Reply([(error, True, 0, None, 0)], 1, 0, 0, end, [], [])
        partition.actor, partition.attempt = self._actors.get(worker), next(self._attempts)
        self._request(partition)
        return None

    def _restart_from(self, position: int) -> None:
        """Drops all partitions but the first, and starts the next one at `position`."""
        while len(self._queue) > 1:
            self._queue.pop()
        self._next = position

    def _take(self) -> list[Any]:
        partition = self._queue[0]
        while not (reply := self._reply(partition) or self._retry(partition)):
            continue
        by_file = self._rows.by_file
        if not by_file and not partition.rows:
            self._resize(partition, reply)
        partition.rows, partition.deaths = partition.rows + reply.rows, 0
        if reply.end not in (None, partition.first + partition.length):
            self._restart_from(reply.end)
        if reply.end is not None:
            self._queue.popleft()
        elif by_file:
            self._queue.rotate(-1)
        return [_received(segment) for segment in reply.segments]

    def _position(self) -> list[int]:
        """Returns the next unstarted row, then `first, length, rows` of each open partition."""
        begun = [partition for partition in self._queue if partition.rows or self._rows.by_file]
        waiting = self._queue[len(begun)].first if len(begun) < len(self._queue) else self._next
        return [waiting, *(n for each in begun for n in (each.first, each.length, each.rows))]

    def pieces(self, number: int, position: list[int] | None) -> Iterator[Output]:
        if not self._work:
            payload, self._classes = pack_work(self._job, "the pipeline")
            self._work.append(ray_module().put(as_arrays(payload)))
        self._next, *begun = position or [0]
        self._queue = deque(map(_Partition, begun[::3], begun[1::3], begun[2::3]))
        self._job_id, self._number, self._used = os.urandom(8).hex(), number, {}
        try:
            self._fill_queue()
            while self._queue:
                segments = self._take()
                self._fill_queue()
                yield segments, self._position()
        finally:
            self._queue.clear()
            for actor in self._used.values() if ray_module().is_initialized() else ():
                actor.forget.remote(self._job_id)


def _received(segment: Any) -> Any:
    is_error = isinstance(segment, tuple) and isinstance(segment[0], RemoteError)
    return (segment[0].exception(), *segment[1:]) if is_error else segment
