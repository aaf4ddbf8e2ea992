"""The process that workers are forked from, and the workers' loop.

It is a fresh interpreter, so forking it is safe whatever the trainer has started, such as CUDA or
threads. It loads the function once, and the workers share those pages. If loading starts threads,
as importing some libraries does, each worker loads it instead.
"""

import ctypes
import gc
import os
import select
import signal
import socket
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..._compiler.introspection import generators
from ..._compiler.introspection.reachable import Reachable
from ..._runtime.core import draws
from ..serialization import Payload, RemoteError, pack, unpack, unpack_work
from .channel import Channel

LOAD, KEEP, FORK, END = b"l", b"k", b"f", b"e"
_MAX_DESCRIPTORS = 16
_PARENT_POLL_SECONDS = 0.25
_PR_SET_PDEATHSIG = 1


class Work(NamedTuple):
    function: Callable[..., Any]
    #: Applied to each result and the request's `batching`, unless that is None.
    with_arrays: Callable[[Any, Any], Any]
    #: As `np.geterr` gives it.
    error_state: dict[str, Any]


class _Loaded:
    def __init__(self, payload: Payload) -> None:
        work, self.classes = unpack_work(payload)
        self.work: Work = work
        own = generators.own_generators(Reachable(self.work.function))
        #: The function's own random generators, each with a digest of its state to use as a seed.
        self._own = [(each, zlib.crc32(generators.state_of(each))) for each in own]

    def _seed_generators(self, key: int, row: int, epoch_key: int) -> None:
        """Reseeds for each element, so that results do not depend on the worker or on retries."""
        generators.reseed_global_generators(draws.derive(draws.derive(key, row), 2**64 - 1))
        for generator, seed in self._own:
            generators.reseed(generator, draws.derive(draws.derive(epoch_key, row), seed))

    def outcomes(self, request: Payload) -> Iterator[Payload]:
        (function, with_arrays, error_state), classes = self.work, self.classes
        np.seterr(**error_state)
        try:
            calls, batching = unpack(request, classes)
        except Exception as error:
            yield pack(RemoteError.of(error, classes), classes)
            return
        for row, arguments in calls:
            try:
                self._seed_generators(*row)
                result = draws.call_for_row(row, function, arguments)
                outcome = pack(with_arrays(result, batching) if batching else result, classes)
            except BaseException as error:
                outcome = pack(RemoteError.of(error, classes), classes)
            yield outcome


def _can_fork() -> bool:
    """Whether forking is safe: no thread has been started, and CUDA is not initialised."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    with suppress(OSError):
        if len(os.listdir("/proc/self/task")) > 1:
            return False
    return not (cuda and cuda.is_initialized())


def _flush_output() -> None:
    sys.stdout.flush()
    sys.stderr.flush()


def _serve(loaded: _Loaded, channels: list[Channel]) -> None:
    poller = select.poll()
    by_descriptor = {channel.socket.fileno(): channel for channel in channels}
    for descriptor, channel in by_descriptor.items():
        channel.close_in_children()
        poller.register(descriptor, select.POLLIN)
    while True:
        for descriptor, _ in poller.poll():
            channel = by_descriptor[descriptor]
            for outcome in loaded.outcomes(*channel.receive()):
                channel.add(outcome)
            _flush_output()
            channel.send()


class _ForkServer:
    def __init__(self, control: Channel) -> None:
        self._control, self._workers = control, set[int]()
        self._work: _Loaded | Payload | None = None

    def load(self, payload: Payload) -> bool:
        """Returns whether workers can be forked after that."""
        self._control.empty()
        self._work = None
        gc.unfreeze()
        self._work = _Loaded(payload)
        gc.collect()
        gc.freeze()  # or the workers' collectors would copy every page
        return _can_fork()

    def fork(self, descriptors: list[int]) -> int:
        _flush_output()
        if worker := os.fork():
            self._workers.add(worker)
            return worker
        try:
            with suppress(AttributeError):  # only Linux has it
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            assert self._work is not None
            loaded = self._work if isinstance(self._work, _Loaded) else _Loaded(self._work)
            _serve(loaded, list(map(Channel, descriptors[::2], descriptors[1::2])))
        finally:
            os._exit(1)

    def end(self, worker: int) -> int:
        self._workers.remove(worker)
        os.kill(worker, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])

    def handle_command(self) -> None:
        command, descriptors, *_ = socket.recv_fds(self._control.socket, 1, _MAX_DESCRIPTORS)
        (payload,) = self._control.receive()
        answer: object = None
        try:
            if command == LOAD:
                answer = self.load(payload)
            elif command == KEEP:
                self._work = payload
            else:
                answer = self.fork(descriptors) if command == FORK else self.end(unpack(payload))
        except Exception as error:
            answer = RemoteError.of(error)
        for descriptor in descriptors:
            os.close(descriptor)
        self._control.add(pack(answer))
        self._control.send()

    def end_all(self) -> NoReturn:
        for worker in list(self._workers):
            self.end(worker)
        os.killpg(0, signal.SIGKILL)  # whatever they started, and this process
        raise AssertionError


def main(parent: int, cores: list[int], connection: int, file: int) -> None:
    if cores:
        os.sched_setaffinity(0, cores)
    control, poller = Channel(connection, file), select.poll()
    control.close_in_children()
    server = _ForkServer(control)
    poller.register(connection, select.POLLIN)
    with suppress(ConnectionError):
        while os.getppid() == parent:
            if poller.poll(1000 * _PARENT_POLL_SECONDS):
                server.handle_command()
    server.end_all()
