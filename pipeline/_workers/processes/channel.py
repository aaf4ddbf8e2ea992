"""A way for parcels between two processes that take turns.

Parcels go through a file in memory, which needs no /dev/shm, and only their sizes through a
socket. So a sender never waits for a receiver that is waiting for the GIL.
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
from ..serialization import Parcel

_POLL = struct.pack("ll", 0, round(POLL_SECONDS * 1e6))
_MOST_PARTS_AT_ONCE = 1024
_LARGEST_READ = 1 << 30


class Channel:
    def __init__(self, connection: int, file: int) -> None:
        self.socket = socket.socket(fileno=connection)
        self.socket.setblocking(True)
        self._file = open(file, "r+b")  # noqa: SIM115
        self._sizes = array("q", [0])

    def keep_from_children(self) -> None:
        """A child that held it open would hide this process's death from the other side."""
        for descriptor in self.descriptors:
            os.set_inheritable(descriptor, False)
        os.register_at_fork(after_in_child=self.close)

    @classmethod
    def pair(cls) -> tuple["Channel", "Channel"]:
        """The first does not block for long, so that whoever waits on it can give up."""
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

    def add(self, parcel: Parcel) -> None:
        """It is copied at once."""
        if len(self._sizes) == 1:
            self._file.seek(0)
        self._sizes.append(len(parcel))
        self._sizes.extend(map(self._file.write, parcel))

    def send(self, wait: Callable[[], object] = bool) -> None:
        """`wait` is called now and then while it blocks, and may raise."""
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
        """In few calls, since each gives up the GIL."""
        views = [
            memoryview(part)[start : start + _LARGEST_READ]
            for part in parts
            for start in range(0, len(part), _LARGEST_READ)
        ]
        offset = first = 0
        while first < len(views):
            count = os.preadv(
                self._file.fileno(), views[first : first + _MOST_PARTS_AT_ONCE], offset
            )
            if not count:
                raise ConnectionResetError
            offset += count
            while first < len(views) and count >= len(views[first]):
                count, first = count - len(views[first]), first + 1
            if count:
                views[first] = views[first][count:]

    def receive(self, wait: Callable[[], object] = bool) -> list[Parcel]:
        """Raises ConnectionError once the other side has gone."""
        sizes = iter(self._receive_sizes(wait))
        parcels = [[pooled_bytes(size) for size in islice(sizes, count)] for count in sizes]
        self._fill([part for parcel in parcels for part in parcel])
        return list(parcels)

    def empty(self) -> None:
        """Gives back the memory of what was received."""
        self._file.truncate(0)

    def close(self) -> None:
        """What is unsent is dropped, since a forked child must not write its parent's."""
        self.socket.close()
        self._file.raw.close()
