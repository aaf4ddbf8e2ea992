"""torchvision's pixel ops, on uint8 or on floats from 0 to 1. Each keeps the dtype."""

from typing import Any

import numpy as np

from ..._compiler.frontend.arguments import checked, integer_within
from ..._compiler.frontend.rules.loops import FLOAT32
from ..._compiler.frontend.state import traceable
from ..._compiler.frontend.tracer import dtype_of, shape_of
from ..._compiler.ir import Op, TensorType
from ..._compiler.ir.ops import same_type
from ..arrays import as_scalar
from .colour import channel_means, convert_image_dtype, luma, on_unit_scale
from .common import HEIGHT, WIDTH, as_images, call_on_pixels, with_channels

_EQUALIZE, _MAP_CHANNELS = Op("equalize", same_type), Op("map_channels", same_type)
_COLOR, _SHARPNESS = Op("enhance_color", same_type), Op("enhance_sharpness", same_type)
_MEAN_GREY = Op("mean_grey", lambda x: TensorType(FLOAT32, (*x.dims[:-3], 1, 1, 1)))
#: Bicubic ringing and a shift of brightness stay within these. Normalised images do not.
_DARKEST, _BRIGHTEST = -0.75, 2


def white_of(image: Any) -> Any:
    return 1.0 if dtype_of(image).kind == "f" else 255


def as_pixels(image: Any, *, any_layout: bool = False) -> Any:
    image = as_images(image, any_layout=any_layout)
    if (dtype := dtype_of(image)) != np.uint8 and dtype.kind != "f":
        raise TypeError(f"image must be uint8, or floats from 0 to 1; got {dtype}")
    return image if dtype == np.uint8 else on_unit_scale(image, _DARKEST, _BRIGHTEST)


def _clipped(values: Any, like: Any) -> Any:
    return np.clip(values, 0, white_of(like)).astype(dtype_of(like))


def _as_factor(value: Any) -> Any:
    factor = as_scalar("factor", value)
    return checked(factor, factor >= 0, "factor must not be negative")


def _blended(image: Any, other: Any, factor: Any) -> Any:
    factor = _as_factor(factor)
    return _clipped(image * factor + other * (1 - factor), image)


def _mean_grey(image: Any) -> Any:
    if shape_of(image)[-1] == 1:
        return channel_means(image.astype(FLOAT32))
    if dtype_of(image) == np.uint8:
        return call_on_pixels(_MEAN_GREY, with_channels(image, 3))
    return channel_means(luma(image))


@traceable
def enhance_brightness(image: Any, factor: Any) -> Any:
    """Multiplies by `factor` and clips, as torchvision's `adjust_brightness` does.

    For uint8, or floats from 0 to 1.

    >>> pixel = np.uint8([[[200, 100, 50]]])
    >>> image.enhance_brightness(pixel, 0.5)
    array([[[100,  50,  25]]], dtype=uint8)
    """
    return _blended(as_pixels(image, any_layout=True), 0, factor)


@traceable
def enhance_color(image: Any, factor: Any) -> Any:
    """Scales each pixel's distance from its grey, as torchvision's `adjust_saturation` does.

    A `factor` of 0 gives grey, and 1 changes nothing. For uint8, or floats from 0 to 1, with one
    channel or three.

    >>> pixel = np.uint8([[[200, 100, 50]]])
    >>> image.enhance_color(pixel, 0)
    array([[[124, 124, 124]]], dtype=uint8)
    """
    image = as_pixels(image)
    if shape_of(image)[-1] == 1:
        return image.copy()
    if dtype_of(image) == np.uint8:
        return call_on_pixels(_COLOR, with_channels(image, 3), _as_factor(factor))
    return _blended(image, luma(image), factor)


@traceable
def enhance_contrast(image: Any, factor: Any) -> Any:
    """Scales the distance from the mean grey, as torchvision's `adjust_contrast` does.

    A `factor` of 1 changes nothing. For uint8, or floats from 0 to 1, with one channel or three.

    >>> row = np.uint8([[[50], [100], [150]]])
    >>> image.enhance_contrast(row, 2)[0, :, 0]
    array([  0, 100, 200], dtype=uint8)
    """
    image = as_pixels(image)
    return _blended(image, _mean_grey(image), factor)


@traceable
def enhance_sharpness(image: Any, factor: Any) -> Any:
    """Scales the distance from a blurred copy, as torchvision's `adjust_sharpness` does.

    A `factor` of 0 blurs, 1 changes nothing, and more sharpens. For uint8, or floats from 0 to 1.

    >>> dot = np.pad(np.uint8([[130]]), 1)[..., None]
    >>> image.enhance_sharpness(dot, 0)[1, :, 0]
    array([ 0, 50,  0], dtype=uint8)
    """
    image = as_pixels(image)
    factor = _as_factor(factor)
    if dtype_of(image) == np.uint8:
        return call_on_pixels(_SHARPNESS, image, factor)
    pixels, inside = image.astype(FLOAT32), (..., slice(1, -1), slice(1, -1), slice(None))
    lines = pixels[..., :-2, :, :] + pixels[..., 1:-1, :, :] + pixels[..., 2:, :, :]
    blurred = (
        lines[..., :-2, :] + lines[..., 1:-1, :] + lines[..., 2:, :] + 4 * pixels[inside]
    ) / 13
    result = image.copy()
    result[inside] = _clipped(pixels[inside] + (blurred - pixels[inside]) * (1 - factor), image)
    return result


@traceable
def invert(image: Any) -> Any:
    """The negative: `255 - image` for uint8, and `1 - image` for floats.

    >>> pixel = np.uint8([[[200, 100, 50]]])
    >>> image.invert(pixel)
    array([[[ 55, 155, 205]]], dtype=uint8)
    """
    image = as_pixels(image, any_layout=True)
    return white_of(image) - image


@traceable
def solarize(image: Any, threshold: Any) -> Any:
    """Inverts the values that are at least `threshold`, which is on the image's own scale.

    For uint8, or floats from 0 to 1.

    >>> pixel = np.uint8([[[200, 100, 50]]])
    >>> image.solarize(pixel, 128)
    array([[[ 55, 100,  50]]], dtype=uint8)
    """
    image = as_pixels(image, any_layout=True)
    return np.where(image >= as_scalar("threshold", threshold), white_of(image) - image, image)


@traceable
def posterize(image: Any, bits: Any) -> Any:
    """Keeps the highest `bits`, from 0 to 8, of each value. For uint8, or floats from 0 to 1.

    >>> pixel = np.uint8([[[200, 100, 50]]])
    >>> image.posterize(pixel, 2)
    array([[[192,  64,   0]]], dtype=uint8)
    """
    image = as_pixels(image, any_layout=True)
    levels = 1 << integer_within("bits", bits, 0, 8)
    if dtype_of(image) == np.uint8:
        return image & as_scalar("bits", 256 - 256 // levels, np.uint8)
    levels = as_scalar("bits", levels, dtype_of(image))
    return np.clip(np.floor(image * levels), 0, levels - 1) / levels


def map_channels(image: Any, tables: Any) -> Any:
    """Looks each of three uint8 channels up in its own row of 256 levels."""
    return call_on_pixels(_MAP_CHANNELS, image, tables)


@traceable
def autocontrast(image: Any) -> Any:
    """Stretches each channel, so that its darkest value is black and its brightest white.

    A flat channel stays as it is. For uint8, or floats from 0 to 1.

    >>> row = np.uint8([[[50], [100], [150]]])
    >>> image.autocontrast(row)[0, :, 0]
    array([  0, 127, 254], dtype=uint8)
    """
    image = as_pixels(image)
    low, high = (
        extreme(extreme(image, HEIGHT, keepdims=True), WIDTH, keepdims=True).astype(FLOAT32)
        for extreme in (np.min, np.max)
    )
    is_flat = low == high
    step = np.where(is_flat, 1, (high - low) * (1 / white_of(image)))
    low = np.where(is_flat, 0, low)
    if dtype_of(image) != np.uint8 or shape_of(image)[2:] != (3,):
        return _clipped((image - low) / step, image)
    tables = (np.arange(256, dtype=FLOAT32) - low.reshape(3, 1)) / step.reshape(3, 1)
    return map_channels(image, _clipped(tables, image))


@traceable
def equalize(image: Any) -> Any:
    """Flattens each channel's histogram, over 256 levels. For uint8, or floats from 0 to 1.

    >>> dim = np.arange(100, 104, dtype=np.uint8).repeat(256).reshape(32, 32, 1)
    >>> np.unique(image.equalize(dim))
    array([  0,  85, 171, 255], dtype=uint8)
    """
    image = as_pixels(image)
    if dtype_of(image) == np.uint8:
        return call_on_pixels(_EQUALIZE, image)
    levels = np.clip(image.astype(FLOAT32) * 255.999, 0, 255).astype(np.uint8)
    return convert_image_dtype(call_on_pixels(_EQUALIZE, levels), dtype_of(image))
