"""Mel filter banks and spectrograms, as TensorFlow, librosa and torchaudio have them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base import checks
from ..._compiler.frontend.state import traceable
from ..._compiler.frontend.tracer import dtype_of, rank_of
from .bands import band_energies
from .spectra import LONGEST_FRAME, as_signals, frames_of, stft

#: Slaney's scale is linear up to 1 kHz, and above that rises by 27 mels for a factor of 6.4.
_KNEE_HERTZ, _KNEE_MELS, _LOG_STEP = 1000.0, 15.0, np.log(6.4) / 27


def _to_mels(hertz: Any, scale: str) -> Any:
    if scale == "htk":
        return 1127 * np.log1p(np.asarray(hertz) / 700)
    above = _KNEE_MELS + np.log(np.maximum(hertz, _KNEE_HERTZ) / _KNEE_HERTZ) / _LOG_STEP
    return np.where(hertz < _KNEE_HERTZ, hertz * _KNEE_MELS / _KNEE_HERTZ, above)


def _to_hertz(mels: Any, scale: str) -> Any:
    if scale == "htk":
        return 700 * np.expm1(mels / 1127)
    above = _KNEE_HERTZ * np.exp(_LOG_STEP * (mels - _KNEE_MELS))
    return np.where(mels < _KNEE_MELS, mels * _KNEE_HERTZ / _KNEE_MELS, above)


def _edges(num_mel_bins: int, rate: float, low: float, high: float, scale: str) -> Any:
    """In mels: each band's peak, and the two outer edges."""
    bands = checks.integer("num_mel_bins", num_mel_bins, at_least=1, at_most=1 << 16)
    if not 0 <= float(low) < float(high) <= float(rate) / 2:
        raise ValueError(
            f"the edges must ascend from 0 to half of sample_rate={float(rate)}, "
            f"got {float(low)} and {float(high)}"
        )
    return np.linspace(_to_mels(float(low), scale), _to_mels(float(high), scale), bands + 2)


def filters_in_hertz(
    bands: int,
    fft_length: int,
    rate: float,
    span: tuple[float, float],
    scale: str,
    norm: str | None,
) -> NDArray[np.float64]:
    """Triangles whose sides are straight over hertz, as `(bins, bands)`."""
    edges = _to_hertz(_edges(bands, rate, *span, scale), scale)
    offsets = np.fft.rfftfreq(fft_length, 1 / rate)[:, None] - edges
    widths = np.diff(edges)
    weights = np.minimum(offsets[:, :-2] / widths[:-1], -offsets[:, 2:] / widths[1:]).clip(0)
    return weights * (2 / (edges[2:] - edges[:-2]) if norm else 1)  # type: ignore[no-any-return]


def periodic_hann(length: int) -> NDArray[np.float64]:
    return 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(length) / length)


@traceable
def linear_to_mel_weight_matrix(
    num_mel_bins: int = 20,
    num_spectrogram_bins: int = 129,
    sample_rate: float = 8000,
    lower_edge_hertz: float = 125.0,
    upper_edge_hertz: float = 3800.0,
    dtype: Any = np.float32,
    name: str | None = None,
) -> NDArray[Any]:
    """The matrix that takes a spectrogram to mel bands, as `spectrogram @ matrix`.

    Its shape is `(num_spectrogram_bins, num_mel_bins)`. The bands are triangles that peak at 1,
    evenly spaced between the two edges on HTK's mel scale.

    >>> audio.linear_to_mel_weight_matrix(num_mel_bins=40, num_spectrogram_bins=257).shape
    (257, 40)
    """
    bins = checks.integer(
        "num_spectrogram_bins", num_spectrogram_bins, at_least=1, at_most=LONGEST_FRAME
    )
    edges = _edges(num_mel_bins, sample_rate, lower_edge_hertz, upper_edge_hertz, "htk")
    mels = _to_mels(np.linspace(0, float(sample_rate) / 2, bins), "htk")
    distances = np.abs(mels[:, None] - edges[1:-1])
    return np.maximum(0, 1 - distances / (edges[1] - edges[0])).astype(dtype)  # type: ignore[no-any-return]


class _Conventions(NamedTuple):
    center: bool
    pad_mode: str
    mel_scale: str
    norm: str | None


_LIBRARIES = {
    "librosa": _Conventions(True, "constant", "slaney", "slaney"),
    "torchaudio": _Conventions(True, "reflect", "htk", None),
}


def _conventions(like: str, changes: dict[str, Any]) -> _Conventions:
    if unknown := changes.keys() - _Conventions._fields:
        raise TypeError(f"mel_spectrogram has no argument {min(unknown)!r}")
    center, pad_mode, mel_scale, norm = _LIBRARIES[like]._replace(**changes)
    return _Conventions(
        checks.flag("center", center),
        checks.choice("pad_mode", pad_mode, ["constant", "reflect", "edge"]),
        checks.choice("mel_scale", mel_scale, ["htk", "slaney"]),
        checks.choice("norm", norm, [None, "slaney"]),
    )


@traceable
def mel_spectrogram(
    signals: Any,
    sample_rate: float,
    frame_length: int,
    frame_step: int,
    num_mel_bins: int = 80,
    *,
    fft_length: int | None = None,
    lower_edge_hertz: float = 0.0,
    upper_edge_hertz: float | None = None,
    power: float = 2.0,
    pad_end: bool = False,
    like: str = "tensorflow",
    **conventions: Any,
) -> Any:
    """`abs(stft) ** power` in mel bands, as `(..., frames, num_mel_bins)`. It takes no logarithm.

    The arguments are those of `stft` and `linear_to_mel_weight_matrix`. The bands reach half of
    `sample_rate` by default. It compiles if all but `signals` are constants.

    `like="librosa"` or `"torchaudio"` gives that library's values, transposed. `fft_length` is then
    by default `frame_length`, and their `center`, `pad_mode`, `mel_scale` and `norm` may be given.

    >>> second = np.zeros(16000, np.float32)
    >>> audio.mel_spectrogram(second, 16000, 400, 160, like="librosa").shape
    (101, 80)
    """
    high = float(sample_rate) / 2 if upper_edge_hertz is None else upper_edge_hertz
    dtype = dtype_of(signals := as_signals(signals))
    if checks.choice("like", like, ["tensorflow", *_LIBRARIES]) == "tensorflow":
        if conventions:
            raise TypeError(f"{min(conventions)!r} is only for like='librosa' or 'torchaudio'")
        magnitudes = np.abs(stft(signals, frame_length, frame_step, fft_length, pad_end=pad_end))
        weights = linear_to_mel_weight_matrix(
            num_mel_bins, magnitudes.shape[-1], sample_rate, lower_edge_hertz, high, dtype
        )
        return (magnitudes if power == 1 else magnitudes ** float(power)) @ weights
    if pad_end:
        raise TypeError("pad_end is only for like='tensorflow'; see center")
    own = _conventions(like, conventions)
    length = checks.integer("frame_length", frame_length, at_least=1, at_most=LONGEST_FRAME)
    step = checks.integer("frame_step", frame_step, at_least=1, at_most=LONGEST_FRAME)
    size = (
        checks.optional_integer("fft_length", fft_length, at_least=length, at_most=LONGEST_FRAME)
        or length
    )
    span = lower_edge_hertz, high
    filters = filters_in_hertz(num_mel_bins, size, sample_rate, span, own.mel_scale, own.norm)
    # Each window stands in the middle of its frame.
    window = np.pad(periodic_hann(length), ((size - length) // 2, (size - length + 1) // 2))
    if own.center:
        widths = [(0, 0)] * (rank_of(signals) - 1) + [(size // 2, size // 2)]
        signals = np.pad(signals, widths, own.pad_mode)  # type: ignore[call-overload]
    return band_energies(frames_of(signals, size, step, False), window, filters, power)
