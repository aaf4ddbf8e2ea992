"""Stand-ins for the filters of `scipy.ndimage`."""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._compiler.frontend.rules.loops import FLOAT64
from ..._compiler.frontend.rules.pure_calls import pure_call
from ..._compiler.frontend.tracer import Kind, Tracer, apply_rule, is_array, value_of, wrap
from ..._runtime.core.row_callback import TARGET, Placeholder
from .kernels import (
    axis_of,
    checked,
    doubles,
    for_each_axis,
    is_int,
    mode_code,
    ndimage_kernel,
    only_if,
    stands_for,
)

#: SciPy leaves an axis alone unless its sigma is above this.
_LEAST_SIGMA = 1e-15


def _along(
    name: str, input: Any, setting: Any, axis: Any, output: Any, mode: Any, *rest: Any
) -> Any:
    arguments = input, setting, axis_of(input, axis), TARGET, mode_code(mode), *rest
    return ndimage_kernel(name, output, input.shape, *arguments)


@stands_for("ndimage.correlate1d")
def _correlate1d(input: Any, weights: Any, axis: Any, output: Any, mode: Any, cval: Any) -> Any:
    weights = doubles(weights)
    only_if(weights.ndim == 1)
    weights = checked(weights, weights.shape[0] > 0)
    return _along("correlate1d", input, weights, axis, output, mode, cval, 0)


@stands_for("ndimage.convolve1d")
def _convolve1d(input: Any, weights: Any, axis: Any, output: Any, mode: Any, cval: Any) -> Any:
    weights = doubles(weights)
    only_if(weights.ndim == 1)
    size = weights.shape[0]
    backwards = checked(doubles(weights[::-1]), size > 0)
    return _along("correlate1d", input, backwards, axis, output, mode, cval, size % 2 - 1)


def _over_all_axes(flips: bool, input: Any, weights: Any, output: Any, mode: Any, cval: Any) -> Any:
    weights = doubles(weights)
    only_if(weights.ndim == input.ndim and all(value_of(weights).shape))
    origins = [(size % 2 - 1) * flips for size in weights.shape]
    weights = doubles(np.flip(weights)) if flips else weights
    arguments = input, weights, TARGET, mode_code(mode), cval, origins
    return ndimage_kernel("correlate", output, input.shape, *arguments)


stands_for("ndimage.correlate")(partial(_over_all_axes, False))
stands_for("ndimage.convolve")(partial(_over_all_axes, True))


def _gaussian_weights(sigma: Any, order: Any, truncate: Any) -> Any:
    only_if(is_int(order) and order >= 0 and isinstance(truncate, int | float) and truncate > 0)
    if not isinstance(sigma, Tracer):
        only_if(isinstance(sigma, int | float | np.number) and 0 < sigma < math.inf)
        sample = sys.modules["scipy.ndimage._filters"]._gaussian_kernel1d
        return sample(sigma, order, int(truncate * float(sigma) + 0.5))[::-1]
    only_if(not order and not is_array(sigma) and value_of(sigma).dtype == FLOAT64)
    sigma = wrap(value_of(sigma), Kind.WEAK)
    sigma = checked(sigma, sigma > _LEAST_SIGMA)
    radius = apply_rule(int, truncate * sigma + 0.5)
    bell = np.exp(-0.5 / (sigma * sigma) * apply_rule(np.arange, -radius, radius + 1) ** 2)
    # NumPy's own order of adding matters, since an integer result is truncated.
    total = Placeholder(0, np.float64, FLOAT64, ())
    return bell / pure_call(np.add.reduce, "np.sum", [bell], {}, result=total)


@stands_for("ndimage.gaussian_filter1d")
def _gaussian_filter1d(
    input: Any, sigma: Any, axis: Any, order: Any, output: Any, mode: Any, cval: Any, truncate: Any
) -> Any:
    return _correlate1d(input, _gaussian_weights(sigma, order, truncate), axis, output, mode, cval)


@stands_for("ndimage.gaussian_filter")
def _gaussian_filter(
    input: Any, sigma: Any, order: Any, output: Any, mode: Any, cval: Any, truncate: Any
) -> Any:
    result, settings = input, (for_each_axis(each, input.ndim) for each in (sigma, order, mode))
    for axis, (width, derivative, edge) in enumerate(zip(*settings)):
        if isinstance(width, Tracer) or width > _LEAST_SIGMA:
            result = _gaussian_filter1d(
                result, width, axis, derivative, output, edge, cval, truncate
            )
    return input.astype(output) if result is input else result


def _window1d(
    name: str, flags: Any, input: Any, size: Any, axis: Any, output: Any, mode: Any, cval: Any
) -> Any:
    only_if(is_int(size) and size > 0)
    return _along(name, input, int(size), axis, output, mode, cval, 0, *flags)


def _window(
    along: Callable[..., Any], input: Any, size: Any, output: Any, mode: Any, cval: Any
) -> Any:
    result, settings = input, (for_each_axis(each, input.ndim) for each in (size, mode))
    for axis, (width, edge) in enumerate(zip(*settings)):
        if not is_int(width) or width > 1:
            result = along(result, width, axis, output, edge, cval)
    return input.astype(output) if result is input else result


for _name, _filter in {
    "uniform": partial(_window1d, "uniform_filter1d", ()),
    "minimum": partial(_window1d, "min_or_max_filter1d", (1,)),
    "maximum": partial(_window1d, "min_or_max_filter1d", (0,)),
}.items():
    stands_for(f"ndimage.{_name}_filter1d")(_filter)
    stands_for(f"ndimage.{_name}_filter")(partial(_window, _filter))


def _gradient(smoothing: Any, input: Any, axis: Any, output: Any, mode: Any, cval: Any) -> Any:
    result = _correlate1d(input, [-1, 0, 1], axis, output, mode, cval)
    for other in sorted({*range(input.ndim)} - {axis_of(input, axis)}):
        result = _correlate1d(result, smoothing, other, output, mode, cval)
    return result


stands_for("ndimage.prewitt")(partial(_gradient, [1, 1, 1]))
stands_for("ndimage.sobel")(partial(_gradient, [1, 2, 1]))


@stands_for("ndimage.median_filter")
def _median_filter(input: Any, size: Any, footprint: Any, output: Any, mode: Any, cval: Any) -> Any:
    only_if(input.ndim > 1 and (size is None) != (footprint is None))  # a line has another kernel
    if footprint is None:
        sizes = for_each_axis(size, input.ndim)
        only_if(all(is_int(each) and each > 0 for each in sizes))
        footprint = np.ones(sizes)
    only_if((known := value_of(footprint).array) is not None)
    window = np.array(known, bool, order="C")
    only_if(window.ndim == input.ndim and window.sum() > 2)
    arguments = input, int(window.sum()) // 2, window, TARGET, mode_code(mode), cval
    return ndimage_kernel("rank_filter", output, input.shape, *arguments, [0] * input.ndim)
