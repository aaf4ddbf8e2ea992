"""`np.fft`, by NumPy's own loops."""

from functools import partial
from typing import Any

import numpy as np

from ...ir import Value
from ..state import Untraceable
from ..tracer import RULES, Kind, rank_of, rule, value_of, wrap
from .axes import normalize_axis_index
from .conversions import as_array
from .gufuncs import private_gufunc, run_gufunc
from .indexing import progression
from .integers import as_index, size_of
from .loops import FLOAT64, cast, compute, number, require_numbers, require_within
from .views import moved
from .weak import LARGEST

_OPPOSITE_NORMS = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}


def _points(name: str, value: Value, n: Any, axis: int) -> Value:
    points = size_of(value, axis) if n is None else as_index(n)
    if n is None and name == "irfft":
        points = compute(np.multiply, compute(np.subtract, points, 1), 2)
    return require_within(points, 1, LARGEST)


def _transform(name: str, /, a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    value = value_of(a)
    require_numbers(value.dtype, or_complex=name != "rfft")
    at = normalize_axis_index(axis, value.rank)
    size = points = _points(name, value, n, at)
    real = np.result_type(value.dtype.type().real.dtype, 1.0)
    wanted = real if name == "irfft" else np.result_type(value.dtype, 1j)

    opposite, factor = _OPPOSITE_NORMS[norm], number(1)
    is_scaled = norm == "ortho" or (opposite == "forward") == name.startswith("i")
    if is_scaled:
        factor = cast(points, real)
        factor = compute(np.reciprocal, compute(np.sqrt, factor) if norm == "ortho" else factor)

    names, choice = [name], None
    if name == "rfft":
        names, choice = ["rfft_n_even", "rfft_n_odd"], compute(np.remainder, points, 2)
        size = compute(np.add, compute(np.floor_divide, points, 2), 1)
    module = getattr(np.fft, "_pocketfft_umath", None)
    ufuncs = [private_gufunc(module, each, "(n),()->(m)") for each in names]
    # NumPy may work in more precision than it returns.
    dtypes = ufuncs[0].resolve_dtypes((value.dtype, real if is_scaled else int, wanted))
    lines = moved(cast(value, dtypes[0]), at, -1)
    (result,) = run_gufunc(ufuncs, [lines, factor], dtypes, choice=choice, new_size=size)
    return wrap(moved(cast(result, wanted), -1, at))


def _transform_axes(name: str, /, a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    """`name` is the transform for the last of the axes."""
    if s is not None and (axes is None or any(size is None for size in s)):
        raise Untraceable("a transform with `s` but no `axes`, or with None in `s`")
    array = as_array(a)
    axes = list(range(array.ndim) if axes is None else axes)
    if not axes or len({axis % array.ndim for axis in axes}) < len(axes):
        raise Untraceable("a transform over no axis, or twice over one")
    sizes = [None] * len(axes) if s is None else list(s)
    sizes = [
        array.shape[at] if type(n) is int and n == -1 else n
        for n, at in zip(sizes, axes, strict=True)
    ]
    steps = [(name.replace("r", ""), n, at) for n, at in zip(sizes, axes)]
    steps[-1] = (name, sizes[-1], axes[-1])
    for each, n, axis in steps if name == "irfft" else reversed(steps):
        array = _transform(each, array, n, axis, norm)
    return array


def _transform_planes(
    name: str, /, a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None
) -> Any:
    return _transform_axes(name, a, s, axes, norm)


for _name in ("fft", "ifft", "rfft", "irfft"):
    for _suffix, _rule in (("", _transform), ("2", _transform_planes), ("n", _transform_axes)):
        RULES[getattr(np.fft, _name + _suffix)] = partial(_rule, _name)


@rule(np.fft.hfft)
def _hermitian(a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    return _transform("irfft", np.conjugate(as_array(a)), n, axis, _OPPOSITE_NORMS[norm])


@rule(np.fft.ihfft)
def _inverse_hermitian(a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    return _transform("rfft", a, n, axis, _OPPOSITE_NORMS[norm]).conj()


def _shifted(sign: int, /, x: Any, axes: Any = None) -> Any:
    array = as_array(x)
    listed = range(rank_of(x)) if axes is None else [axes] if isinstance(axes, int) else axes
    return np.roll(array, [sign * (array.shape[axis] // 2) for axis in listed], tuple(listed))


RULES[np.fft.fftshift], RULES[np.fft.ifftshift] = partial(_shifted, 1), partial(_shifted, -1)


def _frequencies(is_real: bool, /, n: Any, d: Any = 1.0) -> Any:
    size = wrap(require_within(as_index(n), 1, LARGEST), Kind.WEAK)
    count = as_index(size // 2 + 1 if is_real else size)
    bins = wrap(progression(count, number(0, FLOAT64), number(1, FLOAT64)))
    if not is_real:
        bins = np.where(bins > (size - 1) // 2, bins - size, bins)
    return bins * (1.0 / (n * d))


RULES[np.fft.rfftfreq], RULES[np.fft.fftfreq] = (
    partial(_frequencies, True),
    partial(_frequencies, False),
)
