"""SciPy's common filters and warps, as calls of the C functions that they wrap.

On small arrays the wrappers cost more than the work, and hold the GIL. Each function here has the
parameters of SciPy's, and gives its bits. It refuses unusual arguments, which go to SciPy's own.
"""

import inspect
import math
import operator
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from .._compiler.frontend.rules.loops import FLOAT32, FLOAT64, cast, require
from .._compiler.frontend.rules.pure_calls import pure_call
from .._compiler.frontend.rules.views import contiguous
from .._compiler.frontend.state import Untraceable
from .._compiler.frontend.tracer import Kind, Tracer, apply_rule, is_array, value_of, wrap
from .._compiler.ir import TensorType

#: The C functions are private, so only these releases are trusted to keep their parameters.
_RELEASES = tuple(f"1.{minor}." for minor in range(13, 18))
_FILTER_MODES = ("nearest", "wrap", "reflect", "mirror", "constant")
_MODES = (*_FILTER_MODES, "grid-wrap", "grid-constant")
_SPLINE_MARGIN = 12
_KERNELS: dict[str, Callable[..., Any]] = {}


def _stands_for(*names: str) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        _KERNELS.update({f"scipy.{name}": function for name in names})
        return function

    return register


def _only_if(is_usual: object) -> None:
    if not is_usual:
        raise Untraceable("unusual arguments")


def call_kernel(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Raises Untraceable unless it can stand for this call of SciPy's function."""
    _only_if(name in _KERNELS and sys.modules["scipy"].__version__.startswith(_RELEASES))
    _only_if(args and isinstance(x := args[0], Tracer) and is_array(x) and x.ndim)
    _only_if(value_of(x).memory is None and x.dtype.kind in "iuf" and x.dtype != np.float16)
    try:
        inspect.signature(_KERNELS[name]).bind(*args, **kwargs)
    except TypeError:
        _only_if(False)
    return _KERNELS[name](*args, **kwargs)


@cache
def _returning(name: str, position: int) -> Callable[..., Any]:
    """The C function, which takes its result as the argument at `position`."""
    function = getattr(sys.modules["scipy.ndimage._nd_image"], name)

    def call(shape: Any, dtype: Any, *args: Any) -> Any:
        result = np.zeros(args[0].shape if shape is None else shape, dtype)
        function(*args[:position], result, *args[position:])
        return result

    return call


def _ndimage(name: str, before: Any, after: Any, shape: Any = None, dtype: Any = None) -> Any:
    source = value_of(before[0])
    sizes = source.shape if shape is None else [n if type(n) is int else None for n in shape]
    result = TensorType(source.dtype if dtype is None else dtype, sizes)
    arguments = (shape, result.dtype, *before, *after)
    return pure_call(_returning(name, len(before)), name, arguments, {}, result=result)


def _doubles(operand: Any) -> Any:
    return wrap(contiguous(cast(value_of(operand), FLOAT64)), Kind.ARRAY)


def _for_each_axis(setting: Any, count: int) -> list[Any]:
    if isinstance(setting, Tracer) and (array := value_of(setting).array) is not None:
        setting = array
    is_one = not (isinstance(setting, list | tuple) or getattr(setting, "shape", ()))
    settings = [setting] * count if is_one else list(setting)
    _only_if(len(settings) == count)
    return settings


def _axis(axis: Any, array: Any) -> int:
    _only_if(type(axis) is int and -array.ndim <= axis < array.ndim)
    return int(axis % array.ndim)


def _code(mode: Any, modes: tuple[str, ...] = _MODES) -> int:
    _only_if(type(mode) is str and mode in modes)
    return modes.index(mode)


@_stands_for("ndimage.correlate1d")
def _correlate1d(
    input: Any, weights: Any, axis: Any = -1, *, mode: Any = "reflect", cval: Any = 0.0
) -> Any:
    weights = _doubles(weights)
    _only_if(weights.ndim == 1)
    weights = wrap(require(value_of(weights), value_of(weights.shape[0] > 0)), Kind.ARRAY)
    after = _code(mode, _FILTER_MODES), cval, 0
    return _ndimage("correlate1d", (input, weights, _axis(axis, input)), after)


def _gaussian_weights(sigma: Any, truncate: Any) -> Any:
    _only_if(type(truncate) in (int, float) and truncate > 0)
    if isinstance(sigma, Tracer):
        _only_if(not is_array(sigma) and value_of(sigma).dtype == FLOAT64)
        sigma = wrap(require(value_of(sigma), value_of(sigma > 1e-15)), Kind.WEAK)
        radius = apply_rule(int, truncate * sigma + 0.5)
        offsets = apply_rule(np.arange, -radius, radius + 1)
    else:
        _only_if(isinstance(sigma, int | float | np.number) and 0 < sigma < math.inf)
        radius = int(truncate * float(sigma) + 0.5)
        offsets = np.arange(-radius, radius + 1)
    bell = np.exp(-0.5 / (sigma * sigma) * offsets**2)
    return bell / pure_call(np.add.reduce, "np.sum", [bell], {})  # for NumPy's own order of adding


@_stands_for("ndimage.gaussian_filter1d")
def _gaussian_filter1d(
    input: Any, sigma: Any, axis: Any = -1, order: Any = 0, *, truncate: Any = 4.0, **edges: Any
) -> Any:
    _only_if(type(order) is int and order == 0 and edges.keys() <= {"mode", "cval"})
    return _correlate1d(input, _gaussian_weights(sigma, truncate), axis, **edges)


@_stands_for("ndimage.gaussian_filter")
def _gaussian_filter(input: Any, sigma: Any, order: Any = 0, **options: Any) -> Any:
    _only_if("axis" not in options)
    result = input
    for axis, own in enumerate(_for_each_axis(sigma, input.ndim)):
        if isinstance(own, Tracer) or not own <= 1e-15:
            result = _gaussian_filter1d(result, own, axis, order, **options)
    _only_if(result is not input)
    return result


@_stands_for("ndimage.uniform_filter1d")
def _uniform_filter1d(
    input: Any, size: Any, axis: Any = -1, *, mode: Any = "reflect", cval: Any = 0.0
) -> Any:
    _only_if(type(size) is int and size > 0)
    after = _code(mode, _FILTER_MODES), cval, 0
    return _ndimage("uniform_filter1d", (input, size, _axis(axis, input)), after)


@_stands_for("ndimage.uniform_filter")
def _uniform_filter(input: Any, size: Any = 3, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    result = input
    for axis, own in enumerate(_for_each_axis(size, input.ndim)):
        if type(own) is not int or own > 1:
            result = _uniform_filter1d(result, own, axis, mode=mode, cval=cval)
    _only_if(result is not input)
    return result


def _spline(
    input: Any, order: Any = 3, mode: Any = "constant", cval: Any = 0.0, **others: Any
) -> tuple[Any, tuple[Any, ...]]:
    """The coefficients of the spline through `input`, and the arguments that describe it."""
    _only_if(not others and type(order) is int and 0 <= order <= 5)
    code, margin = _code(mode), 0
    if order > 1 and mode in ("nearest", "grid-constant"):
        fill = {"mode": "edge"} if mode == "nearest" else {"constant_values": cval}
        input = apply_rule(np.pad, input, margin := _SPLINE_MARGIN, **fill)
    for axis in range(input.ndim if order > 1 else 0):
        input = _ndimage("spline_filter1d", (input, order, axis), [code], dtype=FLOAT64)
    return input, (order, code, cval, margin)


@_stands_for("ndimage.affine_transform")
def _affine_transform(
    input: Any, matrix: Any, offset: Any = 0.0, output_shape: Any = None, **options: Any
) -> Any:
    matrix, rank = _doubles(matrix), input.ndim
    shape = input.shape if output_shape is None else output_shape
    _only_if(value_of(matrix).shape == (rank, rank) and type(shape) is tuple and len(shape) == rank)
    offset, (spline, after) = _doubles(_for_each_axis(offset, rank)), _spline(input, **options)
    _only_if(offset.ndim == 1)
    before = spline, None, None, matrix, offset
    return _ndimage("geometric_transform", before, (*after, None, None), shape, input.dtype)


@_stands_for("ndimage.map_coordinates")
def _map_coordinates(input: Any, coordinates: Any, **options: Any) -> Any:
    value = value_of(coordinates)
    _only_if(value.rank > 1 and value.shape[0] == input.ndim and value.dtype.kind in "iuf")
    points, (spline, after) = wrap(value), _spline(input, **options)
    before, shape = (spline, None, points, None, None), points.shape[1:]
    return _ndimage("geometric_transform", before, (*after, None, None), shape, input.dtype)


@_stands_for("ndimage.shift")
def _shift(input: Any, shift: Any, **options: Any) -> Any:
    steps = _doubles(list(map(operator.neg, _for_each_axis(shift, input.ndim))))
    _only_if(steps.ndim == 1)
    spline, after = _spline(input, **options)
    return _ndimage("zoom_shift", (spline, None, steps), (*after, False), input.shape, input.dtype)


@_stands_for("ndimage.zoom")
def _zoom(input: Any, zoom: Any, *, grid_mode: Any = False, **options: Any) -> Any:
    factors, sizes = _for_each_axis(zoom, input.ndim), input.shape
    _only_if(not any(isinstance(each, Tracer) for each in (*factors, *sizes, grid_mode)))
    _only_if(set(factors) != {1})
    _only_if(not grid_mode or options.get("mode", "constant") not in ("constant", "wrap"))  # warns
    shape, ends = tuple(round(n * factor) for n, factor in zip(sizes, factors)), not grid_mode
    steps = [(old - ends) / (new - ends) if new != ends else 1.0 for old, new in zip(sizes, shape)]
    _only_if(min(shape) > 0)
    spline, after = _spline(input, **options)
    before = spline, _doubles(steps), None
    return _ndimage("zoom_shift", before, (*after, grid_mode), shape, input.dtype)


def _trigonometric(
    name: str, x: Any, type: Any = 2, n: Any = None, axis: Any = -1, norm: Any = None
) -> Any:
    """`dct`, `dst`, and their inverses in the one scaling on which `fft` and `fftpack` agree."""
    is_inverse, module = name[0] == "i", sys.modules.get("scipy.fft._pocketfft.pypocketfft")
    _only_if(module and n is None and x.dtype in (FLOAT32, FLOAT64))
    _only_if(not isinstance(type, Tracer) and type in (2, 3) and value_of(x).shape[axis])
    _only_if(norm == "ortho" or (norm is None and not is_inverse))
    arguments = x, 5 - type if is_inverse else type, (_axis(axis, x),), int(norm == "ortho")
    function = getattr(module, name.removeprefix("i"))
    return pure_call(function, name, (*arguments, None, 1), {}, result=value_of(x).type)


for _name in "dct", "idct", "dst", "idst":
    _stands_for(f"fft.{_name}", f"fftpack.{_name}")(partial(_trigonometric, _name))
