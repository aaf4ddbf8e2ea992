"""Stand-ins for the recursive filters and the convolutions of `scipy.signal`."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._compiler.frontend.emit import emit
from ..._compiler.frontend.rules.loops import FLOAT32, FLOAT64, cast
from ..._compiler.frontend.rules.pure_calls import pure_call
from ..._compiler.frontend.rules.samples import Sizes
from ..._compiler.frontend.rules.views import contiguous
from ..._compiler.frontend.tracer import Kind, apply_rule, shape_of, value_of, wrap
from ..._compiler.ir import Op
from .fourier import irfft, rfft
from .kernels import axis_of, checked, is_int, only_if, stands_for

_BIQUADS = Op("biquads", lambda signal, sections, states: [signal.type, states.type])
_LONGEST_WINDOW = 65


def _signal() -> Any:
    return sys.modules["scipy.signal"]


def _array(operand: Any, rank: int) -> Any:
    value = value_of(operand)
    only_if(value.rank == rank and value.dtype.kind in "iuf")
    return wrap(value, Kind.ARRAY)


def _constant(operand: Any) -> Any:
    only_if((array := value_of(operand).array) is not None)
    return array


def _without_feedback(x: Any, b: Any, a: Any, axis: int, zi: Any) -> Any:
    """A convolution, whose start has the state added to it, and whose end is the new state."""
    zi = None if zi is None else _array(zi, x.ndim)
    dtype = np.result_type(*(each.dtype for each in (x, b, a, zi) if each is not None))
    only_if(dtype in (FLOAT32, FLOAT64))
    taps = checked(b, b.size > 0).astype(dtype) / a.astype(dtype)[0]
    taps = checked(taps, np.isfinite(taps).all())
    lines = np.moveaxis(checked(x, x.size > 0), axis, -1).astype(dtype)
    if x.ndim == 1:
        full: Any = np.convolve(lines, taps)
    else:  # with zeros between them, the lines are one signal
        spaced = np.pad(lines, [(0, 0)] * (x.ndim - 1) + [(0, b.size - 1)])
        full = np.convolve(spaced.ravel(), taps)[: spaced.size].reshape(spaced.shape)
    if zi is not None:
        state = np.moveaxis(zi, axis, -1)
        full[..., : b.size - 1] += checked(state, state.shape[-1] == b.size - 1)
    parts = full[..., : lines.shape[-1]], full[..., lines.shape[-1] :]
    result, state = (np.moveaxis(part, -1, axis) for part in parts)
    return result if zi is None else (result, state)


@stands_for("signal.lfilter")
def _lfilter(x: Any, b: Any, a: Any, axis: Any, zi: Any) -> Any:
    b, a = (_array(np.reshape(each, -1) if not shape_of(each) else each, 1) for each in (b, a))
    if shape_of(a) == (1,):
        return _without_feedback(x, b, a, axis_of(x, axis), zi)
    x = checked(x, (a.shape[0] > 1) & (b.shape[0] > 0))  # without feedback, SciPy convolves
    arguments = b, a, x, axis_of(x, axis), *[zi] * (zi is not None)
    function = sys.modules["scipy.signal._sigtools"]._linear_filter
    return pure_call(function, "scipy.signal.lfilter", arguments, {}, Sizes.PROPORTIONAL)


@stands_for("signal.sosfilt")
def _sosfilt(x: Any, sos: Any, axis: Any, zi: Any) -> Any:
    sos, axis = _array(sos, 2), axis_of(x, axis)
    sos = checked(sos, sos.shape[1] == 6)
    sos = checked(sos, (sos[:, 3] == 1).all())
    lines = np.moveaxis(checked(x, x.size > 0), axis, -1)
    if zi is None:
        shape = *lines.shape[:-1], sos.shape[0], 2
        states = apply_rule(np.zeros, shape, np.result_type(x.dtype, sos.dtype))
    else:
        states = np.moveaxis(_array(zi, x.ndim + 1), (0, axis + 1), (-2, -1))
    dtype = np.result_type(x.dtype, sos.dtype, states.dtype)
    only_if(dtype in (FLOAT32, FLOAT64))
    operands = (contiguous(cast(value_of(each), dtype)) for each in (lines, sos, states))
    lines, states = map(wrap, emit(_BIQUADS, *operands))
    result = np.moveaxis(lines, -1, axis)
    return result if zi is None else (result, np.moveaxis(states, (-2, -1), (0, axis + 1)))


def _both_ways(x: Any, axis: Any, margin: int, run: Callable[[Any], Any]) -> Any:
    """Filters along the last axis, and back. The ends are first extended by point reflection."""
    only_if(x.dtype.kind == "f")
    lines = np.moveaxis(x, axis := axis_of(x, axis), -1)
    lines = checked(lines, lines.shape[-1] > margin)
    before = 2 * lines[..., :1] - lines[..., margin:0:-1]
    after = 2 * lines[..., -1:] - lines[..., -2 : -margin - 2 : -1]
    there = run(np.concatenate([before, lines, after], -1))
    return np.moveaxis(run(there[..., ::-1])[..., ::-1][..., margin:-margin], -1, axis)


@stands_for("signal.filtfilt")
def _filtfilt(x: Any, b: Any, a: Any, axis: Any) -> Any:
    b, a = _constant(_array(b, 1)), _constant(_array(a, 1))
    only_if(len(a) > 1)
    steady = _signal().lfilter_zi(b, a)
    margin = 3 * max(len(a), len(b))
    return _both_ways(x, axis, margin, lambda y: _lfilter(y, b, a, -1, steady * y[..., :1])[0])


@stands_for("signal.sosfiltfilt")
def _sosfiltfilt(x: Any, sos: Any, axis: Any) -> Any:
    sos = _constant(_array(sos, 2))
    steady = _signal().sosfilt_zi(sos).reshape(len(sos), *[1] * (x.ndim - 1), 2)
    taps = 2 * len(sos) + 1 - int((sos[:, [2, 5]] == 0).sum(0).min())
    return _both_ways(x, axis, 3 * taps, lambda y: _sosfilt(y, sos, -1, steady * y[..., :1])[0])


@stands_for("signal.savgol_filter")
def _savgol_filter(
    x: Any, window_length: Any, polyorder: Any, deriv: Any, delta: Any, axis: Any
) -> Any:
    """The filter is linear, so its result for an identity matrix has all its weights."""
    only_if(all(map(is_int, (window_length, polyorder, deriv))) and type(delta) in (int, float))
    only_if(0 <= polyorder < window_length <= _LONGEST_WINDOW and window_length % 2)
    only_if(x.dtype in (FLOAT32, FLOAT64) and deriv >= 0 and delta)
    weights = _signal().savgol_filter(np.eye(window_length), window_length, polyorder, deriv, delta)
    lines, half = np.moveaxis(x, axis := axis_of(x, axis), -1), window_length // 2
    lines = checked(lines, lines.shape[-1] >= window_length)
    lines = checked(lines, np.isfinite(lines).all()).astype(FLOAT64)
    count = lines.shape[-1] - 2 * half
    parts = (
        lines[..., :window_length] @ weights[:, :half],
        sum(lines[..., at:][..., :count] * w for at, w in enumerate(weights[:, half])),
        lines[..., -window_length:] @ weights[:, half + 1 :],
    )
    return np.moveaxis(np.concatenate(parts, -1).astype(x.dtype), -1, axis).copy()


def _lengths(in1: Any, in2: Any, mode: Any) -> tuple[int, int]:
    only_if(type(mode) is str and mode in ("full", "same", "valid"))
    only_if(in1.ndim == 1 and in1.dtype.kind == "f" and in2.dtype in (FLOAT32, FLOAT64))
    lengths: Any = *shape_of(in1), *shape_of(in2)
    only_if(None not in lengths and lengths[0] >= lengths[1] > 1)
    return lengths[0], lengths[1]


@stands_for("signal.fftconvolve")
def _fftconvolve(in1: Any, in2: Any, mode: Any) -> Any:
    longer, shorter = _lengths(in1, in2 := _array(in2, 1), mode)
    full = longer + shorter - 1
    size = sys.modules["scipy.fft"].next_fast_len(full, real=True)
    spectrum = rfft(in1, size, 0, None) * rfft(in2, size, 0, None)
    kept = {"full": full, "same": longer, "valid": longer - shorter + 1}[mode]
    return irfft(spectrum, size, 0, None)[(full - kept) // 2 :][:kept].copy()


@stands_for("signal.convolve")
def _convolve(in1: Any, in2: Any, mode: Any) -> Any:
    lengths = _lengths(in1, in2 := _array(in2, 1), mode)
    alike = [np.zeros(length, x.dtype) for length, x in zip(lengths, (in1, in2))]
    if _signal().choose_conv_method(*alike, mode) == "direct":
        return np.convolve(in1, in2, mode)
    result = _fftconvolve(in1, in2, mode)
    return checked(result, np.isfinite(result[0]))  # or else SciPy warns
