"""The consumer's side of `distribute`: hands out portions, and takes their pieces in a fixed order.

A portion's rows depend only on where it is, so a lost one is simply asked for again.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from ..._runtime.core.run import Run
from ..common import MOST_DEATHS, POLL_SECONDS
from ..serialization import Classes, Raised, pack_work, unpack
from .actor import Cost, Job, Reply, Request, as_arrays
from .cluster import Actors, ray_module

#: Requests that each actor has been sent and whose replies have not been taken.
_AHEAD = 2
_PORTION_SECONDS, _PORTION_BYTES, _FIRST_ROWS, _GROWTH = 0.1, 8 << 20, 16, 4

Piece = tuple[list[Any], list[int]]


class Rows(NamedTuple):
    """What is divided into portions."""

    label: str
    #: Negative if they never end.
    total: int
    #: A portion is a multiple of this many.
    unit: int
    #: Each row names a file.
    by_file: bool


@dataclass(eq=False)
class _Partition:
    first: int
    length: int
    #: That have been taken.
    rows: int = 0
    #: Of actors that were working on it.
    deaths: int = 0
    worker: int = -1
    actor: Any = None
    ticket: int = 0
    replies: deque[Any] = field(default_factory=deque)

    def cancel(self) -> None:
        for reply in self.replies:
            ray_module().cancel(reply)


class Feed:
    def __init__(self, actors: Actors, job: Job, rows: Rows, run: Run) -> None:
        self._actors, self._job, self._rows, self._run = actors, job, rows, run
        #: A reference to the job, once it is in Ray's store, and the classes in it.
        self._work, self._classes = list[Any](), Classes({})
        self._cause_of_death = ""
        self._total = 2**62 if rows.total < 0 else rows.total
        self._length = 1 if rows.by_file else rows.unit if rows.unit > 1 else _FIRST_ROWS
        self._tickets = count()
        # Of the repetition that is under way.
        self._job_id, self._number, self._next = "", 0, 0
        self._queue: deque[_Partition] = deque()
        self._used: dict[int, Any] = {}
        #: While a profile is on, it is told what the actors' stages took.
        self.on_costs: Callable[[list[Cost]], None] | None = None
        self._warnings: dict[object, list[str]] = {}
        warnings = self._warnings
        run.reports.append(lambda: "; ".join(text for own in warnings.values() for text in own))

    def _ask(self, portion: _Partition) -> None:
        """Keeps the portion's actor busy."""
        if portion.actor is None:
            others = [other.worker for other in self._queue if other.actor is not None]
            portion.worker = min(range(self._actors.count), key=others.count)
            portion.actor, portion.ticket = self._actors.get(portion.worker), next(self._tickets)
        where = portion.first, portion.length, portion.rows
        request = Request(self._job_id, portion.ticket, self._number, *where, bool(self.on_costs))
        self._used[id(portion.actor)] = portion.actor
        while len(portion.replies) < (_AHEAD if self._rows.by_file else 1):
            portion.replies.append(portion.actor.piece.remote(request, self._work))

    def _top_up(self) -> None:
        wanted = self._actors.count * (1 if self._rows.by_file else _AHEAD)
        while len(self._queue) < wanted and self._next < self._total:
            self._queue.append(_Partition(self._next, min(self._length, self._total - self._next)))
            self._next += self._length
        for portion in self._queue:
            self._ask(portion)

    def _resize(self, portion: _Partition, reply: Reply) -> None:
        unit, spread = self._rows.unit, self._total // (_AHEAD * self._actors.count)
        by_time = _PORTION_SECONDS / max(reply.seconds, 1e-6)
        fitting = portion.length * min(by_time, _PORTION_BYTES / max(reply.size, 1), _GROWTH)
        self._length = unit * max(1, int(min(fitting, spread)) // unit)

    def _reply(self, portion: _Partition) -> Reply | None:
        """None if its actor has died."""
        ray, reference = ray_module(), portion.replies.popleft()
        try:
            while not ray.wait([reference], timeout=POLL_SECONDS)[0]:
                if self._run.is_cancelled:
                    raise InterruptedError
            reply = unpack(ray.get(reference), self._classes)
        except ray.exceptions.RayError as error:
            self._cause_of_death = str(error).strip().rpartition("\n")[2]
            return None
        if isinstance(reply, Raised):
            raise reply.exception()
        assert isinstance(reply, Reply)
        self._warnings[self._job_id, id(portion.actor)] = reply.warnings
        if self.on_costs:
            self.on_costs(reply.costs)
        return reply

    def _after_a_death(self, portion: _Partition) -> Reply | None:
        """Asks again, ahead of all other work. One that keeps killing is halved, to a unit."""
        dead, worker, unit = portion.actor, portion.worker, self._rows.unit
        portion.deaths += self._actors.replace(worker, dead)
        for other in (portion, *self._queue):
            if other.actor is dead:
                other.actor, other.replies = None, deque()
        if portion.deaths > 1 and portion.length > unit and not portion.rows:
            portion.length = unit * max(1, portion.length // unit // 2)
            portion.deaths, self._length = 1, portion.length
            self._start_over(portion.first + portion.length)
        elif portion.deaths > MOST_DEATHS:
            end = portion.first + portion.length
            what = "file" if self._rows.by_file else "element"
            which = (
                f"{what} {end - 1}"
                if portion.length == 1
                else f"{what}s {portion.first} to {end - 1}"
            )
            error = RuntimeError(
                f"{MOST_DEATHS} actors in a row died on {which} of {self._rows.label}, in "
                f"this epoch's order: {self._cause_of_death}"
            )
            return Reply([(error, True, 0, None, 0)], 1, 0, 0, end, [], [])
        portion.actor, portion.ticket = self._actors.get(worker), next(self._tickets)
        self._ask(portion)
        return None

    def _start_over(self, position: int) -> None:
        """From the portion after the first."""
        while len(self._queue) > 1:
            self._queue.pop().cancel()
        self._next = position

    def _take(self) -> list[Any]:
        portion = self._queue[0]
        while not (reply := self._reply(portion) or self._after_a_death(portion)):
            continue
        by_file = self._rows.by_file
        if not by_file and not portion.rows:
            self._resize(portion, reply)
        portion.rows, portion.deaths = portion.rows + reply.rows, 0
        if reply.end not in (None, portion.first + portion.length):
            self._start_over(reply.end)
        if reply.end is not None:
            self._queue.popleft()
        elif by_file:
            self._queue.rotate(-1)
        return [_received(segment) for segment in reply.segments]

    def _place(self) -> list[int]:
        """Where portions start again, and then the first, length and rows of those that go on."""
        begun = [portion for portion in self._queue if portion.rows or self._rows.by_file]
        waiting = self._queue[len(begun)].first if len(begun) < len(self._queue) else self._next
        return [waiting, *(n for each in begun for n in (each.first, each.length, each.rows))]

    def pieces(self, number: int, place: list[int] | None) -> Iterator[Piece]:
        if not self._work:
            parcel, self._classes = pack_work(self._job, "the pipeline")
            self._work.append(ray_module().put(as_arrays(parcel)))
        self._next, *begun = place or [0]
        self._queue = deque(map(_Partition, begun[::3], begun[1::3], begun[2::3]))
        self._job_id, self._number, self._used = os.urandom(8).hex(), number, {}
        try:
            self._top_up()
            while self._queue:
                segments = self._take()
                self._top_up()
                yield segments, self._place()
        finally:
            while self._queue and ray_module().is_initialized():
                self._queue.pop().cancel()
            for actor in self._used.values() if ray_module().is_initialized() else ():
                actor.forget.remote(self._job_id)


def _received(segment: Any) -> Any:
    is_raised = isinstance(segment, tuple) and isinstance(segment[0], Raised)
    return (segment[0].exception(), *segment[1:]) if is_raised else segment
