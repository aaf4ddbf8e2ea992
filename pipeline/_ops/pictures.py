"""What the image ops share: their argument checks, and applying one to each image of a batch."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from .._compile.ir import Form, Op
from .._runtime import leaves
from .._trace.each import for_each
from .._trace.emit import as_operand, call
from .._trace.rules.views import contiguous
from .._trace.state import current_path
from .._trace.tracer import Kind, Tracer, dtype_of, shape_of, value_of, wrap
from . import sizes

FLOAT32 = np.dtype(np.float32)
HEIGHT, WIDTH = -3, -2
F = TypeVar("F", bound=Callable[..., Any])


def as_numbers(name: str, value: Any) -> Any:
    """An array; while tracing, always a traced one, so that traced values can index it."""
    array = as_operand(value, name)
    if leaves.kind_of(dtype := dtype_of(array)) >= leaves.RAW:
        hint = "; decode it first" if dtype.hasobject else ""
        raise TypeError(f"{name} must hold real numbers, got {dtype}{hint}")
    return array if current_path() is None else wrap(value_of(array), Kind.ARRAY)


def as_images(value: Any, name: str = "image") -> Any:
    images = as_numbers(name, value)
    if len(shape := shape_of(images)) not in (3, 4):
        raise ValueError(
            f"{name} must have shape (height, width, channels), or be a batch of those, got {shape}"
        )
    return images


def as_scalar(name: str, value: Any, dtype: Any = FLOAT32) -> Any:
    number = as_numbers(name, value)
    if shape_of(number):
        raise ValueError(f"{name} must be one number, got shape {shape_of(number)}")
    return number.astype(dtype)[()]


def with_channels(images: Any, *counts: int) -> Any:
    channels, known = images.shape[-1], shape_of(images)[-1]
    fits = (
        channels == counts[0]
        if len(counts) == 1
        else (channels == counts[0]) | (channels == counts[1])
    )
    wanted = " or ".join(map(str, counts))
    return sizes.checked(images, fits, f"the last axis must have size {wanted}, got {known}")


def positive_range(name: str, bounds: Any, *, may_be_zero: bool = False) -> list[float]:
    try:
        low, high = map(float, bounds)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a pair of numbers, got {bounds!r}") from None
    if not 0 <= low <= high < math.inf or not high or not (low or may_be_zero):
        raise ValueError(f"{name} must be (low, high) with 0 < low <= high, got {bounds!r}")
    return [low, high]


def packed(array: Any) -> Any:
    """In C order, for a kernel that needs it."""
    if isinstance(array, Tracer):
        return wrap(contiguous(value_of(array)), Kind.ARRAY)
    return np.asarray(array, order="C")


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
        apply = for_each if len(shape_of(images)) == 4 else lambda f, *a, **k: f(*a, **k)
        return apply(function, images, *args[1:], **kwargs)

    return lifted  # type: ignore[return-value]
