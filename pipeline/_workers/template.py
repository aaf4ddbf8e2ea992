"""The process that workers are forked from, and the workers' loop.

It is a fresh interpreter, so forking it is safe whatever the trainer has started, such as CUDA or
threads. It loads the function once, and the workers share those pages.
"""

import ctypes
import gc
import os
import random
import select
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._runtime import draws
from .lanes import Lane
from .parcels import Classes, Parcel, Raised, pack, unpack, unpack_work

LOAD, FORK, END = b"l", b"f", b"e"
_MOST_DESCRIPTORS = 16
_SECONDS_BETWEEN_LOOKS = 0.25
_PR_SET_PDEATHSIG = 1


class Work(NamedTuple):
    function: Callable[..., Any]
    #: Applied to each result, if the request wants arrays.
    with_arrays: Callable[[Any], Any]


def _seed_generators(key: int, row: int) -> None:
    """For each element, so that a result depends on neither the worker nor a redo."""
    seed = draws.derive(draws.derive(key, row), 2**64 - 1)
    random.seed(seed)
    np.random.seed([seed >> 32, seed & 0xFFFFFFFF, 1])  # or the two would give the same stream
    if generator := getattr(sys.modules.get("torch"), "default_generator", None):
        generator.manual_seed(seed)


def _outcomes(work: Work, classes: Classes, request: Parcel) -> Iterator[Parcel]:
    function, with_arrays = work
    try:
        calls, wants_arrays = unpack(request, classes)
    except Exception as error:
        yield pack(Raised.of(error, classes), classes)
        return
    for key, row, arguments in calls:
        try:
            _seed_generators(key, row)
            result = draws.call_for_row(key, row, function, arguments)
            outcome = pack(with_arrays(result) if wants_arrays else result, classes)
        except BaseException as error:
            outcome = pack(Raised.of(error, classes), classes)
        yield outcome


def _flush_output() -> None:
    sys.stdout.flush()
    sys.stderr.flush()


def _serve(work: Work, classes: Classes, lanes: list[Lane]) -> None:
    poller = select.poll()
    by_descriptor = {lane.socket.fileno(): lane for lane in lanes}
    for descriptor, lane in by_descriptor.items():
        lane.keep_from_children()
        poller.register(descriptor, select.POLLIN)
    while True:
        for descriptor, _ in poller.poll():
            lane = by_descriptor[descriptor]
            for outcome in _outcomes(work, classes, *lane.receive()):
                lane.add(outcome)
            _flush_output()
            lane.send()


class _Template:
    def __init__(self, control: Lane) -> None:
        self._control, self._workers = control, set[int]()
        self._work: tuple[Work, Classes] | None = None

    def load(self, parcel: Parcel) -> None:
        self._control.empty()
        self._work = None
        gc.unfreeze()
        self._work = unpack_work(parcel)
        gc.collect()
        gc.freeze()  # or the workers' collectors would copy every page

    def fork(self, descriptors: list[int]) -> int:
        _flush_output()
        if worker := os.fork():
            self._workers.add(worker)
            return worker
        try:
            with suppress(AttributeError):  # only Linux has it
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            assert self._work is not None
            _serve(*self._work, list(map(Lane, descriptors[::2], descriptors[1::2])))
        finally:
            os._exit(1)

    def end(self, worker: int) -> int:
        self._workers.remove(worker)
        os.kill(worker, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])

    def obey(self) -> None:
        command, descriptors, *_ = socket.recv_fds(self._control.socket, 1, _MOST_DESCRIPTORS)
        (parcel,) = self._control.receive()
        answer: object = None
        try:
            if command == LOAD:
                self.load(parcel)
            else:
                answer = self.fork(descriptors) if command == FORK else self.end(unpack(parcel))
        except Exception as error:
            answer = Raised.of(error)
        for descriptor in descriptors:
            os.close(descriptor)
        self._control.add(pack(answer))
        self._control.send()

    def end_all(self) -> NoReturn:
        for worker in list(self._workers):
            self.end(worker)
        os.killpg(0, signal.SIGKILL)  # whatever they started, and this process
        raise AssertionError


def main(parent: int, connection: int, file: int) -> None:
    control, poller = Lane(connection, file), select.poll()
    control.keep_from_children()
    template = _Template(control)
    poller.register(connection, select.POLLIN)
    with suppress(ConnectionError):
        while os.getppid() == parent:
            if poller.poll(1000 * _SECONDS_BETWEEN_LOOKS):
                template.obey()
    template.end_all()
