"""Arrays as sets."""

from typing import Any

import numpy as np

from ..state import Untraceable
from ..tracer import rule
from .conversions import as_array


@rule(np.union1d)
def _union(ar1: Any, ar2: Any) -> Any:
    return np.unique(np.concatenate([as_array(ar1), as_array(ar2)], None))


@rule(np.intersect1d)
def _intersection(ar1: Any, ar2: Any) -> Any:
    first, second = as_array(ar1), as_array(ar2)
    if first.dtype != second.dtype:
        raise Untraceable("`intersect1d` of two dtypes; cast one to the other")
    values = np.unique(first)
    return values[np.isin(values, second)]


@rule(np.setdiff1d)
def _difference(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    values = as_array(ar1).flatten() if assume_unique else np.unique(as_array(ar1))
    return values[np.isin(values, as_array(ar2), invert=True)]
