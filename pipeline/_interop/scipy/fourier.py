"""Stand-ins for the transforms of `scipy.fft` and `scipy.fftpack`, along one axis or two."""

import sys
from functools import partial
from typing import Any

import numpy as np

from ..._compiler.frontend.rules.loops import FLOAT64
from ..._compiler.frontend.rules.pure_calls import Output, fill_by_call
from ..._compiler.frontend.tracer import Tracer, apply_rule
from ..._runtime.core.row_callback import TARGET
from .kernels import axis_of, checked, is_int, only_if, stands_for

#: For a forward transform. The inverse has the rest of the scaling.
_NORMS = {None: 0, "backward": 0, "ortho": 1, "forward": 2}


def _scaling(norm: Any, is_forward: bool) -> int:
    only_if(not isinstance(norm, Tracer) and norm in _NORMS)
    return _NORMS[norm] if is_forward else 2 - _NORMS[norm]


def _fitted(x: Any, size: Any, axis: int) -> Any:
    """`x` as floats, cut or padded with zeros to `size` unless that is None."""
    x = x if x.dtype.kind in "fc" else x.astype(FLOAT64)
    if size is None:
        return checked(x, x.shape[axis] > 0)
    only_if(is_int(size) and size > 0)
    x = x[(*[slice(None)] * axis, slice(size))]
    if is_int(x.shape[axis]) and x.shape[axis] == size:
        return x
    padded = apply_rule(np.zeros, (*x.shape[:axis], size, *x.shape[axis + 1 :]), x.dtype)
    padded[(*[slice(None)] * axis, slice(x.shape[axis]))] = x
    return padded


def _run(name: str, dtype: Any, shape: Any, *args: Any) -> Any:
    only_if(module := sys.modules.get("scipy.fft._pocketfft.pypocketfft"))
    output, threads = Output(dtype, shape, is_returned=True), 1
    arguments = *args, TARGET, threads
    return fill_by_call(getattr(module, name), f"scipy.fft's {name}", arguments, {}, output)


def _resized(shape: Any, axis: int, size: Any) -> tuple[Any, ...]:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _complex(is_forward: bool, x: Any, n: Any, axis: Any, norm: Any) -> Any:
    x = _fitted(x, n, axis := axis_of(x, axis))
    arguments = x, (axis,), is_forward, _scaling(norm, is_forward)
    return _run("c2c", np.result_type(x.dtype, 1j), x.shape, *arguments)


def _complex2(is_forward: bool, x: Any, axes: Any, norm: Any) -> Any:
    only_if(type(axes) is tuple and len({axis_of(x, axis) for axis in axes}) == len(axes) == 2)
    first, second = (axis_of(x, axis) for axis in axes)
    x = _fitted(_fitted(x, None, first), None, second)
    arguments = x, (first, second), is_forward, _scaling(norm, is_forward)
    return _run("c2c", np.result_type(x.dtype, 1j), x.shape, *arguments)


@stands_for("fft.rfft")
def rfft(x: Any, n: Any, axis: Any, norm: Any) -> Any:
    only_if(x.dtype.kind != "c")
    x = _fitted(x, n, axis := axis_of(x, axis))
    shape = _resized(x.shape, axis, x.shape[axis] // 2 + 1)
    return _run("r2c", np.result_type(x.dtype, 1j), shape, x, (axis,), True, _scaling(norm, True))


@stands_for("fft.irfft")
def irfft(x: Any, n: Any, axis: Any, norm: Any) -> Any:
    only_if(x.dtype.kind == "c" and (n is None or (is_int(n) and n > 0)))
    axis = axis_of(x, axis)
    x = checked(x, x.shape[axis] > 1) if n is None else _fitted(x, n // 2 + 1, axis)
    n = 2 * (x.shape[axis] - 1) if n is None else n
    arguments = x, (axis,), n, False, _scaling(norm, False)
    return _run("c2r", np.finfo(x.dtype).dtype, _resized(x.shape, axis, n), *arguments)


def _trigonometric(name: str, is_old: bool, x: Any, type: Any, n: Any, axis: Any, norm: Any) -> Any:
    """`dct`, `dst` and their inverses, which `fftpack` does not scale unless it is asked to."""
    only_if(x.dtype.kind != "c" and is_int(type) and type in (2, 3, 4))
    is_forward, scaling = not name.startswith("i"), _scaling(norm, True)
    only_if(not is_old or norm is None or scaling == 1)
    x = _fitted(x, n, axis := axis_of(x, axis))
    kind = type if is_forward or type == 4 else 5 - type
    arguments = x, kind, (axis,), _scaling(norm, is_forward or is_old)
    return _run(name.removeprefix("i"), x.dtype, x.shape, *arguments)


for _prefix in "", "i":
    stands_for(f"fft.{_prefix}fft")(partial(_complex, not _prefix))
    stands_for(f"fft.{_prefix}fft2")(partial(_complex2, not _prefix))
    for _name in f"{_prefix}dct", f"{_prefix}dst":
        stands_for(f"fft.{_name}")(partial(_trigonometric, _name, False))
        stands_for(f"fftpack.{_name}")(partial(_trigonometric, _name, True))
