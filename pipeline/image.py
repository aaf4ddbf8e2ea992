"""Image ops, on `(height, width, channels)` arrays or batches of them.

Each works in a mapped function, and also on its own.
"""

import math
from typing import Any

import numpy as np

from . import _checks, random
from ._compile import ir
from ._compile.ir import Form, Op
from ._ops import sizes
from ._runtime import leaves
from ._trace.emit import SIZE, as_operand, call
from ._trace.rules.python_builtins import python_number
from ._trace.state import traceable
from ._trace.tracer import Tracer, dtype_of, shape_of

__all__ = [
    "flip_left_right",
    "flip_up_down",
    "random_flip_left_right",
    "random_flip_up_down",
    "random_resized_crop",
    "resize",
]

_RESIZE = {"bilinear": Op("resize_bilinear"), "nearest": Op("resize_nearest")}
_RANDOM_CROP_BOX = Op("random_crop_box", is_random=True)
_FLOAT32 = np.dtype(np.float32)
_HEIGHT, _WIDTH = -3, -2


def _images(value: Any, name: str = "image") -> Any:
    images = as_operand(value, name)
    shape, dtype = shape_of(images), dtype_of(images)
    if leaves.kind_of(dtype) >= leaves.RAW:
        hint = "; decode it first" if dtype.hasobject else ""
        raise TypeError(f"{name} must hold real numbers, got {dtype}{hint}")
    if len(shape) not in (3, 4):
        raise ValueError(
            f"{name} must have shape (height, width, channels), or be a batch of those, got {shape}"
        )
    return images


def _size(size: Any) -> tuple[list[Any], tuple[int | None, ...]]:
    sides, known = sizes.shape_argument("size", size, at_least=1)
    if len(sides) != 2:
        raise ValueError(f"size must be (height, width), got {size!r}")
    return sides, known


def _within_size(images: Any, sides: list[Any]) -> list[Any]:
    """The largest size with the images' aspect ratio that fits, in TensorFlow's arithmetic."""
    have = [_as_float32(side) for side in images.shape[_HEIGHT:-1]]
    scale = np.minimum(_as_float32(sides[0]) / have[0], _as_float32(sides[1]) / have[1])
    return [python_number(np.rint(scale * side).astype(np.int64)) for side in have]


def _as_float32(number: Any) -> Any:
    return (number + np.float64(0)).astype(np.float32)


@traceable
def resize(
    images: Any,
    size: Any,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Any:
    """Resizes to `(height, width)`, with TensorFlow's results.

    "bilinear" gives float32 on the input's scale. "nearest" keeps the dtype.
    """
    images = _images(images, "images")
    op = _RESIZE[_checks.choice("method", method, _RESIZE)]
    if _checks.flag("antialias", antialias) and method != "nearest":
        raise NotImplementedError("resize has no antialias=True")
    sides, known = _size(size)
    if _checks.flag("preserve_aspect_ratio", preserve_aspect_ratio):
        sides, known = _size(_within_size(images, sides))
    if method != "nearest" and dtype_of(images) not in (np.uint8, np.float32):
        images = images.astype(np.float32)
    shape = shape_of(images)
    dtype = dtype_of(images) if method == "nearest" else _FLOAT32
    return call(op, [images, *sides], [], Form(dtype, (*shape[:_HEIGHT], *known, shape[-1])))[0]


def _positive_range(name: str, bounds: Any) -> list[float]:
    try:
        low, high = map(float, bounds)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a pair of numbers, got {bounds!r}") from None
    if not 0 <= low <= high < math.inf or not high or (name == "ratio" and not low):
        raise ValueError(f"{name} must be (low, high) with 0 < low <= high, got {bounds!r}")
    return [low, high]


@traceable
def random_resized_crop(
    x: Any,
    size: Any,
    scale: tuple[float, float] = (0.08, 1.0),
    ratio: tuple[float, float] = (3 / 4, 4 / 3),
    method: str = "bilinear",
    antialias: bool = False,
) -> Any:
    """Crops a random box, chosen as torchvision does, and resizes it as `resize` does.

    `scale` bounds the box's share of the area, and `ratio` its width over its height. An integer
    `size` is a square. Straight after a decode, only the box is decoded.
    """
    x = _images(x, "x")
    if len(shape_of(x)) == 4:
        crops = [random_resized_crop(one, size, scale, ratio, method, antialias) for one in x]
        return np.stack(crops) if crops else resize(x, _square(size), method, antialias=antialias)
    ranges = _positive_range("scale", scale) + _positive_range("ratio", ratio)
    box = call(_RANDOM_CROP_BOX, x.shape[:2], ranges, *[SIZE] * 4)
    (crop,) = call(ir.CROP, [x, *box], [], Form(dtype_of(x), (None, None, shape_of(x)[2])))
    return resize(crop, _square(size), method, antialias=antialias)


def _square(size: Any) -> Any:
    return size if isinstance(size, tuple | list) or shape_of(size) else (size, size)


def _flipped(image: Any, axis: int) -> Any:
    return np.flip(_images(image), axis).copy()


@traceable
def flip_left_right(image: Any) -> Any:
    """Mirrors the width."""
    return _flipped(image, _WIDTH)


@traceable
def flip_up_down(image: Any) -> Any:
    """Mirrors the height."""
    return _flipped(image, _HEIGHT)


def _flipped_at_random(image: Any, axis: int, seed: int | None) -> Any:
    _checks.seed(seed)
    image = _images(image)
    shape = shape_of(image)
    if len(shape) == 4:
        chosen = random.random((image.shape[0], 1, 1, 1)) < 0.5
        return np.where(chosen, np.flip(image, axis), image)
    chosen = random.random() < 0.5
    if not isinstance(chosen, Tracer):
        return _flipped(image, axis) if chosen else image.copy()
    return call(ir.FLIP_IF, [image, chosen], [3 + axis], Form(dtype_of(image), shape))[0]


@traceable
def random_flip_left_right(image: Any, seed: int | None = None) -> Any:
    """Mirrors the width of each image, half of the time, by the pipeline's seed."""
    return _flipped_at_random(image, _WIDTH, seed)


@traceable
def random_flip_up_down(image: Any, seed: int | None = None) -> Any:
    """Mirrors the height of each image, half of the time, by the pipeline's seed."""
    return _flipped_at_random(image, _HEIGHT, seed)
