"""The functions that put values into an array, or take some out of it."""

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from ...ir import Op, Value
from ...ir.ops import same_type
from ..emit import emit_one
from ..proxies import Proxy
from ..state import Untraceable
from ..tracer import (
    Kind,
    Tracer,
    dtype_of,
    is_array,
    is_c_order,
    kind_of,
    rank_of,
    rule,
    value_of,
    wrap,
)
from .arithmetic import write_where
from .conversions import as_array, assigned, concatenated, converted, promotion_sample
from .indexing import count_up, gather, index_array, indices_along, nonzero, scatter
from .integers import as_index, require_sizes, size_of, sizes_of
from .loops import BOOL, cast, compute, find_loop, number, require, require_numbers, select
from .reductions import all_of
from .views import Reshaped, Slice, along, broadcast_to, contiguous, flat_or_along, flattened, moved
from .writes import may_share_memory, write

_COMBINE_AT = Op("combine_at", same_type, ("loop", "operation"), updates_input=True)
#: The operations that its kernel does without calling the loop.
_INLINED: dict[np.ufunc, int] = {np.add: 1, np.maximum: 2, np.minimum: 3}


def _target(array: Any, *sources: Any) -> Value:
    if not isinstance(array, Tracer) or not is_array(array):
        raise TypeError("only an array can be written to")
    if any(may_share_memory(array, source) for source in sources):
        raise Untraceable("putting a view of an array into that array; `.copy()` it first")
    require_numbers(dtype_of(array), or_complex=True)
    return value_of(array)


def _write_flat(array: Any, flat: Value) -> None:
    write(array, Reshaped(tuple(sizes_of(value_of(array)))).get(flat))


def _cycled(values: Value, count: Value) -> Value:
    """`count` of the values, which start over when they run out. One number stays as it is."""
    if not values.shape:
        return values
    flat = flattened(values)
    if flat.shape[0] is not None and size_of(flat, 0) == count:
        return flat
    return gather(flat, [compute(np.remainder, count_up(count), size_of(flat, 0))])


def _put(array: Any, positions: Value, values: Value) -> None:
    flat, positions = flattened(value_of(array)), flattened(positions)
    _write_flat(array, scatter(flat, [positions], _cycled(values, size_of(positions, 0))))


def _positions(array: Value, index: Any) -> Value:
    """Where the values that `index` selects are, in the flattened array."""
    numbered = Reshaped(tuple(sizes_of(array))).get(count_up(size_of(flattened(array), 0)))
    return value_of(wrap(numbered, Kind.ARRAY)[index])


def _safely_cast(values: Any, dtype: np.dtype[Any]) -> Value:
    if isinstance(values, Tracer) and is_array(values) and not np.can_cast(values.dtype, dtype):
        raise TypeError(f"cannot safely cast {values.dtype} to {dtype}")
    return assigned(values, dtype)


def _flat_mask(mask: Any, flat: Value) -> Value:
    chosen = flattened(cast(value_of(mask), BOOL))
    return require_sizes(chosen, sizes_of(chosen), sizes_of(flat))


@rule(np.copyto)
def _copy_to(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    dtype, sample = _target(dst, src, where).dtype, promotion_sample(src)
    sample = np.zeros(1, sample) if isinstance(sample, np.dtype) else sample
    np.copyto(np.empty(1, dtype), sample, casting)  # it raises if the cast is not allowed
    is_number = kind_of(src) is Kind.WEAK
    write_where(dst, converted(src, dtype) if is_number else value_of(src), where)


@rule(np.putmask)
def _put_mask(a: Any, /, mask: Any, values: Any) -> None:
    flat = flattened(_target(a, mask, values))
    new = _cycled(_safely_cast(values, flat.dtype), size_of(flat, 0))
    _write_flat(a, select(_flat_mask(mask, flat), new, flat))


@rule(np.place)
def _place(arr: Any, mask: Any, vals: Any) -> None:
    flat = flattened(_target(arr, mask, vals))
    _put(arr, nonzero(_flat_mask(mask, flat))[0], _safely_cast(vals, flat.dtype))


@rule(np.put, "put")
def _put_at(a: Any, ind: Any, v: Any) -> None:
    old = _target(a, ind, v)
    _put(a, index_array(ind), assigned(v, old.dtype))


@rule(np.put_along_axis)
def _put_along_axis(arr: Any, indices: Any, values: Any, axis: int) -> None:
    old = _target(arr, indices, values)
    if axis is None:
        raise Untraceable("`put_along_axis` without an axis; use `np.put`")
    arr[tuple(map(wrap, indices_along(old, indices, flat_or_along(old, axis)[1])))] = values


@rule(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any) -> None:
    old = _target(a, val)
    if old.rank != 2:
        raise Untraceable("`fill_diagonal` of an array that is not a matrix")
    count = compute(np.minimum, *sizes_of(old))
    write(a, scatter(old, [count_up(count)] * 2, _cycled(assigned(val, old.dtype), count)))


class Flat(Proxy):
    """An array's `.flat`, to index, to give to NumPy, or to iterate over once."""

    __slots__ = ("_traced_array", "_traced_is_spent")
    _traced_is_real = False

    def __init__(self, array: Tracer) -> None:
        super().__init__(np.empty(0).flat, "flat", holds=(array,))
        self._traced_array, self._traced_is_spent = array, False

    def _traced_refuse(self, *args: object) -> NoReturn:
        raise Untraceable("this use of `.flat`; use `.ravel()`")

    def _traced_as_array(self) -> Any:
        if not is_c_order(self._traced_array):  # NumPy may give a view, or a read-only copy
            self._traced_array._traced_storage.freeze("an array whose `.flat` NumPy was given")
        return self._traced_array.ravel()

    def __eq__(self, other: Any) -> Any:
        return self._traced_array.flatten() == other

    def __ne__(self, other: Any) -> Any:
        return self._traced_array.flatten() != other

    def __len__(self) -> int:
        return len(self._traced_array.flatten())

    def _traced_index(self, index: Any) -> Any:
        if not isinstance(index, slice) and (
            type(index) is tuple or dtype_of(index).kind not in "iu"
        ):
            self._traced_refuse()
        return index

    def __getitem__(self, index: Any) -> Any:
        return self._traced_array.flatten()[self._traced_index(index)].copy()

    def __setitem__(self, index: Any, values: Any) -> None:
        flat = flattened(_target(self._traced_array, index, values))
        positions = _positions(flat, self._traced_index(index))
        if not positions.shape and is_array(values):
            self._traced_refuse()
        _put(self._traced_array, positions, assigned(values, flat.dtype))

    def __iter__(self) -> Iterator[Any]:
        if self._traced_is_spent:
            self._traced_refuse()
        self._traced_is_spent = True
        return (self[at] for at in range(len(self)))


rule(".flat")(Flat)


@rule("ufunc.at")
def _combine_at(ufunc: np.ufunc, a: Any, indices: Any, b: Any, /) -> None:
    old, values = _target(a, indices, b), value_of(b)
    dtype, working = old.dtype, ufunc.resolve_dtypes((old.dtype, values.dtype, None))[-1]
    wraps_alike = ufunc in (np.add, np.subtract, np.multiply) and {dtype.kind, working.kind} <= {
        "i",
        "u",
    }
    loop = find_loop(ufunc, (dtype,) * 3)
    is_known = ufunc in (np.add, np.subtract, np.multiply, np.maximum, np.minimum)
    if (
        not loop.address
        or not is_known
        or not (wraps_alike or working == dtype or dtype.kind == "f")
    ):
        raise Untraceable(f"`np.{ufunc.__name__}.at` of {dtype} and {values.dtype}")
    narrow = cast(values, dtype)
    if working != dtype and not wraps_alike:  # exact operands round alike at any width
        narrow = require(narrow, all_of(compute(np.equal, narrow, values)))
    is_plain = old.rank == 1 and isinstance(indices, Tracer) and dtype_of(indices) != BOOL
    positions = index_array(indices) if is_plain else _positions(old, indices)
    if narrow.shape:
        narrow = contiguous(flattened(broadcast_to(narrow, sizes_of(positions))))
    inputs = flattened(old), contiguous(flattened(positions)), narrow
    _write_flat(a, emit_one(_COMBINE_AT, *inputs, loop=loop, operation=_INLINED.get(ufunc, 0)))


def _from_the_start(index: Value, size: Value, last: Value) -> Value:
    """Counts negative indices from `size`. Rows with one outside 0 to `last` go to Python."""
    index = select(compute(np.less, index, 0), compute(np.add, index, size), index)
    inside = compute(
        np.logical_and, compute(np.greater_equal, index, 0), compute(np.less_equal, index, last)
    )
    return require(index, all_of(inside))


@rule(np.delete)
def _delete(arr: Any, obj: Any, axis: int | None = None) -> Any:
    value, at = flat_or_along(value_of(as_array(arr)), axis)
    size = size_of(value, at)
    if not isinstance(obj, slice) and not is_array(obj):
        index = _from_the_start(index_array(obj), size, compute(np.subtract, size, 1))
        spans = Slice(None, index), Slice(compute(np.add, index, 1))
        return wrap(concatenated([along(at, span, value.rank).get(value) for span in spans], at))
    kept = wrap(broadcast_to(number(True, BOOL), [size]))
    kept[list(obj) if isinstance(obj, tuple | range) else obj] = False
    return wrap(value)[(*[slice(None)] * at, kept)]


@rule(np.insert)
def _insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    value, at = flat_or_along(value_of(as_array(arr)), axis)
    if isinstance(obj, slice) or rank_of(obj) > 1:
        raise Untraceable("`insert` at a slice; give the indices")
    require_numbers(value.dtype, or_complex=True)
    sizes, given = sizes_of(value), index_array(obj)
    indices = _from_the_start(given, sizes[at], sizes[at])
    if given.shape in ((), (1,)):
        new = value_of(
            as_array(values, value.dtype)[(None,) * (value.rank - rank_of(values)) + (...,)]
        )
        new = new if given.shape else moved(new, 0, at)
        sizes[at], index = (
            size_of(new, at),
            as_index(wrap(indices)[0] if given.shape else wrap(indices)),
        )
        before, after = (
            along(at, s, value.rank).get(value) for s in (Slice(None, index), Slice(index))
        )
        return wrap(concatenated([before, broadcast_to(new, sizes), after], at))
    count = size_of(indices, 0)
    if given.shape == (None,) and rank_of(values):  # one index would take all of the values
        indices = require(indices, compute(np.not_equal, count, 1))
    order = value_of(np.argsort(wrap(indices), kind="stable"))
    places = scatter(indices, [order], compute(np.add, gather(indices, [order]), count_up(count)))
    sizes[at] = compute(np.add, sizes[at], count)
    is_old = scatter(broadcast_to(number(True, BOOL), [sizes[at]]), [places], number(False, BOOL))
    result = wrap(scatter(broadcast_to(number(0, value.dtype), sizes), nonzero(is_old), value, at))
    result[(*[slice(None)] * at, wrap(places))] = values
    return result


@rule(np.trim_zeros)
def _trim_zeros(filt: Any, trim: str = "fb") -> Any:
    if (
        not isinstance(filt, Tracer)
        or not is_array(filt)
        or rank_of(filt) != 1
        or trim not in ("f", "b", "fb")
    ):
        raise Untraceable("`trim_zeros` of something other than a vector")
    (kept,) = filt.nonzero()
    end = (kept + 1).max(initial=0)
    start = kept.min(initial=filt.size) if "f" in trim else 0
    return filt[start : end if "b" in trim else None]
