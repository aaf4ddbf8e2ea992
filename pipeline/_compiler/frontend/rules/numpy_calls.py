"""NumPy's pure functions, where no rule takes the call. A kernel calls the function itself."""

from functools import cache, partial
from typing import Any

import numpy as np

from ..allowlist import is_numpy_ufunc
from ..state import Untraceable, or_else
from ..tracer import RULES, apply_rule, lists_as_arrays, rule
from .pure_calls import pure_call, target_of
from .samples import Sizes, leaves_of
from .strings import holds_strings, refuse_str

#: No result's dtype depends on the data, and no argument names a memory order.
_FUNCTIONS = {
    Sizes.BOUNDED: """
        all allclose amax amin angle any append argmax argmin argpartition argsort around
        array_equal array_equiv average bartlett blackman block choose clip column_stack convolve
        corrcoef correlate count_nonzero cov cross cumprod cumsum cumulative_prod cumulative_sum
        diag_indices diagflat diff digitize dot ediff1d fix geomspace gradient hamming hanning i0
        inner interp isclose iscomplex isin isneginf isposinf isreal kaiser kron lexsort linspace
        logspace max mean median min nan_to_num nanargmax nanargmin nancumprod nancumsum nanmax
        nanmean nanmedian nanmin nanpercentile nanprod nanquantile nanstd nansum nanvar outer
        packbits pad partition percentile polyadd polyfit polyint polysub polyval prod ptp quantile
        ravel_multi_index resize roll round searchsorted select sinc sort sort_complex std sum take
        take_along_axis tensordot trace trapezoid tril_indices tril_indices_from triu_indices
        triu_indices_from unpackbits unravel_index unwrap vander var vdot
        fft.fft fft.fft2 fft.fftfreq fft.fftn fft.fftshift fft.hfft fft.ifft fft.ifft2 fft.ifftn
        fft.ifftshift fft.ihfft fft.irfft fft.irfft2 fft.irfftn fft.rfft fft.rfft2 fft.rfftfreq
        fft.rfftn linalg.cholesky linalg.cond linalg.cross linalg.det linalg.eigh linalg.eigvalsh
        linalg.inv linalg.matmul linalg.matrix_norm linalg.matrix_power linalg.matrix_rank
        linalg.multi_dot linalg.norm linalg.outer linalg.pinv linalg.qr linalg.slogdet linalg.solve
        linalg.svd linalg.svdvals linalg.tensordot linalg.tensorinv linalg.tensorsolve linalg.trace
        linalg.vecdot linalg.vector_norm
    """,
    Sizes.OF_THE_DATA: """
        bincount compress delete extract flatnonzero histogram histogram2d histogram_bin_edges
        histogramdd insert intersect1d linalg.lstsq polydiv polymul repeat setdiff1d setxor1d
        union1d unique unique_all unique_counts unique_inverse unique_values
    """,
}


@cache
def _functions() -> dict[object, tuple[str, Sizes]]:
    found: dict[object, tuple[str, Sizes]] = {}
    for sizes, names in _FUNCTIONS.items():
        for name in names.split():
            module, _, own = name.rpartition(".")
            function = getattr(getattr(np, module) if module else np, own, None)
            if type(function) is type(np.sum) or _is_in_numpy(function):
                found[function] = f"np.{name}", sizes
    return found


def _is_in_numpy(function: Any) -> bool:
    """False for one that has been patched."""
    return str(getattr(function, "__globals__", {}).get("__name__")).startswith("numpy.")


def is_pure_numpy(function: object) -> bool:
    """For a function, which must be hashable."""
    return function in _functions()


@rule("__call_numpy__")
def call_for_each_row(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not is_pure_numpy(function):
        name = getattr(function, "__name__", function)
        raise Untraceable(f"`{name}` of a traced value has no native form")
    name, sizes = _functions()[function]
    args, kwargs = lists_as_arrays(args), {k: lists_as_arrays(v) for k, v in kwargs.items()}
    for text in filter(holds_strings, args):
        for other in leaves_of(args):
            refuse_str(text, other)
    target = target_of(function, name, args, kwargs)
    return pure_call(function, name, args, kwargs, sizes, target=target)


def call_numpy(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """By its rule, if that takes these arguments. They hold no proxies."""
    native = partial(apply_rule, function, *args, **kwargs)
    if function not in RULES or not is_pure_numpy(function):
        return native()
    for_each_row = partial(call_for_each_row, function, *args, **kwargs)
    # If both refuse, the rule gives the better reason.
    return or_else(native, partial(or_else, for_each_row, native))


@rule("ufunc.reduceat")
def _reduce_at(
    ufunc: np.ufunc, /, array: Any, indices: Any, axis: Any = 0, dtype: Any = None
) -> Any:
    name, arguments = f"np.{ufunc.__name__}.reduceat", (array, indices, axis, dtype)
    if not is_numpy_ufunc(ufunc):
        raise Untraceable(f"`{name}` is not known to be pure")
    return pure_call(ufunc.reduceat, name, arguments, {})
