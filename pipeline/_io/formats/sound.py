"""Reads any span of a sound file's samples, with the bits that reading all of it would give.

libsndfile takes what it decodes without Python. FFmpeg takes the rest, and MP3, for which
libsndfile's decoder prints its warnings.
"""

import os
import re
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..._base.errors import DataError
from ..._base.optional import require
from . import media

Samples = NDArray[np.float32]

#: WAV with a PCM, float, A-law, µ-law or extensible format; FLAC; Ogg; AIFF.
_FOR_LIBSNDFILE = re.compile(
    rb"(?:RIFF|RF64).{4}WAVE.{0,4000}?fmt .{4}(?:[\1\3\6\7]\0|\xfe\xff)|fLaC|OggS|FORM.{4}AIF", re.S
)
_UNKNOWN_LENGTH = 2**62
_SKIPPED_AT_ONCE = 1 << 16
#: In seconds. MP4's edit lists count in units as coarse as this.
_EDIT_LIST_ROUNDING = 1 / 600
#: An MP3 frame's data may start 511 bytes before it, and it overlaps with the frames before.
_RESERVOIR_BYTES, _HEADER_BYTES, _OVERLAPPING_FRAMES = 512, 38, 3


class Sound(Protocol):
    samples: int
    channels: int
    rate: int

    def read(self, start: int, into: Samples) -> None:
        """Fills `into`, which is `(samples, channels)`. It may be called once."""

    def close(self) -> None: ...


def _short(missing: int) -> DataError:
    return DataError(f"the sound is damaged or cut short: {missing} samples are missing")


def _file_with(data: bytes) -> Any:
    """libsndfile would take the GIL for each read of a Python object."""
    is_linux = hasattr(os, "memfd_create")
    file = open(os.memfd_create("sound"), "w+b") if is_linux else tempfile.TemporaryFile()  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file


class _Libsndfile:
    def __init__(self, data: bytes) -> None:
        self._library = require("soundfile", "decoding this sound")
        with _file_with(data) as file:
            self._file = self._library.SoundFile(os.dup(file.fileno()))
        self.samples, self.channels = self._file.frames, self._file.channels
        self.rate = self._file.samplerate

    def read(self, start: int, into: Samples) -> None:
        try:
            if self._file.format != "OGG":
                self._file.seek(start)
            else:  # after a seek, its decoders give slightly other values
                skipped = np.empty((_SKIPPED_AT_ONCE, self.channels), np.float32)
                for at in range(0, start, _SKIPPED_AT_ONCE):
                    self._file.buffer_read_into(skipped[: start - at], "float32")
            count = self._file.buffer_read_into(into, "float32")
        except self._library.LibsndfileError as error:
            raise DataError(f"cannot decode the sound: {error.error_string}") from None
        if count < len(into):
            raise _short(len(into) - count)

    def close(self) -> None:
        self._file.close()


def _as_floats(frame: Any) -> Samples:
    values = frame.to_ndarray()
    values = values.T if frame.format.is_planar else values.reshape(frame.samples, -1)
    if values.dtype.kind == "f":
        return values  # type: ignore[no-any-return]
    full_scale = np.float32(2 ** (8 * values.itemsize - 1))
    return values.astype(np.float32) / full_scale - (values.dtype.kind == "u")  # type: ignore[no-any-return]


def _trimmed(packet: Any) -> tuple[int, int]:
    """The encoder's delay, and its padding, that the packet says to leave out."""
    if not packet.has_sidedata("skip_samples"):
        return 0, 0
    return struct.unpack_from("<II", bytes(packet.get_sidedata("skip_samples")))


def _is_mp3_frame(packet: Any) -> bool:
    return int.from_bytes(memoryview(packet)[:2]) >> 5 == 0x7FF


class _Ffmpeg:
    def __init__(self, data: bytes, max_seconds: float) -> None:
        stream = media.open_stream(data, "audio")
        media.check_duration(media.stated_seconds(stream), max_seconds)
        self._codec, self._packets = stream.codec_context, media.packets_of(stream)
        self._stream, self._frames = stream, list[Samples]()
        self.rate, self.channels = self._codec.sample_rate, self._codec.channels
        kind = stream.container.format.name.partition(",")[0]
        self._is_mp3 = kind == "mp3"
        while self._is_mp3 and self._packets and not _is_mp3_frame(self._packets[-1]):
            self._packets.pop()  # a tag
        if not (self.rate and self.channels):
            raise DataError("cannot decode the sound: it has no sample rate, or no channels")
        scale = stream.time_base * self.rate
        self._sizes = [
            packet.duration * scale.numerator // scale.denominator for packet in self._packets
        ]
        if kind not in ("mp3", "mov") or scale.numerator > 1 or not self._packets:
            self._decode_all(max_seconds)  # its packets do not tell its exact length
            return
        self._delay = _trimmed(self._packets[0])[0]
        padding = sum(_trimmed(packet)[1] for packet in self._packets[-3:])
        self.samples = max(0, sum(self._sizes) - self._delay - padding)
        stated = int((stream.duration or 0) * scale)
        if not self._is_mp3:
            if stated and self.samples - stated > self.rate * _EDIT_LIST_ROUNDING:
                self.samples = stated
        elif self._delay and stated > self.samples + 2 * self._sizes[0]:  # its header has a count
            raise _short(stated - self.samples)

    def _decoded(self, first: int) -> Iterator[Samples]:
        for packet in [*self._packets[first:], None]:
            for frame in self._codec.decode(packet):
                if (frame.sample_rate, frame.layout.nb_channels) != (self.rate, self.channels):
                    raise DataError("the sound changes its sample rate or its channels midway")
                yield _as_floats(frame)

    def _decode_all(self, max_seconds: float) -> None:
        self.samples = 0
        for samples in self._decoded(0):
            self._frames.append(samples)
            self.samples += len(samples)
            media.check_duration(self.samples / self.rate, max_seconds)

    def _first_packet(self, start: int) -> tuple[int, int]:
        """The packet to start from, and the number of its first sample."""
        if not self._is_mp3:  # AAC's noise generator depends on all that came before
            return 0, 0
        starts = list(accumulate(self._sizes, initial=-self._delay))
        first, held = int(np.searchsorted(starts, start, "right")) - 1 - _OVERLAPPING_FRAMES, 0
        while first > 0 and held < _RESERVOIR_BYTES:
            first -= 1
            held += max(1, self._packets[first].size - _HEADER_BYTES)
        return (first, starts[first]) if first > 0 and starts[first] >= 0 else (0, 0)

    def read(self, start: int, into: Samples) -> None:
        first, at = (0, 0) if self._frames else self._first_packet(start)
        end = start + len(into)
        with media.reporting_damage("sound"):
            for samples in self._frames or self._decoded(first):
                part = samples[max(0, start - at) : end - at]
                into[max(0, at - start) :][: len(part)] = part
                if (at := at + len(samples)) >= end:
                    return
        if at < end:
            raise _short(end - at)

    def close(self) -> None:
        self._stream.container.close()


_measured = media.Handover[Sound]()


def _open(data: bytes, max_seconds: float) -> Sound:
    if _FOR_LIBSNDFILE.match(data):
        media.check_whole(data)
        with suppress(require("soundfile", "decoding this sound").LibsndfileError):
            if 0 < (sound := _Libsndfile(data)).samples < _UNKNOWN_LENGTH:
                return sound
            sound.close()
    with media.reporting_damage("sound"):
        return _Ffmpeg(data, max_seconds)


def measure(data: bytes, max_seconds: float) -> tuple[int, int, int]:
    """The samples, channels and rate. A call of `opened` for the same file should follow."""
    sound = _open(data, max_seconds)
    media.check_duration(sound.samples / sound.rate, max_seconds)
    _measured.put(data, max_seconds, sound)
    return sound.samples, sound.channels, sound.rate


@contextmanager
def opened(data: bytes, max_seconds: float) -> Iterator[Sound]:
    sound = _measured.take(data, max_seconds) or _open(data, max_seconds)
    try:
        yield sound
    finally:
        sound.close()
