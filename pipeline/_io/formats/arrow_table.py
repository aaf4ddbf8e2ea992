"""Tables in memory: Arrow's, Hugging Face's, and pandas or Polars frames."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._runtime.core import leaves
from ..._runtime.core.segments import Segment
from ..fs.opening import Opener
from . import fields
from .arrays import EXACT_IN_FLOAT64, is_list, plain
from .bad_rows import without_bad_rows
from .columns import columns_of, segment_of
from .fields import Choices
from .segments import Numbers, SegmentedData, Segments, starts_of

#: A column that must be converted is converted this many rows at a time, when they are first read.
_MOST_ROWS = 1 << 16


class Borrowed(NamedTuple):
    table: Any
    #: The rows of `table` that count, in their order; or None for all.
    selection: Numbers | None = None
    class_names: list[str] | None = None


def _is_instance(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _of_hugging_face(dataset: Any, columns: Sequence[str] | None) -> Borrowed:
    if dataset.format["type"] == "custom":
        raise ValueError(
            "the dataset has a transform, which from_table would not apply; move it into map() and "
            "give dataset.with_format(None), or use from_indexable"
        )
    shown = None if dataset.format["output_all_columns"] else dataset.format["columns"]
    names = columns or shown or dataset.column_names
    features = {name: dataset.features.get(name) for name in names}
    labels = {name: f.names for name, f in features.items() if hasattr(f, "int2str")}
    class_names = labels.get("label") or (next(iter(labels.values())) if len(labels) == 1 else None)
    # `select`, `shuffle` and `filter` keep the table, and this is the only record of their rows.
    indices = dataset._indices
    selection = None if indices is None else indices.column(0).to_numpy().astype(np.int64)
    table = dataset.data.table
    return Borrowed(table if columns else table.select(names), selection, class_names)


def _of_pandas(frame: Any, columns: Sequence[str] | None) -> Any:
    wanted = [name for name in frame.columns if columns is None or str(name) in columns]
    kept = frame if len(wanted) < len(columns or ()) else frame[wanted]
    try:
        return pa.Table.from_pandas(kept, preserve_index=False, nthreads=1)
    except pa.ArrowException as error:
        raise ValueError(
            f"the frame has a column of no one type ({'; '.join(map(str, error.args))}); convert "
            f"it, or leave it out of columns"
        ) from None


def borrowed(given: Any, columns: Sequence[str] | None) -> Borrowed:
    if _is_instance(given, "datasets", "Dataset"):
        return _of_hugging_face(given, columns)
    if _is_instance(given, "pandas", "DataFrame"):
        return Borrowed(_of_pandas(given, columns))
    if _is_instance(given, "polars", "DataFrame"):
        return Borrowed(given.to_arrow())
    if isinstance(given, pa.Table | pa.RecordBatch):
        return Borrowed(pa.table(given))
    advice = "choose a split" if _is_instance(given, "datasets", "DatasetDict") else None
    advice = "call collect()" if _is_instance(given, "polars", "LazyFrame") else advice
    raise TypeError(
        f"table must be a datasets.Dataset, an Arrow table, or a pandas or Polars DataFrame, got "
        f"{type(given).__name__}; {advice or 'see from_tensor_slices and from_generator'}"
    )


def _integer_arrays(array: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The integers and bools at any depth, by their fields' names."""
    kind = getattr(array.type, "storage_type", array.type)
    if pa.types.is_struct(kind):
        for member, child in zip(kind, plain(array).flatten()):
            yield from _integer_arrays(child, f"{name}.{member.name}")
    elif is_list(kind):
        yield from _integer_arrays(plain(array).flatten(), name)
    elif pa.types.is_integer(kind := getattr(kind, "value_type", kind)) or kind == pa.bool_():
        yield name, array


def _statistics(table: Any) -> tuple[set[str], set[str]]:
    """The integer fields that have nulls, and those of them that float64 would round."""
    chunks = ((name, chunk) for name in table.column_names for chunk in table[name].chunks)
    arrays = [pair for name, chunk in chunks for pair in _integer_arrays(chunk, name)]
    nullable = {name for name, array in arrays if array.null_count}
    bounds = ((name, pc.min_max(plain(a)).as_py()) for name, a in arrays if name in nullable)
    large = {n for n, b in bounds if max(abs(each or 0) for each in b.values()) > EXACT_IN_FLOAT64}
    return nullable, large


class ArrowTable(SegmentedData):
    def __init__(self, table: Any, selection: Numbers | None, choices: Choices) -> None:
        if len(set(table.column_names)) < table.num_columns or not table.num_columns:
            raise ValueError(f"each column needs a name of its own, got {table.column_names}")
        self.table = table = table.select(choices.among(table.column_names, "the table"))
        self.selection = selection
        head = table[:_MOST_ROWS]
        head = head[: max(1, fields.SAMPLE_BYTES * len(head) // max(1, head.nbytes))]
        sample = dict(zip(head.column_names, head.columns))
        self.fields = fields.fields_of(sample, choices, *_statistics(table))
        self._usual_sizes = fields.usual_sizes(sample, self.fields)

    def arrays_at(self, positions: Sequence[int]) -> list[Any]:
        """The numbers and the text of some rows, as arrays of one row each."""
        stored = positions if self.selection is None else self.selection[list(positions)].tolist()
        found = []
        for row in stored:
            attempt = partial(columns_of, self.table.slice(row, 1), self.fields, {})
            for values, offsets, *_ in without_bad_rows(attempt, np.arange(1)).columns:
                if offsets is not None:
                    values = leaves.object_array([values[offsets[0] : offsets[-1]].tobytes()], (1,))
                found += [values[None]] if isinstance(values, np.ndarray) else []
        return found

    def memory(self) -> Iterator[Any]:
        """All that its rows are made from."""
        yield from (self.fields, self.selection)
        for chunk in (chunk for column in self.table.columns for chunk in column.chunks):
            yield chunk.offset, len(chunk)
            yield from (np.frombuffer(part, np.uint8) for part in chunk.buffers() if part)
            yield chunk.dictionary.to_pylist() if pa.types.is_dictionary(chunk.type) else None

    def _find_segments(self, versions: Any) -> Segments:
        batches = list(filter(len, self.table.to_batches(_MOST_ROWS)))
        starts, zeros = starts_of(list(map(len, batches))), np.zeros(len(batches), np.int64)
        load = partial(_load, batches, self.fields, self._usual_sizes)
        return Segments(starts, zeros, zeros, load, selection=self.selection)


def _load(
    batches: list[Any], wanted: Any, sizes: Any, numbers: Sequence[int], _: Opener, threads: int
) -> list[Segment]:
    def convert(batch: Any) -> Segment:
        attempt = partial(columns_of, batch, wanted, sizes)
        return segment_of(without_bad_rows(attempt, np.arange(len(batch))), 0)

    return [convert(batches[number]) for number in numbers]
