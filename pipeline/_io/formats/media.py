"""Opens sound and video files through PyAV, which is given their bytes and nothing else."""

import io
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, NoReturn, TypeVar

from ..._base.errors import DataError
from ..._base.optional import require

T = TypeVar("T")

#: Formats that hold their own data. A playlist names other files, and so is left out.
_DEMUXERS = (
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,"
    "mp3,aac,ac3,eac3,flac,wav,w64,aiff,caf,au,amr,ape,wv,nistsphere"
)
_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"free", b"skip", b"wide")
_MATROSKA, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_BUFFER_BYTES = 256 << 10


def _boxes_end(data: bytes) -> int:
    at = 0
    while at + 8 <= len(data) and re.fullmatch(rb"[\w ]{4}", data[at + 4 : at + 8]):
        (size,) = struct.unpack_from(">I", data, at)
        size = int.from_bytes(data[at + 8 : at + 16]) if size == 1 else size
        if size < 8:  # it runs to the end
            break
        at += size
    return at


def _segment_end(data: bytes) -> int:
    at = data.find(_SEGMENT, 0, 256) + len(_SEGMENT)
    if at < len(_SEGMENT) or at >= len(data) or not data[at]:
        return 0
    width = 9 - data[at].bit_length()
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(data[at : at + width]) & unknown
    return 0 if size == unknown else at + width + size


def _last_page_end(data: bytes) -> int:
    """An Ogg stream's last page says that it is."""
    at = len(data)
    for _ in range(4):  # the mark may also stand in a page's data
        at = data.rfind(b"OggS\0", 0, at)
        if 0 <= at < len(data) - 27 and data[at + 5] & 4:
            return at + 27 + data[at + 26] + sum(data[at + 27 : at + 27 + data[at + 26]])
    return len(data) + 1


def check_whole(data: bytes) -> None:
    """Demuxers take the end of a cut file for the end of its stream."""
    end = 0
    if data[4:8] in _FIRST_BOXES:
        end = _boxes_end(data)
    elif data.startswith(_MATROSKA):
        end = _segment_end(data)
    elif data.startswith(b"OggS"):
        end = _last_page_end(data)
    elif data[:4] == b"RIFF" and data[4:8] != b"\xff" * 4:
        end = 7 + int.from_bytes(data[4:8], "little")  # its last byte may be padding
    elif data[:4] == b"FORM":
        end = 7 + int.from_bytes(data[4:8])
    elif data[: 188 * 4 : 188] == b"GGGG":
        end = -(-len(data) // 188) * 188
    if end > len(data):
        raise DataError("the file is cut short")


@contextmanager
def reporting_damage(kind: str) -> Iterator[None]:
    av = require("av", f"decoding this {kind}")
    try:
        yield
    except av.FFmpegError as error:
        raise DataError(f"cannot decode the {kind}: {error.strerror}") from None


def _refuse_to_open(url: str, *_: Any) -> NoReturn:
    raise DataError(f"the file refers to {url!r:.100}, which is not opened")


def open_stream(data: bytes, kind: str, **codec_options: str) -> Any:
    """The first stream of `kind`, "audio" or "video", with a decoder that starts no thread."""
    check_whole(data)
    av = require("av", f"decoding this {kind}")
    options = {"threads": "1", **codec_options}
    # PyAV 18, the last for Python 3.11, would refuse a file whose tags are not UTF-8.
    tags = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
    container = av.open(
        io.BytesIO(data),
        container_options={"format_whitelist": _DEMUXERS, "protocol_whitelist": "none"},
        options=options,
        buffer_size=_BUFFER_BYTES,
        io_open=_refuse_to_open,
        **tags,
    )
    pictures = av.stream.Disposition.attached_pic
    found = [s for s in container.streams if s.type == kind and not s.disposition & pictures]
    if not found:
        raise DataError(f"the file has no {kind} stream")
    if found[0].codec_context is None:
        raise DataError(f"PyAV has no decoder for the file's {kind} stream")
    found[0].codec_context.thread_count = 1
    return found[0]


def packets_of(stream: Any) -> list[Any]:
    return [packet for packet in stream.container.demux(stream) if packet.size]


def check_duration(seconds: float, max_seconds: float) -> None:
    if seconds > max_seconds:
        raise DataError(
            f"the file lasts {seconds:.0f} s, which is over max_seconds={max_seconds:g}"
        )


def stated_seconds(stream: Any) -> float:
    return float((stream.container.duration or 0) / 1e6)


class Handover(Generic[T]):
    """Passes an opened file from the call that measures it to the call that decodes it."""

    _MOST_FILES, _LARGEST = 8, 32 << 20

    def __init__(self) -> None:
        # Each operation on a dict is atomic, so there is no lock for a fork to leave held.
        self._held: dict[object, tuple[bytes, Any, T]] = {}
        os.register_at_fork(after_in_child=self._held.clear)  # it would share their file offsets

    def put(self, data: bytes, settings: Any, opened: T) -> None:
        if len(data) <= self._LARGEST:
            self._held[object()] = data, settings, opened
        for key in list(self._held.copy())[: -self._MOST_FILES]:
            self._held.pop(key, None)

    def take(self, data: bytes, settings: Any) -> T | None:
        for key, (own, own_settings, opened) in self._held.copy().items():
            is_same = (own_settings, own) == (settings, data)
            if is_same and self._held.pop(key, None) is not None:
                return opened
        return None
