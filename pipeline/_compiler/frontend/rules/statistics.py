"""Weighted means, covariances and correlations."""

from typing import Any

import numpy as np

from ..state import Untraceable
from ..tracer import Kind, rank_of, rule, value_of, wrap
from .conversions import as_array, numeric_dtype
from .integers import require_sizes, size_of, sizes_of
from .loops import FLOAT64, compute, require, require_numbers
from .reductions import all_of, axes_of


@rule(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    a = as_array(a)
    if weights is None:
        return a.mean(axis, keepdims=keepdims)
    given, axes = value_of(weights), axes_of(a, axis)
    weighted = range(a.ndim) if given.rank == a.ndim else () if axis is None else axes
    sizes = [size_of(value_of(a), at) for at in weighted]
    weights = wrap(require_sizes(given, sizes_of(given), sizes), Kind.ARRAY)
    weights = weights.transpose(np.argsort(weighted).tolist())
    weights = weights[(*(slice(None) if at in weighted else None for at in range(a.ndim)), ...)]
    dtype = np.result_type(a.dtype, weights.dtype, *[FLOAT64] * (a.dtype.kind in "biu"))
    scale = value_of(weights.sum(axes, dtype, keepdims=keepdims))
    total = value_of(as_array(np.multiply(a, weights, dtype=dtype)).sum(axes, keepdims=keepdims))
    return wrap(compute(np.true_divide, total, require(scale, all_of(scale))))


def _variables(array: Any, rowvar: bool, dtype: Any) -> Any:
    """A matrix with a row for each variable."""
    matrix = np.atleast_2d(as_array(array, dtype))
    if rowvar or rank_of(array) < 2:
        return matrix
    # NumPy's versions disagree on whether a single row is one variable.
    return wrap(require(value_of(matrix), value_of(matrix.shape[0] != 1))).T


@rule(np.cov)
def _covariance(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    arrays = [as_array(array) for array in (m, y) if array is not None]
    require_numbers(*(array.dtype for array in arrays))
    working = FLOAT64 if dtype is None else numeric_dtype(dtype)
    if working.kind != "f" or max(map(rank_of, arrays)) > 2 or type(ddof) not in (int, type(None)):
        raise Untraceable("`cov` with these arguments")
    rows = np.concatenate([_variables(array, rowvar, working) for array in arrays])
    rows = rows - rows.mean(1, keepdims=True)
    degrees = rows.shape[1] - (int(not bias) if ddof is None else ddof)
    is_usual = value_of((degrees > 0) & (arrays[0].size > 0))
    products = wrap(require(value_of(rows @ rows.T), is_usual))
    return (products * np.true_divide(1, degrees)).astype(working).squeeze()


@rule(np.corrcoef)
def _correlation(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    covariance = _covariance(x, y, rowvar, dtype=dtype)
    if not covariance.ndim:
        return covariance / covariance
    deviations = np.sqrt(covariance.diagonal())
    return np.clip(covariance / deviations[:, None] / deviations, -1, 1)
