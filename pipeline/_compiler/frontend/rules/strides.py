"""On some CPUs, NumPy rounds functions such as `log` in another way if an array is reversed.

Native code always gives the bits for a contiguous array, so it leaves those cases to Python.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ...._types.spec import DType
from ..state import Untraceable
from ..tracer import Tracer, dtype_of, is_c_order, may_run_backwards, shape_of
from .writes import stride_tokens


@cache
def _rounds_differently(ufunc: np.ufunc, dtypes: tuple[DType, ...], step: int) -> bool:
    samples = np.geomspace(0.01, 5, 4096)
    views = [samples.astype(dtype)[::step] for dtype in dtypes[: ufunc.nin]]
    with np.errstate(all="ignore"):
        strided, packed = ufunc(*views), ufunc(*(view.copy() for view in views))
    return not np.array_equal(strided, packed, equal_nan=True)


def _has_contiguous_rows(array: Tracer) -> bool:
    storage = array._traced_storage
    ends_as_stored = stride_tokens(array)[-1] == (storage, storage.value.rank - 1)
    is_long = (shape_of(array)[-1] or 0) > 1
    return is_c_order(array) or (storage.is_c_order and ends_as_stored and is_long)


def require_usual_rounding(
    ufunc: np.ufunc, arrays: Sequence[Any], dtypes: tuple[DType, ...]
) -> None:
    for array, dtype in zip(arrays, dtypes):
        if not isinstance(array, Tracer) or not shape_of(array) or dtype.kind != "f":
            continue
        if dtype_of(array) != dtype or _has_contiguous_rows(array):
            continue
        steps = [-1, 2] if may_run_backwards(array) else [2] if array._traced_views else []
        if any(_rounds_differently(ufunc, dtypes, step) for step in steps):
            raise Untraceable(
                f"NumPy rounds `{ufunc.__name__}` of such a view in its own way; copy it first"
            )
