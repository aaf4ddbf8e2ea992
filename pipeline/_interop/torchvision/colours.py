"""The changes of colour that torchvision makes to tensors by many passes, each in one."""

from typing import Any

import numpy as np

from ..._compiler.frontend.arguments import checked
from ..._compiler.frontend.rules.fallbacks import leave_unless
from ..._compiler.frontend.rules.loops import FLOAT32
from ..._compiler.frontend.state import Untraceable
from ..._compiler.frontend.tracer import value_of
from ..._ops.image.colour import adjust_hue
from ..._ops.image.enhancing import equalize
from ..libraries import Original, translates
from ..torch.layers import as_pixels, from_pixels
from ..torch.tensors import TensorProxy, as_number

_V1 = "torchvision.transforms._functional_tensor"
_V2 = "torchvision.transforms.v2.functional._color"
#: By which torchvision scales floats from 0 to 1, before it truncates them.
_TO_LEVELS = 256 - 1e-3


def _image_of(tensor: Any) -> Any:
    pixels = as_pixels(tensor)
    if pixels.dtype not in (np.uint8, FLOAT32):
        raise Untraceable(f"changing the colours of a tensor of {pixels.dtype}")
    return pixels


def _on_unit_scale(floats: Any) -> Any:
    return checked(floats, ((floats >= 0) & (floats <= 1)).all(), "it is not from 0 to 1")


@translates(_V1, "adjust_hue")
@translates(_V2, "adjust_hue_image")
def _adjust_hue(original: Original, image: Any, hue_factor: Any) -> TensorProxy:
    pixels, shift = _image_of(image), as_number(hue_factor)
    leave_unless(value_of(abs(shift) <= 0.5))
    if pixels.shape[-1] == 1:
        return image  # type: ignore[no-any-return]
    if pixels.dtype == FLOAT32:
        return from_pixels(adjust_hue(_on_unit_scale(pixels), shift))
    turned = adjust_hue(pixels.astype(FLOAT32), shift)
    return from_pixels((turned * (_TO_LEVELS / 255)).astype(np.uint8))


@translates(_V1, "_equalize_single_image")
@translates(_V2, "equalize_image")
def _equalize(original: Original, image: Any) -> TensorProxy:
    if (pixels := _image_of(image)).dtype == np.uint8:
        return from_pixels(equalize(pixels))
    levels = equalize((_on_unit_scale(pixels) * _TO_LEVELS).astype(np.uint8))
    return from_pixels(levels.astype(FLOAT32) * (1 / 255))
