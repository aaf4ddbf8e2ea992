"""From a signal's frames to the energy in each band of a filter bank."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._compiler.frontend.emit import call
from ..._compiler.frontend.tracer import dtype_of
from ..._compiler.ir import Op, TensorType, Value


def _bands_type(
    frames: Value, window: Value, roots: Value, filters: Value, spans: Value, magnitudes: bool
) -> TensorType:
    return TensorType(frames.dtype, (*frames.dims[:-1], filters.dims[0]))


_MEL_BANDS = Op("mel_bands", _bands_type, ("magnitudes",))
#: A length divides this if it has no prime factor above 7.
_SMOOTH = (2 * 3 * 5 * 7) ** 24


def band_energies(
    frames: Any, window: NDArray[np.float64], filters: NDArray[np.float64], power: float
) -> Any:
    """`abs(rfft(frames * window)) ** power @ filters`, in the dtype of the frames."""
    length, dtype = len(window), dtype_of(frames)
    if length % 2 or _SMOOTH % length or power not in (1, 2):
        magnitudes = np.abs(np.fft.rfft(frames * window.astype(dtype)))
        return (magnitudes if power == 1 else magnitudes ** float(power)) @ filters.astype(dtype)
    roots = np.exp(-2j * np.pi * np.arange(length) / length).view(np.float64)
    weights = np.ascontiguousarray(filters.T)
    used = weights != 0
    starts = used.argmax(1)
    ends = np.where(used.any(1), len(filters) - used[:, ::-1].argmax(1), starts)
    spans = np.stack([starts, ends], 1).astype(np.int64)
    return call(_MEL_BANDS, frames, window, roots, weights, spans, magnitudes=power == 1)[0]
