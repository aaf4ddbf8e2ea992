"""Spectrograms, as `tf.signal` has them. A signal runs along the last axis."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base import checks
from ..._compiler.frontend.arguments import checked
from ..._compiler.frontend.emit import call
from ..._compiler.frontend.state import Untraceable, current_path, traceable
from ..._compiler.frontend.tracer import dtype_of, rank_of
from ..._compiler.ir import Op, TensorType, Value
from ..._runtime.core import leaves
from ..arrays import as_numbers

LONGEST_FRAME = 1 << 24
#: An array with so many rows of so few values is a decoder's (samples, channels).
_FEWEST_SAMPLES, _MOST_CHANNELS = 256, 8


def _frames_type(signals: Value, length: int, step: int) -> TensorType:
    count = None if (size := signals.shape[-1]) is None else max(0, (size - length) // step + 1)
    return TensorType(signals.dtype, (*signals.dims[:-1], count, length))


_FRAMES = Op("frames", _frames_type, ("length", "step"), is_view=True)


def _raised_cosine(length: Any, periodic: bool, dtype: Any, level: float) -> NDArray[Any]:
    count = checks.integer("window_length", length, at_least=1, at_most=LONGEST_FRAME)
    # As in TensorFlow, a window of odd length is never periodic.
    period = count - 1 + (checks.flag("periodic", periodic) and count % 2 == 0)
    angles = 2 * np.pi * np.arange(count) / period if period else np.full(1, np.pi)
    return (level - (1 - level) * np.cos(angles)).astype(dtype)


@traceable
def hann_window(
    window_length: int, periodic: bool = True, dtype: Any = np.float32, name: str | None = None
) -> NDArray[Any]:
    """A raised cosine of `window_length` values, which rises from 0 towards 1 and falls again.

    As in TensorFlow it is symmetric, unless `periodic` is set and its length is even.

    >>> audio.hann_window(4)
    array([0. , 0.5, 1. , 0.5], dtype=float32)
    """
    return _raised_cosine(window_length, periodic, dtype, 0.5)


@traceable
def hamming_window(
    window_length: int, periodic: bool = True, dtype: Any = np.float32, name: str | None = None
) -> NDArray[Any]:
    """As `hann_window`, but rising from 0.08.

    >>> audio.hamming_window(4)
    array([0.08, 0.54, 1.  , 0.54], dtype=float32)
    """
    return _raised_cosine(window_length, periodic, dtype, 0.54)


def as_signals(signals: Any) -> Any:
    signals = as_numbers("signals", signals)
    dtype, rank = dtype_of(signals), rank_of(signals)
    if dtype not in (np.float32, np.float64) or not 0 < rank < leaves.MAX_RANK:
        raise TypeError(f"signals must be floats along a last axis, got {dtype} of rank {rank}")
    if rank == 1:
        return signals
    is_along_last = (signals.shape[-1] > _MOST_CHANNELS) | (signals.shape[-2] < _FEWEST_SAMPLES)
    problem = "the samples must be on the last axis; pick a channel with [:, 0], or transpose"
    return checked(signals, is_along_last, problem)


def frames_of(signals: Any, length: int, step: int, pad_end: bool) -> Any:
    if pad_end:  # a frame then starts at every step that has a sample
        signals = np.pad(signals, [(0, 0)] * (rank_of(signals) - 1) + [(0, length - 1)])
    return call(_FRAMES, signals, length=length, step=step)[0]


def _fft_length(given: Any, frame_length: int) -> int:
    if given is None:
        return 1 << (frame_length - 1).bit_length()
    return checks.integer("fft_length", given, at_least=1, at_most=LONGEST_FRAME)


@traceable
def stft(
    signals: Any,
    frame_length: int,
    frame_step: int,
    fft_length: int | None = None,
    window_fn: Callable[..., Any] | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Any:
    """The complex spectrum of each frame, as `(..., frames, fft_length // 2 + 1)`.

    `signals` is float32 or float64, with samples along the last axis. A frame of `frame_length`
    starts every `frame_step`; with `pad_end`, those that pass the end are filled with zeros rather
    than dropped. `fft_length` is by default the least power of two that holds a frame.

    Each frame is multiplied by `window_fn(frame_length, dtype=...)`. It compiles, and so does
    `np.abs` of it, if that is `hann_window`, `hamming_window` or None.

    >>> second = np.zeros(16000, np.float32)
    >>> audio.stft(second, frame_length=512, frame_step=256).shape
    (61, 257)
    """
    dtype = dtype_of(signals := as_signals(signals))
    length = checks.integer("frame_length", frame_length, at_least=1, at_most=LONGEST_FRAME)
    step = checks.integer("frame_step", frame_step, at_least=1, at_most=LONGEST_FRAME)
    frames = frames_of(signals, length, step, checks.flag("pad_end", pad_end))
    if current_path() is not None and window_fn not in (None, hann_window, hamming_window):
        raise Untraceable("a window_fn other than `hann_window` or `hamming_window`")
    if window_fn is not None:
        frames = frames * checks.function("window_fn", window_fn)(length, dtype=dtype)
    return np.fft.rfft(frames, _fft_length(fft_length, length))
