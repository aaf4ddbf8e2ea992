"""The functions of `torch.nn.functional` that datasets use."""

from functools import reduce
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from ..._compiler.frontend.arguments import checked
from ..._compiler.frontend.rules.loops import FLOAT32, INT64
from ..._compiler.frontend.state import Untraceable
from ..._compiler.frontend.tracer import shape_of
from ..._compiler.frontend.translations import Translation, translator
from ..._ops.arrays import as_scalar
from ..._ops.image.resizing import resize
from ..libraries import Original, translates
from .arithmetic import element_of
from .creation import numpy_call
from .dtypes import torch
from .shapes import integers_in
from .tensors import TensorProxy, array_of, function, is_loaded, tensor_of

_MOST_TAPS = 49
_PADDING_MODES: dict[str, Any] = {"reflect": "reflect", "replicate": "edge"}


def as_pixels(image: Any) -> Any:
    """With the channels last."""
    if (array := array_of(image)).ndim not in (3, 4):
        raise Untraceable("an image tensor with other than 3 or 4 axes")
    return np.moveaxis(array, -3, -1)


def from_pixels(pixels: Any) -> TensorProxy:
    result = tensor_of(np.moveaxis(pixels, -1, -3))
    array_of(result)._traced_storage.is_c_order = False  # torch's strides depend on its input's
    return result


def _nearest(size: Any, own: Any, offset: float) -> Any:
    """torch finds each source in float32."""
    scale = as_scalar("size", own) / as_scalar("size", size)
    places = (numpy_call(np.arange, size).astype(FLOAT32) + offset) * scale
    return np.minimum(places.astype(INT64), own - 1)


def interpolated(pixels: Any, size: Any, mode: str, *, antialias: bool) -> Any:
    if mode in ("nearest", "nearest-exact") and not antialias:
        for axis, side in zip((-3, -2), size, strict=True):
            side = checked(side, side > 0, "a size must be positive")
            sources = _nearest(side, pixels.shape[axis], 0.0 if mode == "nearest" else 0.5)
            pixels = np.take(pixels, sources, axis)
        return pixels
    if pixels.dtype != FLOAT32 or (mode != "bilinear" and (mode != "bicubic" or not antialias)):
        raise Untraceable(f"interpolating {pixels.dtype} in the mode {mode!r}")
    return resize(pixels, size, mode, antialias=antialias)


@translates("torch.nn.functional", "interpolate")
def _interpolate(
    original: Original,
    input: Any,
    size: Any,
    *,
    mode: str = "nearest",
    align_corners: bool | None = None,
    antialias: bool = False,
) -> TensorProxy:
    is_nearest, array = mode.startswith("nearest"), array_of(input)
    if array.ndim != 4 or align_corners or (is_nearest and align_corners is not None):
        raise Untraceable("`interpolate` with these arguments")
    if array.dtype.kind != "f" and array.dtype != np.uint8:
        raise TypeError(f"torch does not interpolate {array.dtype}")
    sides = integers_in((size,))
    sides *= 2 if len(sides) == 1 and not isinstance(size, list | tuple) else 1
    return from_pixels(interpolated(as_pixels(input), sides, mode, antialias=antialias))


@translates("torch.nn.functional", "pad")
def _pad(
    original: Original, input: Any, pad: Any, mode: str = "constant", value: Any = None
) -> TensorProxy:
    array, sides = array_of(input), integers_in((pad,))
    pairs = list(zip(sides[::2], sides[1::2], strict=True))[::-1]
    widths = [(0, 0)] * (array.ndim - len(pairs)) + pairs
    if mode == "constant":
        return tensor_of(np.pad(array, widths, constant_values=element_of(input, value or 0)))
    if mode not in _PADDING_MODES or value or array.ndim - len(pairs) not in (1, 2):
        raise Untraceable("`pad` with these arguments")
    for (before, after), side in zip(widths, array.shape) if mode == "reflect" else ():
        array = checked(array, (before < side) & (after < side), "the padding is too wide")
    return tensor_of(np.pad(array, widths, _PADDING_MODES[mode]))


@function("conv2d")
def _convolve_channels(input: Any, weight: Any, *, groups: Any = 1) -> TensorProxy:
    """Only with a small kernel for each channel."""
    array, kernels = array_of(input), array_of(weight)
    _, inputs, height, width = shape_of(kernels)
    is_small = height and width and height * width <= _MOST_TAPS
    if not is_small or inputs != 1 or array.ndim not in (3, 4) or array.dtype != kernels.dtype:
        raise Untraceable("`conv2d`, other than with a small kernel for each channel")
    lines, columns = array.shape[-2] - height + 1, array.shape[-1] - width + 1
    fits = (groups == array.shape[-3]) & (groups == kernels.shape[0]) & (lines > 0) & (columns > 0)
    array = checked(array, fits, "the kernels do not fit")
    taps = (
        array[..., y : y + lines, x : x + columns] * kernels[:, :, y, x, None]
        for y, x in np.ndindex(height, width)  # type: ignore[arg-type]
    )
    return tensor_of(reduce(np.add, taps))


def _one_hot(tensor: Any, num_classes: int) -> TensorProxy:
    labels = array_of(tensor)
    if labels.dtype != INT64 or shape_of(num_classes) or num_classes < 1:
        raise Untraceable("`one_hot` needs int64, and the number of classes")
    labels = checked(labels, ((labels >= 0) & (labels < num_classes)).all(), "it is no class")
    return tensor_of((labels[..., None] == numpy_call(np.arange, num_classes)).astype(INT64))


@translator
def _find(candidate: Any) -> Translation | None:
    is_native = type(candidate) is BuiltinFunctionType and is_loaded()
    return _one_hot if is_native and candidate is torch()._C._nn.one_hot else None
