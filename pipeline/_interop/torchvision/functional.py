"""Functions on images whose own code cannot be traced, or would give a slower program."""

from functools import cache
from typing import Any

import numpy as np

from ..._compiler.frontend.rules.conversions import in_c_order
from ..._compiler.frontend.rules.loops import FLOAT64
from ..._compiler.frontend.rules.pure_calls import array_result, is_traced_array, pure_call
from ..._compiler.frontend.state import Untraceable
from ..._compiler.frontend.tracer import value_of
from ..._ops.image.blurring import gaussian_blur
from ..._ops.image.jitter import adjust_colors
from ..._ops.image.resampling import resample
from ..libraries import Original, translates
from ..pillow.colours import grey_of
from ..pillow.geometry import cropped, greatest, least
from ..pillow.images import ImageProxy, Mode, from_array, image_of, like, mode_of, number, pixels_of
from ..torch.creation import from_numpy
from ..torch.layers import as_pixels, from_pixels, interpolated
from ..torch.tensors import TensorProxy, array_of, tensor_of

_V1, _V2 = "torchvision.transforms", "torchvision.transforms.v2.functional"


@translates(f"{_V1}.functional", "to_tensor")
def _to_tensor(original: Original, pic: Any) -> TensorProxy:
    if not is_traced_array(pic):
        pixels = pixels_of(pic)
    elif pic.ndim not in (2, 3):
        raise ValueError("an image has 2 or 3 dimensions")
    else:
        pixels = np.atleast_3d(array_of(from_numpy(pic)))
    planes: Any = tensor_of(pixels.transpose(2, 0, 1))
    if pixels.dtype != np.uint8:
        return planes.contiguous()  # type: ignore[no-any-return]
    return tensor_of(in_c_order(value_of(array_of(planes / 255))))


@translates("torchvision.utils", "_Image_fromarray")
def _from_array(original: Original, obj: Any, mode: Any) -> ImageProxy:
    return from_array(obj, mode)


def _centre(side: Any, wanted: int) -> Any:
    """Where the crop starts. An image that is too small gets the larger margin after it."""
    return round(greatest(side - wanted, 0) / 2.0) - -least(side - wanted, 0) // 2


@translates(f"{_V1}.functional", "center_crop")
@translates(f"{_V2}._geometry", "_center_crop_image_pil")
def _center_crop(original: Original, *args: Any, **kwargs: Any) -> Any:
    """The original pads on some paths, which would need the whole image on all."""
    image, size = (*args, *kwargs.values())
    sides = list(size) if isinstance(size, list | tuple) else [size]
    is_plain = len(sides) in (1, 2) and all(type(side) is int and side > 0 for side in sides)
    if not isinstance(image, ImageProxy) or not is_plain:
        return original(*args, **kwargs)
    height, width = sides[0], sides[-1]
    corner = _centre(image.height, height), _centre(image.width, width)
    return like(image, cropped(pixels_of(image), *corner, height, width))


@translates(f"{_V1}._functional_pil", "adjust_hue")
def _adjust_hue(original: Original, img: Any, hue_factor: Any) -> Any:
    if mode_of(img) is not Mode.RGB:
        return original(img, hue_factor)
    return like(img, adjust_colors(pixels_of(img), hue=number(hue_factor)))


@translates(f"{_V1}._functional_pil", "to_grayscale")
def _to_grayscale(original: Original, img: Any, num_output_channels: Any) -> Any:
    if num_output_channels != 3:
        return original(img, num_output_channels)
    return image_of(Mode.RGB, grey_of(img, 3))


@translates(f"{_V1}._functional_tensor", "gaussian_blur")
@translates(f"{_V2}._misc", "gaussian_blur_image")
def _blur(original: Original, image: Any, kernel_size: Any, sigma: Any = None) -> TensorProxy:
    if isinstance(sigma, list | tuple) and len(sigma) == 1:
        (sigma,) = sigma
    return from_pixels(gaussian_blur(as_pixels(image), kernel_size, sigma))


@translates(f"{_V2}._geometry", "resize_image")
def _resize(
    original: Original,
    image: Any,
    size: Any,
    interpolation: Any = "bilinear",
    max_size: Any = None,
    antialias: Any = True,
) -> Any:
    """The original reads and sets strides."""
    mode = original.read_global("_check_interpolation")(interpolation).value
    own = tuple(image.shape[-2:])
    wanted = tuple(original.read_global("_compute_resized_output_size")(own, size, max_size))
    if wanted == own:
        return image
    pixels = as_pixels(image)
    if mode.startswith("nearest") or pixels.dtype != np.uint8:
        is_smoothed = bool(antialias) and not mode.startswith("nearest")
        return from_pixels(interpolated(pixels, wanted, mode, antialias=is_smoothed))
    if not antialias or mode not in ("bilinear", "bicubic"):
        raise Untraceable("resizing a uint8 tensor with this filter, or without antialiasing")
    return from_pixels(resample(pixels, wanted, mode, width_first=True))


@cache
def _giving_array(function: Any) -> Any:
    return lambda *corners: np.array(function(*corners), np.float64)


@translates(f"{_V1}.functional", "_get_perspective_coeffs")
def _perspective_coefficients(original: Original, startpoints: Any, endpoints: Any) -> list[Any]:
    """torchvision solves for them, in each row."""
    solve, result = _giving_array(original.function), array_result(FLOAT64, (8,))
    corners = [list(map(list, points)) for points in (startpoints, endpoints)]
    found = pure_call(solve, "F.perspective", corners, {}, result=result)
    return [each.item() for each in found]
