"""Packing bits into bytes, and unpacking them, eight at a time in a little-endian uint64."""

from typing import Any

import numpy as np

from ..tracer import rule, value_of, wrap
from .conversions import as_array, reinterpreted
from .integers import as_count, size_of
from .loops import BOOL, cast, compute, number, require, run_named
from .views import Slice, along, flat_or_along, moved

_UINT8, _UINT64 = np.dtype(np.uint8), np.dtype(np.uint64)
_IS_BIG = {"big": True, "little": False}


@rule(np.packbits)
def _pack_bits(a: Any, /, axis: int | None = None, bitorder: str = "big") -> Any:
    if (value := value_of(as_array(a))).dtype.kind not in "biu":
        raise TypeError("Expected an input array of integer or boolean data type")
    value, at = flat_or_along(value if value.dtype.itemsize == 1 else cast(value, BOOL), axis)
    bits = wrap(moved(value, at, -1))
    bits = np.pad(bits, [*[(0, 0)] * (value.rank - 1), (0, -bits.shape[-1] % 8)])
    operands = reinterpreted(value_of(bits), _UINT64), number(_IS_BIG[bitorder], BOOL)
    return wrap(moved(run_named("pack_bits", operands, _UINT8), -1, at))


@rule(np.unpackbits)
def _unpack_bits(
    a: Any, /, axis: int | None = None, count: Any = None, bitorder: str = "big"
) -> Any:
    value, at = flat_or_along(value_of(as_array(a)), axis)
    if value.dtype != _UINT8:
        raise TypeError("Expected an input array of unsigned byte data type")
    operands = moved(value, at, -1), number(_IS_BIG[bitorder], BOOL)
    bits = reinterpreted(run_named("unpack_bits", operands, _UINT64), _UINT8)
    if count is not None:
        wanted = as_count(count)
        bits = require(bits, compute(np.less_equal, wanted, size_of(bits, -1)))
        bits = along(-1, Slice(None, wanted), bits.rank).get(bits)
    return wrap(moved(bits, -1, at))
