"""Colour ops on uint8, with the pixels that torchvision gives for a Pillow image."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._base import checks
from ..._compiler.frontend.state import traceable
from ..._compiler.frontend.tracer import dtype_of, shape_of
from ..._compiler.ir import Op, TensorType, ops
from .. import random
from ..arrays import as_numbers, as_scalar
from .common import as_bytes, call_on_pixels, per_image, seeded

_ADJUST_COLORS = Op("adjust_colors", ops.same_type, ("changes", "rounds"))
_GRAYSCALE = Op(
    "grayscale", lambda x, channels: TensorType(x.dtype, (*x.dims[:-1], channels)), ("channels",)
)
_CHANGES = ("brightness", "contrast", "saturation", "hue")


@traceable
def grayscale(image: Any, channels: int = 1) -> Any:
    """The grey levels of a uint8 image, as Pillow's `convert("L")`, in 1 channel or 3 alike.

    >>> pixel = np.uint8([[[200, 100, 50]]])
    >>> image.grayscale(pixel)
    array([[[124]]], dtype=uint8)
    """
    channels = checks.choice("channels", checks.integer("channels", channels), [1, 3])
    return call_on_pixels(_GRAYSCALE, as_bytes(image), channels=channels)


@traceable
def adjust_colors(
    image: Any,
    brightness: Any = None,
    contrast: Any = None,
    saturation: Any = None,
    hue: Any = None,
    order: Any = (0, 1, 2, 3),
) -> Any:
    """Makes the changes that are given, as torchvision does to an image of Pillow 13.1.

    The image is uint8, with one channel or three. `brightness`, `contrast` and `saturation` are
    factors, for which 1 changes nothing. `hue` is a share of the circle, from -0.5 to 0.5; even 0
    rounds the colours to 8-bit HSV. `order` numbers these four from 0, and lists them as they are
    to be made.

    >>> pixel = np.uint8([[[200, 100, 50]]])
    >>> image.adjust_colors(pixel, brightness=1.2, saturation=0.5)
    array([[[195, 135, 105]]], dtype=uint8)
    """
    amounts = dict(zip(_CHANGES, (brightness, contrast, saturation, hue)))
    return change_colors(image, amounts, order, rounds=True)


def change_colors(
    image: Any, amounts: Mapping[str, Any], order: Any = (0, 1, 2, 3), *, rounds: bool
) -> Any:
    """Unless it `rounds`, a blended level is truncated, as before Pillow 13.1."""
    image, order = as_bytes(image), as_numbers("order", order)
    if shape_of(order) != (len(_CHANGES),) or dtype_of(order).kind not in "iu":
        raise ValueError("order must have each of 0, 1, 2 and 3")
    given = list(map(amounts.get, _CHANGES))
    scalars = [
        as_scalar(name, 0 if amount is None else amount, np.float64)
        for name, amount in zip(_CHANGES, given)
    ]
    changes = sum(1 << at for at, amount in enumerate(given) if amount is not None)
    inputs = image, order.astype(np.int64), np.stack(scalars)
    return call_on_pixels(_ADJUST_COLORS, *inputs, changes=changes, rounds=int(rounds))


def _drawn(name: str, spread: Any) -> Any:
    """None if the range allows no change."""
    neutral, least, most = (0, -0.5, 0.5) if name == "hue" else (1, 0, math.inf)
    if spread is None:
        return None
    try:
        low, high = map(float, spread if shape_of(spread) else (neutral - spread, neutral + spread))
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a number or a pair of them, got {spread!r}") from None
    if neutral and not shape_of(spread):
        low = max(low, 0)
    if not least <= low <= high <= most:
        raise ValueError(f"{name} must give a rising range from {least} to {most}, got {spread!r}")
    return None if low == high == neutral else random.uniform(low, high)


@traceable
@seeded
@per_image
def color_jitter(
    image: Any,
    brightness: Any = 0,
    contrast: Any = 0,
    saturation: Any = 0,
    hue: Any = 0,
    seed: int | None = None,
) -> Any:
    """`adjust_colors`, by random amounts and in a random order, as torchvision's `ColorJitter`.

    Each range is `(low, high)`, or one number for as far either way from no change.

    >>> pixel = np.uint8([[[200, 100, 50]]])
    >>> random.set_seed(0)
    >>> image.color_jitter(pixel, brightness=0.4, hue=0.1)
    array([[[134, 104,  33]]], dtype=uint8)
    """
    spreads = zip(_CHANGES, (brightness, contrast, saturation, hue))
    amounts = {name: _drawn(name, spread) for name, spread in spreads}
    return adjust_colors(image, **amounts, order=random.permutation(len(_CHANGES)))
