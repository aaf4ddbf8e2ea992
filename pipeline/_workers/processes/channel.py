"""A request-and-reply channel between two processes.

Payloads go through an in-memory file, which needs no /dev/shm, and only their sizes go through a
socket. So a sender never blocks on a receiver that is waiting for the GIL.
"""

import os
import socket
import struct
import tempfile
from array import array
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from ..._runtime.core.export import pooled_bytes
from ..common import POLL_SECONDS
from ..serialization import Payload

_POLL = struct.pack("ll", 0, round(POLL_SECONDS * 1e6))
_MAX_PARTS_AT_ONCE = 1024
_LARGEST_READ = 1 << 30


class Channel:
    def __init__(self, connection: int, file: int) -> None:
        self.socket = socket.socket(fileno=connection)
        self.socket.setblocking(True)
        self._file = open(file, "r+b")  # noqa: SIM115
        self._sizes = array("q", [0])

    def close_in_children(self) -> None:
        """Keeps the channel out of child processes, where it would hide this process's death."""
        for descriptor in self.descriptors:
            os.set_inheritable(descriptor, False)
        os.register_at_fork(after_in_child=self.close)

    @classmethod
    def pair(cls) -> tuple["Channel", "Channel"]:
        """Returns both ends. The first has a short timeout, so that its waits can be cancelled."""
        ours, theirs = socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, _POLL)
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, _POLL)
        if hasattr(os, "memfd_create"):
            file = os.memfd_create("pipeline")
        else:
            with tempfile.TemporaryFile() as temporary:
                file = os.dup(temporary.fileno())
        return cls(ours.detach(), file), cls(theirs.detach(), os.dup(file))

    @property
    def descriptors(self) -> list[int]:
        return [self.socket.fileno(), self._file.fileno()]

    def add(self, payload: Payload) -> None:
        """Copies `payload` into the next message."""
        if len(self._sizes) == 1:
            self._file.seek(0)
        self._sizes.append(len(payload))
        self._sizes.extend(map(self._file.write, payload))

    def send(self, wait: Callable[[], object] = bool) -> None:
        """Sends the message. While blocked it calls `wait` periodically, which may raise."""
        self._file.flush()
        self._sizes[0] = len(self._sizes) * self._sizes.itemsize
        unsent, self._sizes = memoryview(self._sizes).cast("B"), array("q", [0])
        while unsent:
            try:
                unsent = unsent[self.socket.send(unsent, getattr(socket, "MSG_NOSIGNAL", 0)) :]
            except BlockingIOError:
                wait()

    def _receive_sizes(self, wait: Callable[[], object]) -> Sequence[int]:
        message = b""
        while len(message) < 8 or len(message) < struct.unpack_from("q", message)[0]:
            try:
                message += (more := self.socket.recv(1 << 16))
            except BlockingIOError:
                wait()
                continue
            if not more:
                raise ConnectionResetError
        return array("q", message)[1:]

    def _fill(self, parts: list[Any]) -> None:
        """Reads the file into `parts` in few system calls, since each releases the GIL."""
        views = [
            memoryview(part)[start : start + _LARGEST_READ]
            for part in parts
            for start in range(0, len(part), _LARGEST_READ)
        ]
        offset = first = 0
        while first < len(views):
            count = os.preadv(
                self._file.fileno(), views[first : first + _MAX_PARTS_AT_ONCE], offset
            )
            if not count:
                raise ConnectionResetError
            offset += count
            while first < len(views) and count >= len(views[first]):
                count, first = count - len(views[first]), first + 1
            if count:
                views[first] = views[first][count:]

    def receive(self, wait: Callable[[], object] = bool) -> list[Payload]:
        """Raises ConnectionError once the other side has gone."""
        sizes = iter(self._receive_sizes(wait))
        payloads = [[pooled_bytes(size) for size in islice(sizes, count)] for count in sizes]
        self._fill([part for payload in payloads for part in payload])
        return list(payloads)

    def empty(self) -> None:
        """Frees the memory of the last message."""
        self._file.truncate(0)

    def close(self) -> None:
        """Closes without flushing, since a forked child must not write its parent's data."""
        self.socket.close()
        self._file.raw.close()
