"""Decodes frames of videos, and augments all of a clip's alike."""

from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from .._base import checks
from .._base.errors import DataError
from .._compiler.frontend.arguments import integer_within
from .._compiler.frontend.control.each import for_each_alike
from .._compiler.frontend.rules.pure_calls import fill_region_by_call
from .._compiler.frontend.state import traceable
from .._compiler.frontend.tracer import dtype_of, rank_of, shape_of
from .._io.formats import video as videos
from . import random
from .arrays import as_numbers, numbers_below
from .image.common import as_images
from .media import MAX_SECONDS, MOST_BYTES, measured
from .text.common import one_string

#: 8K video has just under this many.
MAX_PIXELS = 1 << 25
_UINT8 = np.dtype(np.uint8)


class VideoInfo(NamedTuple):
    """What `info` returns: int64 counts and sizes, the mean float64 `fps`, and `seconds`."""

    num_frames: Any
    height: Any
    width: Any
    fps: Any
    seconds: Any


def _describe(contents: bytes, pixels: int, seconds: float) -> Any:
    with closing(videos.open_video(contents, videos.Limits(pixels, seconds))) as video:
        duration = video.frames / video.rate if video.rate else 0
        return np.array([video.frames, video.height, video.width, video.rate, duration], float)


def _measure(contents: bytes, pixels: int, seconds: float, count: Any, span: Any) -> Any:
    """For a result of `count` frames, or -1 for all, which needs `span` frames of the video."""
    video = videos.open_video(contents, limits := videos.Limits(pixels, seconds))
    size = 3 * video.height * video.width * int(video.frames if count < 0 else count)
    if span > video.frames or size > MOST_BYTES:
        video.close()
        if size > MOST_BYTES:
            raise DataError(f"the frames would take over {MOST_BYTES >> 30} GiB; decode fewer")
        raise DataError(f"the clip spans {span} frames, but the video has only {video.frames}")
    videos.measured.put(contents, limits, video)
    return np.array([video.frames, video.height, video.width], np.int64)


def _decode(
    contents: bytes, pixels: int, seconds: float, frames: Any, into: Any, *corner: int
) -> None:
    limits, (first, top, left, _) = videos.Limits(pixels, seconds), corner
    with closing(
        videos.measured.take(contents, limits) or videos.open_video(contents, limits)
    ) as video:
        video.read(frames[first : first + len(into)].tolist(), top, left, into)


def _arguments(contents: Any, max_pixels: int, max_seconds: float) -> tuple[Any, ...]:
    pixels = checks.integer("max_pixels", max_pixels, at_least=1)
    return one_string("contents", contents), pixels, checks.positive("max_seconds", max_seconds)


def _decoded(args: tuple[Any, ...], frames: Any, height: Any, width: Any) -> Any:
    shape = frames.shape[0], height, width, 3
    return fill_region_by_call(_decode, "decode_video", (*args, frames), _UINT8, shape)


@traceable
def info(
    contents: Any, *, max_pixels: int = MAX_PIXELS, max_seconds: float = MAX_SECONDS
) -> VideoInfo:
    """A video's `num_frames`, `height`, `width`, `fps` and `seconds`, as it would be decoded.

    The arguments are as in `decode_video`.

    >>> mp4 = io.read_file("clips/left/0.mp4")
    >>> print(*video.info(mp4))
    60 96 128 30.0 2.0
    """
    args = _arguments(contents, max_pixels, max_seconds)
    *counts, rate, seconds = measured(_describe, "video.info", args, 5, np.float64)
    frames, height, width = (count.astype(np.int64) for count in counts)
    return VideoInfo(frames, height, width, rate, seconds)


@traceable
def decode_video(
    contents: Any,
    frames: Any = None,
    *,
    max_pixels: int = MAX_PIXELS,
    max_seconds: float = MAX_SECONDS,
) -> Any:
    """Frames of an MP4, WebM, MKV, AVI or MPEG-TS file, as uint8 `(frames, height, width, 3)`.

    They are RGB, and upright. Decoding starts at the key frame before each. It needs the extra
    `video`.

    - `frames` are their numbers from 0, in any order; by default all.
    - `max_pixels` and `max_seconds` refuse a file with larger frames, or a longer one, from its
      header.

    >>> mp4 = io.read_file("clips/left/0.mp4")
    >>> video.decode_video(mp4, [0, 30, 59]).shape
    (3, 96, 128, 3)
    """
    args = _arguments(contents, max_pixels, max_seconds)
    if frames is not None:
        frames = as_numbers("frames", frames)
        if rank_of(frames) != 1 or (dtype_of(frames).kind not in "iu" and shape_of(frames) != (0,)):
            raise TypeError(
                f"frames must be a list of integers, got {dtype_of(frames)} "
                f"of shape {shape_of(frames)}"
            )
    count = -1 if frames is None else frames.shape[0]
    total, height, width = measured(_measure, "decode_video", (*args, count, 0), 3)
    return _decoded(
        args, numbers_below(total) if frames is None else frames.astype(np.int64), height, width
    )


@traceable
def random_clip(
    contents: Any,
    num_frames: Any,
    stride: Any = 1,
    *,
    max_pixels: int = MAX_PIXELS,
    max_seconds: float = MAX_SECONDS,
) -> Any:
    """`num_frames` frames that are `stride` apart, from a random start, as `decode_video` gives.

    A video that is too short for the clip raises `DataError`.

    >>> mp4 = io.read_file("clips/left/0.mp4")
    >>> video.random_clip(mp4, num_frames=8, stride=4).shape
    (8, 96, 128, 3)
    """
    args = _arguments(contents, max_pixels, max_seconds)
    count = integer_within("num_frames", num_frames, 1, 1 << 24)
    step = integer_within("stride", stride, 1, 1 << 24)
    span = (count - 1) * step + 1
    total, height, width = measured(_measure, "decode_video", (*args, count, span), 3)
    start = random.integers(total - span, endpoint=True)
    return _decoded(args, start + step * numbers_below(count), height, width)


@traceable
def for_all_frames(op: Callable[..., Any], clip: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Applies `op(frame, *args, **kwargs)`, from `pipeline.image`, with one draw for all frames.

    Called on a clip by itself, a random op would take it for a batch, and draw for each frame.

    >>> mp4 = io.read_file("clips/left/0.mp4")
    >>> clip = video.random_clip(mp4, 8)
    >>> video.for_all_frames(image.random_resized_crop, clip, (32, 32)).shape
    (8, 32, 32, 3)
    """
    if not getattr(op, "__module__", "").startswith("pipeline._ops.image."):
        raise TypeError(f"op must be a function of pipeline.image, got {op!r:.100}")
    if rank_of(clip := as_images(clip, "clip")) != 4:
        raise ValueError(f"clip must be (frames, height, width, channels), got {shape_of(clip)}")
    return for_each_alike(op, clip, *args, **kwargs)
