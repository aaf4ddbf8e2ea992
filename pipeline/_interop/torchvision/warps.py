"""Rotating, shearing and warping tensors. The grid of sources is never stored."""

from typing import Any

import numpy as np

from ..._compiler.frontend.arguments import checked
from ..._compiler.frontend.proxies import ValueProxy
from ..._compiler.frontend.rules.loops import FLOAT32
from ..._compiler.frontend.state import Untraceable
from ..._compiler.ir import Op, ops
from ..._ops.image.common import call_on_pixels
from ..libraries import Original, translates
from ..torch.creation import numpy_call
from ..torch.dtypes import numpy_dtype
from ..torch.layers import as_pixels, from_pixels
from ..torch.tensors import TensorProxy, array_of

_V1 = "torchvision.transforms._functional_tensor"
_V2 = "torchvision.transforms.v2.functional._geometry"
_GRID_WARP = Op(
    "grid_warp",
    lambda x, height, width, *_, interpolates: ops.resized_type(x.dtype, x, height, width),
    ("interpolates",),
)


class _Grid(ValueProxy):
    """It holds the matrix that csrc/kernels/image/grid_warp.c describes, and a height and width."""

    __slots__ = ()

    def __init__(self, matrix: Any, height: Any, width: Any) -> None:
        if matrix.dtype != FLOAT32:
            raise Untraceable(f"warping a tensor of {matrix.dtype}")
        super().__init__(None, "grid", (matrix, height, width))


def _floats(values: Any, dtype: Any = FLOAT32) -> Any:
    return numpy_call(np.array, values, dtype)


@translates(_V1, "_gen_affine_grid")
@translates(_V2, "_affine_grid")
def _affine_grid(original: Original, theta: Any, w: Any, h: Any, ow: Any, oh: Any) -> _Grid:
    return _Grid(array_of(theta)[0] / _floats([[0.5 * w], [0.5 * h]]), oh, ow)


@translates(_V1, "_perspective_grid")
@translates(_V2, "_perspective_grid")
def _perspective_grid(
    original: Original, coeffs: Any, ow: Any, oh: Any, dtype: Any, device: Any
) -> _Grid:
    matrix = _floats([*coeffs, 1.0], numpy_dtype(dtype)).reshape(3, 3)
    return _Grid(matrix / _floats([[0.5 * ow], [0.5 * oh], [1.0]]), oh, ow)


@translates(_V1, "_apply_grid_transform")
@translates(_V2, "_apply_grid_transform")
def _warp(original: Original, img: Any, grid: Any, mode: str, fill: Any) -> TensorProxy:
    if type(grid) is not _Grid or mode not in ("nearest", "bilinear"):
        raise Untraceable("warping a tensor by a field of displacements")
    pixels, (matrix, height, width) = as_pixels(img), grid._traced_holds[0]
    if pixels.dtype.kind == "b":
        raise Untraceable("warping a tensor of bools")
    outside = _floats([] if fill is None else fill if isinstance(fill, list | tuple) else [fill])
    if fill is not None:
        outside = np.broadcast_to(outside, pixels.shape[-1:])
    if pixels.dtype == np.uint8:
        outside = checked(outside, ((outside >= 0) & (outside <= 255)).all(), "it is no level")
    source = pixels if pixels.dtype == np.uint8 else pixels.astype(FLOAT32)
    inputs = source, height, width, matrix, outside
    warped = call_on_pixels(_GRID_WARP, *inputs, interpolates=mode == "bilinear")
    is_rounded = warped.dtype != pixels.dtype
    return from_pixels(np.rint(warped).astype(pixels.dtype) if is_rounded else warped)
