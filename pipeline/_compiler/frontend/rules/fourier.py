"""`np.fft.rfft`, by NumPy's own loop, and the magnitude of its result."""

from typing import Any

import numpy as np

from ...ir import Op, TensorType, Value
from ..emit import emit_one
from ..state import Untraceable
from ..tracer import Tracer, rule, value_of, wrap
from .loops import FLOAT32, FLOAT64, cast, elementwise, find_loop, run_named
from .views import contiguous

_RFFT = Op(
    "rfft",
    lambda signals, loop, size, dtype: TensorType(dtype, (*signals.dims[:-1], size)),
    ("loop", "size", "dtype"),
)
_SIGNATURE = "(n),()->(m)"


def magnitude_of(value: Value) -> Value:
    real = np.finfo(value.dtype).dtype
    return elementwise(find_loop(np.absolute, (value.dtype, real)), [value], real)


def _loop_for(points: int, real: np.dtype[Any]) -> Any:
    """The ufunc is private, so a NumPy that has changed it leaves the function to Python."""
    name = f"rfft_n_{'odd' if points % 2 else 'even'}"
    ufunc = getattr(getattr(np.fft, "_pocketfft_umath", None), name, None)
    if isinstance(ufunc, np.ufunc) and ufunc.signature == _SIGNATURE:
        dtypes = ufunc.resolve_dtypes((real, int, np.result_type(real, 1j)))
        if (loop := find_loop(ufunc, dtypes)).address:
            return loop, dtypes
    raise Untraceable("`np.fft.rfft` has no native form under this NumPy")


@rule(np.fft.rfft)
def _rfft(a: Any, n: Any = None, axis: Any = -1) -> Any:
    value = value_of(a)
    dtype, shape = value.dtype, value.shape
    if (
        isinstance(n, Tracer)
        or not shape
        or axis not in (-1, len(shape) - 1)
        or dtype not in (FLOAT32, FLOAT64)
    ):
        raise Untraceable("`np.fft.rfft` is native only along the last axis of floats")
    points = shape[-1] if n is None else n
    if type(points) is not int or points < 1:
        raise Untraceable("`np.fft.rfft` whose `n` depends on the data")
    (loop, (real, _, pair)), size = _loop_for(points, dtype), points // 2 + 1
    spectrum = emit_one(_RFFT, contiguous(cast(value, real)), loop=loop, size=size, dtype=pair)
    # NumPy may work in more precision than it returns.
    wanted = np.result_type(dtype, 1j)
    return wrap(spectrum if pair == wanted else run_named("complex64", [spectrum], wanted))
