"""`np.linalg`: norms, and NumPy's own LAPACK loops on small matrices."""

from functools import cache
from typing import Any

import numpy as np

from ..state import Untraceable
from ..tracer import Tracer, dtype_of, rank_of, rule, value_of, wrap
from .conversions import as_array
from .gufuncs import private_gufunc, run_gufunc
from .integers import sizes_of
from .loops import FLOAT32, FLOAT64, cast, compute, require, require_numbers, within
from .reductions import all_of, axes_of, reduction_result

#: For a matrix of more values, LAPACK starts threads of its own, and is worth the GIL.
_LARGEST_MATRIX = 96 * 96


def _lapack(name: str, signature: str, *operands: Any, iterates: bool = False) -> list[Any]:
    """A row in which LAPACK fails, as it does for a singular matrix, goes to Python."""
    values = [value_of(operand) for operand in operands]
    dtypes = {value.dtype for value in values}
    require_numbers(*dtypes)
    if np.dtype(np.float16) in dtypes or values[0].rank < 2:
        raise TypeError("linalg needs matrices, and not of float16")
    ufunc = private_gufunc(getattr(np.linalg, "_umath_linalg", None), name, signature)
    for value in values:
        sizes = sizes_of(value)[-2:]
        count = compute(np.multiply, *sizes) if len(sizes) == 2 else sizes[0]
        if (is_small := within(count, 1, _LARGEST_MATRIX)).array is not None and not is_small.array:
            raise Untraceable(
                f"`linalg` on an empty matrix, or one of over {_LARGEST_MATRIX} values"
            )
        values[0] = require(values[0], is_small)
    if iterates:  # these report a NaN as a bad argument, by a call into Python
        values[0] = require(values[0], all_of(compute(np.isfinite, values[0])))
    shortest = compute(np.minimum, *sizes_of(values[0])[-2:]) if "p" in signature else None
    results = run_gufunc(
        [ufunc], values, (FLOAT64,) * ufunc.nargs, new_size=shortest, can_fail=True
    )
    return [wrap(cast(result, FLOAT32 if dtypes == {FLOAT32} else FLOAT64)) for result in results]


@cache
def _result_type(function: Any) -> Any:
    """The named tuple that a function returns."""
    return type(function(np.eye(1)))


rule(np.linalg.inv)(lambda a: _lapack("inv", "(m,m)->(m,m)", a)[0])
rule(np.linalg.det)(lambda a: _lapack("det", "(m,m)->()", a)[0])


@rule(np.linalg.slogdet)
def _log_determinant(a: Any) -> Any:
    return _result_type(np.linalg.slogdet)(*_lapack("slogdet", "(m,m)->(),()", a))


@rule(np.linalg.solve)
def _solve(a: Any, b: Any) -> Any:
    if rank_of(b) == 1:
        return _lapack("solve1", "(m,m),(m)->(m)", a, b)[0]
    return _lapack("solve", "(m,m),(m,n)->(m,n)", a, b)[0]


@rule(np.linalg.cholesky)
def _cholesky(a: Any, /, *, upper: bool = False) -> Any:
    return _lapack("cholesky_up" if upper else "cholesky_lo", "(m,m)->(m,m)", a)[0]


def _triangle(name: str) -> str:
    return {"L": "lo", "U": "up"}[name.upper()]


@rule(np.linalg.eigh)
def _eigenvectors(a: Any, UPLO: str = "L") -> Any:
    results = _lapack(f"eigh_{_triangle(UPLO)}", "(m,m)->(m),(m,m)", a, iterates=True)
    return _result_type(np.linalg.eigh)(*results)


@rule(np.linalg.eigvalsh)
def _eigenvalues(a: Any, UPLO: str = "L") -> Any:
    return _lapack(f"eigvalsh_{_triangle(UPLO)}", "(m,m)->(m)", a, iterates=True)[0]


@rule(np.linalg.svd)
def _svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    if not compute_uv:
        return _lapack("svd", "(m,n)->(p)", a, iterates=True)[0]
    name, results = ("svd_f", "(m,m),(p),(n,n)") if full_matrices else ("svd_s", "(m,p),(p),(p,n)")
    return _result_type(np.linalg.svd)(*_lapack(name, f"(m,n)->{results}", a, iterates=True))


@rule(np.linalg.pinv)
def _pseudo_inverse(a: Any, rcond: Any = None) -> Any:
    left, values, right = _svd(a, full_matrices=False)
    cutoff = as_array(1e-15 if rcond is None else rcond)[..., None] * values.max(-1, keepdims=True)
    inverted = np.where(values > cutoff, 1 / values, 0)
    return right.mT @ (inverted[..., None] * left.mT)


def _vector_norm(x: Any, order: Any, axes: tuple[int, ...]) -> Any:
    if order in (None, 2):
        parts = (x.real, x.imag) if x.dtype.kind == "c" else (x,)
        squares = [part * part for part in parts]
        return np.sqrt(sum(squares[1:], squares[0]).sum(axes))
    sizes = abs(x)
    if order in (np.inf, -np.inf):
        return sizes.max(axes) if order > 0 else sizes.min(axes)
    if order in (0, 1):
        return (sizes if order else (sizes != 0).astype(sizes.dtype)).sum(axes)
    powers = (sizes ** sizes.dtype.type(order)).sum(axes)
    return as_array(powers) ** np.reciprocal(order, dtype=sizes.dtype)


def _matrix_norm(x: Any, order: Any, axes: tuple[int, ...]) -> Any:
    if order in (None, "f", "fro"):
        return _vector_norm(x, 2, axes)
    if order in (2, -2, "nuc"):
        values = _svd(np.moveaxis(x, axes, (-2, -1)), compute_uv=False)
        return values.sum(-1) if order == "nuc" else values[..., 0 if order > 0 else -1]
    summed = {1: axes[0], np.inf: axes[1]}[abs(order)]
    return (np.max if order > 0 else np.min)(abs(x).sum(summed, keepdims=True), axes)


@rule(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    axes, dtype = axes_of(x, axis), dtype_of(x)
    if isinstance(ord, Tracer) or dtype == np.float16:
        raise Untraceable("a norm of float16, or one whose order depends on the data")
    if len(axes) not in (1, 2) and not (ord is None and axis is None):
        raise ValueError("Improper number of dimensions to norm.")
    array = as_array(x, dtype if dtype.kind in "fc" else FLOAT64)
    if dtype.kind != "c" and ord is None and axis is None:
        norm = np.sqrt((flat := array.flatten()) @ flat)
    else:
        norm = (_matrix_norm if len(axes) == 2 else _vector_norm)(array, ord, axes)
    return reduction_result(value_of(norm), axes, keepdims)
