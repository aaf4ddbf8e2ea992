"""One pass's calls of a function in worker processes. What a dead worker held is done again."""

import threading
import time
from collections.abc import Sequence
from typing import Any

from ..._runtime.core import draws
from ..._runtime.core.run import Run
from ..._runtime.core.transform import Failed
from ..common import MOST_DEATHS
from ..serialization import Raised, digest_of, pack, pack_work, unpack
from .channel import Channel
from .fork_server import Work
from .pool import ProcessPool, Worker, cause_of

#: After a pass is dropped, a worker has this long to finish its chunk, and be kept.
_SECONDS_OF_GRACE = 0.3

#: A row, as `draws.current_row` gives it, and the function's arguments.
Call = tuple[tuple[int, int, int], tuple[Any, ...]]


class Calls:
    def __init__(
        self, crew: ProcessPool, work: Work, label: str, count: int, run: Run, batching: object
    ) -> None:
        self._crew, self._work, self._label, self._count = crew, work, label, count
        self._run, self._stopped_at, self._batching = run, 0.0, batching
        self._assigning = threading.Lock()
        self._digest: object = None

    def _assign(self) -> None:
        """The function is packed for each pass, so that workers see what it captures now."""
        with self._assigning:
            if self._digest is None:
                parcel, classes = pack_work(self._work, self._label)
                self._crew.assign(digest := digest_of(parcel), parcel, classes)
                self._digest = digest

    def has_changed(self) -> bool:
        """Since the function was sent."""
        return self._digest not in (None, digest_of(pack_work(self._work, self._label)[0]))

    def renew(self) -> None:
        with self._assigning:
            self._digest = None

    def _wait(self) -> None:
        if self._run.is_cancelled:
            self._stopped_at = self._stopped_at or time.monotonic()
            if time.monotonic() - self._stopped_at >= _SECONDS_OF_GRACE:
                raise InterruptedError

    def _exchange(self, worker: Worker, lane: Channel, calls: Sequence[Call]) -> list[Any]:
        try:
            request = pack((calls, self._batching), worker.classes)
        except Exception as error:
            if len(calls) == 1:
                return [Failed(error)]
            return [self._exchange(worker, lane, [call])[0] for call in calls]
        lane.add(request)
        lane.send(self._wait)
        outcomes = [_outcome(reply, worker) for reply in lane.receive(self._wait)]
        if len(outcomes) < len(calls):  # the worker could not unpack one of them
            return [self._exchange(worker, lane, [call])[0] for call in calls]
        return outcomes

    def _one_by_one(self, calls: Sequence[Call]) -> list[Any]:
        """In a worker that does nothing else, so that a death is known to be one element's."""
        outcomes: list[Any] = []
        deaths = 0
        while len(outcomes) < len(calls) and not self._run.is_cancelled:
            try:
                with self._crew.lending(1, self._wait, alone=True) as (worker, lane):
                    for call in calls[len(outcomes) :]:
                        outcomes += self._exchange(worker, lane, [call])
                        deaths = 0
            except ConnectionError:
                deaths = (deaths + 1) % MOST_DEATHS
                fate = f"the last {cause_of(worker.exit_code)}"
                problem = f"{MOST_DEATHS} workers in a row died on this element; {fate}"
                outcomes += [] if deaths else [Failed(RuntimeError(problem))]
        return outcomes

    def many(self, calls: Sequence[Call]) -> list[Any]:
        """For each call its result, or a Failed."""
        self._assign()
        try:
            with self._crew.lending(self._count, self._wait, alone=False) as (worker, lane):
                return self._exchange(worker, lane, calls)
        except ConnectionError:
            return self._one_by_one(calls)

    def one(self, *arguments: Any) -> Any:
        row = draws.current_row()
        assert row is not None
        (outcome,) = self.many([(row, arguments)])
        if isinstance(outcome, Failed):
            raise outcome.error
        return outcome


def _outcome(reply: Any, worker: Worker) -> Any:
    try:
        outcome = unpack(reply, worker.classes)
    except Exception as error:
        return Failed(error)
    return Failed(outcome.exception()) if isinstance(outcome, Raised) else outcome
