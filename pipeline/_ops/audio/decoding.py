"""Decodes sound files of any format."""

from typing import Any

import numpy as np

from ..._base import checks
from ..._base.errors import DataError
from ..._compiler.frontend.rules.loops import FLOAT32
from ..._compiler.frontend.rules.pure_calls import fill_region_by_call
from ..._compiler.frontend.state import traceable
from ..._io.formats import sound as sounds
from ..media import MAX_SECONDS, MOST_BYTES, measured
from ..text.common import one_string
from .resampling import HIGHEST_RATE, fill_resampled, resampled_length


def _measure(contents: bytes, rate: int, channels: int, max_seconds: float) -> Any:
    """The result's samples, channels and rate. For the last two, 0 stands for the file's own."""
    samples, own_channels, own_rate = sounds.measure(contents, max_seconds)
    length = resampled_length(samples, own_rate, rate or own_rate)
    if 4 * max(samples * own_channels, length * (channels or own_channels)) > MOST_BYTES:
        raise DataError(f"the sound would take over {MOST_BYTES >> 30} GiB; cut the file up")
    return np.array([length, channels or own_channels, rate or own_rate], np.int64)


def _mixed(samples: Any, channels: int) -> Any:
    if channels in (0, samples.shape[1]):
        return samples
    if channels > 1:
        return samples[:, np.arange(channels).clip(max=samples.shape[1] - 1)]
    total = samples[:, :1] + samples[:, 1:2]
    for channel in range(2, samples.shape[1]):
        total += samples[:, channel : channel + 1]
    total /= samples.shape[1]
    return total


def _decode(
    contents: bytes, rate: int, channels: int, max_seconds: float, into: Any, start: int, first: int
) -> None:
    with sounds.opened(contents, max_seconds) as sound:

        def read(start: int, end: int) -> Any:
            sound.read(start, samples := np.empty((end - start, sound.channels), np.float32))
            return _mixed(samples, channels)[:, first : first + into.shape[1]]

        if not into.size:
            return
        if rate not in (0, sound.rate):
            fill_resampled(read, sound.samples, (sound.rate, rate), start, into)
        elif channels in (0, sound.channels) and into.shape[1] == sound.channels:
            sound.read(start, into)
        else:
            into[:] = read(start, start + len(into))


@traceable
def decode_audio(
    contents: Any,
    sample_rate: int | None = None,
    channels: int | None = None,
    *,
    max_seconds: float = MAX_SECONDS,
) -> tuple[Any, Any]:
    """`(audio, rate)` of a WAV, FLAC, MP3, Ogg, Opus or M4A file, or of a video's sound.

    `audio` is float32 `(samples, channels)` from -1 to 1, without the encoder's delay and padding.
    `rate` is an int32. If only a slice of `audio` is used, little else is decoded. It needs the
    extra `audio`.

    - `sample_rate` resamples it, as `resample` does.
    - `channels=1` takes the mean of the channels. Any other number takes the first ones, and
      repeats the last if there are too few.
    - `max_seconds` refuses a longer file, from its header.

    >>> wav = io.read_file("sounds/low/0.wav")
    >>> sound, rate = audio.decode_audio(wav, sample_rate=16000)
    >>> print(sound.shape, rate)
    (16000, 1) 16000
    """
    rate = checks.optional_integer("sample_rate", sample_rate, at_least=1, at_most=HIGHEST_RATE)
    count = checks.optional_integer("channels", channels, at_least=1, at_most=256)
    limit = checks.positive("max_seconds", max_seconds)
    args = one_string("contents", contents), rate or 0, count or 0, limit
    samples, own_count, own_rate = measured(_measure, "decode_audio", args, 3)
    audio = fill_region_by_call(
        _decode, "decode_audio", args, FLOAT32, (samples, count or own_count)
    )
    return audio, np.int32(rate) if rate else own_rate.astype(np.int32)
