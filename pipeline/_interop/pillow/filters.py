"""`Image.filter`, with the filters of `ImageFilter`."""

import sys
from typing import Any

from ..._compiler.frontend.language.classes import ClassProxy
from ..._compiler.frontend.language.objects import ObjectProxy
from ..._compiler.frontend.state import Untraceable
from ..._ops.image.blurring import blur_by_boxes
from ..._ops.image.enhancing import enhance_sharpness
from .images import ImageProxy, Mode, by_pillow, like, method, mode_of, pixels_of

#: By class: its fields, which are also its constructor's arguments.
_FIELDS = {
    **dict.fromkeys(("BoxBlur", "GaussianBlur"), ("radius",)),
    **dict.fromkeys(("MaxFilter", "MedianFilter", "MinFilter", "ModeFilter"), ("size",)),
    "UnsharpMask": ("radius", "percent", "threshold"),
    **dict.fromkeys(("BLUR", "CONTOUR", "DETAIL", "EDGE_ENHANCE", "EDGE_ENHANCE_MORE"), ()),
    **dict.fromkeys(("EMBOSS", "FIND_EDGES", "SHARPEN", "SMOOTH", "SMOOTH_MORE"), ()),
}


def _filtered(image: Any, name: str, *fields: Any) -> Any:
    return image.filter(getattr(sys.modules["PIL.ImageFilter"], name)(*fields))


def _by_name(image: Any, name: str, *fields: Any) -> ImageProxy:
    pixels = pixels_of(image, Mode.L, Mode.RGB, Mode.RGBA)
    if name == "GaussianBlur" and mode_of(image) is not Mode.RGBA:
        return like(image, blur_by_boxes(pixels, *fields))
    if name == "SMOOTH" and mode_of(image) is not Mode.RGBA:
        return like(image, enhance_sharpness(pixels, 0))
    return by_pillow("filter", _filtered, image, [name, *fields], mode_of(image), image.size[::-1])


def smoothed(image: Any) -> Any:
    return pixels_of(_by_name(image, "SMOOTH"))


@method("filter")
def _filter(image: Any, filter: Any) -> ImageProxy:
    instance = filter() if isinstance(filter, ClassProxy) else filter
    kind = type(instance._traced_real) if isinstance(instance, ObjectProxy) else object
    if kind.__module__ != "PIL.ImageFilter" or (name := kind.__name__) not in _FIELDS:
        raise Untraceable("`Image.filter` with this filter")
    if instance.filter._traced_real.__func__.__globals__["__name__"] != "PIL.ImageFilter":
        raise Untraceable(f"`{name}.filter` is not known to be pure")
    return _by_name(image, name, *map(instance._traced_get, _FIELDS[name]))
