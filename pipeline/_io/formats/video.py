"""Reads a video's frames by their numbers, as a plain decode from the start would count them."""

from bisect import bisect_right
from collections.abc import Generator, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.errors import DataError
from ..._base.optional import require
from . import media

#: Each packet of these gives one frame. Those of VP8, for one, may give none.
_ONE_FRAME_A_PACKET = ("h264", "hevc", "vp9", "av1", "mpeg4", "mpeg2video", "mjpeg", "prores")
#: In these, a frame that is marked as no reference is never needed for another.
_MAY_SKIP_FRAMES = ("h264", "mpeg2video")
_PROGRESSIVE = (0, 1)  # FFmpeg's field orders: unknown, and progressive


class Limits(NamedTuple):
    pixels: int
    seconds: float


class _Orientation(NamedTuple):
    transposes: bool = False
    row_step: int = 1
    column_step: int = 1

    @classmethod
    def of(cls, frame: Any) -> "_Orientation":
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
            return cls()
        (a, b, _), (c, d, _) = np.frombuffer(bytes(matrix), np.int32, 6).reshape(2, 3).tolist()
        down, across = (b, c) if abs(b) > abs(a) else (d, a)
        return cls(abs(b) > abs(a), -1 if down < 0 else 1, -1 if across < 0 else 1)

    def apply(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        turned = pixels.transpose(1, 0, 2) if self.transposes else pixels
        return turned[:: self.row_step, :: self.column_step]


class Video:
    def __init__(self, data: bytes, limits: Limits) -> None:
        self._data, self._limits = data, limits
        self._open()
        codec, stream = self._codec, self._stream
        media.check_duration(media.stated_seconds(stream), limits.seconds)
        self._check_size(codec.width, codec.height)
        self._packets = media.packets_of(stream)
        if keys := [at for at, packet in enumerate(self._packets) if packet.is_keyframe]:
            del self._packets[: keys[0]]  # a recording may start in the middle of a group
        if any(packet.is_corrupt for packet in self._packets):
            raise DataError("the video is damaged or cut short")
        shown = [packet.pts or 0 for packet in self._packets if not packet.is_discard]
        self._starts_cleanly = bool(keys and shown) and (self._packets[0].pts or 0) <= min(shown)
        if self._starts_cleanly:  # or its first frames refer to some that were never recorded
            codec.options = codec.options | {"err_detect": "explode"}
        #: The frames' times, if its packets tell which frames there are.
        self._times = self._times_of_packets()
        # The decoder goes on from here, if the frames that are wanted are near the start.
        self._decoded = self._frames_from(0, None)
        self._first = first = next(self._decoded, None)
        if first is None:
            raise DataError("cannot decode the video: it has no frames")
        if self._times and first.pts != self._times[0]:
            self._times = None
        self._check_size(first.width, first.height)
        self._orientation, self._size = _Orientation.of(first), (first.width, first.height)
        self.width, self.height = self._size[:: -1 if self._orientation.transposes else 1]
        self.frames = len(self._times) if self._times else self._count()
        self.rate = self._frame_rate()

    def _open(self) -> None:
        # Probing needs no pictures. The decoder is told of the limit, since sizes may change.
        limit = str(min(2 * self._limits.pixels + 2**16, 2**31 - 1))
        self._stream = media.open_stream(self._data, "video", skip_frame="all", max_pixels=limit)
        self._codec = self._stream.codec_context
        self._codec.options = {"max_pixels": limit}
        self._codec.skip_frame = "DEFAULT"
        self._wanted_times: set[int] | None = None

    def _check_size(self, width: int, height: int) -> None:
        if width * height > self._limits.pixels:
            raise DataError(f"the video is {width}x{height}, over max_pixels={self._limits.pixels}")

    def _times_of_packets(self) -> list[int] | None:
        codec, packets = self._codec, self._packets
        times = [packet.pts for packet in packets if not packet.is_discard]
        is_plain = codec.codec.canonical_name in _ONE_FRAME_A_PACKET
        is_plain &= codec.field_order in _PROGRESSIVE
        # AVI stores no times, so FFmpeg's are guesses wherever frames are reordered.
        is_guessed = self._stream.container.format.name == "avi" and codec.has_b_frames
        if not times or not is_plain or is_guessed or None in times or len(set(times)) < len(times):
            return None
        key_times = [packet.pts for packet in packets if packet.is_keyframe]
        is_in_order = None not in key_times and key_times == sorted(key_times)
        return sorted(times) if self._starts_cleanly and is_in_order else None

    def _frame_rate(self) -> float:
        if self._times and len(self._times) > 1:
            span = (self._times[-1] - self._times[0]) * self._stream.time_base
            return float((len(self._times) - 1) / span)
        return float(self._stream.guessed_rate or self._stream.average_rate or 0)

    def _frames_from(self, first: int, wanted: set[int] | None) -> Generator[Any, None, None]:
        """Frames whose times are not among `_wanted_times` may be left out."""
        codec, self._wanted_times = self._codec, wanted
        may_skip = codec.name in _MAY_SKIP_FRAMES
        for packet in [*self._packets[first:], None]:
            if may_skip and packet is not None and self._wanted_times is not None:
                codec.skip_frame = "DEFAULT" if packet.pts in self._wanted_times else "NONREF"
            for frame in codec.decode(packet):
                if frame.is_corrupt:
                    raise DataError("cannot decode the video: a frame is damaged")
                yield frame

    def _restart(self, first: int, wanted: set[int] | None) -> Iterator[Any]:
        self._first = None
        self._codec.flush_buffers()
        self._codec.skip_frame = "DEFAULT"
        return self._frames_from(first, wanted)

    def _count(self) -> int:
        return sum(1 for _ in self._from_start(None))

    def _from_start(self, wanted: set[int] | None) -> Iterator[Any]:
        if (first := self._first) is None:
            yield from self._restart(0, wanted)
            return
        self._first, self._wanted_times = None, wanted
        yield first
        yield from self._decoded

    def _by_counting(self, numbers: Sequence[int]) -> Iterator[tuple[int, Any]]:
        wanted = set(numbers)
        for number, frame in enumerate(self._from_start(None)):
            if number in wanted:
                yield number, frame
            if number == numbers[-1]:
                return

    def _by_seeking(self, numbers: Sequence[int], times: list[int]) -> Iterator[tuple[int, Any]]:
        """It stops early if a frame does not come where its packet says."""
        keys = [at for at, packet in enumerate(self._packets) if packet.is_keyframe]
        key_times, wanted = [self._packets[at].pts for at in keys], {times[n] for n in numbers}
        frames: Iterator[Any] = iter(())
        latest = None
        for number in numbers:
            # In an open group, a frame that is shown before its key frame needs the group before.
            key = bisect_right(key_times, times[number]) - 1
            if latest is None or key_times[key] > latest:
                frames = self._restart(keys[key], wanted) if key else self._from_start(wanted)
            frame = next((f for f in frames if f.pts is None or f.pts >= times[number]), None)
            if frame is None or frame.pts != times[number]:
                return
            latest = times[min(number + 1, len(times) - 1)]
            yield number, frame

    def _frames(self, numbers: Sequence[int]) -> Iterator[tuple[int, Any]]:
        done, av = 0, require("av", "decoding video")
        try:
            for found in self._by_seeking(numbers, self._times) if self._times else ():
                done += 1
                yield found
        except (av.InvalidDataError, DataError):  # some key frames need what came before them
            pass
        if done < len(numbers):
            if self._times and self._count() != self.frames:
                raise DataError("the video is damaged: some of its frames cannot be decoded")
            yield from self._by_counting(numbers[done:])

    def read(self, numbers: Sequence[int], top: int, left: int, into: NDArray[np.uint8]) -> None:
        """Fills `into` with that box of each of the frames, as RGB."""
        _, height, width, _ = into.shape
        if not (0 <= top <= self.height - height and 0 <= left <= self.width - width):
            raise ValueError("the crop does not fit in the video")
        if bad := [number for number in numbers if not 0 <= number < self.frames]:
            raise IndexError(f"there is no frame {bad[0]}, since the video has {self.frames}")
        places: dict[int, list[int]] = {}
        for place, number in enumerate(numbers):
            places.setdefault(number, []).append(place)
        converter = require("av", "decoding video").video.reformatter.VideoReformatter()
        with media.reporting_damage("video"):
            for number, frame in self._frames(sorted(places)):
                rgb = converter.reformat(
                    frame, *self._size, "rgb24", src_color_range=frame.color_range, threads=1
                )
                pixels = self._orientation.apply(rgb.to_ndarray())
                for place in places.pop(number):
                    into[place] = pixels[top : top + height, left : left + width]
        if places:
            raise DataError("the video is damaged: some of its frames cannot be decoded")

    def close(self) -> None:
        self._decoded.close()
        self._stream.container.close()


measured = media.Handover[Video]()


def open_video(data: bytes, limits: Limits) -> Video:
    with media.reporting_damage("video"):
        return Video(data, limits)
