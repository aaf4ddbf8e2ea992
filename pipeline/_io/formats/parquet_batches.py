"""Reads a row group in batches whose decoded size is near a block's.

The footer gives only encoded sizes, and a dictionary stores a repeated value once.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .arrays import is_list
from .parquet_footers import chunks_of, opened
from .text_blocks import block_bytes

_MAX_ROWS = 16384
_FIRST_ROWS, _GROWTH = 32, 16
#: How many blocks a batch may fill if all its values are their dictionary's longest.
_WORST_CASE = 16
#: A column that stores fewer bytes than this for a value may be mostly repeats.
_FEW_BYTES = 256
_TEXTS = (pa.string(), pa.binary(), pa.large_string(), pa.large_binary())


def _longest_in_dictionary(array: Any) -> int:
    array = array.storage if isinstance(array.type, pa.BaseExtensionType) else array
    if isinstance(array.type, pa.DictionaryType):
        return pc.max(pc.binary_length(array.dictionary)).as_py() or 0
    if is_list(array.type) or isinstance(array.type, pa.MapType):
        return _longest_in_dictionary(array.values)
    members = array.flatten() if pa.types.is_struct(array.type) else ()
    return max(map(_longest_in_dictionary, members), default=0)


def _decoded_size(array: Any) -> int:
    """A categorical column counts as the text that it will become."""
    if isinstance(array.type, pa.DictionaryType) and array.type.value_type in _TEXTS:
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if is_list(array.type):
        return _decoded_size(array.flatten())
    if pa.types.is_struct(array.type):
        return sum(map(_decoded_size, array.flatten()))
    return array.get_total_buffer_size()  # type: ignore[no-any-return]


class BatchReader:
    """Reads one file's batches, and sizes each from the previous one."""

    def __init__(self, file: Any, source: Any, names: Sequence[str]) -> None:
        self._file, self._source, self._names = file, source, list(names)
        self._rows = _FIRST_ROWS

    def _longest_repeated(self, group: int, chunks: Sequence[Any]) -> int:
        """Returns the longest dictionary value's length. One row loads a whole dictionary."""
        paths, longest = [chunk.path_in_schema for chunk in chunks], 0
        file = opened(self._source, metadata=self._file.metadata, read_dictionary=paths)
        for path in paths:  # in turn, since each takes several times its size
            first = next(file.iter_batches(1, [group], [path], use_threads=False))
            longest = max([longest, *map(_longest_in_dictionary, first.columns)])
        return longest

    def _most_rows(self, group: int, chunks: Sequence[Any], target: int) -> int:
        count = self._file.metadata.row_group(group).num_rows
        size = sum(max(chunk.total_uncompressed_size, 4 * chunk.num_values) for chunk in chunks)
        rows = max(1, min(_MAX_ROWS, count, target * count // max(size, 1)))
        repeating = [
            chunk
            for chunk in chunks
            if chunk.physical_type == "BYTE_ARRAY"
            and any("DICTIONARY" in encoding for encoding in chunk.encodings)
            and _WORST_CASE * target < rows * chunk.total_uncompressed_size
            and chunk.total_uncompressed_size < _FEW_BYTES * chunk.num_values
        ]
        longest = self._longest_repeated(group, repeating) if repeating else 0
        return max(1, min(rows, _WORST_CASE * target // max(longest, 1)))

    def batches(self, group: int, divisor: int = 1) -> Iterator[tuple[Any, int]]:
        """Yields each batch with its decoded size, about a block's divided by `divisor`."""
        metadata = self._file.metadata.row_group(group)
        if not metadata.num_rows:
            return
        chunks = chunks_of(metadata, self._names)
        target = -(-block_bytes(len(chunks)) // divisor)
        most = self._most_rows(group, chunks, target)
        has_text = any(chunk.physical_type.endswith("ARRAY") for chunk in chunks)
        rows = min(most, self._rows) if has_text else most
        for batch in self._file.iter_batches(rows, [group], self._names, use_threads=False):
            size = sum(map(_decoded_size, batch.columns))
            yield batch, size
            fitting = target * len(batch) // max(size, 1)
            self._rows = max(1, min(fitting, _GROWTH * rows))
            self._file.reader.set_batch_size(rows := min(most, self._rows))
