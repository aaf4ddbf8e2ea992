"""Ops that hand many strings at once to a library, as csrc/kernels/text/strings.h describes."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..._compiler.frontend.emit import call
from ..._compiler.frontend.rules.string_ops import per_string_type
from ..._compiler.frontend.tracer import Tracer
from ..._compiler.ir import Op
from ..._runtime.core import leaves
from ..._runtime.core.callback import Callback
from ..._types.spec import DType
from .common import as_strings

_CALLBACK = Op("string_callback", per_string_type, ("callback", "dtype"))
OFFSET_BYTES = 8


def pack(texts: Sequence[bytes]) -> bytes:
    offsets = np.fromiter(accumulate(map(len, texts), initial=0), np.int64)
    return b"".join((offsets.tobytes(), *texts))


def unpack(packed: bytes, count: int) -> list[bytes]:
    offsets = np.frombuffer(packed, np.int64, count + 1) + OFFSET_BYTES * (count + 1)
    return [packed[start:end] for start, end in pairwise(offsets.tolist())]


def apply(callback: Callback, strings: Any, dtype: DType) -> Any:
    strings = as_strings("input", strings)
    if isinstance(strings, Tracer):
        return call(_CALLBACK, strings, callback=callback, dtype=dtype)[0]
    result, count = callback.function(pack(strings.ravel()), strings.size), strings.size
    if dtype.hasobject:
        return leaves.object_array(unpack(result, count), strings.shape)[()]
    return np.frombuffer(result, dtype).reshape(strings.shape).copy()[()]
