"""Ops that resample an image to another size."""

from typing import Any

import numpy as np

from ..._base import checks
from ..._compiler.frontend.arguments import integer_within
from ..._compiler.frontend.emit import call
from ..._compiler.frontend.rules.loops import FLOAT32
from ..._compiler.frontend.rules.python_builtins import python_number
from ..._compiler.frontend.state import traceable
from ..._compiler.frontend.tracer import dtype_of
from ..._compiler.ir import SIZE, Effect, Op, TensorType, Value, ops
from ..._types.spec import as_dtype
from ..arrays import as_scalar, packed
from .common import HEIGHT, as_images, as_pair, height_and_width, per_image, positive_range
from .cropping import pad_to_bounding_box
from .resampling import resample


def _float_image(*image_and_size: Value, **_: Any) -> TensorType:
    return ops.resized_type(FLOAT32, *image_and_size)


def _same_dtype_image(image: Value, *size: Value, **_: Any) -> TensorType:
    return ops.resized_type(image.dtype, image, *size)


_NEAREST = Op("resize_nearest", _same_dtype_image)
_RESAMPLE = Op("resample", _float_image, ("filter", "antialias", "keeps_range"))
_RANDOM_CROP_BOX = Op(
    "random_crop_box", lambda *inputs, **_: [SIZE] * 4, ("stream", "areas", "ratios"), Effect.DRAWS
)
#: In the order of csrc/kernels/image/filters.h.
_FILTERS = ("bilinear", "bicubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic", "area")


def _resized(op: Op, images: Any, size: Any, **attrs: Any) -> Any:
    return call(op, images, *height_and_width(size), **attrs)[0]


def _by_method(images: Any, size: Any, method: str, antialias: bool, *, keeps_range: bool) -> Any:
    method = checks.choice("method", method, ["nearest", *_FILTERS])
    antialias = checks.flag("antialias", antialias)
    if method == "nearest":
        return _resized(_NEAREST, images, size)
    if dtype_of(images) not in (np.uint8, FLOAT32):
        images = images.astype(FLOAT32)
    if method == "bilinear" and not antialias:
        return _resized(ops.RESIZE_BILINEAR, images, size)
    attrs = {"filter": _FILTERS.index(method), "antialias": antialias, "keeps_range": keeps_range}
    return _resized(_RESAMPLE, packed(images), size, **attrs)


def _wants_bytes(images: Any, dtype: Any) -> bool:
    if dtype is not None and as_dtype(dtype) != np.uint8:
        raise TypeError(f"dtype must be uint8 or None, got {dtype!r}")
    if dtype is not None and dtype_of(images) != np.uint8:
        raise TypeError(f"resizing to uint8 needs a uint8 image, got {dtype_of(images)}")
    return dtype is not None


def _sides_as_floats(images: Any, size: Any) -> tuple[list[Any], list[Any]]:
    """TensorFlow works sizes out in float32."""
    own, wanted = images.shape[HEIGHT:-1], height_and_width(size)
    return [as_scalar("size", side) for side in own], [as_scalar("size", side) for side in wanted]


def _whole(number: Any) -> Any:
    return python_number(number.astype(np.int64))


@traceable
def resize(
    images: Any,
    size: Any,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
    *,
    dtype: Any = None,
    box: Any = None,
) -> Any:
    """Resizes to a `size` of `(height, width)`, with TensorFlow's results.

    `method` is "nearest", which keeps the dtype; or "bilinear", "bicubic", "area", "lanczos3",
    "lanczos5", "gaussian" or "mitchellcubic", which give float32 on the input's scale. With
    `preserve_aspect_ratio`, the result is the largest that fits in `size`. `antialias` smooths
    while shrinking; "nearest" and "area" ignore it.

    With `dtype=np.uint8`, a uint8 image gives Pillow's pixels, which are always antialiased.
    `method` is then "nearest", "box", "bilinear", "hamming", "bicubic" or "lanczos", and `box` may
    give the part to resize, as `(left, top, right, bottom)` in pixels or fractions of them.

    >>> row = np.uint8([[[50], [100], [150]]])
    >>> image.resize(row, (1, 6))[0, :, 0]
    array([ 50. ,  62.5,  87.5, 112.5, 137.5, 150. ], dtype=float32)
    """
    images = as_images(images, "images")
    if checks.flag("preserve_aspect_ratio", preserve_aspect_ratio):
        own, wanted = _sides_as_floats(images, size)
        scale = np.minimum(wanted[0] / own[0], wanted[1] / own[1])
        size = [_whole(np.rint(scale * side)) for side in own]
    if _wants_bytes(images, dtype):
        return resample(images, size, method, box)
    if box is not None:
        raise ValueError("box needs dtype=np.uint8")
    return _by_method(images, size, method, antialias, keeps_range=False)


@traceable
def resize_with_pad(
    image: Any,
    target_height: Any,
    target_width: Any,
    method: str = "bilinear",
    antialias: bool = False,
    *,
    dtype: Any = None,
) -> Any:
    """Resizes to fit the target, keeping the aspect ratio, and pads evenly with zeros.

    `method`, `antialias` and `dtype` are as for `resize`.

    >>> row = np.uint8([[[50], [100], [150]]])
    >>> image.resize_with_pad(row, 3, 3)[..., 0]
    array([[  0.,   0.,   0.],
           [ 50., 100., 150.],
           [  0.,   0.,   0.]], dtype=float32)
    """
    image = as_images(image)
    own, wanted = _sides_as_floats(image, (target_height, target_width))
    ratio = np.maximum(own[0] / wanted[0], own[1] / wanted[1])
    size = [_whole(side / ratio) for side in own]
    resized = resize(image, size, method, antialias=antialias, dtype=dtype)
    top, left = (
        _whole(np.maximum((room - side / ratio) / 2, 0)) for side, room in zip(own, wanted)
    )
    return pad_to_bounding_box(resized, top, left, target_height, target_width)


@traceable
def resize_shorter(image: Any, size: Any, method: str = "bilinear", *, dtype: Any = None) -> Any:
    """Resizes so that the shorter side is `size`, antialiased, as torchvision's `Resize(size)`.

    uint8 stays uint8, as in `resize` with `dtype=np.uint8`; that argument refuses any other image.
    Other dtypes give float32, and their `method` is "bilinear", "bicubic" or "lanczos3".

    >>> photo = np.zeros((96, 128, 3), np.uint8)
    >>> image.resize_shorter(photo, 48).shape
    (48, 64, 3)
    """
    image = as_images(image)
    size = integer_within("size", size, 1)
    height, width = image.shape[HEIGHT:-1]
    shorter = np.maximum(np.minimum(height, width), 1)
    sides = [np.maximum(size * side // shorter, 1) for side in (height, width)]
    if _wants_bytes(image, dtype) or dtype_of(image) == np.uint8:
        return resample(image, sides, method)
    return resize(image, sides, checks.choice("method", method, _FILTERS[:3]), antialias=True)


@traceable
@per_image
def random_resized_crop(
    x: Any,
    size: Any,
    scale: tuple[float, float] = (0.08, 1.0),
    ratio: tuple[float, float] = (3 / 4, 4 / 3),
    method: str = "bilinear",
    antialias: bool = True,
    *,
    dtype: Any = None,
) -> Any:
    """Crops a random box and resizes it, as torchvision's `RandomResizedCrop` does.

    `size` is `(height, width)`, or an integer for a square. `scale` bounds the box's share of the
    area, and `ratio` its width over its height. `method` and `antialias` are as for `resize`. The
    result is float32, unless `method` is "nearest", and stays within the box's own range of values.
    `dtype=np.uint8` gives Pillow's pixels. Straight after a decode, only the box is decoded.

    >>> photo = np.zeros((96, 128, 3), np.uint8)
    >>> crop = image.random_resized_crop(photo, (32, 32))
    >>> crop.shape, crop.dtype
    ((32, 32, 3), dtype('float32'))
    """
    areas, ratios = positive_range("scale", scale, may_be_zero=True), positive_range("ratio", ratio)
    (crop,) = call(ops.CROP, x, *call(_RANDOM_CROP_BOX, *x.shape[:2], areas=areas, ratios=ratios))
    if _wants_bytes(x, dtype):
        if not checks.flag("antialias", antialias):
            raise ValueError("dtype=np.uint8 always antialiases, so antialias cannot be False")
        return resample(crop, as_pair(size), method)
    return _by_method(crop, as_pair(size), method, antialias, keeps_range=True)
