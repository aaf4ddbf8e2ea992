"""Cropping, padding, pasting, resizing and warping."""

import math
from typing import Any

import numpy as np

from ..._compiler.frontend.arguments import checked
from ..._compiler.frontend.calls import replacement_for
from ..._compiler.frontend.control.joins import switch
from ..._compiler.frontend.emit import call
from ..._compiler.frontend.language.objects import ObjectProxy
from ..._compiler.frontend.language.reflection import type_of
from ..._compiler.frontend.proxies import ValueProxy
from ..._compiler.frontend.rules.loops import INT64, cast, unchecked
from ..._compiler.frontend.rules.outcomes import always_holds
from ..._compiler.frontend.rules.python_builtins import OVER_ITEMS, python_number
from ..._compiler.frontend.state import PathRaises, Untraceable
from ..._compiler.frontend.tracer import Tracer, dtype_of, value_of
from ..._compiler.ir import ops
from ..._ops.image.matrix_warp import warp
from ..._ops.image.resampling import resample
from ..libraries import Original, translates, version_of
from .colours import colour_for, filled
from .images import (
    ImageProxy,
    Mode,
    by_pillow,
    integer,
    like,
    method,
    mode_of,
    number,
    pixels_of,
)

least, greatest = OVER_ITEMS[min], OVER_ITEMS[max]
#: By the value of `Image.Resampling`.
_FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
_NEAREST, _BICUBIC = 0, 3
_AFFINE, _EXTENT, _PERSPECTIVE, _QUAD = range(4)
#: By the value of `Image.Transpose`: whether the axes swap, and which of them are then reversed.
_TRANSPOSES = (
    *((False, (1,)), (False, (0,)), (True, (0,)), (False, (0, 1))),
    *((True, (1,)), (True, ()), (True, (0, 1))),
)
_QUARTER_TURNS = {90: 2, 180: 3, 270: 4}
_CHOOSES_ORDER_OF_AXES, _ROUNDS_EDGES_UP = (13, 0), (13, 1)


def _constant(choice: Any, count: int) -> int:
    """For a member of one of Pillow's enums, or its value. A traced one forks the trace."""
    value = choice._traced_real if isinstance(choice, ObjectProxy) else choice
    found = next((each for each in range(count) if value == each), None)
    if found is None and isinstance(value, Tracer):
        raise PathRaises
    if found is None:
        raise Untraceable("a filter or a method of Pillow's that has no native form")
    return found


def _is_sure(condition: Any) -> bool:
    return always_holds(value_of(condition)) if isinstance(condition, Tracer) else bool(condition)


def cropped(pixels: Any, top: Any, left: Any, height: Any, width: Any) -> Any:
    """What lies outside the image is zero. Only one crop reads `pixels`, so a decoder can do it."""
    spans = list(zip((top, left), (height, width), pixels.shape[:2]))
    fits = [(start >= 0) & (start + size <= side) for start, size, side in spans]
    if all(map(_is_sure, fits)):
        return pixels[top : top + height, left : left + width]
    firsts = [least(greatest(start, 0), side) for start, _, side in spans]
    ends = [least(greatest(start + size, 0), side) for start, size, side in spans]
    sizes = [end - first for first, end in zip(firsts, ends)]
    (inside,) = call(ops.CROP, pixels, *firsts, *sizes)

    def padded() -> Any:
        before = [least(greatest(-start, 0), size) for start, size, _ in spans]
        after = [size - own - gap for size, own, gap in zip((height, width), sizes, before)]
        return np.pad(inside, [*zip(before, after), (0, 0)])

    whole = switch(cast(value_of(fits[0] & fits[1]), INT64), [padded, lambda: inside])
    return call(ops.CROP, whole, 0, 0, height, width)[0]  # which shows any size that is constant


def _rounded(edge: Any) -> Any:
    rounds_up = version_of("PIL") >= _ROUNDS_EDGES_UP
    if rounds_up and not issubclass(type_of(edge), int | float):
        raise Untraceable("Pillow refuses a box with such an edge; give it an `int` or a `float`")
    if isinstance(edge, ValueProxy) or dtype_of(edge).kind != "f":
        return integer(edge)
    nearest = round(python_number(edge))
    return nearest + (python_number(edge) - nearest == 0.5) if rounds_up else nearest


def _distance(start: Any, end: Any) -> Any:
    """A constant if `end` was computed as `start` plus one, so that the crop's shape is known."""
    first, last = (unchecked(value_of(edge)) for edge in (start, end))
    if last.node.op is ops.ELEMENTWISE and last.node.attrs["loop"].name == "add":
        for own, other in (last.node.inputs, last.node.inputs[::-1]):
            if unchecked(own) == first and (size := other.constant_int()) is not None:
                return size
    return end - start


@method("crop")
def _crop(image: Any, box: Any = None) -> ImageProxy:
    if box is None:
        return like(image, pixels_of(image))
    left, top, right, bottom = map(_rounded, box)
    sizes = _distance(top, bottom), _distance(left, right)
    height, width = (checked(size, size > 0, "the box is empty") for size in sizes)
    return like(image, cropped(pixels_of(image), top, left, height, width))


@translates("PIL.ImageOps", "expand")
def _expand(original: Original, image: Any, border: Any = 0, fill: Any = 0) -> ImageProxy:
    sides = border if type(border) is tuple else (border,)
    if len(sides) not in (2, 4) and type(border) is tuple:
        raise ValueError("border must be an integer, or have two or four")
    left, top, right, bottom = [integer(side) for side in sides] * (4 // len(sides))
    if not all(map(_is_sure, (left >= 0, top >= 0, right >= 0, bottom >= 0))):
        left = checked(left, (left >= 0) & (top >= 0) & (right >= 0) & (bottom >= 0), "it crops")
    pixels, (width, height) = pixels_of(image), image.size
    if not colour_for(mode_of(image), fill).ndim:
        widths = (top, bottom), (left, right), (0, 0)
        return like(image, np.pad(pixels, widths, constant_values=colour_for(mode_of(image), fill)))
    canvas = filled(mode_of(image), top + height + bottom, left + width + right, fill)
    canvas[top : top + height, left : left + width] = pixels
    return like(image, canvas)


@method("paste")
def _paste(image: Any, im: Any, box: Any = (0, 0)) -> None:
    target, part = pixels_of(image), pixels_of(im, mode_of(image))
    left, top = map(integer, box)
    (height, width), (rows, columns) = part.shape[:2], target.shape[:2]
    fits = (left >= 0) & (top >= 0) & (left + width <= columns) & (top + height <= rows)
    target[top : top + height, left : left + width] = checked(part, fits, "it does not fit")


@method("transpose")
def _transpose(image: Any, method: Any) -> ImageProxy:
    swaps, reversed_axes = _TRANSPOSES[_constant(method, len(_TRANSPOSES))]
    pixels = np.swapaxes(pixels_of(image), 0, 1) if swaps else pixels_of(image)
    return like(image, np.flip(pixels, reversed_axes))


def _filter_for(image: Any, choice: Any) -> int:
    chosen = _constant(choice, len(_FILTERS))
    if chosen != _NEAREST and mode_of(image) in (Mode.LA, Mode.RGBA):
        raise Untraceable("interpolating an image that has alpha")
    return _NEAREST if mode_of(image) is Mode.P else chosen


@method("resize")
def _resize(
    image: Any, size: Any, resample: Any = None, box: Any = None, reducing_gap: None = None
) -> ImageProxy:
    if reducing_gap is not None:
        raise Untraceable("`Image.resize` with a `reducing_gap`")
    name = _FILTERS[_filter_for(image, _BICUBIC if resample is None else resample)]
    width, height = map(integer, size)
    return like(image, resized(pixels_of(image), (height, width), name, box))


def resized(pixels: Any, size: Any, name: str, box: Any = None) -> Any:
    edges = box if box is None else list(map(number, box))
    width_first = version_of("PIL") < _CHOOSES_ORDER_OF_AXES
    return resample(pixels, size, name, edges, width_first=width_first)


def _transformed(image: Any, size: Any, kind: int, data: Any, chosen: int, fill: Any) -> Any:
    return image.transform(size, kind, data, chosen, fillcolor=fill)


@method("transform")
def _transform(
    image: Any,
    size: Any,
    method: Any,
    data: Any = None,
    resample: Any = _NEAREST,
    *,
    fillcolor: Any = None,
) -> ImageProxy:
    kind, chosen = _constant(method, _QUAD + 1), _filter_for(image, resample)
    fill = colour_for(mode_of(image), fillcolor)
    size, numbers = tuple(map(integer, size)), tuple(map(number, data))
    if (kind, len(numbers)) in ((_AFFINE, 6), (_PERSPECTIVE, 8)):
        matrix = [numbers[:3], numbers[3:6], (*numbers[6:], 1.0)][: 2 + (kind == _PERSPECTIVE)]
        pixels = warp(pixels_of(image), matrix, size[::-1], _FILTERS[chosen], fill, inverse=True)
        return like(image, pixels)
    arguments = size, kind, numbers, chosen, fillcolor
    return by_pillow("transform", _transformed, image, arguments, mode_of(image), size[::-1])


@method("rotate")
def _rotate(
    image: Any,
    angle: Any,
    resample: Any = _NEAREST,
    expand: Any = False,
    center: Any = None,
    translate: Any = None,
    fillcolor: Any = None,
) -> ImageProxy:
    """Without `expand`, the matrix for a right angle gives the same pixels as a transpose."""
    degrees, (width, height) = number(angle) % 360.0, image.size
    if not (center or translate) and (expand or not isinstance(degrees, Tracer)):
        if degrees == 0:
            return like(image, pixels_of(image))
        for turn, code in _QUARTER_TURNS.items():
            if (expand or turn == 180) and degrees == turn:
                return _transpose(image, code)
    radians = -(degrees * (math.pi / 180))
    cos, sin = (round(replacement_for(f)(radians), 15) for f in (math.cos, math.sin))  # type: ignore[misc]
    x, y = (width / 2, height / 2) if center is None else map(number, center)
    dx, dy = (0, 0) if translate is None else map(number, translate)

    def source(u: Any, v: Any, offset: Any) -> tuple[Any, Any]:
        return cos * u + sin * v + offset[0], -sin * u + cos * v + offset[1]

    offset = source(-x - dx, -y - dy, (0.0, 0.0))
    offset, size = (offset[0] + x, offset[1] + y), (width, height)
    if expand:
        ceil, floor = replacement_for(math.ceil), replacement_for(math.floor)
        corners = [source(u, v, offset) for u in (0, width) for v in (0, height)]
        size = tuple(ceil(greatest(at)) - floor(least(at)) for at in zip(*corners))  # type: ignore[misc]
        offset = source(-(size[0] - width) / 2.0, -(size[1] - height) / 2.0, offset)
    matrix = cos, sin, offset[0], -sin, cos, offset[1]
    return _transform(image, size, _AFFINE, matrix, resample, fillcolor=fillcolor)
