"""torchvision's augmentation policies."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._base import checks
from ..._compiler.frontend.arguments import checked, integer_within
from ..._compiler.frontend.control.joins import switch
from ..._compiler.frontend.state import traceable
from ..._compiler.frontend.tracer import Tracer, dtype_of, value_of
from .. import random
from ..arrays import as_numbers, as_scalar
from . import enhancing
from .common import per_image, positive_range
from .warping import affine

_ATTEMPTS = 10
_WARPS = 5


class _MaxMagnitudes(NamedTuple):
    """What each op does at the greatest magnitude."""

    shear: float
    shift_x: Any
    shift_y: Any
    degrees: float
    enhancement: float
    bits_lost: int


def _warp(method: str, fill: Any, image: Any, limits: _MaxMagnitudes, op: Any, amount: Any) -> Any:
    """Ops 1 to 5 share one affine warp. Each sets one of its parameters, and zeroes the rest."""
    shear_x, shear_y, shift_x, shift_y, turn = (amount * (op == at) for at in range(1, _WARPS + 1))
    shear = [np.degrees(np.arctan(share * limits.shear)) for share in (shear_x, shear_y)]
    shift = [np.trunc(shift_x * limits.shift_x), np.trunc(shift_y * limits.shift_y)]
    centre = [side / 2 * (op > 2) for side in image.shape[1::-1]]
    return affine(image, -turn * limits.degrees, shift, 1.0, shear, method, fill, centre)


def _enhance(function: Any, image: Any, limits: _MaxMagnitudes, op: Any, amount: Any) -> Any:
    return function(image, 1 + amount * limits.enhancement)


def _posterize(image: Any, limits: _MaxMagnitudes, op: Any, amount: Any) -> Any:
    return enhancing.posterize(image, 8 - np.rint(abs(amount) * limits.bits_lost).astype(int))


def _solarize(image: Any, limits: _MaxMagnitudes, op: Any, amount: Any) -> Any:
    return enhancing.solarize(image, enhancing.white_of(image) * (1 - abs(amount)))


def _plain(function: Any, image: Any, *unused: Any) -> Any:
    return function(image)


_PIXEL_OPS = [
    partial(_enhance, enhancing.enhance_brightness),
    partial(_enhance, enhancing.enhance_color),
    partial(_enhance, enhancing.enhance_contrast),
    partial(_enhance, enhancing.enhance_sharpness),
    _posterize,
    _solarize,
    partial(_plain, enhancing.autocontrast),
    partial(_plain, enhancing.equalize),
]
#: The first leaves the image as it is.
OP_COUNT = 1 + _WARPS + len(_PIXEL_OPS)


def apply_op(
    image: Any, limits: _MaxMagnitudes, op: Any, amount: Any, method: str, fill: Any
) -> Any:
    """`amount` is from -1 to 1. The ops are in torchvision's order."""
    cases = [partial(_plain, lambda same: same.copy()), partial(_warp, method, fill), *_PIXEL_OPS]
    case = np.maximum(op - _WARPS + 1, np.minimum(op, 1))
    if isinstance(case, Tracer):
        return switch(value_of(case), cases, image, limits, op, amount)
    return cases[case](image, limits, op, amount)


def rand_augment_limits(image: Any) -> _MaxMagnitudes:
    return _MaxMagnitudes(0.3, 150 / 331 * image.shape[1], 150 / 331 * image.shape[0], 30, 0.9, 4)


TRIVIAL_LIMITS = _MaxMagnitudes(0.99, 32, 32, 135, 0.99, 6)


def _last_bin(count: int) -> int:
    return checks.integer("num_magnitude_bins", count, at_least=2) - 1


def _apply_at_random(image: Any, limits: _MaxMagnitudes, share: Any, method: str, fill: Any) -> Any:
    op, sign = random.integers(OP_COUNT), 2 * random.integers(2) - 1
    method = checks.choice("method", method, ["nearest", "bilinear"])
    fill = as_numbers("fill", fill).astype(dtype_of(image))
    return apply_op(enhancing.as_pixels(image), limits, op, sign * share, method, fill)


@traceable
@per_image
def rand_augment(
    image: Any,
    num_ops: int = 2,
    magnitude: Any = 9,
    num_magnitude_bins: int = 31,
    method: str = "nearest",
    fill: Any = 0,
) -> Any:
    """RandAugment: `num_ops` of torchvision's 14 ops, each drawn at random, at one magnitude.

    `magnitude` is from 0 to `num_magnitude_bins - 1`. `method` and `fill` are as for `affine`. For
    uint8, or floats from 0 to 1, with one channel or three.

    >>> photo = np.zeros((96, 128, 3), np.uint8)
    >>> image.rand_augment(photo, num_ops=2, magnitude=9).shape
    (96, 128, 3)
    """
    last = _last_bin(num_magnitude_bins)
    level = integer_within("magnitude", magnitude, 0, last)
    image = image.copy()
    for _ in range(checks.integer("num_ops", num_ops, at_least=0)):
        image = _apply_at_random(image, rand_augment_limits(image), level / last, method, fill)
    return image


@traceable
@per_image
def trivial_augment(
    image: Any, num_magnitude_bins: int = 31, method: str = "nearest", fill: Any = 0
) -> Any:
    """TrivialAugment Wide: one of `rand_augment`'s ops, at a random and wider magnitude.

    The arguments are as for `rand_augment`.

    >>> photo = np.zeros((96, 128, 3), np.uint8)
    >>> image.trivial_augment(photo).shape
    (96, 128, 3)
    """
    last = _last_bin(num_magnitude_bins)
    return _apply_at_random(image, TRIVIAL_LIMITS, random.integers(last + 1) / last, method, fill)


@traceable
@per_image
def random_erasing(
    image: Any,
    p: Any = 0.5,
    scale: tuple[float, float] = (0.02, 0.33),
    ratio: tuple[float, float] = (0.3, 3.3),
    value: Any = 0,
) -> Any:
    """With probability `p`, overwrites a random box, chosen as torchvision does.

    `scale` bounds the box's share of the area, and `ratio` its height over its width. `value` is
    one number, one for each channel, or "random" for normal noise. Channels come last, so erase
    before a transpose.

    >>> erased = image.random_erasing(np.ones((96, 128, 3), np.float32), p=1)
    >>> np.unique(erased)
    array([0., 1.], dtype=float32)
    """
    p = as_scalar("p", p, np.float64)
    p = checked(p, (p >= 0) & (p <= 1), "p must be from 0 to 1")
    height, width, channels = image.shape
    least, most = positive_range("scale", scale, may_be_zero=True)
    flattest, tallest = map(math.log, positive_range("ratio", ratio))
    areas = height * width * random.uniform(least, most, _ATTEMPTS)
    aspects = np.exp(random.uniform(flattest, tallest, _ATTEMPTS))
    talls, wides = (
        np.rint(np.sqrt(square)).astype(int) for square in (areas * aspects, areas / aspects)
    )
    fits = (talls < height) & (wides < width) & (random.random() < p)
    tall, wide = ((sides * fits)[fits.argmax()] for sides in (talls, wides))
    top, left = (random.integers(spare, endpoint=True) for spare in (height - tall, width - wide))
    if isinstance(value, str):
        checks.choice("value", value, ["random"])
        if dtype_of(image).kind != "f":
            raise TypeError(f'value="random" needs floats, got {dtype_of(image)}')
        value = random.standard_normal((tall, wide, channels))
    result = image.copy()
    result[top : top + tall, left : left + wide] = as_numbers("value", value)
    return result
