"""Turns Arrow's arrays into the plain columns that a chunk is copied from."""

import json
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._errors import DataError
from .._spec import DType, Shape

Numbers = NDArray[np.int64]


class Field(NamedTuple):
    """One leaf: a column, or what is found by following names and lists down from it."""

    path: tuple[str, ...]
    dtype: DType
    shape: Shape = ()
    default: Any = None
    is_required: bool = False

    @property
    def name(self) -> str:
        return ".".join(self.path)


class Column(NamedTuple):
    #: All rows' numbers, or the bytes of their strings.
    values: NDArray[Any]
    #: Where each string starts, and the last one ends.
    offsets: Numbers | None
    #: One shape, or a row of sizes for each row.
    shapes: tuple[int, ...] | Numbers


#: Rows' record numbers and their columns; or one record's number and its error.
Parsed = Iterator[tuple[Numbers, list[Column]] | tuple[int, Exception]]


class Unfit(Exception):
    """Some rows cannot be read. The message is right if only one was tried."""


def isolating_errors(attempt: Callable[[int, int], list[Column]], records: Numbers) -> Parsed:
    """Halves a range of rows that `attempt` refuses, so that a bad row costs only itself."""
    ranges = [(0, len(records))] if len(records) else []
    while ranges:
        first, end = ranges.pop()
        try:
            yield records[first:end], attempt(first, end)
        except (Unfit, DataError) as problem:
            if end - first == 1:
                yield int(records[first]), DataError(str(problem))
            else:
                ranges += [((first + end) // 2, end), (first, (first + end) // 2)]


def is_text(kind: Any) -> bool:
    return not pa.types.is_nested(kind) and any(word in str(kind) for word in ("string", "binary"))


def can_cast(array: Any, *kinds: Any) -> bool:
    """To each in turn, without changing a value."""
    try:
        reduce(pc.cast, kinds, array)
    except pa.ArrowInvalid:
        return False
    return True


def is_list(kind: Any) -> bool:
    return hasattr(kind, "value_field")


def _without_null_lists(lists: Any) -> Any:
    """A null list of a fixed size has that many nulls."""
    if not lists.null_count or not pa.types.is_fixed_size_list(lists.type):
        return lists
    return lists.fill_null(pa.scalar([None] * lists.type.list_size, lists.type))


def plain(array: Any) -> Any:
    """In one piece, and without the types that only wrap another."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if isinstance(kind, pa.FixedShapeTensorType):
        array = _without_null_lists(array.storage).flatten()
        for size in reversed(kind.shape):
            array = pa.FixedSizeListArray.from_arrays(array, size)
        return array
    if isinstance(kind, pa.BaseExtensionType):
        return plain(array.storage)
    if isinstance(kind, pa.DictionaryType):
        return plain(array.dictionary_decode())
    if isinstance(kind, pa.MapType):
        return array.cast(pa.list_(pa.struct([("key", kind.key_type), ("value", kind.item_type)])))
    return array


def items_of(lists: Any, outer_sizes: list[Numbers], field: Field) -> tuple[Any, Numbers]:
    """Their items, and the size of this axis in each row. A null list is empty."""
    lists, fixed = _without_null_lists(lists), getattr(lists.type, "list_size", 0)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64)
    if not outer_sizes:
        return lists.flatten(), lengths
    counts = np.prod(outer_sizes, axis=0)
    sizes = np.where(counts, np.append(lengths, 0)[counts.cumsum() - counts], fixed)
    if (sizes.repeat(counts) != lengths).any():
        raise Unfit(
            f"the lists in {field.name!r} differ in length; "
            f"dtypes={{{field.name!r}: str}} gives them as JSON"
        )
    return lists.flatten(), sizes


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _strings(array: Any, field: Field) -> tuple[NDArray[Any], Numbers]:
    if pa.types.is_nested(array.type):
        array = pa.array([v if v is None else as_json(v) for v in array.to_pylist()], pa.string())
    if array.type not in (pa.binary(), pa.string()):
        array = (array if is_text(array.type) else array.cast(pa.string())).cast(pa.large_binary())
    if array.null_count:
        array = array.cast(pa.large_binary()).fill_null(field.default or b"")
    _, bounds, text = array.buffers()
    if not len(array):
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    offsets = np.frombuffer(bounds, np.int64 if array.type == pa.large_binary() else np.int32)
    own = offsets[array.offset : array.offset + len(array) + 1]
    return np.frombuffer(text or b"", np.uint8), own.astype(np.int64)


def _numbers(array: Any, field: Field) -> NDArray[Any]:
    dtype, kind = field.dtype, array.type
    if pa.types.is_time(kind):
        array = array.cast(pa.int64() if kind.bit_width == 64 else pa.int32()).cast(pa.int64())
        array = array.cast(pa.duration(kind.unit))
    elif dtype.kind == "M" and not pa.types.is_temporal(kind):
        unit = np.datetime_data(dtype)[0]
        array = array.cast(pa.timestamp(unit if unit in ("ms", "us", "ns") else "s"))
    elif dtype.kind not in "mM" and kind != (wanted := pa.from_numpy_dtype(dtype)):
        # Only a cast from one float to another may lose digits.
        array = array.cast(pa.float64() if dtype == np.float16 else wanted)
    if not array.null_count or (field.default is None and dtype.kind in "fmM"):
        return array.to_numpy(zero_copy_only=False).astype(dtype, copy=False)  # type: ignore[no-any-return]
    if field.default is None:
        name = field.name
        raise Unfit(
            f"{name!r} is missing, which {dtype} cannot show; "
            f"give defaults={{{name!r}: 0}} or dtypes={{{name!r}: float}}"
        )
    values = np.full(len(array), field.default, dtype)
    values[array.is_valid().to_numpy(False)] = array.drop_null().to_numpy(False)
    return values


def column_of(array: Any, field: Field) -> Column:
    names, sizes = list(field.path[1:]), list[Numbers]()
    array = plain(array)
    while names or len(sizes) < len(field.shape):
        if is_list(array.type):
            array, size = items_of(array, sizes, field)
            sizes.append(size)
        else:
            array = pc.struct_field(array, [array.type.get_field_index(names.pop(0))])
        array = plain(array)
    shapes: Any = np.stack(sizes, axis=1) if None in field.shape else field.shape
    try:
        if field.dtype.hasobject:
            return Column(*_strings(array, field), shapes)
        return Column(_numbers(array, field), None, shapes)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise Unfit(f"{field.name!r} cannot be {field.dtype} ({error}); see dtypes=") from None
