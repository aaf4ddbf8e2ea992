"""Ray's actor, which does the jobs that it is sent, and what it and the consumer say."""

import sys
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..serialization import Classes, Parcel, Raised, pack, unpack_work


class Request(NamedTuple):
    """For the next piece of a portion. The first for a `ticket` begins it, after `rows` rows."""

    job: str
    ticket: int
    number: int
    first: int
    length: int
    rows: int
    is_profiled: bool


class Cost(NamedTuple):
    label: str
    is_python: bool
    rows: int
    cpu: float
    wall: float


class Reply(NamedTuple):
    segments: list[Any]
    rows: int
    size: int
    seconds: float
    #: The position after the portion, once it has all been sent.
    end: int | None
    warnings: list[str]
    costs: list[Cost]


class Job(Protocol):
    """One pass. Each actor gets a copy."""

    def piece(self, request: Request) -> Reply | None: ...

    def close(self) -> None: ...


def _sendable(segment: Any, classes: Classes) -> Any:
    if isinstance(segment, tuple) and segment[1]:
        return Raised.of(segment[0], classes), *segment[1:]
    return segment


class Actor:
    def __init__(self, paths: list[str]) -> None:
        sys.path += [path for path in paths if path not in sys.path]
        self._jobs: dict[str, tuple[Job, Classes]] = {}

    def piece(self, request: Request, work: list[Any]) -> Parcel:
        """`work` holds a reference to the job, which is fetched only once."""
        try:
            if request.job not in self._jobs:
                self._jobs[request.job] = unpack_work(sys.modules["ray"].get(work[0]))
            job, classes = self._jobs[request.job]
            if reply := job.piece(request):
                reply.segments[:] = [_sendable(each, classes) for each in reply.segments]
            return as_arrays(pack(reply, classes))
        except BaseException as error:
            return as_arrays(pack(Raised.of(error)))

    def forget(self, job: str) -> None:
        if job in self._jobs:
            self._jobs.pop(job)[0].close()


def as_arrays(parcel: Parcel) -> Parcel:
    """Ray shares those through its store, without a copy."""
    return [parcel[0], *(np.frombuffer(part, np.uint8) for part in parcel[1:])]
