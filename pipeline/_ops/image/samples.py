"""Brings an image's stored samples, of any depth, to the dtype and channels that were asked for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.errors import DataError

_LUMA = (0.299, 0.587, 0.114)


def _white(dtype: np.dtype[Any]) -> Any:
    return 1 if dtype.kind == "f" else np.iinfo(dtype).max


def with_channels(samples: NDArray[Any], channels: int) -> NDArray[Any]:
    """Grey or RGB, with or without alpha."""
    own = samples.shape[-1]
    if channels in (0, own):
        return samples
    if own > 4:
        raise DataError(f"it has {own} bands; leave out channels= to get them all")
    colour = samples[..., : 3 if own >= 3 else 1]
    if own >= 3 > channels:
        grey = (colour @ np.array(_LUMA))[..., None]
        colour = (grey if samples.dtype.kind == "f" else grey.round()).astype(samples.dtype)
    parts = [colour] * (3 if channels >= 3 > own else 1)
    if channels % 2 == 0:
        opaque = np.full_like(samples[..., :1], _white(samples.dtype))
        parts.append(opaque if own % 2 else samples[..., -1:])
    return np.concatenate(parts, axis=-1)


def as_stored(samples: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    limits = np.iinfo(dtype)
    if samples.size and not limits.min <= samples.min() <= samples.max() <= limits.max:
        raise DataError(f"its raw indices do not fit in the range of {dtype}; give a wider dtype")
    return samples.astype(dtype)


def scaled(samples: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """As float32, integers are divided by their type's largest value, and floats are kept."""
    own = samples.dtype
    if dtype.kind == "f":
        return np.asarray(samples.astype(dtype) / dtype.type(_white(own)))
    if own.kind != "u" or own.itemsize > 2:
        sign = {"i": "signed ", "u": "", "f": "floating-point "}[own.kind]
        stored = "" if own.kind == "f" else ", or raw_indices=True with dtype=int32"
        raise DataError(
            f"it has {sign}{8 * own.itemsize}-bit samples, which {dtype} cannot hold; "
            f"give dtype=float32{stored}"
        )
    if own.itemsize == dtype.itemsize:
        return samples.astype(dtype)
    return np.asarray(samples >> 8 if dtype == np.uint8 else samples * np.uint16(257), dtype)
