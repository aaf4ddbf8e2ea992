"""StringZilla's `translate`, by which image libraries map bytes through a table in place."""

import sys
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from .._compiler.frontend.proxies import Proxy
from .._compiler.frontend.rules.pure_calls import is_traced_array
from .._compiler.frontend.state import Untraceable
from .._compiler.frontend.tracer import is_c_order, value_of
from .._compiler.frontend.translations import Translation, translator


class _MemoryView(Proxy):
    """Of an array. It can only be passed on."""

    __slots__ = ()


def _memory_view(array: Any, /) -> Proxy:
    if not is_traced_array(array) or array.dtype != np.uint8:
        raise Untraceable("a `memoryview` of anything but an array of bytes")
    return _MemoryView(memoryview(b""), "memoryview", holds=(array,))


def _translate(text: Any, table: Any, /, inplace: Any = False) -> None:
    if inplace is not True or not type(text) is type(table) is _MemoryView:
        raise Untraceable("`stringzilla.translate` is native only in place, on `memoryview`s")
    (array,), (table,) = text._traced_holds, table._traced_holds
    if not (is_c_order(array) and is_c_order(table)):
        raise Untraceable("`stringzilla.translate` of an array that may not be contiguous")
    if value_of(table := table.ravel()).shape != (256,):
        raise Untraceable("`stringzilla.translate` by a table that may not have 256 bytes")
    array[...] = table[array]


@translator
def _find(function: Any) -> Translation | None:
    if (module := sys.modules.get("stringzilla")) is None:
        return None
    if function is memoryview:
        return _memory_view
    is_its = type(function) is BuiltinFunctionType and function.__self__ is module
    return _translate if is_its and function.__name__ == "translate" else None
