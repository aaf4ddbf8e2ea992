"""Finds a field's values in an Arrow array, and converts them to its dtype."""

import base64
import json
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._base.stored_names import stored_as
from ..._types.spec import DType, Shape
from .bad_rows import BadRows, Numbers, converting_each

#: float64 represents every integer up to this exactly.
EXACT_IN_FLOAT64 = 2**53
#: Stands for `list` in `dtypes`.
PYTHON_VALUES = np.dtype([("value", object)])


@stored_as("Field")
class Field(NamedTuple):
    """One leaf of an element: a column, or a field nested in its structs and lists."""

    path: tuple[str, ...]
    dtype: DType
    #: With None, each row is one Python object: see `objects.py`.
    shape: Shape | None = ()
    default: Any = None
    is_required: bool = False

    @property
    def name(self) -> str:
        return ".".join(self.path)


def is_text(kind: Any) -> bool:
    return not pa.types.is_nested(kind) and any(word in str(kind) for word in ("string", "binary"))


def is_list(kind: Any) -> bool:
    return hasattr(kind, "value_field")


def can_cast(array: Any, *kinds: Any) -> bool:
    """Whether `array` can be cast to each of `kinds` in turn without changing a value."""
    try:
        reduce(pc.cast, kinds, array)
    except pa.ArrowInvalid:
        return False
    return True


def may_be_rounded(array: Any) -> bool:
    """Whether it has float64 values so large that a whole number may have lost digits."""
    if array.type != pa.float64() or not len(array):
        return False
    values = np.frombuffer(array.buffers()[1], np.float64, len(array), 8 * array.offset)
    return bool(np.fmax.reduce(np.abs(values)) >= EXACT_IN_FLOAT64)


def would_round(name: str, value: object) -> str:
    return (
        f"{name!r} has {value!s:.100}, which float64 would round; give dtypes={{{name!r}: int}} "
        f"with defaults= for missing values, or str, or float to round it"
    )


def _without_null_lists(lists: Any) -> Any:
    """Replaces each null list of a fixed size with a list of that many nulls."""
    if not lists.null_count or not pa.types.is_fixed_size_list(lists.type):
        return lists
    return lists.fill_null(pa.scalar([None] * lists.type.list_size, lists.type))


def _as_nested_lists(tensors: Any) -> Any:
    """Converts a tensor array to nested lists, undoing any permutation of its axes."""
    values, shape = _without_null_lists(tensors.storage).flatten(), tensors.type.shape
    if (axes := tensors.type.permutation) and axes != sorted(axes):
        stored = np.arange(len(values)).reshape(len(tensors), *shape)
        order = stored.transpose(0, *(axis + 1 for axis in axes))
        values, shape = values.take(order.ravel()), order.shape[1:]
    return reduce(pa.FixedSizeListArray.from_arrays, reversed(shape), values)


def plain(array: Any) -> Any:
    """Returns one contiguous array, with extension, dictionary and map types unwrapped."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if isinstance(kind, pa.FixedShapeTensorType):
        return _as_nested_lists(array)
    if isinstance(kind, pa.BaseExtensionType):
        return plain(array.storage)
    if isinstance(kind, pa.DictionaryType):
        return plain(array.dictionary_decode())
    if pa.types.is_decimal(kind) and kind.bit_width < 128:  # Arrow has few casts for these
        return array.cast(pa.decimal128(kind.precision, kind.scale))
    if isinstance(kind, pa.MapType):
        return array.cast(pa.list_(pa.struct([("key", kind.key_type), ("value", kind.item_type)])))
    return array


def items_of(lists: Any, outer_sizes: list[Numbers], name: str) -> tuple[Any, Numbers]:
    """Returns the lists' items, and the size of this axis in each row. A null list is empty."""
    lists, fixed = _without_null_lists(lists), getattr(lists.type, "list_size", 0)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64)
    if not outer_sizes:
        return lists.flatten(), lengths
    counts = np.prod(outer_sizes, axis=0)
    sizes = np.where(counts, np.append(lengths, 0)[counts.cumsum() - counts], fixed)
    if len(odd := (sizes.repeat(counts) != lengths).nonzero()[0]):
        problem = (
            f"the lists in {name!r} differ in length; dtypes={{{name.partition('.')[0]!r}: list}} "
            f"gives Python's lists, and dtypes={{{name!r}: str}} gives JSON"
        )
        raise BadRows(dict.fromkeys(odd.tolist(), problem))
    return lists.flatten(), sizes


def _json_default(value: Any) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=_json_default)


def strings_of(array: Any, field: Field) -> tuple[NDArray[Any], NDArray[Any]]:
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
    return np.frombuffer(text or b"", np.uint8), own


def _as_times(array: Any, dtype: DType) -> Any:
    kind, unit = array.type, np.datetime_data(dtype)[0]
    if pa.types.is_time(kind):
        counts = array.cast(pa.int64() if kind.bit_width == 64 else pa.int32()).cast(pa.int64())
        return counts.cast(pa.duration(kind.unit))
    if dtype.kind == "m":
        return array
    unit = unit if unit in ("ms", "us", "ns") else "s"
    if is_text(kind):  # Arrow must be told whether a time has a zone
        has_zone = pc.match_substring_regex(array, r":\d\d(\.\d+)?(Z|[-+]\d\d(:?\d\d)?)$")
        array = (
            pc.if_else(has_zone, None, array)
            .cast(pa.timestamp(unit))
            .fill_null(
                pc.if_else(has_zone, array, None)
                .cast(pa.timestamp(unit, "UTC"))
                .cast(pa.timestamp(unit))
            )
        )
    return array.cast(options=pc.CastOptions(pa.timestamp(unit), allow_time_truncate=True))


def _cast(array: Any, dtype: DType) -> Any:
    """Casts to `dtype`, and raises if a value changes, unless `dtype` is a float."""
    if dtype.kind in "mM":
        return _as_times(array, dtype)
    if dtype.kind == "f" and pa.types.is_decimal(array.type):
        array = array.cast(pa.string())  # Arrow's own cast makes 19.99 into 19.990000000000002
        if dtype == np.float64 and may_be_rounded(array.cast(pa.float64())):
            raise pa.ArrowInvalid("it would lose digits before the point")
    is_from_numbers = dtype.kind == "b" and not is_text(array.type)
    if is_from_numbers and pc.any(pc.greater(array.cast(pa.uint8()), 1)).as_py():
        raise pa.ArrowInvalid("a bool is 0 or 1")
    return array.cast(pa.float64() if dtype == np.float16 else pa.from_numpy_dtype(dtype))


def numbers_of(array: Any, field: Field) -> NDArray[Any]:
    dtype, name = field.dtype, field.name
    if dtype.kind in "mM" or array.type != pa.from_numpy_dtype(dtype):
        is_too_fine = dtype == "datetime64[ns]" and pa.types.is_timestamp(array.type)
        wider = repr("datetime64[us]") if is_too_fine else "str"
        advice = f"give dtypes={{{name!r}: {wider}}}, or another that holds it"
        if dtype.kind == "f" and pa.types.is_integer(array.type):
            advice = f"give dtypes={{{name!r}: '{array.type}'}}, with defaults= for missing values"
        array = converting_each(
            array,
            partial(_cast, dtype=dtype),
            lambda value: f"{name!r} has {value!s:.100}, which {dtype} cannot hold; {advice}",
        )
    if not array.null_count or (field.default is None and dtype.kind in "fmM"):
        return array.to_numpy(zero_copy_only=False).astype(dtype, copy=False)  # type: ignore[no-any-return]
    is_valid = array.is_valid().to_numpy(False)
    if field.default is None:
        problem = f"{name!r} is missing, which {dtype} cannot show; give defaults={{{name!r}: 0}}"
        raise BadRows(dict.fromkeys((~is_valid).nonzero()[0].tolist(), problem))
    values = np.full(len(array), field.default, dtype)
    values[is_valid] = array.drop_null().to_numpy(False)
    return values


def leaf_of(array: Any, field: Field, sizes: list[Numbers]) -> Any:
    """The field's values in its column. Adds to `sizes` each axis's size in each row."""
    array, depth = plain(array), 1
    while depth < len(field.path) or len(sizes) < len(field.shape or ()):
        if is_list(array.type):
            array, size = items_of(array, sizes, ".".join(field.path[:depth]))
            sizes.append(size)
        else:
            array = pc.struct_field(array, [array.type.get_field_index(field.path[depth])])
            depth += 1
        array = plain(array)
    return array
