"""Chooses the fields and dtypes of a table's elements, from a sample of its rows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..._base import checks
from ..._base.secrets import redacted
from ..._runtime.core import leaves
from ..._types.spec import DType, Spec, TensorSpec, as_dtype
from . import arrays
from .arrays import PYTHON_VALUES, Field
from .bad_rows import BadRows
from .columns import UsualSizes

#: How much of the data, from its start, decides the dtypes.
SAMPLE_BYTES = 4 << 20
_MAX_SAMPLED_FILES = 16
_FLOAT64 = np.dtype(np.float64)


def _checked_dtype(name: str, given: Any) -> DType:
    if given is list:
        return PYTHON_VALUES
    dtype = as_dtype(given)
    if dtype.kind not in "biufOM" or dtype.itemsize > 8 or dtype == "datetime64":
        raise TypeError(
            f"dtypes[{name!r}] must be a number, str, list or datetime64[unit]; got {dtype}"
        )
    return dtype


class Choices(NamedTuple):
    """The user's `columns`, `dtypes` and `defaults`. A nested field is named "outer.inner"."""

    columns: Sequence[str] | None
    dtypes: Mapping[str, DType]
    defaults: Mapping[str, Any]

    @classmethod
    def checked(cls, columns: Any, dtypes: Any, defaults: Any) -> "Choices":
        for name, given in (("dtypes", dtypes), ("defaults", defaults)):
            if not isinstance(given, Mapping | None):
                raise TypeError(f"{name} must be a dict keyed by column, got {given!r}")
        resolved = {name: _checked_dtype(name, dtype) for name, dtype in (dtypes or {}).items()}
        return cls(checks.names("columns", columns), resolved, dict(defaults or {}))

    def among(self, names: Sequence[str], path: str) -> list[str]:
        path = redacted(path)
        known = set(names)
        if absent := [name for name in self.columns or () if name not in known]:
            raise ValueError(f"{path!r} has no column {absent[0]!r}; it has {list(names)!s:.1000}")
        return list(self.columns or names)

    def required(self, fields: Sequence[Field]) -> list[str]:
        """The columns that were named and have no default, so that no file may lack them."""
        optional = {field.path[0] for field in fields if field.default is not None}
        return [name for name in self.columns or () if name not in optional]


class _Statistics(NamedTuple):
    nullable: Collection[str]
    large: Collection[str]


def is_sample_full(size: int, files: int) -> bool:
    return size >= SAMPLE_BYTES or files >= _MAX_SAMPLED_FILES


def _own_dtype(kind: Any, name: str) -> DType:
    if arrays.is_text(kind) or pa.types.is_nested(kind) or pa.types.is_null(kind):
        return leaves.STRING
    if pa.types.is_decimal(kind):
        return _FLOAT64 if kind.scale else np.dtype(np.int64)
    if pa.types.is_date(kind):
        return np.dtype("datetime64[D]")
    if pa.types.is_timestamp(kind):
        return np.dtype(f"datetime64[{kind.unit}]")
    if pa.types.is_time(kind) or pa.types.is_duration(kind):
        return np.dtype(f"timedelta64[{kind.unit}]")
    if pa.types.is_boolean(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return pa.array([], kind).to_numpy(zero_copy_only=False).dtype  # type: ignore[no-any-return]
    raise TypeError(f"column {name!r} holds {kind}, which has no dtype; leave it out of columns=")


def _checked_default(value: Any, dtype: DType, name: str) -> Any:
    is_text = isinstance(value, str | bytes)
    if dtype.hasobject and is_text:
        return leaves.encode(value)
    try:
        with np.errstate(all="ignore"):
            converted = np.array(value, dtype)
        is_exact = dtype.kind in "fmM" or (not is_text and converted == value)
        if not dtype.hasobject and not converted.ndim and is_exact:
            return converted[()]
    except (TypeError, ValueError, OverflowError):
        pass
    held = "text" if dtype.hasobject else dtype
    raise ValueError(f"{name!r} holds {held}, so its default cannot be {value!r}; see dtypes=")


def _leaf(array: Any, field: Field, choices: Choices, known: _Statistics) -> Field:
    name, default = field.name, choices.defaults.get(field.name)
    dtype = choices.dtypes.get(name)
    if dtype is None:
        dtype = _own_dtype(array.type, name)
        needs_nan = default is None and (array.null_count or name in known.nullable)
        if dtype.kind in "biu" and (needs_nan or isinstance(default, float)):
            is_exact = name not in known.large and arrays.can_cast(array, pa.float64())
            dtype = _FLOAT64 if is_exact else dtype
    default = None if default is None else _checked_default(default, dtype, name)
    return field._replace(dtype=dtype, default=default)


def _fields_in(
    array: Any, field: Field, sizes: list[Any], choices: Choices, known: _Statistics
) -> Iterator[Field]:
    """Yields the fields in `array`."""
    array = arrays.plain(array)
    if choices.dtypes.get(field.name) is PYTHON_VALUES:
        if field.shape != () or field.name in choices.defaults:
            raise ValueError(
                f"dtypes[{field.name!r}] is list, so it can have no default, nor be inside a list"
            )
        yield field._replace(dtype=PYTHON_VALUES, shape=None)
        return
    is_text = field.name in choices.dtypes and choices.dtypes[field.name].hasobject
    if pa.types.is_struct(array.type) and array.type.num_fields and not is_text:
        for member, child in zip(array.type, array.flatten()):
            inner = field._replace(path=(*field.path, member.name))
            yield from _fields_in(child, inner, sizes, choices, known)
        return
    if not arrays.is_list(array.type) or len(sizes) >= (1 if is_text else leaves.MAX_RANK - 1):
        yield _leaf(array, field, choices, known)
        return
    shape, size = None, None
    if field.shape is not None:
        with suppress(BadRows):
            size = arrays.items_of(array, sizes, field.name)[1]
            shape = (*field.shape, getattr(array.type, "list_size", None))
    items = arrays.items_of(array, [], field.name)[0]
    yield from _fields_in(items, field._replace(shape=shape), [*sizes, size], choices, known)


def fields_of(
    sample: Mapping[str, Any],
    choices: Choices,
    nullable: Collection[str] = (),
    large: Collection[str] = (),
) -> list[Field]:
    """Chooses the fields. `sample` has an array for each column.

    Beyond the sample, `nullable` fields have nulls, and `large` ones have integers that float64
    would round.
    """
    statistics = _Statistics(nullable, large)
    tops = ((array, Field((name,), leaves.STRING)) for name, array in sample.items())
    fields = [f for array, top in tops for f in _fields_in(array, top, [], choices, statistics)]
    names = dict.fromkeys(field.name for field in fields)
    for argument, given in (("dtypes", choices.dtypes), ("defaults", choices.defaults)):
        if unknown := [name for name in given if name not in names]:
            known = f"{list(names)!s:.1000}"
            raise ValueError(f"{argument} names {unknown[0]!r}, which is not in {known}")
    return fields


def usual_sizes(sample: Mapping[str, Any], fields: Sequence[Field]) -> UsualSizes:
    """Finds the inner sizes to give empty lists, so that a photo with no boxes has shape (0, 4)."""
    found = {}
    for field in (field for field in fields if field.shape and None in field.shape[1:]):
        sizes: list[Any] = []
        arrays.leaf_of(sample[field.path[0]], field, sizes)
        given = [own[np.all(sizes[:axis], axis=0)] for axis, own in enumerate(sizes) if axis]
        usual = [int(own[0]) if len(own) and (own == own[0]).all() else 0 for own in given]
        found[field.path] = [
            0,
            *(fixed or size for fixed, size in zip((field.shape or ())[1:], usual)),
        ]
    return found


def spec_of(fields: Sequence[Field]) -> Spec:
    nested: dict[str, Any] = {}
    for field in fields:
        holder = nested
        for name in field.path[:-1]:
            holder = holder.setdefault(name, {})
        holder[field.path[-1]] = TensorSpec(
            field.shape, object if field.shape is None else field.dtype
        )
    return Spec.from_signature(nested)
