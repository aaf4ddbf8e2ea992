"""Tables of levels, `ImageOps`' adjustments, and `ImageEnhance`."""

import sys
from collections.abc import Callable
from functools import partial
from operator import is_
from typing import Any

import numpy as np

from ..._compiler.frontend.arguments import checked
from ..._compiler.frontend.language.objects import LocalObject
from ..._compiler.frontend.language.reflection import is_callable
from ..._compiler.frontend.proxies import Proxy
from ..._compiler.frontend.state import PathRaises, Untraceable
from ..._compiler.frontend.tracer import Kind, value_of, wrap
from ..._ops.image.enhancing import equalize, map_channels
from ..._ops.image.jitter import change_colors
from ..libraries import Original, translates, version_of
from .colours import blended, rounds_blends
from .filters import smoothed
from .images import UINT8, ImageProxy, Mode, integer, like, method, mode_of, number, pixels_of

_LEVELS = 256
_STRETCHES_IN_INTEGERS = (13, 1)


def tones_of(image: Any) -> Any:
    return pixels_of(image, Mode.L, Mode.RGB)


def constant(values: Any) -> Any:
    return wrap(value_of(values), Kind.ARRAY)


def looked_up(pixels: Any, tables: Any) -> Any:
    """`tables` has a row of 256 levels for each band, or one for all."""
    if tables.shape[0] == 1:
        return tables[0][pixels]
    if tables.shape[0] == 3:
        return map_channels(pixels, tables)
    return np.stack([tables[at][pixels[..., at]] for at in range(tables.shape[0])], 2)


@method("point")
def _point(image: Any, lut: Any) -> ImageProxy:
    bands = len(mode_of(image).value)
    if is_callable(lut):
        lut = [lut(level) for level in range(_LEVELS)] * bands
    if not isinstance(lut, list | tuple) or len(lut) != _LEVELS * bands:
        raise Untraceable("`Image.point` with other than 256 levels for each band")
    rows = [list(lut[at : at + _LEVELS]) for at in range(0, len(lut), _LEVELS)]
    tables = constant(rows[:1] if all(all(map(is_, rows[0], r)) for r in rows) else rows)
    tables = checked(np.rint(tables), (abs(tables) < 2**31).all(), "a level is too large")
    return like(image, looked_up(pixels_of(image), np.clip(tables, 0, 255).astype(UINT8)))


@translates("PIL.ImageOps", "invert")
def _invert(original: Original, image: Any) -> ImageProxy:
    return like(image, ~tones_of(image))


@translates("PIL.ImageOps", "posterize")
def _posterize(original: Original, image: Any, bits: Any) -> ImageProxy:
    bits = integer(bits)
    if (is_valid := (bits >= 1) & (bits <= 8)) is False:
        raise PathRaises
    bits = checked(bits, is_valid, "bits must be from 1 to 8")
    return like(image, tones_of(image) & constant(256 - (1 << (8 - bits))).astype(UINT8))


@translates("PIL.ImageOps", "solarize")
def _solarize(original: Original, image: Any, threshold: Any = 128) -> ImageProxy:
    levels = constant(np.arange(_LEVELS))
    table = np.where(levels < number(threshold), levels, 255 - levels).astype(UINT8)
    return like(image, looked_up(tones_of(image), table[None]))


@translates("PIL.ImageOps", "autocontrast")
def _autocontrast(original: Original, image: Any) -> ImageProxy:
    pixels, levels = tones_of(image), constant(np.arange(_LEVELS))
    low, high = (f(f(pixels, 0), 0)[:, None].astype(np.int64) for f in (np.min, np.max))
    spread = np.maximum(high - low, 1)
    if version_of("PIL") >= _STRETCHES_IN_INTEGERS:
        stretched = (levels - low) * 255 // spread
    else:
        scale = 255.0 / spread
        stretched = levels * scale + -low * scale
    tables = np.where(high > low, np.clip(stretched, 0, 255), levels)
    return like(image, looked_up(pixels, tables.astype(UINT8)))


@translates("PIL.ImageOps", "equalize")
def _equalize(original: Original, image: Any) -> ImageProxy:
    return like(image, equalize(tones_of(image)))


def _sharpened(image: Any, factor: Any) -> Any:
    return blended(smoothed(image), tones_of(image), factor)


def _adjusted(change: str, image: Any, factor: Any) -> Any:
    return change_colors(tones_of(image), {change: number(factor)}, rounds=rounds_blends())


_ENHANCERS: dict[str, Callable[[Any, Any], Any]] = {
    "Brightness": partial(_adjusted, "brightness"),
    "Color": partial(_adjusted, "saturation"),
    "Contrast": partial(_adjusted, "contrast"),
    "Sharpness": _sharpened,
}


class _Degenerate(Proxy):
    """In place of what a factor of 0 gives. It holds the pixels that the enhancer was made from."""

    __slots__ = ()
    _traced_is_real = False


@translates("PIL.ImageEnhance", *(f"{name}.__init__" for name in _ENHANCERS))
def _new_enhancer(original: Original, enhancer: Any, image: Any) -> None:
    name, kind = original.function.__qualname__.partition(".")[0], type(enhancer._traced_real)
    if type(enhancer) is not LocalObject or kind is not vars(sys.modules["PIL.ImageEnhance"])[name]:
        raise Untraceable(f"a subclass of `ImageEnhance.{name}`")
    enhancer.image = image
    enhancer.degenerate = _Degenerate(None, name, holds=(like(image, tones_of(image)),))


@translates("PIL.ImageEnhance", "_Enhance.enhance")
def _enhance(original: Original, enhancer: Any, factor: Any) -> Any:
    if type(degenerate := enhancer.degenerate) is not _Degenerate:
        return original(enhancer, factor)
    image, (first,) = enhancer.image, degenerate._traced_holds
    if value_of(tones_of(image)) != value_of(tones_of(first)):
        raise Untraceable("changing an image between making an enhancer and using it")
    return like(image, _ENHANCERS[degenerate._traced_name](image, factor))
