"""Finds which members a WebDataset sample has."""

import posixpath
import tarfile
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, cast

from ..._base.errors import DataError, locate
from ..fs.opening import Opener, whole
from ..fs.streams import Stream

_LONGEST_HEADER = 1 << 20


class _ForwardOnlyFile:
    """A file for `tarfile`, whose own stream mode keeps skipping past the end of the data."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._position = stream, 0

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if position < self._position:
            raise DataError("a member has a negative size")
        self._stream.skip(position - self._position)
        self._position = position

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LONGEST_HEADER:
            raise DataError("a member's header is over 1 MiB")
        data = self._stream.read(size)
        self._position += len(data)
        return data


def _stems_and_suffixes(archive: tarfile.TarFile) -> Iterator[tuple[str, str]]:
    for member in archive:
        folder, name = posixpath.split(member.name)
        stem, dot, suffix = name.partition(".")
        if (member.isreg() or member.islnk() or member.issym()) and stem and dot:
            yield posixpath.join(folder, stem), suffix


def _first_sample_in(stream: Stream) -> list[str]:
    if stream.peek(1):  # the reader treats an empty file as an empty archive
        with tarfile.TarFile(fileobj=cast(Any, _ForwardOnlyFile(stream))) as archive:
            for _, members in groupby(_stems_and_suffixes(archive), lambda pair: pair[0]):
                return list(dict.fromkeys(suffix for _, suffix in members))
    return []


def first_suffixes(opener: Opener, paths: Sequence[str]) -> list[str]:
    for path in paths:
        try:
            with opener.open(whole(path)) as stream:
                if suffixes := _first_sample_in(stream):
                    return suffixes
        except (tarfile.TarError, DataError) as error:
            raise locate(DataError(f"not a sound tar file: {error}"), "read_tar", path) from None
    raise DataError(f"{paths[0]} has no member that is named as key.suffix")
