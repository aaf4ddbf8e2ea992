"""Modes, colours and blending."""

from typing import Any

import numpy as np

from ..._compiler.frontend.arguments import checked
from ..._compiler.frontend.calls import replacement_for
from ..._compiler.frontend.rules.loops import FLOAT32
from ..._compiler.frontend.state import Untraceable
from ..._compiler.frontend.tracer import Kind, value_of, wrap
from ..._ops.arrays import as_scalar
from ..._ops.image.jitter import grayscale
from ..libraries import Original, translates, version_of
from .images import (
    UINT8,
    ImageProxy,
    Mode,
    by_pillow,
    image_of,
    integer,
    like,
    method,
    mode_named,
    mode_of,
    number,
    pixels_of,
)
from .opening import OpenedImage, in_colour

_ROUNDS_BLENDS = (13, 1)


def grey_of(image: Any, channels: int = 1) -> Any:
    pixels = pixels_of(image, Mode.L, Mode.LA, Mode.RGB, Mode.RGBA)
    colours = {Mode.LA: 1, Mode.RGBA: 3}.get(mode_of(image))
    return grayscale(pixels[..., :colours] if colours else pixels, channels)


def _converted(image: Any, mode: str) -> Any:
    return image.convert(mode)


@method("convert")
def convert(image: Any, mode: Any = None) -> ImageProxy:
    if isinstance(image, OpenedImage) and mode in ("L", "RGB", "RGBA"):
        image = in_colour(image, Mode.RGBA if mode == "RGBA" else Mode.RGB)
    own = mode_of(image)
    wanted = own if mode is None and own is not Mode.P else mode_named(mode)
    if wanted is own:
        return like(image, pixels_of(image))
    if wanted is Mode.L and own is not Mode.HSV:
        return image_of(wanted, grey_of(image))
    if {own, wanted} == {Mode.RGB, Mode.HSV}:
        return by_pillow("convert", _converted, image, [mode], wanted, image.size[::-1])
    if wanted is not Mode.RGB:  # it would need the file's transparency, or a palette
        raise Untraceable(f"converting an image from {own.name} to {wanted.name}")
    if own is Mode.RGBA:
        return image_of(wanted, pixels_of(image)[..., :3])
    return image_of(wanted, grey_of(image, 3))


def colour_for(mode: Mode, colour: Any) -> Any:
    """A level for each band, or one for all. Rows that Pillow would clip are left to it."""
    bands = len(mode.value)
    levels: Any = list(colour) if type(colour) is tuple else [0 if colour is None else colour]
    is_black = type(colour) is not tuple and type(levels[0]) is int and not levels[0]
    if not is_black and (len(levels) != bands or (mode is Mode.P and type(colour) is tuple)):
        raise Untraceable("a colour that is not one integer for each band")
    levels = [checked(x, (x >= 0) & (x <= 255), "it is out of range") for x in map(integer, levels)]
    if all(type(level) is int and level == levels[0] for level in levels):
        levels = levels[0]
    return wrap(value_of(levels), Kind.ARRAY).astype(UINT8)


def filled(mode: Mode, height: Any, width: Any, colour: Any) -> Any:
    shape = height, width, len(mode.value)
    return replacement_for(np.full)(shape, colour_for(mode, colour), UINT8)  # type: ignore[misc]


@translates("PIL.Image", "new")
def _new(original: Original, mode: Any, size: Any, color: Any = 0) -> ImageProxy:
    width, height = map(integer, size)
    return image_of(mode_named(mode), filled(mode_named(mode), height, width, color))


def rounds_blends() -> bool:
    return version_of("PIL") >= _ROUNDS_BLENDS


def blended(first: Any, second: Any, share: Any) -> Any:
    """From `first` towards `second`, and beyond it if `share` is over 1."""
    start, share = first.astype(FLOAT32), as_scalar("alpha", number(share))
    share = checked(share, np.isfinite(share), "it is not finite")
    levels = start + share * (second.astype(FLOAT32) - start)
    return np.clip(levels + 0.5 if rounds_blends() else levels, 0, 255).astype(UINT8)


@translates("PIL.Image", "blend")
def _blend(original: Original, im1: Any, im2: Any, alpha: Any) -> ImageProxy:
    first, second = pixels_of(im1, Mode.L, Mode.RGB, Mode.RGBA), pixels_of(im2, mode_of(im1))
    fits = (im1.width == im2.width) & (im1.height == im2.height)
    return like(im1, blended(checked(first, fits, "images do not match"), second, alpha))
