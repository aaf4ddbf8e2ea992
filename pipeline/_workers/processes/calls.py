"""Calls a function in worker processes for one epoch, and retries calls whose worker died."""

import threading
import time
from collections.abc import Sequence
from typing import Any

from ..._runtime.core import draws
from ..._runtime.core.run import Run
from ..._runtime.core.transform import Failed
from ..common import MAX_DEATHS
from ..serialization import RemoteError, digest_of, pack, pack_work, unpack
from .channel import Channel
from .fork_server import Work
from .pool import ProcessPool, Worker, cause_of

#: After cancellation, a worker that finishes its chunk within this time is kept.
_GRACE_SECONDS = 0.3

#: A row, as `draws.current_row` gives it, and the function's arguments.
Call = tuple[tuple[int, int, int], tuple[Any, ...]]


class Calls:
    def __init__(
        self, pool: ProcessPool, work: Work, label: str, count: int, run: Run, batching: object
    ) -> None:
        self._pool, self._work, self._label, self._count = pool, work, label, count
        self._run, self._stopped_at, self._batching = run, 0.0, batching
        self._assigning = threading.Lock()
        self._digest: object = None

    def _assign(self) -> None:
        """Sends the function once per epoch, so that workers see its current captured values."""
        with self._assigning:
            if self._digest is None:
                payload, classes = pack_work(self._work, self._label)
                self._pool.assign(digest := digest_of(payload), payload, classes)
                self._digest = digest

    def has_changed(self) -> bool:
        """Whether the function or its captured values have changed since they were sent."""
        return self._digest not in (None, digest_of(pack_work(self._work, self._label)[0]))

    def renew(self) -> None:
        with self._assigning:
            self._digest = None

    def _wait(self) -> None:
        if self._run.is_cancelled:
            self._stopped_at = self._stopped_at or time.monotonic()
            if time.monotonic() - self._stopped_at >= _GRACE_SECONDS:
                raise InterruptedError

    def _exchange(self, worker: Worker, channel: Channel, calls: Sequence[Call]) -> list[Any]:
        try:
            request = pack((calls, self._batching), worker.classes)
        except Exception as error:
            if len(calls) == 1:
                return [Failed(error)]
            return [self._exchange(worker, channel, [call])[0] for call in calls]
        channel.add(request)
        channel.send(self._wait)
        outcomes = [_outcome(reply, worker) for reply in channel.receive(self._wait)]
        if len(outcomes) < len(calls):  # the worker could not unpack one of them
            return [self._exchange(worker, channel, [call])[0] for call in calls]
        return outcomes

    def _one_by_one(self, calls: Sequence[Call]) -> list[Any]:
        """Retries the calls singly in a dedicated worker, to find the element that kills it."""
        outcomes: list[Any] = []
        deaths = 0
        while len(outcomes) < len(calls) and not self._run.is_cancelled:
            try:
                with self._pool.lease(1, self._wait, alone=True) as (worker, channel):
                    for call in calls[len(outcomes) :]:
                        outcomes += self._exchange(worker, channel, [call])
                        deaths = 0
            except ConnectionError:
                deaths = (deaths + 1) % MAX_DEATHS
                cause = f"the last {cause_of(worker.exit_code)}"
                problem = f"{MAX_DEATHS} workers in a row died on this element; {cause}"
                outcomes += [] if deaths else [Failed(RuntimeError(problem))]
        return outcomes

    def many(self, calls: Sequence[Call]) -> list[Any]:
        """Returns a result or a `Failed` for each call."""
        self._assign()
        try:
            with self._pool.lease(self._count, self._wait, alone=False) as (worker, channel):
                return self._exchange(worker, channel, calls)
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
    return Failed(outcome.exception()) if isinstance(outcome, RemoteError) else outcome
