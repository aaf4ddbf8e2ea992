"""The kernels that Python's own operations share with `pipeline.strings`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._runtime.core import leaves
from ...._types.spec import DType
from ...ir import Op, TensorType, Value
from ..emit import call
from ..state import tracing_path
from .loops import INT64


def per_string_type(strings: Value, *others: Value, dtype: DType, **_: Any) -> TensorType:
    return TensorType(dtype, strings.dims)


HASH = Op("string_hash", per_string_type, ("buckets", "dtype"))
JOIN = Op("string_join", lambda x, separator: TensorType(x.dtype, x.dims[:-1]), ("separator",))
LENGTH = Op("string_length", per_string_type, ("in_characters", "dtype"))
LOOKUP = Op("string_lookup", per_string_type, ("first_other", "others", "dtype"))
TO_NUMBER = Op("string_to_number", per_string_type, ("dtype",))


def hash_table(tokens: Sequence[bytes]) -> list[NDArray[Any]]:
    """The inputs of `LOOKUP`, which gives each of these distinct tokens its position."""
    size, strings = 2 << len(tokens).bit_length(), leaves.object_array(list(tokens), (len(tokens),))
    with tracing_path(None):
        (buckets,) = call(HASH, strings, buckets=size, dtype=INT64)
    starts = np.append(0, np.bincount(buckets, minlength=size).cumsum())
    offsets = np.cumsum([0, *map(len, tokens)])
    return [starts, buckets.argsort(), offsets, np.frombuffer(b"".join(tokens), np.uint8)]
