"""Argument checks and decorators that the image ops share."""

import inspect
import math
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from ..._base import checks
from ..._compiler.frontend.arguments import checked, shape_argument
from ..._compiler.frontend.control.each import for_each
from ..._compiler.frontend.emit import call
from ..._compiler.frontend.tracer import Tracer, dtype_of, rank_of, shape_of, value_of
from ..._compiler.ir import Op, ops
from ..arrays import as_numbers, as_scalar, packed
from ..seeding import call_with_seed

HEIGHT, WIDTH = -3, -2
_MOST_CHANNELS = 4  # of an ordinary image
F = TypeVar("F", bound=Callable[..., Any])


def as_images(value: Any, name: str = "image", *, any_layout: bool = False) -> Any:
    """`any_layout` is for an op that treats every value alike."""
    images = as_numbers(name, value)
    if len(shape := shape_of(images)) not in (3, 4):
        raise ValueError(
            f"{name} must have shape (height, width, channels), or be a batch of those, got {shape}"
        )
    return images if any_layout else _with_channels_last(images, name)


def as_bytes(value: Any) -> Any:
    images = as_images(value)
    if dtype_of(images) != np.uint8:
        raise TypeError(
            f"image must be uint8, got {dtype_of(images)}; cast it, or resize with dtype=np.uint8"
        )
    return images


def _is_decoded(images: Any) -> bool:
    """A decoder's result is not checked, since that would keep a crop out of the decoder."""
    return isinstance(images, Tracer) and value_of(images).node.op is ops.DECODE_IMAGE


def _with_channels_last(images: Any, name: str) -> Any:
    shape = shape_of(images)
    height, *others = shape[HEIGHT:]
    is_sure = (height or 0) > _MOST_CHANNELS or any((s or 9) <= _MOST_CHANNELS for s in others)
    if is_sure or _is_decoded(images):
        return images
    height, width, channels = images.shape[HEIGHT:]
    is_fine = (height > _MOST_CHANNELS) | (width <= _MOST_CHANNELS) | (channels <= _MOST_CHANNELS)
    problem = (
        f"{name} has shape {shape}, which looks like channels first, but image ops take channels "
        f"last; give them np.moveaxis(image, -3, -1), and move the axis back afterwards"
    )
    return checked(images, is_fine, problem)


def with_channels(images: Any, count: int) -> Any:
    problem = f"the last axis must have size {count}, got {shape_of(images)[-1]}"
    return checked(images, images.shape[-1] == count, problem)


def as_pair(size: Any) -> Any:
    """One number stands for both sides."""
    return size if isinstance(size, tuple | list) or shape_of(size) else (size, size)


def height_and_width(size: Any) -> list[Any]:
    sides = shape_argument("size", size, at_least=1)
    if len(sides) != 2:
        raise ValueError(f"size must be (height, width), got {size!r}")
    return sides


def x_and_y(name: str, pair: Any, dtype: Any = np.float64) -> list[Any]:
    if shape_of(pair) != (2,):
        raise ValueError(f"{name} must be two numbers, x and y; got shape {shape_of(pair)}")
    return [as_scalar(name, number, dtype) for number in pair]


def fill_pixel(images: Any, fill: Any) -> Any:
    """`fill` is one number, or one for each channel. The kernel checks how many."""
    values = as_numbers("fill", fill)
    pixel = values.reshape(-1) if shape_of(values) else np.broadcast_to(values, images.shape[-1:])
    return pixel.astype(dtype_of(images))


def in_bytes_or_floats(images: Any, function: Callable[[Any], Any]) -> Any:
    """For a kernel that takes uint8 and float32. Other dtypes go to float32 and back."""
    dtype = dtype_of(images)
    if dtype in (np.uint8, np.float32):
        return function(images)
    result = function(images.astype(np.float32))
    if dtype.kind in "iu" and dtype.itemsize < 4:
        result = np.clip(result, np.iinfo(dtype).min, np.iinfo(dtype).max)
    return (result if dtype.kind == "f" else np.rint(result)).astype(dtype)


def positive_range(name: str, bounds: Any, *, may_be_zero: bool = False) -> tuple[float, float]:
    try:
        low, high = map(float, bounds)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a pair of numbers, got {bounds!r}") from None
    if not 0 <= low <= high < math.inf or not high or not (low or may_be_zero):
        raise ValueError(f"{name} must be (low, high) with 0 < low <= high, got {bounds!r}")
    return low, high


def call_on_pixels(op: Op, *inputs: Any, **attrs: Any) -> Any:
    """For a kernel that needs its inputs in C order."""
    return call(op, *map(packed, inputs), **attrs)[0]


def per_image(function: F) -> F:
    """Lets a function of one image take a batch, each image of which gets its own draws."""
    name = function.__code__.co_varnames[0]

    @wraps(function)
    def lifted(*args: Any, **kwargs: Any) -> Any:
        if not args and name not in kwargs:
            return function(**kwargs)  # for Python's own error
        images = as_images(args[0] if args else kwargs.pop(name), name)
        if rank_of(images) == 4:
            return for_each(function, images, *args[1:], **kwargs)
        return function(images, *args[1:], **kwargs)

    return lifted  # type: ignore[return-value]


def seeded(function: F) -> F:
    """Implements an op's `seed`: calls with the same seed draw the same numbers for an element."""
    parameters = inspect.signature(function).parameters
    position, default = list(parameters).index("seed"), parameters["seed"].default

    @wraps(function)
    def with_seed(*args: Any, **kwargs: Any) -> Any:
        seed = checks.seed(args[position] if len(args) > position else kwargs.get("seed"))
        if seed in (None, default):
            return function(*args, **kwargs)
        return call_with_seed(seed, lambda: function(*args, **kwargs))

    return with_seed  # type: ignore[return-value]
