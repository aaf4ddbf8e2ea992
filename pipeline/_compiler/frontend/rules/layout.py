"""What depends on how an array lies in memory: its strides, its flags and views by strides."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from ...ir import Op, TensorType, Value
from ...ir.ops import as_dims
from ..emit import emit_one
from ..proxies import Proxy
from ..state import Untraceable, lose_c_order
from ..tracer import Kind, Tracer, is_array, is_c_order, rule, value_of, view_of, wrap
from .axes import normalize_axis_tuple
from .conversions import as_array
from .integers import as_index, as_sizes, sizes_of
from .loops import compute, require, require_numbers, require_within
from .memory import c_strides, is_contiguous, strides_of
from .views import contiguous
from .weak import LARGEST

_STRIDED = Op(
    "strided",
    lambda array, *layout: TensorType(array.dtype, as_dims(layout[: len(layout) // 2])),
    is_view=True,
)

_ORDERS = {"c_contiguous": "C", "contiguous": "C", "f_contiguous": "F", "fortran": "F"}

rule(".device")(lambda array: "cpu")
rule(".nbytes")(lambda array: array.size * array.itemsize)


def _require_c_order(array: Any, what: str) -> None:
    if not is_c_order(array):
        raise Untraceable(f"{what} of an array that may not be contiguous; `.copy()` it first")


@rule(".strides")
def _strides(array: Tracer) -> tuple[Any, ...]:
    if (strides := strides_of(array)) is None:
        raise Untraceable("`.strides` of an array whose layout is not known; `.copy()` it first")
    # The strides of an empty array may be any, and so may those of a view's axes of size 1.
    fewest = 2 if array._traced_views else 1
    for size in sizes_of(value_of(array)):
        is_long = compute(np.greater_equal, size, fewest)
        strides = [require(stride, is_long) for stride in strides]
    return tuple(wrap(stride, Kind.WEAK) for stride in strides)


class _Flags(Proxy):
    """An array's `.flags`, as far as the trace knows them."""

    __slots__ = ()
    _traced_is_real = False

    def __init__(self, array: Tracer) -> None:
        super().__init__(np.empty(0).flags, "the `.flags` of an array", holds=(array,))

    def _traced_get(self, name: str) -> Any:
        (array,), order = self._traced_holds, _ORDERS.get(name)
        if order and (flag := is_contiguous(array, order)) is not None:
            return wrap(flag, Kind.WEAK)
        if name != "writeable" or not _is_writable(array):
            raise Untraceable(f"the flag `{name}` of this array; `.copy()` it first")
        return True

    def __getitem__(self, name: str) -> Any:
        if not name.isupper():
            raise KeyError("Unknown flag")
        short = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable"}
        return self._traced_get(short.get(name, name.lower()))

    def _traced_set(self, name: str, value: object) -> NoReturn:
        raise Untraceable("setting a flag of an array")

    __setitem__ = _traced_set


def _is_writable(array: Tracer) -> bool:
    is_frozen = any(alias.frozen_because for alias in array._traced_storage.aliases)
    return not is_frozen and all(view.is_writable for view in array._traced_views)


@rule(".flags")
def _flags(array: Tracer) -> _Flags:
    if not is_array(array):
        raise Untraceable("the `.flags` of a number")
    return _Flags(array)


@rule("setflags")
def _set_flags(array: Tracer, write: Any = None) -> None:
    if not is_array(array) or write not in (None, True) or not _is_writable(array):
        raise Untraceable("setting a flag of an array")


@rule(np.require)
def _require(a: Any, dtype: Any = None, requirements: Any = None) -> Any:
    known = {"A": "ALIGNED", "C": "C_CONTIGUOUS", "E": "ENSUREARRAY", "W": "WRITEABLE"}
    asked = {known.get(name.upper(), name.upper()) for name in requirements or ()}
    if asked - {*known.values(), "CONTIGUOUS"}:
        raise Untraceable("`require` of an array in Fortran order, or one that owns its memory")
    array = as_array(a, dtype, "C" if asked & {"C_CONTIGUOUS", "CONTIGUOUS"} else None)
    if "WRITEABLE" in asked and not _is_writable(array):
        raise Untraceable("`require` of an array that may be read-only; `.copy()` it instead")
    return array


def strided(base: Value, sizes: tuple[Value, ...], steps: tuple[Value, ...]) -> Value:
    return emit_one(_STRIDED, contiguous(base), *sizes, *steps)


@dataclass(frozen=True)
class _Strided:
    """Strides in bytes, over the base in C order."""

    sizes: tuple[Value, ...]
    steps: tuple[Value, ...]
    keeps_c_order = keeps_axis_order = may_reverse = is_writable = False

    def get(self, base: Value) -> Value:
        require_numbers(base.dtype, or_complex=True)
        lose_c_order()
        return strided(base, self.sizes, self.steps)

    def put(self, base: Value, part: Value) -> Value:
        raise Untraceable("writing to windows that may overlap; `.copy()` them first")

    def strides(self, of_base: tuple[object, ...]) -> tuple[object, ...]:
        return tuple(object() for _ in self.sizes)


@rule(as_strided)
def _as_strided(x: Any, shape: Any = None, strides: Any = None, *, writeable: bool = True) -> Any:
    _require_c_order(x, "`as_strided`")
    if shape is None or strides is None or len(shape) != len(strides):
        raise Untraceable("`as_strided` without a stride for each size")
    return view_of(x, _Strided(tuple(as_sizes(shape)), tuple(map(as_index, strides))))


@rule(sliding_window_view)
def _windows(x: Any, window_shape: Any, axis: Any = None, *, writeable: bool = False) -> Any:
    value, lengths = value_of(x := as_array(x)), as_sizes(window_shape)
    rank, sizes, steps = value.rank, sizes_of(value), c_strides(value)
    axes = range(rank) if axis is None else normalize_axis_tuple(axis, rank, allow_duplicate=True)
    for at, length in zip(axes, lengths, strict=True):
        spare = require_within(compute(np.subtract, sizes[at], length), 0, LARGEST)
        sizes[at] = compute(np.add, spare, 1)
    return view_of(x, _Strided((*sizes, *lengths), (*steps, *(steps[at] for at in axes))))
