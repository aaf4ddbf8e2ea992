"""The worker processes of one stage, as their parent sees them. They last as long as the stage."""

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
from ..serialization import Classes, Parcel, Raised, pack, unpack
from . import fork_server
from .channel import Channel

#: One chunk waits for a worker while it does another.
LANES = 2
_SECONDS_TO_END, _MOST_STARTS, _SPARE_DESCRIPTORS = 1.0, 3, 256
_DEFAULTS = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
#: Or glibc would give an image's memory back, and fault it in again, for each element.
_DEFAULTS |= {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
_BOOTSTRAP = (
    "import json, sys; sys.path[:], *arguments = json.loads(sys.argv.pop());"
    f"from {fork_server.__name__} import main; main(*arguments)"
)

#: Called now and then during a wait. It raises to give up.
Wait = Callable[[], object]

_crews: "WeakValues[ProcessPool]" = WeakValues()


def _make_room_for(workers: int) -> None:
    """The soft limit on descriptors is often far below the hard one."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        needed = len(os.listdir("/dev/fd")) + 2 * LANES * workers + _SPARE_DESCRIPTORS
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
        self.lane, theirs = Channel.pair()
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

    def ask(self, command: bytes, parcel: Parcel, wait: Wait, descriptors: Any = ()) -> Any:
        socket.send_fds(self.lane.socket, [command], descriptors)
        self.lane.add(parcel)
        self.lane.send(wait)
        return unpack(self.lane.receive(wait)[0])

    def close(self, seconds: float) -> int:
        self.lane.close()
        with suppress(subprocess.TimeoutExpired):
            return self.process.wait(seconds)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        return self.process.wait()


class Worker:
    def __init__(
        self, origin: _ForkServer, pid: int, lanes: list[Channel], classes: Classes
    ) -> None:
        self.origin, self.pid, self.lanes, self.classes = origin, pid, lanes, classes
        self.free = lanes[:]
        self.has_ended, self.exit_code = False, None


class ProcessPool(Finalizing):
    _template: _ForkServer | None = None
    #: Loading the function has been seen to start a runtime that does not survive a fork.
    _loads_in_workers = False

    def __init__(self) -> None:
        self._changed = threading.Condition()  # guards the rest
        self._template, self._workers = None, list[Worker]()
        self._work: tuple[object, Parcel, Classes] | None = None
        _crews.setdefault(id(self), self)

    def __reduce__(self) -> tuple[Any, ...]:
        return ProcessPool, ()

    def assign(self, digest: object, parcel: Parcel, classes: Classes) -> None:
        """Workers that have another function make way for new ones."""
        with self._changed:
            if self._work is None or self._work[0] != digest:
                self._work = digest, parcel, classes
                for worker in self._workers[:]:
                    self._end(worker)

    def _ask(self, command: bytes, parcel: Parcel, wait: Wait, descriptors: Any = ()) -> Any:
        assert self._template is not None
        try:
            answer = self._template.ask(command, parcel, wait, descriptors)
        except BaseException as error:
            code = self._close(0.1 * isinstance(error, ConnectionError))
            if isinstance(error, ConnectionError):
                raise ConnectionError(cause_of(code)) from None
            raise
        if isinstance(answer, Raised):
            raise answer.exception()
        return answer

    def _fork(self, lanes: int, wait: Wait) -> Worker:
        assert self._work is not None
        digest, parcel, classes = self._work
        origin = self._template = self._template or _ForkServer()
        if origin.digest != digest:
            origin.digest = None
            if self._loads_in_workers:
                self._ask(fork_server.KEEP, parcel, wait)
            elif not self._ask(fork_server.LOAD, parcel, wait):
                self._loads_in_workers = True
                self._close(0)
                return self._fork(lanes, wait)
            origin.digest = digest
        ours, theirs = zip(*(Channel.pair() for _ in range(lanes)))
        try:
            descriptors = [number for lane in theirs for number in lane.descriptors]
            pid = self._ask(fork_server.FORK, pack(None), wait, descriptors)
        except BaseException:
            theirs += ours
            raise
        finally:
            for lane in theirs:
                lane.close()
        return Worker(origin, pid, list(ours), classes)

    def _hire(self, lanes: int, wait: Wait) -> Worker:
        for _ in range(_MOST_STARTS):
            try:
                return self._fork(lanes, wait)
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
        if was_alive and worker.origin is self._template:
            with suppress(ConnectionError):
                worker.exit_code = self._ask(fork_server.END, pack(worker.pid), bool)
        while worker.free:
            worker.free.pop().close()

    def _least_busy(self, count: int, wait: Wait) -> Worker:
        while True:
            best = max(self._workers, key=lambda worker: len(worker.free), default=None)
            if best is None or (len(best.free) < LANES and len(self._workers) < count):
                _make_room_for(count - len(self._workers))
                self._workers.append(best := self._hire(LANES, wait))
            if best.free:
                return best
            wait()
            self._changed.wait(POLL_SECONDS)

    @contextmanager
    def lending(self, count: int, wait: Wait, *, alone: bool) -> Iterator[tuple[Worker, Channel]]:
        """One of `count` workers, or `alone` a new one. If the block raises, it is killed."""
        with self._changed:
            worker = self._hire(1, wait) if alone else self._least_busy(count, wait)
            lane, is_sound = worker.free.pop(), False
        try:
            yield worker, lane
            is_sound = not alone
        finally:
            with self._changed:
                worker.free.append(lane)
                if worker.has_ended or not is_sound:
                    self._end(worker)
                self._changed.notify_all()

    def _close(self, seconds: float) -> int | None:
        origin, self._template = self._template, None
        if origin is None:
            return None
        for worker in self._workers[:]:
            self._end(worker)
        return origin.close(seconds)

    def _finalize(self) -> None:
        self._close(_SECONDS_TO_END)

    def leave_to_the_parent(self) -> None:
        """After a fork. The template would not see its parent go while a child held its lane."""
        for lane in (lane for worker in self._workers for lane in worker.lanes):
            lane.close()
        if self._template is not None:
            self._template.lane.close()
            self._template.process.returncode = 0  # so that it is not waited for
        ProcessPool.__init__(self)


def _leave_all_to_the_parent() -> None:
    for crew in _crews.values():
        crew.leave_to_the_parent()


def _close_all() -> None:
    for crew in _crews.values():
        if crew._changed.acquire(timeout=_SECONDS_TO_END):
            crew._finalize()
            crew._changed.release()


os.register_at_fork(after_in_child=_leave_all_to_the_parent)
shutdown.after_the_passes.append(_close_all)
