"""Casts the floating leaves of an element, for a loader's `dtype`."""

from typing import Any

import numpy as np

from .._compiler.frontend import emit
from .._compiler.frontend.rules import loops
from .._compiler.frontend.state import traceable
from .._compiler.frontend.tracer import Tracer, dtype_of, value_of, wrap
from .._compiler.ir import ops
from .._runtime.core import program
from .._runtime.core.structure import flatten
from .._types.spec import DType

#: NumPy has none. The loaders view this as their framework's.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])
_FLOATS: dict[str, DType] = {name: np.dtype(name) for name in ("float16", "float32", "float64")}
_FLOATS["bfloat16"] = BFLOAT16


def float_dtype(dtype: Any) -> DType | None:
    """From a name, or NumPy's, torch's or JAX's dtype."""
    if dtype is None:
        return None
    name = str(dtype).removeprefix("torch.")
    try:
        return _FLOATS[name if name in _FLOATS else np.dtype(dtype).name]
    except (KeyError, TypeError):
        raise ValueError(f"dtype must be one of {', '.join(_FLOATS)}, got {dtype!r}") from None


def is_bfloat16(dtype: DType) -> bool:
    """Ours, or that of ml_dtypes."""
    return dtype.kind == "V" and (dtype == BFLOAT16 or dtype.name == "bfloat16")


def name_of_float(dtype: DType) -> str:
    return "bfloat16" if dtype == BFLOAT16 else dtype.name


def _cast_leaf(leaf: Any, dtype: DType) -> Any:
    if not isinstance(leaf, Tracer | np.ndarray | np.generic) or dtype_of(leaf).kind != "f":
        return leaf
    if dtype != BFLOAT16:
        return (
            wrap(loops.cast(value_of(leaf), dtype))
            if isinstance(leaf, Tracer)
            else leaf.astype(dtype)
        )
    single = _cast_leaf(leaf, _FLOATS["float32"])
    rounding = ops.Loop("bfloat16", program.named_loop("bfloat16"))
    return emit.call(ops.ELEMENTWISE, single, loop=rounding, dtype=dtype)[0]


@traceable
def cast_floats(dtype: DType, element: Any) -> Any:
    structure, leaves = flatten(element)
    return structure.pack(_cast_leaf(leaf, dtype) for leaf in leaves)
