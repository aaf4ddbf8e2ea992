"""Spark's and Impala's old timestamps. PyArrow wraps those that nanoseconds cannot hold, such as
9999-12-31, so they are read a second time, in microseconds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.parquet

from .columns import Column, Field, columns_of
from .fields import Choices, fields_of
from .parquet_footers import chunks_of

_NANOSECONDS = np.dtype("datetime64[ns]")


class CoarseTimes(NamedTuple):
    table: Any
    fields: list[Field]

    @classmethod
    def read(cls, source: Any, metadata: Any, group: int, names: Sequence[str]) -> "CoarseTimes":
        chunks = chunks_of(metadata.row_group(group), names)
        paths = [chunk.path_in_schema for chunk in chunks if chunk.physical_type == "INT96"]
        if not paths:
            return cls(None, [])
        file = pyarrow.parquet.ParquetFile(
            source, metadata=metadata, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
        table = file.read_row_group(group, paths, use_threads=False)
        found = fields_of(dict(zip(table.column_names, table)), Choices(None, {}, {}))
        return cls(table, [field for field in found if field.dtype.kind == "M"])

    def part(self, first: int, count: int) -> "CoarseTimes":
        return self._replace(table=self.table.slice(first, count)) if self.fields else self

    def columns_of(self, batch: Any, wanted: Sequence[Field], chosen: Any) -> list[Column]:
        """Times wanted in a coarser unit come from here. A row in which another wraps is unfit."""
        if not self.fields:
            return columns_of(batch, wanted, chosen)
        coarser = {f.path: f for f in wanted if f.dtype.kind == "M" and f.dtype != _NANOSECONDS}
        own = [coarser.get(f.path, f._replace(dtype=_NANOSECONDS)) for f in self.fields]
        found = dict(zip((field.path for field in own), columns_of(self.table, own, chosen)))
        rest = [f for f in wanted if f.path not in found.keys() & coarser.keys()]
        found.update(zip((field.path for field in rest), columns_of(batch, rest, chosen)))
        return [found[field.path] for field in wanted]
