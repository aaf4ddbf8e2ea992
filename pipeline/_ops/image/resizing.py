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
from ..arrays import as_scalar, packed
from .common import HEIGHT, as_images, as_pair, height_and_width, per_image, positive_range
from .cropping import pad_to_bounding_box


def _float_image(*image_and_size: Value, **_: Any) -> TensorType:
    return ops.resized_type(FLOAT32, *image_and_size)


def _same_dtype_image(image: Value, *size: Value, **_: Any) -> TensorType:
    return ops.resized_type(image.dtype, image, *size)


_BILINEAR = Op("resize_bilinear", _float_image)
_NEAREST = Op("resize_nearest", _same_dtype_image)
_RESAMPLE = Op("resample", _float_image, ("filter", "antialias", "keeps_range"))
_RESAMPLE_BYTES = Op("resample_bytes", _same_dtype_image, ("filter",))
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
        return _resized(_BILINEAR, images, size)
    attrs = {"filter": _FILTERS.index(method), "antialias": antialias, "keeps_range": keeps_range}
    return _resized(_RESAMPLE, packed(images), size, **attrs)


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
) -> Any:
    """Resizes to a `size` of `(height, width)`, with TensorFlow's results.

    `method` is "nearest", which keeps the dtype; or "bilinear", "bicubic", "area", "lanczos3",
    "lanczos5", "gaussian" or "mitchellcubic", which give float32 on the input's scale. With
    `preserve_aspect_ratio`, the result is the largest that fits in `size`. `antialias` smooths
    while shrinking; "nearest" and "area" ignore it.
    """
    images = as_images(images, "images")
    if checks.flag("preserve_aspect_ratio", preserve_aspect_ratio):
        own, wanted = _sides_as_floats(images, size)
        scale = np.minimum(wanted[0] / own[0], wanted[1] / own[1])
        size = [_whole(np.rint(scale * side)) for side in own]
    return _by_method(images, size, method, antialias, keeps_range=False)


@traceable
def resize_with_pad(
    image: Any,
    target_height: Any,
    target_width: Any,
    method: str = "bilinear",
    antialias: bool = False,
) -> Any:
    """Resizes to fit the target, keeping the aspect ratio, and pads evenly with zeros.

    `method`, `antialias` and the result's dtype are as for `resize`.
    """
    image = as_images(image)
    own, wanted = _sides_as_floats(image, (target_height, target_width))
    ratio = np.maximum(own[0] / wanted[0], own[1] / wanted[1])
    resized = resize(image, [_whole(side / ratio) for side in own], method, antialias=antialias)
    top, left = (
        _whole(np.maximum((room - side / ratio) / 2, 0)) for side, room in zip(own, wanted)
    )
    return pad_to_bounding_box(resized, top, left, target_height, target_width)


@traceable
def resize_shorter(image: Any, size: Any, method: str = "bilinear") -> Any:
    """Resizes so that the shorter side is `size`, antialiased, as torchvision's `Resize(size)`.

    uint8 stays uint8, and has Pillow's pixels; though from version 13, Pillow rounds in another
    order if the image is over twice as tall as it is wide. Other dtypes give float32. `method` is
    "bilinear", "bicubic" or "lanczos3".
    """
    image = as_images(image)
    method = checks.choice("method", method, _FILTERS[:3])
    size = integer_within("size", size, 1)
    height, width = image.shape[HEIGHT:-1]
    shorter = np.maximum(np.minimum(height, width), 1)
    sides = [np.maximum(size * side // shorter, 1) for side in (height, width)]
    if dtype_of(image) != np.uint8:
        return resize(image, sides, method, antialias=True)
    return _resized(_RESAMPLE_BYTES, packed(image), sides, filter=_FILTERS.index(method))


@traceable
@per_image
def random_resized_crop(
    x: Any,
    size: Any,
    scale: tuple[float, float] = (0.08, 1.0),
    ratio: tuple[float, float] = (3 / 4, 4 / 3),
    method: str = "bilinear",
    antialias: bool = True,
) -> Any:
    """Crops a random box and resizes it, as torchvision's `RandomResizedCrop` does.

    `size` is `(height, width)`, or an integer for a square. `scale` bounds the box's share of the
    area, and `ratio` its width over its height. `method` and `antialias` are as for `resize`. The
    result is float32, unless `method` is "nearest", and stays within the box's own range of values.
    Straight after a decode, only the box is decoded.
    """
    areas, ratios = positive_range("scale", scale, may_be_zero=True), positive_range("ratio", ratio)
    (crop,) = call(ops.CROP, x, *call(_RANDOM_CROP_BOX, *x.shape[:2], areas=areas, ratios=ratios))
    return _by_method(crop, as_pair(size), method, antialias, keeps_range=True)
