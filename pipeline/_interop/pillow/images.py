"""The stand-in for an image, and its conversions to and from arrays."""

import sys
from collections.abc import Callable
from enum import Enum
from functools import cache, partial
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from ..._compiler.frontend.allowlist import class_attribute
from ..._compiler.frontend.arguments import checked
from ..._compiler.frontend.calls import call_rule
from ..._compiler.frontend.errors import genuine
from ..._compiler.frontend.proxies import Proxy, ValueProxy
from ..._compiler.frontend.rules.conversions import in_c_order
from ..._compiler.frontend.rules.integers import as_index
from ..._compiler.frontend.rules.pure_calls import array_result, is_traced_array, pure_call
from ..._compiler.frontend.state import Untraceable, assume
from ..._compiler.frontend.tracer import (
    Kind,
    Tracer,
    apply_rule,
    maybe_view_of,
    shape_of,
    value_of,
    wrap,
)
from ..._compiler.frontend.translations import Translation
from ..libraries import Original, is_known, translates

F = TypeVar("F", bound=Callable[..., Any])

UINT8 = np.dtype(np.uint8)
METHODS: dict[str, Translation] = {}


class Mode(Enum):
    """Unlike a `str`, it cannot be merged at a join. A palette's colours are not kept."""

    L = ("L",)
    P = ("P",)
    LA = ("L", "A")
    RGB = ("R", "G", "B")
    HSV = ("H", "S", "V")
    RGBA = ("R", "G", "B", "A")


def mode_named(name: Any) -> Mode:
    if type(name) is not str or name not in Mode.__members__:
        raise Untraceable("an image whose mode is not L, P, LA, RGB, HSV or RGBA")
    return Mode[name]


def method(*names: str) -> Callable[[F], F]:
    def register(translation: F) -> F:
        METHODS.update(dict.fromkeys(names, translation))
        return translation

    return register


def pillow() -> Any:
    return sys.modules["PIL.Image"]


@cache
def _example() -> Any:
    return pillow().Image()


def _is_pillows(found: Any) -> bool:
    function = found.fget if type(found) is property else found
    return type(function) is FunctionType and function.__globals__ is vars(pillow())


_PROPERTIES: dict[str, Translation] = {
    "mode": lambda image: mode_of(image).name,
    "size": lambda image: image._traced_size()[::-1],
    "width": lambda image: image._traced_size()[1],
    "height": lambda image: image._traced_size()[0],
}


class ImageProxy(ValueProxy):
    """Its pixels are uint8, of shape `(height, width, bands)`."""

    __slots__ = ()

    def __init__(self, mode: Mode, pixels: Any) -> None:
        if not is_known("PIL"):  # torchvision's translations make images too
            raise Untraceable("this version of Pillow has no native form")
        super().__init__(_example(), "PIL.Image.Image", (mode, pixels))

    def _traced_mode(self) -> Mode:
        return self._traced_holds[0][0]  # type: ignore[no-any-return]

    def _traced_pixels(self) -> Any:
        return self._traced_holds[0][1]

    def _traced_size(self) -> tuple[Any, ...]:
        return self._traced_pixels().shape[:2]  # type: ignore[no-any-return]

    def _traced_get(self, name: str) -> Any:
        if name not in METHODS and name not in _PROPERTIES:
            if name in dir(self._traced_real):
                raise Untraceable(f"`Image.{name}` has no native form")
            kind = type(self._traced_real).__name__
            raise genuine(AttributeError(f"'{kind}' object has no attribute '{name}'"))
        if not _is_pillows(found := assume(partial(class_attribute, pillow().Image, name))):
            raise Untraceable(f"`Image.{name}` is not known to be pure")
        if name in _PROPERTIES:
            return _PROPERTIES[name](self)
        return Proxy(found, f"Image.{name}", call=partial(METHODS[name], self), holds=(self,))

    def _traced_passed_to(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if function not in (np.array, np.asarray, np.uint8, np.float32):
            return super()._traced_passed_to(function)
        array = in_c_order(value_of(plane_or_pixels(self)))
        array._traced_storage.freeze("the read-only array that Pillow gives; use `np.array`")
        return call_rule(function, array, *args, **kwargs)

    def __bool__(self) -> bool:
        return True


def _as_image(image: Any) -> ImageProxy:
    if not isinstance(image, ImageProxy):
        raise Untraceable("something other than an image that the function opened or made")
    return image


def mode_of(image: Any) -> Mode:
    return _as_image(image)._traced_mode()


def pixels_of(image: Any, *modes: Mode) -> Any:
    """If `modes` are given, it must have one of them."""
    if modes and mode_of(image) not in modes:
        raise Untraceable(f"this operation on an image of mode {mode_of(image).name}")
    return _as_image(image)._traced_pixels()


def plane_or_pixels(image: Any) -> Any:
    return pixels_of(image)[..., 0] if len(mode_of(image).value) == 1 else pixels_of(image)


def image_of(mode: Mode, pixels: Any) -> ImageProxy:
    """A new image, which shares no memory."""
    return ImageProxy(mode, in_c_order(value_of(pixels)))


def like(image: Any, pixels: Any) -> ImageProxy:
    return image_of(mode_of(image), pixels)


def integer(given: Any) -> Any:
    return wrap(as_index(given), Kind.WEAK)


def number(given: Any) -> Any:
    """As Pillow's C code reads a float."""
    if isinstance(given, ValueProxy):
        return given._traced_passed_to(float)
    if isinstance(given, str | bytes | Proxy) or shape_of(given):
        raise Untraceable("something other than a number, where Pillow needs one")
    return apply_rule(float, given) if isinstance(given, Tracer) else float(given)


def _call_on_array(function: Any, mode: str, array: Any, *args: Any) -> Any:
    size, contents = array.shape[1::-1], np.ascontiguousarray(array)
    image = pillow().frombuffer(mode, size, contents, "raw", mode, 0, 1)
    return np.atleast_3d(np.asarray(function(image, *args))).copy()


@cache
def _on_arrays(function: Any, mode: str) -> Any:
    return partial(_call_on_array, function, mode)


def by_pillow(name: str, function: Any, image: Any, args: Any, mode: Mode, size: Any) -> ImageProxy:
    """For each row, Pillow computes `function(image, *args)`, of this mode, height and width."""
    shape = *(None if isinstance(side, Tracer) else side for side in size), len(mode.value)
    on_array, inputs = _on_arrays(function, mode_of(image).name), (pixels_of(image), *args)
    result = array_result(UINT8, shape)
    return image_of(mode, pure_call(on_array, f"Image.{name}", inputs, {}, result=result))


def from_array(array: Any, mode: Any = None) -> ImageProxy:
    if not is_traced_array(array) or array.dtype != UINT8 or array.ndim not in (2, 3):
        raise Untraceable("`Image.fromarray` of something other than a uint8 image")
    pixels = array[..., None] if array.ndim == 2 else array
    bands = shape_of(pixels)[2]
    inferred = {(2, 1): "L", (3, 2): "LA", (3, 3): "RGB", (3, None): "RGB", (3, 4): "RGBA"}
    own = mode_named(inferred.get((array.ndim, bands)))
    if (wanted := own if mode is None else mode_named(mode)) not in (
        own,
        {"L": Mode.P}.get(own.name),
    ):
        raise Untraceable(f"`Image.fromarray` with the mode {wanted.name}")
    if bands is None:
        pixels = checked(pixels, pixels.shape[2] == 3, "it is not RGB")
        pixels = pixels.reshape(*pixels.shape[:2], 3)
    if wanted in (Mode.RGB, Mode.LA):
        return image_of(wanted, pixels)
    return ImageProxy(wanted, maybe_view_of(array, value_of(pixels)))  # Pillow may not copy these


@translates("PIL.Image", "fromarray")
def _from_array(original: Original, obj: Any, mode: Any = None) -> ImageProxy:
    return from_array(obj, mode)


method("getbands")(lambda image: mode_of(image).value)
method("copy")(lambda image: like(image, pixels_of(image)))


@method("getchannel")
def _band(image: Any, channel: Any) -> ImageProxy:
    bands = mode_of(image).value
    at = bands.index(channel) if type(channel) is str else range(len(bands)).index(channel)
    return image_of(mode_of(image) if len(bands) == 1 else Mode.L, pixels_of(image)[..., at, None])


method("split")(lambda image: tuple(_band(image, band) for band in mode_of(image).value))


@translates("PIL.Image", "merge")
def _merge(original: Original, mode: Any, bands: Any) -> ImageProxy:
    if len(bands) != len(mode_named(mode).value):
        raise ValueError("wrong number of bands")
    return image_of(mode_named(mode), np.concatenate([pixels_of(b, Mode.L) for b in bands], 2))


class _Palette(Proxy):
    """It can only be given to another image."""

    __slots__ = ()
    _traced_is_real = False


@method("getpalette")
def _get_palette(image: Any) -> _Palette:
    pixels_of(image, Mode.P)
    return _Palette([], "a palette")


@method("putpalette")
def _put_palette(image: Any, data: Any) -> None:
    if type(data) is not _Palette or mode_of(image) is not Mode.P:
        raise Untraceable("`Image.putpalette` has no native form")
