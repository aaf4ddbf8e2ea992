"""NumPy's pure functions that have no rule. A kernel calls the function itself, for each row."""

from functools import cache, partial
from typing import Any

import numpy as np

from ..tracer import apply_rule, lists_as_arrays, rule
from .pure_calls import or_else, pure_call, refuse_writes

#: The arguments' shapes and numbers decide the shapes of the results. None of these gives a view,
#: or a dtype that depends on the data, or takes an `out` that its signature does not show.
_FIXED_SIZES = """
    allclose angle argpartition array_equal array_equiv average bartlett blackman block
    column_stack convolve corrcoef correlate cov cross cumulative_prod cumulative_sum diagflat
    ediff1d fix geomspace gradient i0 inner insert interp isclose isneginf isposinf kaiser kron
    lexsort median nanargmax nanargmin nancumprod nancumsum nanmax nanmean nanmedian nanmin
    nanpercentile nanprod nanquantile nanstd nansum nanvar packbits partition percentile polyadd
    polyfit polyint polysub polyval quantile ravel_multi_index resize sinc sort_complex tensordot
    trace trapezoid tril_indices triu_indices unpackbits unravel_index unwrap vander vdot
    fft.fft fft.fft2 fft.fftfreq fft.fftn fft.fftshift fft.hfft fft.ifft fft.ifft2 fft.ifftn
    fft.ifftshift fft.ihfft fft.irfft fft.irfft2 fft.irfftn fft.rfft fft.rfft2 fft.rfftfreq
    fft.rfftn linalg.cholesky linalg.cond linalg.cross linalg.det linalg.eigh linalg.eigvalsh
    linalg.inv linalg.matrix_norm linalg.matrix_power linalg.matrix_rank linalg.multi_dot
    linalg.norm linalg.pinv linalg.qr linalg.slogdet linalg.solve linalg.svd linalg.svdvals
    linalg.tensorinv linalg.tensorsolve linalg.vector_norm
    digitize isin logspace pad searchsorted
"""
_VARYING_SIZES = """
    bincount compress delete extract flatnonzero histogram histogram2d histogram_bin_edges
    histogramdd intersect1d linalg.lstsq polydiv polymul setdiff1d setxor1d union1d unique
    unique_all unique_counts unique_inverse unique_values
"""


@cache
def _functions() -> dict[object, tuple[str, bool]]:
    """The name of each, and whether its sizes vary."""
    found: dict[object, tuple[str, bool]] = {}
    for names, sizes_vary in (_FIXED_SIZES, False), (_VARYING_SIZES, True):
        for name in names.split():
            module, _, own = name.rpartition(".")
            function = getattr(getattr(np, module) if module else np, own, None)
            if type(function) is type(np.sum) or _is_in_numpy(function):
                found[function] = f"np.{name}", sizes_vary
    return found


def _is_in_numpy(function: Any) -> bool:
    """False for one that has been patched."""
    return str(getattr(function, "__globals__", {}).get("__name__")).startswith("numpy.")


def is_pure_numpy(function: object) -> bool:
    """For a function, which must be hashable."""
    return function in _functions()


@rule("__call_numpy__")
def call_numpy(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """By its rule; or by a call, if it has none for these arguments. Takes no proxies."""
    by_rule = partial(apply_rule, function, *args, **kwargs)
    if not is_pure_numpy(function):
        return by_rule()
    return or_else(by_rule, partial(call_for_each_row, function, *args, **kwargs))


def call_for_each_row(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    name, sizes_vary = _functions()[function]
    refuse_writes(function, name, args, kwargs)
    return pure_call(function, name, lists_as_arrays(args), kwargs, sizes_vary=sizes_vary)
