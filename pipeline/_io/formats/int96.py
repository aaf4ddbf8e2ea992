"""Spark's and Impala's old timestamps, which have both nanoseconds and years up to 9999.

No one dtype holds both. They are read as microseconds, and a second time for their nanoseconds,
which wrap outside 1678 to 2261.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from .arrays import Field
from .bad_rows import BadRows
from .columns import Column, column_of
from .fields import Choices, fields_of
from .parquet_footers import chunks_of, opened

NANOSECONDS = np.dtype("datetime64[ns]")
_MICROSECONDS = np.dtype("datetime64[us]")


def _has_nanoseconds(fine: Column, coarse: Column) -> Any:
    """Returns a mask of the values that are not whole microseconds. Both sides overflow alike."""
    differs = fine.values.view(np.int64) != coarse.values.view(np.int64) * 1000
    return differs & ~np.isnat(coarse.values)


class NanosecondTimes(NamedTuple):
    """The INT96 fields of some rows, in nanoseconds."""

    table: Any = None
    fields: Sequence[Field] = ()

    @classmethod
    def read(
        cls, source: Any, metadata: Any, group: int, names: Sequence[str]
    ) -> "NanosecondTimes":
        chunks = chunks_of(metadata.row_group(group), names)
        paths = [chunk.path_in_schema for chunk in chunks if chunk.physical_type == "INT96"]
        file = opened(source, "ns", metadata=metadata)
        table = file.read_row_group(group, paths, use_threads=False)
        found = fields_of(dict(zip(table.column_names, table)), Choices(None, {}, {}))
        return cls(table, [field for field in found if field.dtype.kind == "M"])

    def part(self, first: int, count: int) -> "NanosecondTimes":
        return self._replace(table=self.table.slice(first, count)) if self.fields else self

    def in_nanoseconds(self, batch: Any) -> list[str]:
        """Returns the names of the fields that microseconds would truncate."""
        return [
            field.name
            for field in self.fields
            if _has_nanoseconds(
                column_of(self.table[field.path[0]], field),
                column_of(batch[field.path[0]], field._replace(dtype=_MICROSECONDS)),
            ).any()
        ]

    def refined(
        self, columns: list[Column], wanted: Sequence[Field], declared: Collection[str], chosen: Any
    ) -> list[Column]:
        """Adds nanoseconds. A row that would lose them is bad, unless its dtype was declared."""
        own = {field.path for field in self.fields}
        for at, field in enumerate(wanted if own else ()):
            is_fine = field.dtype == NANOSECONDS
            is_inferred = field.dtype == _MICROSECONDS and field.name not in declared
            if field.path not in own or not (is_fine or is_inferred):
                continue
            array = self.table[field.path[0]]
            array = array[chosen] if isinstance(chosen, slice) else array.take(chosen)
            fine = column_of(array, field._replace(dtype=NANOSECONDS))
            if is_fine:
                columns[at] = columns[at]._replace(values=fine.values)
            elif len(cut := _has_nanoseconds(fine, columns[at]).nonzero()[0]):
                counts = np.broadcast_to(np.prod(fine.shapes, axis=-1), len(array))
                rows = counts.cumsum().searchsorted(cut, "right").tolist()
                advice = f"give dtypes={{{field.name!r}: 'datetime64[ns]'}}, or 'datetime64[us]'"
                raise BadRows(dict.fromkeys(rows, f"{field.name!r} has nanoseconds; {advice}"))
        return columns
