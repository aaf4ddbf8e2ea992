"""Gaussian blurs."""

from typing import Any

import numpy as np

from ..._compiler.frontend.arguments import shape_argument
from ..._compiler.frontend.state import traceable
from ..._compiler.ir import Op, ops
from .common import as_bytes, as_images, as_pair, call_on_pixels, in_bytes_or_floats, x_and_y

_GAUSSIAN_BLUR = Op("gaussian_blur", ops.same_type)
_BOX_BLUR = Op("box_blur", ops.same_type)


@traceable
def gaussian_blur(image: Any, kernel_size: Any, sigma: Any = None) -> Any:
    """Blurs as torchvision's `gaussian_blur` does, reflecting the edges and keeping the dtype.

    `kernel_size` is odd. It and the deviation `sigma` are each one number, or `(x, y)`. By default
    `sigma` is `0.15 * kernel_size + 0.35`. For a random blur, give `random.uniform(0.1, 2)`.

    >>> dot = np.pad(np.uint8([[255]]), 2)[..., None]
    >>> image.gaussian_blur(dot, 3, 1.0)[2, :, 0]
    array([ 0, 32, 52, 32,  0], dtype=uint8)
    """
    sizes = shape_argument("kernel_size", as_pair(kernel_size), at_least=1)
    if len(sizes) != 2:
        raise ValueError(f"kernel_size must be one number or two, got {kernel_size!r}")
    sigma = [size * 0.15 + 0.35 for size in sizes] if sigma is None else as_pair(sigma)
    sigmas = x_and_y("sigma", sigma)
    return in_bytes_or_floats(
        as_images(image), lambda pixels: call_on_pixels(_GAUSSIAN_BLUR, pixels, *sizes, *sigmas)
    )


@traceable
def blur_by_boxes(image: Any, radius: Any) -> Any:
    """Pillow's `ImageFilter.GaussianBlur`, of uint8. `radius` is one deviation, or `(x, y)`."""
    radii = x_and_y("radius", as_pair(radius), np.float32)
    return call_on_pixels(_BOX_BLUR, as_bytes(image), *radii)
