"""Turns the data that a user passes to a source into its node."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base import checks
from .._base.optional import require
from .._compiler.frontend.rules.integers import as_index
from .._compiler.frontend.rules.views import with_new_axis
from .._compiler.frontend.state import Untraceable
from .._compiler.frontend.tracer import contains_tracer, value_of
from .._plan.logical.arguments import ArgumentRange, ArgumentSlices
from .._plan.logical.columns import Column, RaggedColumn
from .._plan.logical.indexable import Indexable
from .._plan.logical.node import Node
from .._plan.logical.random_access import Range, Slices
from .._plan.logical.segmented import Table
from .._runtime.core import leaves
from .._runtime.core.structure import flatten
from .._types.spec import as_dtype


def _with_paths_as_bytes(leaf: Any) -> Any:
    if isinstance(leaf, list) and leaf and isinstance(leaf[0], os.PathLike | str | bytes):
        return [os.fsencode(item) if isinstance(item, os.PathLike) else item for item in leaf]
    return os.fsencode(leaf) if isinstance(leaf, os.PathLike) else leaf


def _converted(leaf: Any, name: str) -> Any:
    """As an array. It raises if a table's 64-bit integers would be rounded to floats."""
    array = np.asarray(leaf)
    declared = (getattr(leaf, each, None) for each in ("dtypes", "schema", "dtype", "type"))
    if array.dtype == np.float64 and not leaves.is_tensor(leaf):
        kinds = next((each for each in declared if each is not None), "")
        listed = getattr(kinds, "types", kinds) if np.iterable(kinds) else [kinds]
        names = map(str, listed.values() if isinstance(listed, Mapping) else listed)
        if any("int64" in each.lower() for each in names) and (np.abs(array) >= 2**53).any():
            raise ValueError(
                f"{name} would have its 64-bit integers rounded to floats; give a dict of columns, "
                f"as dict(frame) is, with any gaps filled"
            )
    return array


def _is_missing(value: Any) -> bool:
    is_nan = isinstance(value, float) and value != value
    return value is None or is_nan or type(value).__name__ == "NAType"


def _with_gaps_filled(leaf: Any) -> Any:
    """A table's column of text or of lists, with empty ones for what is missing, as in Parquet."""
    if isinstance(leaf, np.ndarray | np.generic) or leaves.is_tensor(leaf):
        return leaf
    is_column = hasattr(leaf, "to_numpy") and not hasattr(leaf, "columns")
    if not is_column or (array := np.asarray(leaf)).dtype != object or array.ndim != 1:
        return leaf
    items = array.tolist()
    first = next((item for item in items if not _is_missing(item)), "")
    if not isinstance(first, str | bytes | list | tuple | np.ndarray):
        return leaf
    empty: Any = "" if isinstance(first, str | bytes) else []
    return [empty if _is_missing(item) else item for item in items]


def _as_array(leaf: Any, name: str) -> Any:
    leaf = _with_paths_as_bytes(leaf)
    if isinstance(leaf, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, whose mask would be lost; use .filled()")
    if isinstance(leaf, range):
        leaf = np.arange(leaf.start, leaf.stop, leaf.step)
    elif not isinstance(leaf, np.generic) and leaves.has_array_protocol(leaf):
        leaf = _converted(leaf, name)
    elif isinstance(leaf, list) and leaf and leaves.is_tensor(leaf[0]):
        leaf = [np.asarray(row) for row in leaf]
    array = leaves.as_array(leaf)
    if array is None:
        advice = "; for a list of elements, use from_indexable" if isinstance(leaf, list) else ""
        raise ValueError(
            f"{name} is not an array of numbers or strings, with at most {leaves.MAX_RANK} "
            f"dimensions: got {leaf!r:.100}{advice}"
        )
    return array


def _ragged_rows(leaf: Any, name: str) -> list[Any] | None:
    """The rows of a list of arrays whose shapes differ."""
    listed = isinstance(leaf, list) or (
        isinstance(leaf, np.ndarray) and leaf.dtype == object and leaf.ndim == 1
    )
    if (
        not listed
        or not len(leaf)
        or not all(isinstance(row, list | tuple | np.ndarray) for row in leaf)
    ):
        return None
    rows = [_as_array(list(row) if isinstance(row, tuple) else row, name) for row in leaf]
    if isinstance(leaf, list) and len({row.shape for row in rows}) == 1:
        return None
    # An empty list has no dtype or rank of its own.
    typed = [
        row for row, given in zip(rows, leaf) if row.size or isinstance(given, np.ndarray)
    ] or rows
    first = typed[0]
    if (
        any(r.ndim != first.ndim or r.dtype.hasobject != first.dtype.hasobject for r in typed)
        or not first.ndim
    ):
        raise ValueError(f"the rows of {name} differ in rank, or mix strings with numbers")
    dtype = np.result_type(*{row.dtype for row in typed})
    return [
        row.astype(dtype, copy=False)
        if row.ndim == first.ndim
        else np.empty((0, *first.shape[1:]), dtype)
        for row in rows
    ]


def _column(leaf: Any, name: str, one_element: bool) -> Column:
    if one_element:
        return Column(_as_array(_as_array(leaf, name)[None], name))
    leaf = _with_gaps_filled(leaf)
    if rows := _ragged_rows(leaf, name):
        return RaggedColumn(rows)
    array = _as_array(leaf, name)
    if not array.ndim:
        raise ValueError(f"{name} is a scalar, which cannot be sliced: got {leaf!r:.100}")
    return Column(array)


def _needs_python(leaf: Any, one_element: bool) -> bool:
    """An array cannot hold a dataset, or a ragged list as one element."""
    if one_element and isinstance(leaf, list):
        return _ragged_rows(leaf, "tensors") is not None
    items = [leaf] if one_element else leaf[:1] if isinstance(leaf, list) else []
    return any(isinstance(getattr(item, "_traced_node", None), Node) for item in items)


def slices(method: str, tensors: Any, *, one_element: bool) -> Node:
    structure, found = flatten(tensors)
    if not found:
        raise ValueError(f"{method} needs at least one array, got {tensors!r}")
    if contains_tracer(found):
        values = [
            with_new_axis(value_of(leaf), 0) if one_element else value_of(leaf) for leaf in found
        ]
        return ArgumentSlices(method, structure, values)

    if any(_needs_python(leaf, one_element) for leaf in found):
        if not one_element and len({len(leaf) for leaf in found}) > 1:
            raise ValueError(f"the parts of tensors have {[len(leaf) for leaf in found]} rows")
        return Indexable(
            [tensors] if one_element else list(map(structure.pack, zip(*found))), None, None
        )

    names = [f"tensors{path}" for path in structure.paths()]
    columns = [_column(leaf, name, one_element) for leaf, name in zip(found, names)]
    for column, name in zip(columns, names):
        if len(column) != len(columns[0]):
            raise ValueError(f"{names[0]} has {len(columns[0])} rows, but {name} has {len(column)}")
    return Slices(method, structure, columns)


def table(given: Any, columns: Any, dtypes: Any, defaults: Any) -> Node:
    require("pyarrow", "from_table")
    from .._io.formats.arrow_table import ArrowTable, borrowed
    from .._io.formats.fields import Choices, spec_of

    choices = Choices.checked(columns, dtypes, defaults)
    found = borrowed(given, choices.columns)
    data = ArrowTable(found.table, found.selection, choices)
    node = Table(data, spec_of(data.fields))
    node.class_names = found.class_names
    return node


def number_dtype(name: str, dtype: Any) -> np.dtype[Any]:
    resolved = as_dtype(dtype)
    if resolved.kind not in "iuf" or leaves.kind_of(resolved) >= leaves.RAW:
        raise TypeError(f"{name} must be an integer or float dtype, got {dtype!r}")
    return resolved


def integer_range(bounds: tuple[Any, ...], output_type: Any) -> Node:
    if not 1 <= len(bounds) <= 3:
        raise ValueError(f"range takes 1 to 3 integers, got {len(bounds)}")
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    dtype = number_dtype("output_type", output_type)
    if contains_tracer(bounds):
        if dtype != np.int64:
            raise Untraceable("a range with traced bounds and an output_type")
        return ArgumentRange(as_index(start), as_index(stop), as_index(step))
    start, stop = checks.integer("start", start), checks.integer("stop", stop)
    step = checks.integer("step", step)
    if not step:
        raise ValueError("step must not be 0")
    return Range(start, step, min(max(0, -((start - stop) // step)), 2**63 - 1), dtype)
