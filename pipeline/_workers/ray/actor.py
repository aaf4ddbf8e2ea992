"""The Ray actor that runs jobs, and the messages between it and the consumer."""

import sys
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..serialization import ClassTable, Payload, RemoteError, pack, unpack_work


class Request(NamedTuple):
    """Asks for a partition's next rows. The first request of an attempt skips `rows` rows."""

    job: str
    attempt: int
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
    #: The position after the partition, once it has all been sent.
    end: int | None
    warnings: list[str]
    costs: list[Cost]


class Job(Protocol):
    """One epoch's work. Each actor gets a copy."""

    def piece(self, request: Request) -> Reply | None: ...

    def close(self) -> None: ...


def _sendable(segment: Any, classes: ClassTable) -> Any:
    if isinstance(segment, tuple) and segment[1]:
        return RemoteError.of(segment[0], classes), *segment[1:]
    return segment


class Actor:
    def __init__(self, paths: list[str]) -> None:
        sys.path += [path for path in paths if path not in sys.path]
        self._jobs: dict[str, tuple[Job, ClassTable]] = {}

    def piece(self, request: Request, work: list[Any]) -> Payload:
        """`work` holds a reference to the job, which is fetched only once."""
        try:
            if request.job not in self._jobs:
                self._jobs[request.job] = unpack_work(sys.modules["ray"].get(work[0]))
            job, classes = self._jobs[request.job]
            if reply := job.piece(request):
                reply.segments[:] = [_sendable(each, classes) for each in reply.segments]
            return as_arrays(pack(reply, classes))
        except BaseException as error:
            return as_arrays(pack(RemoteError.of(error)))

    def forget(self, job: str) -> None:
        if job in self._jobs:
            self._jobs.pop(job)[0].close()


def as_arrays(payload: Payload) -> Payload:
    """Wraps the buffers as arrays, which Ray's object store shares without a copy."""
    return [payload[0], *(np.frombuffer(part, np.uint8) for part in payload[1:])]
