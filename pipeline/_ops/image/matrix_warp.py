"""Warps an image by a matrix, together with its mask, boxes and points."""

from functools import reduce
from typing import Any

import numpy as np

from ..._base import checks
from ..._compiler.frontend.arguments import checked
from ..._compiler.frontend.rules.loops import FLOAT32
from ..._compiler.frontend.state import traceable
from ..._compiler.frontend.tracer import dtype_of, rank_of, shape_of
from ..._compiler.ir import Op, ops
from ..arrays import as_numbers
from .common import (
    HEIGHT,
    as_images,
    as_pair,
    call_on_pixels,
    fill_pixel,
    height_and_width,
    in_bytes_or_floats,
)

_TRANSFORM = Op(
    "transform",
    lambda x, height, width, *_, method: ops.resized_type(x.dtype, x, height, width),
    ("method",),
)
#: In the order of csrc/kernels/image/transform.c.
_METHODS = ("nearest", "bilinear", "bicubic")


def _as_matrix(value: Any) -> Any:
    matrix = as_numbers("matrix", value).astype(np.float64)
    if shape_of(matrix) not in ((2, 3), (3, 3)):
        raise ValueError(f"matrix must have shape (2, 3) or (3, 3), got {shape_of(matrix)}")
    return checked(matrix, np.isfinite(matrix).all(), "matrix must be finite")


def _inverted(matrix: Any) -> Any:
    count = shape_of(matrix)[0]
    (a, b, c), (d, e, f), (g, h, i) = [*matrix, (0.0, 0.0, 1.0)][:3]
    adjugate = [
        [e * i - f * h, c * h - b * i, b * f - c * e],
        [f * g - d * i, a * i - c * g, c * d - a * f],
        [d * h - e * g, b * g - a * h, a * e - b * d],
    ]
    determinant = a * adjugate[0][0] + b * adjugate[1][0] + c * adjugate[2][0]
    determinant = checked(determinant, determinant != 0, "matrix must have an inverse")
    return np.stack([np.stack(row) for row in adjugate[:count]]) / determinant


def _warped(images: Any, backward: Any, sides: list[Any], method: str, fill: Any) -> Any:
    def transform(pixels: Any) -> Any:
        inputs = pixels, *sides, backward, fill_pixel(pixels, fill)
        return call_on_pixels(_TRANSFORM, *inputs, method=_METHODS.index(method))

    return transform(images) if method == "nearest" else in_bytes_or_floats(images, transform)


def _warped_mask(mask: Any, images: Any, backward: Any, sides: list[Any], fill: Any) -> Any:
    mask = as_numbers("mask", mask)
    is_flat = rank_of(mask) == rank_of(images) - 1
    layers = mask[..., None] if is_flat else mask
    problem = f"mask must have the image's height and width, got shape {shape_of(mask)}"
    if rank_of(layers) != rank_of(images):
        raise ValueError(problem)
    for own, wanted in zip(layers.shape[HEIGHT:-1], images.shape[HEIGHT:-1]):
        layers = checked(layers, own == wanted, problem)
    warped = _warped(layers, backward, sides, "nearest", fill)
    return warped[..., 0] if is_flat else warped


def _coordinates(name: str, value: Any, count: int) -> tuple[list[Any], np.dtype[Any]]:
    """Each one's values, and the dtype for a result."""
    array = as_numbers(name, value)
    problem = f"the last axis of {name} must have size {count}, got shape {shape_of(array)}"
    array = checked(array, rank_of(array) > 0 and array.shape[-1] == count, problem)
    dtype = dtype_of(array) if dtype_of(array).kind == "f" else FLOAT32
    return [array[..., at].astype(np.float64) for at in range(count)], dtype


def _moved(x: Any, y: Any, forward: Any) -> list[Any]:
    new_x, new_y, *depth = (row[0] * x + row[1] * y + row[2] for row in forward)
    return [new_x / depth[0], new_y / depth[0]] if depth else [new_x, new_y]


def _warped_points(points: Any, forward: Any) -> Any:
    (x, y), dtype = _coordinates("points", points, 2)
    return np.stack(_moved(x, y, forward), axis=-1).astype(dtype)


def _warped_boxes(boxes: Any, forward: Any, sides: list[Any]) -> Any:
    (left, top, right, bottom), dtype = _coordinates("boxes", boxes, 4)
    corners = [_moved(x, y, forward) for x in (left, right) for y in (top, bottom)]
    edges = [
        np.clip(reduce(extreme, values), 0, side)
        for extreme in (np.minimum, np.maximum)
        for values, side in zip(zip(*corners), sides[::-1])
    ]
    return np.stack(edges, axis=-1).astype(dtype)


@traceable
def warp(
    image: Any,
    matrix: Any,
    size: Any,
    method: str = "bilinear",
    fill: Any = 0,
    *,
    inverse: bool = False,
    mask: Any = None,
    mask_fill: Any = 0,
    boxes: Any = None,
    points: Any = None,
) -> Any:
    """Warps by an affine or a perspective `matrix`, keeping the dtype.

    `matrix` is 2 by 3 or 3 by 3, and takes `(x, y, 1)` in the image to its place in the result, or
    the other way with `inverse`. Coordinates are in pixels from the top left corner, so the first
    pixel's centre is at 0.5. `size` is `(height, width)`, or an integer for a square. `method` is
    "nearest", "bilinear" or "bicubic", and gives the pixels of Pillow's `transform`, which does not
    antialias. What comes from outside the image is `fill`: one number, or one for each channel.

    With any of `mask`, `boxes` and `points`, it returns a tuple of the image and those, in that
    order. A mask, with or without channels, takes the nearest label or `mask_fill`. A box is
    `(left, top, right, bottom)`, and becomes the box around its corners, clipped to the result; so
    one that leaves has no area. A point is `(x, y)`, and is not clipped. Integer boxes and points
    become float32.

    >>> row = np.uint8([[[50], [100], [150]]])
    >>> shift_right = [[1, 0, 1], [0, 1, 0]]
    >>> image.warp(row, shift_right, (1, 4))[0, :, 0]
    array([  0,  50, 100, 150], dtype=uint8)
    """
    image, matrix, sides = as_images(image), _as_matrix(matrix), height_and_width(as_pair(size))
    inverse = checks.flag("inverse", inverse)
    backward = matrix if inverse else _inverted(matrix)
    results = [_warped(image, backward, sides, checks.choice("method", method, _METHODS), fill)]
    if mask is not None:
        results.append(_warped_mask(mask, image, backward, sides, mask_fill))
    forward = _inverted(matrix) if inverse and not (boxes is points is None) else matrix
    if boxes is not None:
        results.append(_warped_boxes(boxes, forward, sides))
    if points is not None:
        results.append(_warped_points(points, forward))
    return tuple(results) if len(results) > 1 else results[0]
