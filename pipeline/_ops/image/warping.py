"""Flips, rotations and torchvision's affine warp."""

from typing import Any

import numpy as np

from ..._base import checks
from ..._compiler.frontend.arguments import checked, integer_argument
from ..._compiler.frontend.emit import call
from ..._compiler.frontend.state import traceable
from ..._compiler.frontend.tracer import Tracer, shape_of
from ..._compiler.ir import Op, ops
from .. import random
from ..arrays import as_scalar
from .common import (
    HEIGHT,
    WIDTH,
    as_images,
    call_on_pixels,
    fill_pixel,
    in_bytes_or_floats,
    per_image,
    seeded,
    x_and_y,
)

_WARP = Op("warp", ops.same_type, ("interpolates",))


def _flipped(image: Any, axis: int) -> Any:
    return np.flip(as_images(image), axis).copy()


@traceable
def flip_left_right(image: Any) -> Any:
    """Swaps left and right.

    >>> row = np.uint8([[[50], [100], [150]]])
    >>> image.flip_left_right(row)[0, :, 0]
    array([150, 100,  50], dtype=uint8)
    """
    return _flipped(image, WIDTH)


@traceable
def flip_up_down(image: Any) -> Any:
    """Swaps top and bottom.

    >>> square = np.uint8([[[1], [2]], [[3], [4]]])
    >>> image.flip_up_down(square)[..., 0]
    array([[3, 4],
           [1, 2]], dtype=uint8)
    """
    return _flipped(image, HEIGHT)


def _flipped_at_random(image: Any, axis: int) -> Any:
    image = as_images(image)
    if len(shape_of(image)) == 4:
        chosen = random.random((image.shape[0], 1, 1, 1)) < 0.5
        return np.where(chosen, np.flip(image, axis), image)
    chosen = random.random() < 0.5
    if not isinstance(chosen, Tracer):
        return _flipped(image, axis) if chosen else image.copy()
    return call(ops.FLIP_IF, image, chosen, axis=3 + axis)[0]


@traceable
@seeded
def random_flip_left_right(image: Any, seed: int | None = None) -> Any:
    """Swaps left and right in each image, half of the time.

    >>> row = np.uint8([[[50], [100], [150]]])
    >>> image.random_flip_left_right(row, seed=1)[0, :, 0]
    array([ 50, 100, 150], dtype=uint8)
    """
    return _flipped_at_random(image, WIDTH)


@traceable
@seeded
def random_flip_up_down(image: Any, seed: int | None = None) -> Any:
    """Swaps top and bottom in each image, half of the time.

    >>> square = np.uint8([[[1], [2]], [[3], [4]]])
    >>> image.random_flip_up_down(square, seed=1)[..., 0]
    array([[1, 2],
           [3, 4]], dtype=uint8)
    """
    return _flipped_at_random(image, HEIGHT)


@traceable
def transpose(image: Any, name: str | None = None) -> Any:
    """Swaps the height and the width.

    >>> square = np.uint8([[[1], [2]], [[3], [4]]])
    >>> image.transpose(square)[..., 0]
    array([[1, 3],
           [2, 4]], dtype=uint8)
    """
    return np.swapaxes(as_images(image), HEIGHT, WIDTH).copy()


@traceable
def rot90(image: Any, k: Any = 1, name: str | None = None) -> Any:
    """Turns anticlockwise by `k` quarters of a circle.

    >>> square = np.uint8([[[1], [2]], [[3], [4]]])
    >>> image.rot90(square)[..., 0]
    array([[2, 4],
           [1, 3]], dtype=uint8)
    """
    return np.rot90(as_images(image), integer_argument("k", k), (HEIGHT, WIDTH)).copy()


def _inverse(angle: Any, shear: list[Any], scale: Any) -> list[Any]:
    """The inverse matrix of a shear along x, one along y, a rotation and a scaling."""
    turn, along_x, along_y = map(np.radians, (angle, *shear))
    a, c = np.cos(turn - along_y) / np.cos(along_y), np.sin(turn - along_y) / np.cos(along_y)
    b, d = -(a * np.tan(along_x) + np.sin(turn)), np.cos(turn) - c * np.tan(along_x)
    return [entry / scale for entry in (d, -b, -c, a)]


@traceable
@per_image
def affine(
    image: Any,
    angle: Any = 0.0,
    translate: Any = (0.0, 0.0),
    scale: Any = 1.0,
    shear: Any = 0.0,
    method: str = "nearest",
    fill: Any = 0,
    center: Any = None,
) -> Any:
    """Warps as torchvision's `affine` does, keeping the size and the dtype.

    `angle` is in degrees, clockwise. `shear` is in degrees along x, or is `(x, y)`. `translate` and
    `center` are `(x, y)` in pixels; `center` counts from the top left, and is by default the
    middle. `method` is "nearest" or "bilinear". What comes from outside the image is `fill`: one
    number, or one for each channel.

    >>> row = np.uint8([[[50], [100], [150]]])
    >>> image.affine(row, translate=(1, 0))[0, :, 0]
    array([  0,  50, 100], dtype=uint8)
    """
    interpolates = checks.choice("method", method, ["nearest", "bilinear"]) == "bilinear"
    scale = as_scalar("scale", scale, np.float64)
    scale = checked(scale, scale > 0, "scale must be positive")
    shears = x_and_y("shear", shear if shape_of(shear) else (shear, 0.0))
    xx, xy, yx, yy = _inverse(as_scalar("angle", angle, np.float64), shears, scale)
    x, y = 0.0, 0.0
    if center is not None:
        x, y = (at - side / 2 for at, side in zip(x_and_y("center", center), image.shape[1::-1]))
    dx, dy = (-at - shift for at, shift in zip((x, y), x_and_y("translate", translate)))
    matrix = np.stack([xx, xy, x + xx * dx + xy * dy, yx, yy, y + yx * dx + yy * dy])

    def warped(pixels: Any) -> Any:
        outside = fill_pixel(pixels, fill)
        return call_on_pixels(_WARP, pixels, matrix, outside, interpolates=interpolates)

    return in_bytes_or_floats(image, warped) if interpolates else warped(image)


@traceable
@per_image
def random_rotation(image: Any, degrees: Any, method: str = "nearest", fill: Any = 0) -> Any:
    """Turns anticlockwise by a random angle, keeping the size and the dtype.

    `degrees` is `(low, high)`, or one number for as far either way. `method` and `fill` are as for
    `affine`.

    >>> photo = np.zeros((96, 128, 3), np.uint8)
    >>> image.random_rotation(photo, 15).shape
    (96, 128, 3)
    """
    low, high = degrees if shape_of(degrees) else (-degrees, degrees)
    return affine(image, -random.uniform(low, high), method=method, fill=fill)
