"""Turns Arrow's arrays into the plain columns that a chunk is copied from."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._runtime.core.segments import ColumnSegment
from .arrays import PYTHON_VALUES, Field, leaf_of, numbers_of, strings_of
from .bad_rows import BadRows, Numbers, Parsed
from .objects import PythonValues, RaggedArrays

#: For a field of nested lists, the size that each axis has throughout the sample, or else 0.
UsualSizes = Mapping[tuple[str, ...], Sequence[int]]


class Column(NamedTuple):
    #: All rows' numbers, the bytes of their strings, or a sequence of their Python objects.
    values: Any
    #: Where each string starts, and the last one ends.
    offsets: NDArray[Any] | None
    #: One shape, or a row of sizes for each row.
    shapes: tuple[int, ...] | Numbers
    #: In a segment, if rows differ in shape: where each one's values start, and the last one's end.
    starts: NDArray[Any] | None = None


def columns_of(table: Any, fields: Sequence[Field], sizes: UsualSizes, chosen: Any) -> list[Column]:
    """Converts the `chosen` rows, a slice or positions, to one Column for each field."""
    rows = table[chosen] if isinstance(chosen, slice) else table.take(chosen)
    return [column_of(rows[field.path[0]], field, sizes.get(field.path)) for field in fields]


def column_of(array: Any, field: Field, usual: Sequence[int] | None = None) -> Column:
    """Converts one field. An axis inside an empty list gets its `usual` size."""
    if field.shape is None:
        kind = PythonValues if field.dtype == PYTHON_VALUES else RaggedArrays
        return Column(kind(array, field), None, ())
    sizes: list[Numbers] = []
    try:
        array = leaf_of(array, field, sizes)
        shapes: Any = np.stack(sizes, axis=1) if None in field.shape else field.shape
        for axis, size in enumerate(usual[1:] if usual else (), 1):
            shapes[~shapes[:, :axis].all(axis=1), axis] = size
        if field.dtype.hasobject:
            return Column(*strings_of(array, field), shapes)
        return Column(numbers_of(array, field), None, shapes)
    except BadRows as error:
        if not sizes:
            raise
        rows = np.prod(sizes, axis=0).cumsum().searchsorted(list(error.problems), "right")
        raise BadRows(dict(zip(rows.tolist(), error.problems.values()))) from None


def _with_starts(column: Column) -> Column:
    values, _, shapes, _ = column
    if isinstance(values, np.ndarray):
        column = column._replace(values=np.ascontiguousarray(values))
    if isinstance(shapes, tuple):
        return column
    starts = np.append(0, shapes.prod(axis=1).cumsum())
    starts = starts.astype(np.uint32) if starts[-1] < 2**32 else starts
    return column._replace(starts=starts, shapes=shapes if shapes.shape[1] > 1 else ())


def segment_of(parsed: Parsed, first: int) -> ColumnSegment:
    """`first` is the number of its first record."""
    problems = {record - first: problem for _, record, problem in parsed.problems}
    columns = list(map(_with_starts, parsed.columns))
    return ColumnSegment(first, columns, parsed.records - first, problems)
