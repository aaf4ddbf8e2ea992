"""TensorFlow's colour ops. They work on floats from 0 to 1, and convert integers there and back."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._base import checks
from ..._compiler.frontend.arguments import checked
from ..._compiler.frontend.rules.loops import FLOAT32
from ..._compiler.frontend.state import traceable
from ..._compiler.frontend.tracer import dtype_of, shape_of
from ..._compiler.ir import Op, TensorType
from ..._compiler.ir.ops import same_type
from ..._types.spec import as_dtype
from .. import random
from ..arrays import as_numbers, as_scalar
from .common import HEIGHT, as_images, call_on_pixels, per_image, seeded, with_channels

_CHANNEL_MEANS = Op(
    "channel_means", lambda x: TensorType(FLOAT32, (*x.dims[:-3], 1, 1, x.dims[-1]))
)
_HUE, _SATURATION = Op("adjust_hue", same_type), Op("adjust_saturation", same_type)
_LARGEST_UNIT_FLOAT = 16


def on_unit_scale(floats: Any, lowest: float, highest: float) -> Any:
    """Checks that floats are on the scale from 0 to 1. The bounds allow for ringing."""
    is_off = (floats < lowest) | (floats > highest) if lowest > -np.inf else floats > highest
    problem = (
        "this op takes floats from 0 to 1; divide those from 0 to 255, as `resize` and "
        "`random_resized_crop` give them, by np.float32(255), or cast them to np.uint8, and "
        "normalise afterwards"
    )
    return checked(floats, ~is_off.any(), problem)


def _between_integers(image: Any, dtype: np.dtype[Any], saturate: bool) -> Any:
    own, other = np.iinfo(dtype_of(image)), np.iinfo(dtype)
    if own.max > other.max:
        image = image // ((own.max + 1) // (other.max + 1))
    if saturate and other.min > own.min:
        image = np.maximum(image, other.min)
    return image.astype(dtype) * max(1, (other.max + 1) // (own.max + 1))


def _floats_to_integers(image: Any, dtype: np.dtype[Any], saturate: bool) -> Any:
    own, limits = dtype_of(image), np.iinfo(dtype)
    scaled = image * (limits.max + 0.5)
    if saturate:
        with np.errstate(over="ignore"):
            low, high = (own.type(float(limit)) for limit in (limits.min, limits.max))
        high = high if float(high) <= limits.max else np.nextafter(high, own.type(0))
        scaled = np.clip(scaled, low, high)
    # Through a wider integer, so that it wraps in the same way on every machine.
    return (scaled.astype(np.int32) if dtype.itemsize < 4 and not saturate else scaled).astype(
        dtype
    )


@traceable
def convert_image_dtype(
    image: Any, dtype: Any, saturate: bool = False, name: str | None = None
) -> Any:
    """Rescales between an integer's whole range and floats from 0 to 1.

    What does not fit an integer wraps, unless `saturate` clips it. Floats far above 1, as those
    from 0 to 255 are, raise.

    >>> image.convert_image_dtype(np.uint8([[[0, 51, 255]]]), np.float32)
    array([[[0.        , 0.20000002, 1.        ]]], dtype=float32)
    """
    image, wanted = as_numbers("image", image), as_dtype(dtype)
    own, saturate = dtype_of(image), checks.flag("saturate", saturate)
    if not {own.kind, wanted.kind} <= set("iuf"):
        raise TypeError(f"can convert only between integers and floats, not {own} to {wanted}")
    if own == wanted or own.kind == wanted.kind == "f":
        return image.astype(wanted)
    if wanted.kind == "f":
        return image.astype(wanted) * (1 / np.iinfo(own).max)
    if own.kind == "f":
        image = on_unit_scale(image, -np.inf, _LARGEST_UNIT_FLOAT)
    return (_floats_to_integers if own.kind == "f" else _between_integers)(image, wanted, saturate)


def _in_floats(image: Any, change: Callable[[Any], Any]) -> Any:
    own = dtype_of(image)
    changed = change(image if own == FLOAT32 else convert_image_dtype(image, FLOAT32))
    if own.kind == "f":
        return changed if own == FLOAT32 else changed.astype(own)
    return _floats_to_integers(changed, own, saturate=True)


def channel_means(images: Any) -> Any:
    """Each channel's mean over a float32 image, with the height and the width kept as 1."""
    return call_on_pixels(_CHANNEL_MEANS, images)


def luma(rgb: Any) -> Any:
    """The grey level, in float32 on the input's scale."""
    red, green, blue = (with_channels(rgb, 3)[..., at : at + 1].astype(FLOAT32) for at in range(3))
    grey = red * 0.2989 + green * 0.587 + blue * 0.114
    return grey[..., 0][..., None] if shape_of(grey)[-1] is None else grey


@traceable
def rgb_to_grayscale(images: Any, name: str | None = None) -> Any:
    """Turns a last axis of red, green and blue into one of grey, in the same dtype.

    >>> pixel = np.uint8([[[200, 100, 50]]])
    >>> image.rgb_to_grayscale(pixel)
    array([[[124]]], dtype=uint8)
    """
    return _in_floats(as_numbers("images", images), luma)


@traceable
def grayscale_to_rgb(images: Any, name: str | None = None) -> Any:
    """Repeats a last axis of size 1 three times.

    >>> image.grayscale_to_rgb(np.uint8([[[7]]]))
    array([[[7, 7, 7]]], dtype=uint8)
    """
    grey = with_channels(as_numbers("images", images), 1)[..., 0]
    return np.stack([grey] * 3, axis=-1)


@traceable
def per_image_standardization(image: Any) -> Any:
    """Each image as float32 with mean 0 and deviation 1. A flat one gives zeros.

    >>> row = np.uint8([[[50], [100], [150]]])
    >>> image.per_image_standardization(row)[0, :, 0].round(2)
    array([-1.22,  0.  ,  1.22], dtype=float32)
    """
    image = as_images(image).astype(FLOAT32)
    height, width, channels = image.shape[HEIGHT:]

    def mean(values: Any) -> Any:
        return channel_means(values.reshape(*image.shape[:-2], width * channels, 1))

    centred = image - mean(image)
    least = 1 / np.sqrt(as_scalar("size", height * width * channels))
    return centred / np.maximum(np.sqrt(mean(centred * centred)), least)


@traceable
def adjust_brightness(image: Any, delta: Any) -> Any:
    """Adds `delta`, on the scale from 0 to 1. Integers are clipped, and floats are not.

    >>> pixel = np.uint8([[[200, 100, 50]]])
    >>> image.adjust_brightness(pixel, 0.1)
    array([[[225, 125,  75]]], dtype=uint8)
    """
    return _in_floats(as_numbers("image", image), lambda x: x + as_scalar("delta", delta))


@traceable
def adjust_contrast(images: Any, contrast_factor: Any) -> Any:
    """Multiplies each channel's distance from its mean over the image by `contrast_factor`.

    Integers are clipped, and floats are not.

    >>> row = np.uint8([[[50], [100], [150]]])
    >>> image.adjust_contrast(row, 2)[0, :, 0]
    array([  0, 100, 200], dtype=uint8)
    """
    factor = as_scalar("contrast_factor", contrast_factor)

    def stretched(pixels: Any) -> Any:
        means = channel_means(pixels)
        return pixels * factor + means * (1 - factor)

    return _in_floats(as_images(images, "images"), stretched)


def _adjust_pixels(op: Op, image: Any, amount: Any) -> Any:
    rgb = as_numbers("image", image)
    if not shape_of(rgb):
        raise ValueError("image must have an axis of channels, got one number")
    return _in_floats(with_channels(rgb, 3), lambda pixels: call_on_pixels(op, pixels, amount))


@traceable
def adjust_saturation(image: Any, saturation_factor: Any, name: str | None = None) -> Any:
    """Multiplies an RGB image's saturation, as in HSV, by `saturation_factor`. It stops at 1.

    >>> pixel = np.uint8([[[200, 100, 50]]])
    >>> image.adjust_saturation(pixel, 0.5)
    array([[[200, 150, 125]]], dtype=uint8)
    """
    return _adjust_pixels(_SATURATION, image, as_scalar("saturation_factor", saturation_factor))


@traceable
def adjust_hue(image: Any, delta: Any, name: str | None = None) -> Any:
    """Turns an RGB image's hue, as in HSV, by `delta`, where 1 is the whole circle.

    >>> pixel = np.uint8([[[200, 100, 50]]])
    >>> image.adjust_hue(pixel, 0.5)
    array([[[ 50, 150, 200]]], dtype=uint8)
    """
    return _adjust_pixels(_HUE, image, as_scalar("delta", delta) % 1 * 6)


def _factor(lower: Any, upper: Any) -> Any:
    problem = "lower and upper must satisfy 0 <= lower < upper"
    return random.uniform(checked(lower, (lower >= 0) & (lower < upper), problem), upper)


def _shift(max_delta: Any, most: float) -> Any:
    fits = (max_delta >= 0) & (max_delta <= most)
    reach = checked(max_delta, fits, f"max_delta must be from 0 to {most}")
    return random.uniform(-reach, reach)


@traceable
@seeded
@per_image
def random_brightness(image: Any, max_delta: Any, seed: int | None = None) -> Any:
    """`adjust_brightness`, by up to `max_delta` either way.

    >>> pixel = np.uint8([[[200, 100, 50]]])
    >>> image.random_brightness(pixel, 0.2, seed=1)
    array([[[231, 130,  80]]], dtype=uint8)
    """
    return adjust_brightness(image, _shift(max_delta, np.inf))


@traceable
@seeded
@per_image
def random_contrast(image: Any, lower: Any, upper: Any, seed: int | None = None) -> Any:
    """`adjust_contrast`, by a factor from `lower` to `upper`.

    >>> row = np.uint8([[[50], [100], [150]]])
    >>> image.random_contrast(row, 0.5, 1.5, seed=1)[0, :, 0]
    array([ 35, 100, 165], dtype=uint8)
    """
    return adjust_contrast(image, _factor(lower, upper))


@traceable
@seeded
@per_image
def random_saturation(image: Any, lower: Any, upper: Any, seed: int | None = None) -> Any:
    """`adjust_saturation`, by a factor from `lower` to `upper`.

    >>> pixel = np.uint8([[[200, 100, 50]]])
    >>> image.random_saturation(pixel, 0.5, 1.5, seed=1)
    array([[[200,  70,   4]]], dtype=uint8)
    """
    return adjust_saturation(image, _factor(lower, upper))


@traceable
@seeded
@per_image
def random_hue(image: Any, max_delta: Any, seed: int | None = None) -> Any:
    """`adjust_hue`, by up to `max_delta` either way, which is at most 0.5.

    >>> pixel = np.uint8([[[200, 100, 50]]])
    >>> image.random_hue(pixel, 0.2, seed=1)
    array([[[192, 200,  50]]], dtype=uint8)
    """
    return adjust_hue(image, _shift(max_delta, 0.5))
