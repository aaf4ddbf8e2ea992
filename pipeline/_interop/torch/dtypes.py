"""torch's dtypes, and how it promotes them."""

import sys
from functools import cache
from typing import Any

import numpy as np

from ..._compiler.frontend.state import Untraceable, assume
from ..._types.spec import DType

#: Those that both libraries have, under one name, and that torch can compute on.
_SHARED = ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64")
_CATEGORIES = {"b": 0, "u": 1, "i": 1, "f": 2}


def torch() -> Any:
    return sys.modules["torch"]


@cache
def _numpy_dtypes() -> dict[Any, DType]:
    found = {getattr(torch(), name): np.dtype(name) for name in _SHARED}
    return found | {kind: np.dtype(kind) for kind in (bool, int, float)}


def is_shared(dtype: Any) -> bool:
    return dtype.name in _SHARED if isinstance(dtype, np.dtype) else dtype in _numpy_dtypes()


def numpy_dtype(dtype: Any) -> DType:
    """For a `dtype` argument, which may be the stand-in for `int` or `float`."""
    real = getattr(dtype, "_traced_real", dtype)
    if type(real) not in (type, torch().dtype) or real not in _numpy_dtypes():
        raise Untraceable(f"a tensor of {real}")
    return _numpy_dtypes()[real]


def torch_dtype(dtype: DType) -> Any:
    return getattr(torch(), dtype.name)


def default_float() -> DType:
    return numpy_dtype(assume(torch().get_default_dtype))


def category(dtype: DType) -> int:
    """A result can be written to a tensor whose category is no lower."""
    return _CATEGORIES[dtype.kind]


def promote(first: DType, second: DType) -> DType:
    return numpy_dtype(torch().promote_types(torch_dtype(first), torch_dtype(second)))
