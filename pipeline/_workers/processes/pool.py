"""The pool of worker processes of one stage. It lasts across epochs."""

import errno
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..._base import machine
from ..._base.weak import WeakValues
from ..._runtime.core.finalizing import Finalizing
from .. import shutdown
from ..common import POLL_SECONDS, import_paths
from ..serialization import ClassTable, Payload, RemoteError, pack, unpack
from . import fork_server
from .channel import Channel

#: Channels per worker, so that its next chunk is queued while it runs one.
_CHANNELS = 2
_SECONDS_TO_END, _MAX_STARTS, _SPARE_DESCRIPTORS = 1.0, 3, 256
_DEFAULTS = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
#: Or glibc would give an image's memory back, and fault it in again, for each element.
_DEFAULTS |= {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
_BOOTSTRAP = (
    "import json, sys; sys.path[:], *arguments = json.loads(sys.argv.pop());"
    f"from {fork_server.__name__} import main; main(*arguments)"
)

#: Called periodically during a wait. It raises to cancel.
Wait = Callable[[], object]

_pools: "WeakValues[ProcessPool]" = WeakValues()


def _raise_descriptor_limit(workers: int) -> None:
    """The soft limit on descriptors is often far below the hard one."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        needed = len(os.listdir("/dev/fd")) + 2 * _CHANNELS * workers + _SPARE_DESCRIPTORS
        if 0 <= soft < needed:
            wanted = max(needed, 2 * soft)
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard)
            )


def cause_of(code: int | None) -> str:
    if code is None:
        return "was lost"
    return f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"


class _ForkServer:
    def __init__(self) -> None:
        self.channel, theirs = Channel.pair()
        self.digest: object = None
        cores = sorted(machine.cores_of_openmp())
        arguments = json.dumps([import_paths(), os.getpid(), cores, *theirs.descriptors])
        # OpenMP would bind every worker to the same core.
        inherited = {k: v for k, v in os.environ.items() if k not in machine.OPENMP_BINDINGS}
        try:
            # In a session of its own, so that a Ctrl-C reaches only the trainer.
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP, arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=theirs.descriptors,
                start_new_session=True,
                env=_DEFAULTS | inherited | {"PIPELINE_THREADS": "1"},
            )
        finally:
            theirs.close()

    def request(self, command: bytes, payload: Payload, wait: Wait, descriptors: Any = ()) -> Any:
        socket.send_fds(self.channel.socket, [command], descriptors)
        self.channel.add(payload)
        self.channel.send(wait)
        return unpack(self.channel.receive(wait)[0])

    def close(self, seconds: float) -> int:
        self.channel.close()
        with suppress(subprocess.TimeoutExpired):
            return self.process.wait(seconds)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        return self.process.wait()


class Worker:
    def __init__(
        self, server: _ForkServer, pid: int, channels: list[Channel], classes: ClassTable
    ) -> None:
        self.server, self.pid, self.channels, self.classes = server, pid, channels, classes
        self.free = channels[:]
        self.has_ended, self.exit_code = False, None


class ProcessPool(Finalizing):
    _server: _ForkServer | None = None
    #: Loading the function has been seen to start a runtime that does not survive a fork.
    _loads_in_workers = False

    def __init__(self) -> None:
        self._changed = threading.Condition()  # guards the rest
        self._server, self._workers = None, list[Worker]()
        self._work: tuple[object, Payload, ClassTable] | None = None
        _pools.setdefault(id(self), self)

    def __reduce__(self) -> tuple[Any, ...]:
        return ProcessPool, ()

    def assign(self, digest: object, payload: Payload, classes: ClassTable) -> None:
        """Sets the function to run, and ends the workers if they have a different one."""
        with self._changed:
            if self._work is None or self._work[0] != digest:
                self._work = digest, payload, classes
                for worker in self._workers[:]:
                    self._end(worker)

    def _request(self, command: bytes, payload: Payload, wait: Wait, descriptors: Any = ()) -> Any:
        assert self._server is not None
        try:
            answer = self._server.request(command, payload, wait, descriptors)
        except BaseException as error:
            code = self._close(0.1 * isinstance(error, ConnectionError))
            if isinstance(error, ConnectionError):
                raise ConnectionError(cause_of(code)) from None
            raise
        if isinstance(answer, RemoteError):
            raise answer.exception()
        return answer

    def _fork(self, channels: int, wait: Wait) -> Worker:
        assert self._work is not None
        digest, payload, classes = self._work
        server = self._server = self._server or _ForkServer()
        if server.digest != digest:
            server.digest = None
            if self._loads_in_workers:
                self._request(fork_server.KEEP, payload, wait)
            elif not self._request(fork_server.LOAD, payload, wait):
                self._loads_in_workers = True
                self._close(0)
                return self._fork(channels, wait)
            server.digest = digest
        ours, theirs = zip(*(Channel.pair() for _ in range(channels)))
        try:
            descriptors = [number for channel in theirs for number in channel.descriptors]
            pid = self._request(fork_server.FORK, pack(None), wait, descriptors)
        except BaseException:
            theirs += ours
            raise
        finally:
            for channel in theirs:
                channel.close()
        return Worker(server, pid, list(ours), classes)

    def _start_worker(self, channels: int, wait: Wait) -> Worker:
        for _ in range(_MAX_STARTS):
            try:
                return self._fork(channels, wait)
            except ConnectionError as error:
                cause = error
            except OSError as error:
                if error.errno == errno.EMFILE:
                    error.add_note("raise `ulimit -n`, or give a smaller num_parallel_calls")
                raise
        raise RuntimeError(f"the process that starts the workers {cause}")

    def _end(self, worker: Worker) -> None:
        if worker in self._workers:
            self._workers.remove(worker)
        was_alive, worker.has_ended = not worker.has_ended, True
        if was_alive and worker.server is self._server:
            with suppress(ConnectionError):
                worker.exit_code = self._request(fork_server.END, pack(worker.pid), bool)
        while worker.free:
            worker.free.pop().close()

    def _least_busy(self, count: int, wait: Wait) -> Worker:
        while True:
            best = max(self._workers, key=lambda worker: len(worker.free), default=None)
            if best is None or (len(best.free) < _CHANNELS and len(self._workers) < count):
                _raise_descriptor_limit(count - len(self._workers))
                self._workers.append(best := self._start_worker(_CHANNELS, wait))
            if best.free:
                return best
            wait()
            self._changed.wait(POLL_SECONDS)

    @contextmanager
    def lease(self, count: int, wait: Wait, *, alone: bool) -> Iterator[tuple[Worker, Channel]]:
        """Lends one of `count` workers, or a new one if `alone`. Kills it if the block raises."""
        with self._changed:
            worker = self._start_worker(1, wait) if alone else self._least_busy(count, wait)
            channel, is_reusable = worker.free.pop(), False
        try:
            yield worker, channel
            is_reusable = not alone
        finally:
            with self._changed:
                worker.free.append(channel)
                if worker.has_ended or not is_reusable:
                    self._end(worker)
                self._changed.notify_all()

    def _close(self, seconds: float) -> int | None:
        server, self._server = self._server, None
        if server is None:
            return None
        for worker in self._workers[:]:
            self._end(worker)
        return server.close(seconds)

    def _finalize(self) -> None:
        self._close(_SECONDS_TO_END)

    def reset_after_fork(self) -> None:
        """Closes the child's copies of the channels, which would hide the parent's exit."""
        for channel in (channel for worker in self._workers for channel in worker.channels):
            channel.close()
        if self._server is not None:
            self._server.channel.close()
            self._server.process.returncode = 0  # so that it is not waited for
        ProcessPool.__init__(self)


def _reset_all_after_fork() -> None:
    for pool in _pools.values():
        pool.reset_after_fork()


def _close_all() -> None:
    for pool in _pools.values():
        if pool._changed.acquire(timeout=_SECONDS_TO_END):
            pool._finalize()
            pool._changed.release()


os.register_at_fork(after_in_child=_reset_all_after_fork)
shutdown.exit_hooks.append(_close_all)
