"""The input features of OpenAI's Whisper models."""

from functools import cache
from typing import Any

import numpy as np

from ..._base import checks
from ..._compiler.frontend.arguments import checked
from ..._compiler.frontend.state import traceable
from ..._compiler.frontend.tracer import dtype_of, rank_of, shape_of
from ..arrays import as_numbers
from .bands import band_energies
from .mel import filters_in_hertz, periodic_hann
from .spectra import frames_of

_RATE, _SAMPLES, _LENGTH, _STEP, _FRAMES = 16_000, 480_000, 400, 160, 3000
_FLOOR, _RANGE, _TO_BASE_10 = np.float32(1e-10), np.float32(8), np.float32(1 / np.log(10))


@cache
def _filters(bands: int) -> Any:
    return filters_in_hertz(bands, _LENGTH, _RATE, (0, _RATE / 2), "slaney", "slaney")


def _one_channel(x: Any) -> Any:
    x = as_numbers("x", x)
    if dtype_of(x).kind != "f":
        raise TypeError(f"x must be floats from -1 to 1, got {dtype_of(x)}")
    problem = (
        f"x must be (samples,) or (samples, 1), got shape {shape_of(x)}; decode it with channels=1"
    )
    if rank_of(x) == 2:
        return checked(x, x.shape[1] == 1, problem)[:, 0]
    return checked(x, rank_of(x) == 1, problem)


@traceable
def whisper_features(x: Any, num_mel_bins: int = 80) -> Any:
    """Whisper's log-mel spectrogram of 30 seconds, as float32 `(num_mel_bins, 3000)`.

    `x` is one channel at 16 kHz, as `decode_audio(contents, 16000, 1)` gives it. It is cut, or
    padded with silence, as by transformers' `WhisperFeatureExtractor`. Whisper large-v3 takes 128
    bins.

    >>> second = np.zeros(16000, np.float32)
    >>> audio.whisper_features(second).shape
    (80, 3000)
    """
    bands = checks.integer("num_mel_bins", num_mel_bins, at_least=1, at_most=_LENGTH // 2)
    x = _one_channel(x)[:_SAMPLES].astype(np.float32, copy=False)
    # Frames of the padding alone are all at the floor, so they are not computed.
    x = np.pad(x, (0, np.minimum(_SAMPLES - x.shape[0], _LENGTH)))
    frames = frames_of(np.pad(x, _LENGTH // 2, "reflect"), _LENGTH, _STEP, False)[:_FRAMES]
    inside = np.minimum(frames.shape[0], (x.shape[0] - _LENGTH // 2) // _STEP + 1)
    count: Any = np.where(x.shape[0] == _SAMPLES, _FRAMES, inside)[()]
    energies = band_energies(frames[:count], periodic_hann(_LENGTH), _filters(bands), 2)
    # NumPy has a vector loop for the natural logarithm on more CPUs.
    logs = np.log(np.maximum(energies, _FLOOR)) * _TO_BASE_10
    least = np.maximum(logs.max() - _RANGE, np.log10(_FLOOR))
    features = np.zeros_like(logs, shape=(bands, _FRAMES))
    features[:, :count] = ((np.maximum(logs, least) + 4) / 4).T
    features[:, count:] = (least + 4) / 4
    return features
