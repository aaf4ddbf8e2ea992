"""What the image ops share: their argument checks, and applying one to each image of a batch."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from .._compile.ir import Form, Op
from .._spec import Shape
from .._trace.arguments import checked, shape_argument
from .._trace.each import for_each
from .._trace.emit import call
from .._trace.tracer import dtype_of, rank_of, shape_of
from .arrays import as_numbers, packed

HEIGHT, WIDTH = -3, -2
F = TypeVar("F", bound=Callable[..., Any])


def as_images(value: Any, name: str = "image") -> Any:
    images = as_numbers(name, value)
    if len(shape := shape_of(images)) not in (3, 4):
        raise ValueError(
            f"{name} must have shape (height, width, channels), or be a batch of those, got {shape}"
        )
    return images


def with_channels(images: Any, count: int) -> Any:
    problem = f"the last axis must have size {count}, got {shape_of(images)[-1]}"
    return checked(images, images.shape[-1] == count, problem)


def as_pair(size: Any) -> Any:
    """One integer stands for a square."""
    return size if isinstance(size, tuple | list) or shape_of(size) else (size, size)


def height_and_width(size: Any) -> tuple[list[Any], Shape]:
    sides, known = shape_argument("size", size, at_least=1)
    if len(sides) != 2:
        raise ValueError(f"size must be (height, width), got {size!r}")
    return sides, known


def positive_range(name: str, bounds: Any, *, may_be_zero: bool = False) -> list[float]:
    try:
        low, high = map(float, bounds)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a pair of numbers, got {bounds!r}") from None
    if not 0 <= low <= high < math.inf or not high or not (low or may_be_zero):
        raise ValueError(f"{name} must be (low, high) with 0 < low <= high, got {bounds!r}")
    return [low, high]


def call_on_pixels(op: Op, images: Any, *others: Any, params: Any = ()) -> Any:
    """For a kernel whose result is like its first input."""
    form = Form(dtype_of(images), shape_of(images))
    return call(op, [packed(images), *map(packed, others)], params, form)[0]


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
